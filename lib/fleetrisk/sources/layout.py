"""Which of a file's columns each of ours is, and its cells from a chunk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.base import nearest
from fleetrisk.config.columns import Column
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.sources.faults import Undecided
from fleetrisk.sources.files import SourceFile
from fleetrisk.sources.formats import Cells, Chunk, Span, open_tables
from fleetrisk.sources.formats.cells import Rows
from fleetrisk.sources.joining import joined_time, split_position
from fleetrisk.sources.labels import require_units
from fleetrisk.sources.memory import Last
from fleetrisk.sources.paths import path_columns
from fleetrisk.sources.text import is_text, plain, trimmed

_last_expected: Last[set[str]] = Last()
_last_layout: Last[Layout] = Last()


def open_all(file: SourceFile, span: Span | None = None) -> Iterator[Cells]:
    """The file's tables: one, but for a zip or a workbook of several."""
    part = file.part
    expected = _last_expected.get((part,), lambda: _expected(part))
    for cells in open_tables(file.path, file.size, part, expected, span, file.is_parquet):
        if file.table:
            cells = file.table.cells(cells)
        elif cells.header:
            cells.constants = path_columns(f"{file.name}/{cells.member}" if cells.member else file.name, part.from_path)
        yield cells


def _expected(part: Part) -> set[str]:
    """The names by which to find the header. Positions are none."""
    ours = [*(column.name for column in part.declared), *part.columns]
    names = {column_name(theirs) for name in ours for theirs in their_names(name, part)}
    return {name for name in names if name and part.header_rows and not name.isdecimal()}


def open_file(file: SourceFile) -> Cells:
    """Its first table that has columns."""
    return first_filled(open_all(file))


def first_filled(tables: Iterator[Cells]) -> Cells:
    first = next(tables)
    return first if first.header else next((cells for cells in tables if cells.header), first)


def their_names(ours: str, part: Part) -> list[str]:
    """None where the config turns the column off, and several for a time in pieces."""
    theirs = part.columns.get(ours, ours)
    return [] if theirs is None else [theirs] if isinstance(theirs, str) else theirs


def headers_of(cells: Cells) -> dict[int, str]:
    """By position. Those from the path count down from -1, and give way to the file's own."""
    own = set(map(column_name, cells.header)) if cells.constants else ()
    from_path = {-at: name for at, name in enumerate(cells.constants, start=1) if column_name(name) not in own}
    return dict(enumerate(cells.header)) | from_path


def constant(cells: Cells, position: int, rows: int) -> pa.Array:
    value = list(cells.constants.values())[-position - 1]
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([value or ""]), safe=False)


class Finder:
    """Looks up names in a header."""

    def __init__(self, cells: Cells, part: Part) -> None:
        self.headers, self._part = headers_of(cells), part
        self._by_name: dict[str, list[int]] = {}
        for at, header in self.headers.items():
            self._by_name.setdefault(column_name(header), []).append(at)
        self.mapped = {at for ours in part.columns for name in their_names(ours, part) for at in self._given(name)}
        """The positions that `columns` names."""

    def find(self, ours: str, theirs: str) -> list[int]:
        if ours in self._part.columns:
            return self._given(theirs)
        found = self._by_name.get(column_name(theirs), [])
        return [at for at in found if at not in self.mapped] if len(found) > 1 else found

    def _given(self, theirs: str) -> list[int]:
        """As it is written, for names that differ only in their marks; else in any spelling; else by position."""
        found = self._by_name.get(name := column_name(theirs), [])
        if (exact := [at for at in found if self.headers[at].strip() == theirs.strip()]) or not name:
            return exact
        if not found and theirs.isdecimal() and int(theirs) > 0 and int(theirs) - 1 in self.headers:
            return [int(theirs) - 1]
        return found

    def hint(self, theirs: str) -> str:
        return nearest(column_name(theirs), filter(None, self._by_name))


@dataclass(frozen=True)
class Layout:
    positions: dict[Column, list[int]]
    headers: dict[str, str]
    """Theirs, by our names."""
    unread: list[str]
    paired: frozenset[int]
    """Positions that hold both a latitude and a longitude."""

    @classmethod
    def of(cls, cells: Cells, columns: Sequence[Column], part: Part) -> Layout:
        require_header(cells)
        key = tuple(cells.header), tuple(cells.constants), tuple(columns), part
        return _last_layout.get(key, lambda: cls._found(cells, columns, part))

    @classmethod
    def _found(cls, cells: Cells, columns: Sequence[Column], part: Part) -> Layout:
        finder, positions, mistakes = Finder(cells, part), {}, []
        for column in columns:
            found = {theirs: finder.find(column.name, theirs) for theirs in their_names(column.name, part)}
            if found and all(len(places) == 1 for places in found.values()):
                positions[column] = [at for (at,) in found.values()]
            is_needed = column.required or column.name in part.columns or column.name in part.units
            for theirs, places in found.items():
                name, setting = column_name(theirs) or theirs, f"`columns: {{{column.name}: ...}}`"
                if len(places) > 1:
                    listed = " and ".join(str(at + 1) for at in places[:4])
                    mistakes.append(f"{len(places)} columns are named {name!r}: set {setting} to a position ({listed})")
                elif not places and is_needed:
                    mistakes.append(f"there is no column {name!r}: set {setting}; {finder.hint(theirs)}")
        if mistakes:
            raise Undecided("\n  ".join(mistakes), "columns")
        require_units({column: finder.headers[places[0]] for column, places in positions.items()}, part)
        read = {at for places in positions.values() for at in places}
        angles = [places[0] for column, places in positions.items() if column.quantity == "angle"]
        return cls(
            positions,
            {column.name: " + ".join(finder.headers[at] for at in places) for column, places in positions.items()},
            [name for at, name in enumerate(cells.header) if at not in read and column_name(name)],
            frozenset(at for at in angles if angles.count(at) > 1),
        )

    def gather(self, cells: Cells, chunk: Chunk, missing: Sequence[str]) -> tuple[dict[Column, pa.Array], Rows | None]:
        """Each column's cells, less empty rows; and which rows those are, if not all."""
        own = {at: chunk.arrays[at] for places in self.positions.values() for at in places if at >= 0} or chunk.arrays
        if (rows := _filled_rows(list(own.values()), missing)) is not None:
            own = {at: array.take(rows) for at, array in own.items()}
        count, gathered = len(next(iter(own.values()))), {}
        for column, places in self.positions.items():
            arrays = [own[at] if at >= 0 else constant(cells, at, count) for at in places]
            if len(arrays) > 1:
                gathered[column] = joined_time(arrays, missing)
            elif places[0] in self.paired and is_text(plain(arrays[0])):
                gathered[column] = split_position(plain(arrays[0]), column.name, self.headers[column.name])
            else:
                gathered[column] = arrays[0]
        return gathered, rows


def require_header(cells: Cells) -> None:
    if cells.looks_headerless:
        raise Undecided(
            f"its first row, {', '.join(cells.header)[:80]!r}, looks like values and not like names: set "
            "`header_rows: 0` and give positions, as in `columns: {name: 1}`, or `header_rows: 1` if it is the header",
            "header_rows",
            ("0", "1"),
        )


def _filled_rows(arrays: list[pa.Array], missing: Sequence[str]) -> Rows | None:
    typed = [array for array in arrays if not is_text(array) and not pa.types.is_dictionary(array.type)]
    if any(not array.null_count for array in typed):
        return None
    empty = reduce(pc.and_, (array.is_null() for array in typed)) if typed else _is_blank(arrays[0], missing)
    rows = np.flatnonzero(empty.to_numpy(False))
    for array in arrays:
        if not len(rows):
            return None
        rows = rows[_is_blank(array.take(rows), missing).to_numpy(False)]
    return np.delete(np.arange(len(empty)), rows) if len(rows) else None


def _is_blank(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return _is_blank(cells.dictionary, missing).take(cells.indices).fill_null(True)
    return (trimmed(cells, missing) if is_text(cells) else cells).is_null()
