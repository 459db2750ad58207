"""The `runs` table. A job's row commits last, so the versions it names are the lake's only published state."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import pyarrow as pa

from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.store.tables import KEEP_LOG, Lake

FORMAT_VERSION = 1
"""Of every table that a run's row names."""

_UPKEEP = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES")
"""Commits that change no row."""
_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "job": pa.string(),
        "started_at": pa.timestamp("us", "UTC"),
        "finished_at": pa.timestamp("us", "UTC"),
        "fleetrisk_version": pa.string(),
        "format_version": pa.int32(),
        "versions": pa.string(),
        "facts": pa.string(),
    }
)


@dataclass
class Run:
    job: str
    run_id: str = field(default_factory=lambda: uuid4().hex)
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    versions: dict[str, int] = field(default_factory=dict)
    """The Delta version of each table that the run wrote or relied on."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Counts and settings, as JSON values."""


def record(lake: Lake, run: Run) -> None:
    row = asdict(run) | {
        "finished_at": datetime.now(UTC),
        "fleetrisk_version": version("fleetrisk"),
        "format_version": FORMAT_VERSION,
        "versions": json.dumps(run.versions),
        "facts": json.dumps(run.facts),
    }
    lake.write("runs", pa.Table.from_pylist([row], _SCHEMA), mode="append")


def restore(lake: Lake, versions: Mapping[str, int]) -> None:
    """Takes back what an unfinished job committed to these tables."""
    for table, published in versions.items():
        if lake.version(table) in (None, published):
            continue
        newest = lake.for_commit(table)
        assert newest is not None
        later = range(newest.version(), published, -1)
        written = next((at for at in later if lake.operation(table, at) not in _UPKEEP), published)
        if written > published and lake.data_files(table, written) != lake.data_files(table, published):
            newest.restore(published, post_commithook_properties=KEEP_LOG)


def _finished(lake: Lake, job: str, limit: str = "") -> list[Run]:
    """Newest first."""
    if lake.version("runs") is None:
        return []
    sql = f"""SELECT * FROM runs WHERE job = '{job}' OR format_version > {FORMAT_VERSION}
        ORDER BY format_version > {FORMAT_VERSION} DESC, finished_at DESC {limit}"""
    rows = lake.query(sql, {"runs": None}).to_pylist()
    if rows and (newest := rows[0]["format_version"]) > FORMAT_VERSION:
        raise FleetriskError(f"{lake.root} has format {newest}, and this release reads up to {FORMAT_VERSION}: upgrade")
    return [Run(job, r["run_id"], r["started_at"], json.loads(r["versions"]), json.loads(r["facts"])) for r in rows]


def last_run(lake: Lake, job: str) -> Run | None:
    return next(iter(_finished(lake, job, "LIMIT 1")), None)


def runs_of_study(lake: Lake, job: str, study: str) -> list[Run]:
    """Newest first. Several studies may share a lake."""
    return [run for run in _finished(lake, job) if run.facts.get("study") == study]


def last_build(lake: Lake) -> Run:
    if (build := last_run(lake, "build")) is None:
        raise InputError(f"{lake.root} holds no finished build: run `fleetrisk build` first")
    return build
