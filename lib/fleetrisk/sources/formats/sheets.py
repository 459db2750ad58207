"""Spreadsheets, by calamine. Cells come as text, since one column may mix numbers, dates and words."""

import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import IO

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.faults import Undecided
from fleetrisk.sources.formats.cells import Cells, Chunk, Wanted, chosen, counted_from, no_cells, number_text
from fleetrisk.sources.formats.census import without_marks
from fleetrisk.sources.formats.header import HEAD_ROWS, fit, heading
from fleetrisk.sources.formats.streams import Blob, require_modest_expansion
from fleetrisk.sources.formats.totals import is_total

FORMAT = "spreadsheet"
MOST_CELLS = 20_000_000
"""Calamine holds the rectangle from a sheet's first cell to its last, however few lie between."""
_STATED_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_SCAN_BYTES = 1 << 22
_ROUNDED = 1e15
"""A spreadsheet keeps 15 digits."""

Sheet = tuple[int, list[list[object]]]
"""The number of its first row, and its rows."""


def sheets(blob: Blob, part: Part, expected: Collection[str]) -> list[Cells]:
    with blob.open_seekable() as file:
        if zipfile.is_zipfile(file):
            _require_modest_size(file)
        file.seek(0)
        try:
            filled = _filled_sheets(CalamineWorkbook.from_filelike(file), part)
        except CalamineError as error:
            raise ValueError(error) from None
    if not part.sheet:
        named = {name: fit(_head(rows, part), expected)[0] for name, (_, rows) in filled.items()}
        filled = {name: sheet for name, sheet in filled.items() if 2 * named[name] >= max(named.values())}
        if len(filled) > 1:
            message = f"it has the sheets {', '.join(filled)}: set `sheet` to one, or to a list or glob of several"
            raise Undecided(message, "sheet", list(filled))
    return [replace(_cells(sheet, part, expected), sheet=name) for name, sheet in filled.items()] or [no_cells(FORMAT)]


def _filled_sheets(book: CalamineWorkbook, part: Part) -> dict[str, Sheet]:
    filled: dict[str, Sheet] = {}
    for name in chosen(book.sheet_names, part.sheet, "sheet") if part.sheet else book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: list[list[object]] = sheet.to_python()  # type: ignore[assignment]
        if any(cell.strip() for row in _head(rows, part) for cell in row):
            filled[name] = (sheet.start[0] + 1 if sheet.start else 1, rows)
    return filled


def _cells(sheet: Sheet, part: Part, expected: Collection[str]) -> Cells:
    first, rows = sheet
    found = heading(_head(rows, part), part, expected)

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        body, total = rows[found.body :], None
        if len(body) > 1 and is_total(last := _head(body[-1:], part)[0], (str(row[0]) for row in body[:-1])):
            body, total = body[:-1], (first + len(rows) - 1, ",".join(last))
        arrays = {at: pa.array([_text(row[at], part) or None for row in body], pa.string()) for at in wanted}
        yield Chunk(arrays, counted_from(first + found.body), total=total)

    header_row = first + found.at if part.header_rows else None
    cells = Cells(found.names, chunks, FORMAT, header_row=header_row, looks_headerless=found.looks_headerless)
    return without_marks(cells) if found.from_census_bureau else cells


def _head(rows: list[list[object]], part: Part) -> list[list[str]]:
    return [[_text(cell, part) for cell in row] for row in rows[:HEAD_ROWS]]


def _text(cell: object, part: Part) -> str:
    if isinstance(cell, float) and abs(cell) >= _ROUNDED:
        return f"{cell:.16E}".replace(".", part.decimal or ".")  # which no column takes for an id
    return number_text(cell, part.decimal) if isinstance(cell, float) else str(cell)


def _require_modest_size(file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        require_modest_expansion(sum(one.compress_size for one in parts), sum(one.file_size for one in parts))
        for name in (name for name in archive.namelist() if re.search(r"worksheets/[^/]*\.xml$", name)):
            with archive.open(name) as xml:
                column, row = _last_cell(xml, is_small=archive.getinfo(name).file_size <= _SCAN_BYTES)
            if _area(column, row) > MOST_CELLS:
                raise InputError(
                    f"a sheet reaches to {column.decode()}{row}, which makes over {MOST_CELLS:,} cells, the limit: "
                    "delete any stray cells out there, or save it as CSV"
                )


def _last_cell(xml: IO[bytes], is_small: bool) -> tuple[bytes, int]:
    """A large stated range may be mere formatting, so the cells are then looked at."""
    text, column, row = xml.read(_SCAN_BYTES), b"A", 1
    if not is_small and (stated := _STATED_RANGE.search(text)) and _area(stated[1], int(stated[2])) <= MOST_CELLS:
        return stated[1], int(stated[2])
    while text and _area(column, row) <= MOST_CELLS:
        if cells := _FILLED_CELL.findall(text):
            column = max({column, *(letters for letters, _ in cells)}, key=lambda letters: (len(letters), letters))
            row = max(row, *(int(digits) for _, digits in cells))
        more = xml.read(_SCAN_BYTES)
        text = more and text[-256:] + more
    return column, row


def _area(column: bytes, row: int) -> int:
    return row * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))
