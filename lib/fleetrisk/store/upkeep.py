"""Merges small files and deletes replaced ones. Neither changes a row, so a kill at any point is harmless."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
from deltalake.exceptions import DeltaError

from fleetrisk.store.runs import last_run
from fleetrisk.store.tables import FILE_BYTES, KEEP_LOG, Lake

MOST_SMALL_FILES = 32
RETENTION = timedelta(days=7)
"""For which a replaced file stays, for readers that began before it was replaced."""
_APPENDED = ("runs", "models", "artifacts")


def compact(lake: Lake) -> list[str]:
    """Returns the tables that had enough small files for it."""
    tables = {table for job in ("build", "score") if (run := last_run(lake, job)) for table in run.versions}
    compacted = []
    for name in sorted(tables.union(_APPENDED)):
        if (table := lake.for_commit(name)) is None:
            continue
        small = pa.table(table.get_add_actions()).filter(pc.field("size_bytes") < FILE_BYTES // 2)
        if len(small["modification_time"].unique()) > MOST_SMALL_FILES:  # the files of one rebuild count as one
            table.optimize.compact(target_size=FILE_BYTES, post_commithook_properties=KEEP_LOG)
            compacted.append(name)
    return compacted


def vacuum(lake: Lake, retention: timedelta = RETENTION) -> None:
    """Spares the versions of the last build, of each study's last scoring, and of every training."""
    for name, versions in _versions_in_use(lake).items():
        if (table := lake.for_commit(name)) is None:
            continue
        newest = table.version()
        table.vacuum(
            retention // timedelta(hours=1),
            dry_run=False,
            enforce_retention_duration=False,
            full=True,  # also what killed jobs wrote and never committed
            keep_versions=[version for version in sorted(versions) if version < newest and _opens(lake, name, version)],
            post_commithook_properties=KEEP_LOG,
        )


def _versions_in_use(lake: Lake) -> dict[str, set[int]]:
    runs = lake.query("SELECT run_id, job, versions, facts FROM runs ORDER BY finished_at", {"runs": None}).to_pylist()
    newest = {run["run_id"] if run["job"] == "train" else (run["job"], _study(run)): run for run in runs}
    in_use: dict[str, set[int]] = defaultdict(set, {name: set() for name in _APPENDED})
    for run in newest.values():
        for name, version in json.loads(run["versions"]).items():
            in_use[name].add(version)
    return in_use


def _study(run: dict[str, str]) -> str | None:
    return json.loads(run["facts"]).get("study") if run["job"] == "score" else None


def _opens(lake: Lake, table: str, version: int) -> bool:
    """Another tool may have trimmed the log."""
    with suppress(DeltaError):
        return lake.open(table, version).version() == version
    return False
