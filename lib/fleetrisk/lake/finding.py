"""A source's files, also where it is a table that only Spark can read."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.config.sources import Part
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import SourceFile, find_files
from fleetrisk.sources.delta import PIECE, NeedsSpark, TableFile, live_files
from fleetrisk.sources.listing import Listed, part_listing


def source_files(work: Workspace, source: str, parts: Sequence[Part], may_be_empty: bool) -> list[SourceFile]:
    return find_files(work.config.folder, source, parts, may_be_empty, partial(_listing, work, source))


def _listing(work: Workspace, source: str, folder: Path, part: Part) -> list[Listed]:
    try:
        if not part.table:
            return part_listing(folder, part)
        from fleetrisk.lake import copies

        with work.step(f"Looking up {source} in the catalogue"):
            copies.rows_of(work, source, part)
            root = copies.location(work, part.table)
        return [Listed(*file) for file in live_files(root)] if root else _copied(work, source, part, None)
    except NeedsSpark as table:
        return _copied(work, source, part, table.version)


def _copied(work: Workspace, source: str, part: Part, version: str | None) -> list[Listed]:
    """Without a `version`, only its rows can tell whether a table has changed."""
    copy = f"copies/{source}_{fingerprint(part.path, part.columns)}"

    def state() -> str:
        return fingerprint(version, work.lake.version(copy))

    if work.full or version is None or work.published.facts.get("copies", {}).get(copy) != state():
        from fleetrisk.lake import copies

        with work.step(f"Copying what is new in {source}"):
            copies.refresh(work, copy, copies.rows_of(work, source, part), part)
    work.note("copies", copy, state())
    if not (files := live_files(work.lake.root / copy)):
        return []
    schema = files[0].table.schema
    table = TableFile(schema.remove(schema.get_field_index(PIECE)), {})
    return [Listed(*file._replace(table=table)) for file in files]
