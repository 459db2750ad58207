"""From a file's cells to typed columns under our names and in our units."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.base import nearest
from fleetrisk.config.columns import Column, Kind
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.batch import Batch, Reason
from fleetrisk.sources.files import Piece, SourceFile
from fleetrisk.sources.formats import MISSING, Cells, file_errors, open_cells
from fleetrisk.sources.numbers import Numbers
from fleetrisk.sources.text import is_text, plain, to_flags, to_keys, to_words, trimmed
from fleetrisk.sources.times import INSTANT, Clock

ARROW_TYPES: dict[Kind, pa.DataType] = {
    "id": pa.string(),
    "text": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "time": INSTANT,
    "date": pa.date32(),
    "flag": pa.bool_(),
}
_UNREADABLE = {"time": Reason.TIME, "date": Reason.TIME, "flag": Reason.FLAG}
_ZONE_SLACK = timedelta(days=1)


def read(piece: Piece, columns: Sequence[Column], timezone: str) -> Iterator[Batch]:
    """Batches with those of the columns that the file has. Ids and text come dictionary-encoded."""
    file = piece.file
    with file_errors(file.name):
        cells = open_file(file, piece.row_groups)
        if not (positions := _locate(cells.header, columns, file.part)):
            return
        headers = {column.name: cells.header[at] for column, at in positions.items()}
        unread = [name for name in cells.header if column_name(name) and name not in headers.values()]
        converter = _Converter(file.part, cells, positions, timezone)
        repetitive = [at for column, at in positions.items() if column.kind in ("id", "text")]
        for arrays in cells.batches(list(positions.values()), repetitive):
            raw = dict(zip(positions, _without_empty_rows(arrays, converter.missing), strict=True))
            batch = Batch(file, headers, {column.name: array for column, array in raw.items()})
            batch.unread = unread
            converter.fill(batch, raw)
            yield _with_malformed(batch, cells)
        if cells.malformed:
            yield _with_malformed(Batch(file, {}, {}), cells)


def open_file(file: SourceFile, row_groups: Sequence[int] | None = None) -> Cells:
    expected = {their_name(column, file.part) for column in file.part.declared}
    expected |= {column_name(theirs) for theirs in file.part.columns.values() if theirs}
    return open_cells(file.path, file.part, expected, row_groups)


def their_name(column: Column, part: Part) -> str:
    """Empty where the config turns the column off."""
    return column_name(part.columns.get(column.name, column.name) or "")


def _locate(header: list[str], columns: Sequence[Column], part: Part) -> dict[Column, int]:
    names = [column_name(name) for name in header]
    positions, mistakes = {}, []
    for column in columns:
        if not header or not (theirs := their_name(column, part)):
            continue
        if names.count(theirs) > 1:
            mistakes.append(f"{names.count(theirs)} columns are named {theirs!r}: rename all but one")
        elif theirs in names:
            positions[column] = names.index(theirs)
        elif column.required or column.name in part.columns or column.name in part.units:
            hint = nearest(theirs, filter(None, names))
            mistakes.append(f"there is no column {theirs!r}: set `columns: {{{column.name}: ...}}`; {hint}")
    if mistakes:
        raise InputError("\n  ".join(mistakes))
    return positions


def _without_empty_rows(arrays: list[pa.Array], missing: Sequence[str]) -> list[pa.Array]:
    if any(not array.null_count and array.type != pa.string() for array in arrays):
        return arrays
    filled = trimmed(plain(arrays[0]), missing).is_valid()
    if not filled.false_count:
        return arrays
    filled = reduce(pc.or_, (trimmed(plain(array), missing).is_valid() for array in arrays))
    return [array.filter(filled) for array in arrays]


def _with_malformed(batch: Batch, cells: Cells) -> Batch:
    batch.refuse_lines(cells.malformed.copy())
    cells.malformed.clear()
    return batch


class _Converter:
    """Keeps what a file has shown of its spelling from one batch to the next."""

    def __init__(self, part: Part, cells: Cells, columns: Collection[Column], timezone: str) -> None:
        self.missing = [*MISSING, *part.missing]
        self._part, self._timezone = part, timezone
        points_may_group = cells.separator == ";" or any(column.quantity == "money" for column in columns)
        self._numbers = Numbers(part.decimal, points_may_group, part.missing)
        self._clock = Clock(part.day_first, part.time_format)

    def fill(self, batch: Batch, raw: dict[Column, pa.Array]) -> None:
        self._numbers.settle([cells for column, cells in raw.items() if column.kind in ("number", "integer")])
        for column, cells in raw.items():
            try:
                values = batch.columns[column.name] = self._convert(batch, column, raw)
            except (InputError, pa.ArrowNotImplementedError) as error:
                raise InputError(f"column {their_name(column, self._part)!r}: {error}") from None
            if values.null_count > cells.null_count and column.kind not in ("id", "text"):
                written = trimmed(pc.if_else(values.is_null(), plain(cells), None), self.missing).is_valid()
                batch.refuse(written, _UNREADABLE.get(column.kind, Reason.NUMBER), column.name)
            if values.null_count and column.required:
                # A receiver with no fix leaves its position empty, which is no fault of the config.
                batch.refuse(values.is_null(), Reason.NO_FIX if column.quantity else Reason.MISSING, column.name)
            if column.in_the_past:
                batch.refuse(pc.greater(values, date.today() + _ZONE_SLACK), Reason.FUTURE_DATE, column.name)

    def _convert(self, batch: Batch, column: Column, raw: dict[Column, pa.Array]) -> pa.Array:
        cells = raw[column]
        if column.kind == "id" and column.required:
            return to_keys(cells, MISSING)  # a code for no value, such as 99, may well be a vehicle's number
        if column.kind in ("id", "text"):
            return to_words(cells, self.missing, lower=column.kind == "text")
        if column.kind == "flag":
            return to_flags(cells, self.missing)
        if column.kind in ("number", "integer"):
            numbers, scale = self._numbers.convert(cells), self._part.scale(column)
            return (numbers if scale == 1 else pc.multiply(numbers, scale)).cast(ARROW_TYPES[column.kind])
        if self._part.missing and is_text(plain(cells)):
            cells = trimmed(cells, self.missing)
        times = self._clock.convert(cells, [array for other, array in raw.items() if other.kind in ("time", "date")])
        if column.kind == "date":
            return times.dates(self._timezone)
        says_utc = re.search(r"(^|_)(utc|gmt)$|^(utc|gmt)_\D", their_name(column, self._part))
        instants, unclear = times.instants(self._part.timezone or ("UTC" if says_utc else self._timezone))
        if unclear is not None:
            batch.refuse(unclear, Reason.CLOCK_CHANGE, column.name)
        return instants
