"""Each file format as a header and chunks of cells, before any meaning is given to them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.sources.faults import Undecided, file_errors
from fleetrisk.sources.formats.cells import MISSING, Cells, Chunk, Span, Wanted, arrow_cells, chosen, no_cells
from fleetrisk.sources.formats.delimited import delimited
from fleetrisk.sources.formats.streams import Blob, members, open_bytes, without_papers

__all__ = ["MISSING", "Cells", "Chunk", "Span", "Wanted", "arrow_cells", "file_errors", "open_bytes", "open_tables"]

PARQUET = (".parquet", ".parq", ".pq")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SAS = (".sas7bdat",)
_JSON = (".jsonl", ".ndjson", ".json")


def is_plain_text(path: Path) -> bool:
    """Whether it can be entered at any byte."""
    blob = Blob(path)
    return blob.is_plain and blob.suffix not in (*PARQUET, *_SPREADSHEETS, *_SAS, ".zip")


def open_tables(
    path: Path, size: int, part: Part, expected: Collection[str], span: Span | None = None, is_parquet: bool = False
) -> Iterator[Cells]:
    """One at least: a zip's members and a workbook's sheets are tables of their own."""
    if is_parquet or not path.name.lower().endswith(".zip"):
        yield from _tables(Blob(path), size, part, expected, span, is_parquet)
        return
    names = chosen(members(path), part.member, "member") if part.member else without_papers(members(path))
    tables = (replace(one, member=name) for name in names for one in _tables(Blob(path, name), size, part, expected))
    if not part.member and len(names) > 1:
        headers = {
            frozenset(map(column_name, one.header))
            for name in names
            for one in _tables(Blob(path, name), size, part, expected)
        }
        if len(headers - {frozenset()}) > 1:
            message = f"it holds different tables ({', '.join(names[:10])}): set `member` to one, or to a glob"
            raise Undecided(message, "member", names)
    yield from tables if names else [no_cells("zip")]


def _tables(
    blob: Blob, size: int, part: Part, expected: Collection[str], span: Span | None = None, is_parquet: bool = False
) -> list[Cells]:
    # Each library is loaded for its own format alone, so that commands start quickly.
    suffix = blob.suffix
    if is_parquet or suffix in PARQUET:
        from fleetrisk.sources.formats.parquet import parquet

        return [parquet(blob, size, span)]
    if suffix in _SPREADSHEETS:
        from fleetrisk.sources.formats.sheets import sheets

        return sheets(blob, part, expected)
    if suffix in _SAS:
        from fleetrisk.sources.formats.sas import sas

        return [sas(blob, part)]
    if suffix in _JSON:
        from fleetrisk.sources.formats.json_lines import json_lines

        return [json_lines(blob, part, expected, span)]
    return [delimited(blob, part, expected, span)]
