"""The build: each table that the sources allow, redone only where its inputs changed."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from fleetrisk import progress
from fleetrisk.config import Config
from fleetrisk.lake.inventory import FILES, rows_and_refusals
from fleetrisk.lake.plan import make_plan
from fleetrisk.lake.workspace import Workspace
from fleetrisk.store import Lake, Run, record, upkeep


@dataclass(frozen=True)
class Built:
    run: Run
    tables: list[str]
    """Those that this build wrote; none where nothing was new."""
    refused: dict[str, int]
    """Rows in `rejects`, by source."""
    unread: dict[str, list[str]]
    """Columns of the files that have no meaning to us, by source."""


def build(config: Config, full: bool = False, forget: Sequence[str] = ()) -> Built:
    """`forget` has patterns for files that are gone, or no longer named, and whose rows may be dropped."""
    lake = Lake(config.lake)
    with lake.locked(), closing(Workspace(config, lake, full)) as work:
        plan = make_plan(work, [forget] if isinstance(forget, str) else forget)
        if plan.is_empty and work.run.facts == work.published.facts:
            return _outcome(work, work.published)

        from fleetrisk.lake.stages import make_tables  # only now is Spark worth importing

        vacuum_is_due = _note_vacuum(work.run)
        with work.undone_on_failure():
            make_tables(work, plan)
            work.commit("files", pa.Table.from_pylist(work.files, FILES))
            record(lake, work.run)
        upkeep.compact(lake)
        if vacuum_is_due:
            with progress.step("Deleting replaced files"):
                upkeep.vacuum(lake)
        return _outcome(work, work.run)


def _note_vacuum(run: Run) -> bool:
    """Whether one is due. It lists every file of the lake, so it runs once in each period of retention."""
    today = run.started_at.date()
    is_due = today - date.fromisoformat(run.facts.setdefault("vacuumed_on", str(today))) >= upkeep.RETENTION
    if is_due:
        run.facts["vacuumed_on"] = str(today)
    return is_due


def _outcome(work: Workspace, run: Run) -> Built:
    written = [table for table, version in run.versions.items() if work.published.versions.get(table) != version]
    sources = [name for name, parts in work.config.sources if parts]
    refused = {source: rows for source in sources if (rows := rows_and_refusals(work.files, source)[1].total())}
    unread = {
        source: names
        for source in sources
        if (names := sorted({name for file in work.files if file["source"] == source for name in file["unread"]}))
    }
    return Built(run, written, refused, unread)
