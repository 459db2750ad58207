"""A table as a header and chunks of cells, before any meaning is given to them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetrisk.config.base import nearest
from fleetrisk.errors import InputError
from fleetrisk.sources.faults import Undecided

MISSING = ("", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "#N/A", "\\N")
MOST_COLUMNS = 10_000
BATCH_ROWS = 1 << 18
BATCH_CELLS = 1 << 22
DICTIONARY = pa.dictionary(pa.int32(), pa.string())

Rows = NDArray[np.int64]
Unit = Literal["row", "byte"]
Span = tuple[int, int]
"""Part of a file: rows of Parquet, or bytes of text."""
Wanted = Mapping[int, pa.DataType | None]
"""The positions to read, each perhaps with a type that saves work. It may change between chunks."""


@dataclass
class Chunk:
    arrays: dict[int, pa.Array]
    """By position in the header."""
    places: Callable[[Rows], Rows] = lambda rows: rows + 1
    """Where in the file these rows are."""
    unit: Unit = "row"
    malformed: Sequence[tuple[int, str]] = ()
    """The place and text of each line that is no row of the table."""
    unended: int | None = None
    """The place of the file's last line, if no line break ends it."""
    total: tuple[int, str] | None = None
    """The place and text of a last row of totals, which is not among the cells."""


@dataclass
class Cells:
    header: list[str]
    chunks: Callable[[Wanted], Iterator[Chunk]]
    format: str
    separator: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    member: str | None = None
    looks_headerless: bool = False
    may_grow: bool = False
    """Whether rows name their own fields, so that the header grows as chunks are read."""
    constants: dict[str, str | None] = field(default_factory=dict)
    """Columns that the file's path holds."""

    def __post_init__(self) -> None:
        require_few_columns(len(self.header))


def require_few_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has over {MOST_COLUMNS:,} columns, which is the limit: export those that you need")


def no_cells(format: str) -> Cells:
    """A feed may land an empty file on a quiet day."""
    return Cells([], lambda _wanted: iter(()), format)


def counted_from(first: int) -> Callable[[Rows], Rows]:
    return lambda rows: rows + first


def arrow_cells(names: Sequence[str], batches: Iterable[pa.RecordBatch], format: str = "table") -> Cells:
    """For rows that something else has read."""

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        row = 1
        for batch in batches:
            yield Chunk({at: batch[at] for at in wanted}, counted_from(row))
            row += len(batch)

    return Cells(list(names), chunks, format)


def flattened(table: pa.Table) -> pa.Table:
    """Nested fields as columns named like `position.lat`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def number_text(number: float, decimal: str | None) -> str:
    # A stored number must not come out as 12.345, which could pass for twelve thousand.
    text = str(int(number)) if number.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", str(number))
    return text.replace(".", decimal or ".")


def chosen(names: Collection[str], pattern: str | list[str], setting: str) -> list[str]:
    """The sheets or members that names or globs give. A member's folder may be left out."""
    if isinstance(pattern, list):
        return list(dict.fromkeys(name for one in pattern for name in chosen(names, one, setting)))
    found = [name for name in names if name == pattern] or [
        name for name in names if any(fnmatchcase(name.lower(), lead + pattern.lower()) for lead in ("", "*/"))
    ]
    if not found:
        raise Undecided(f"there is no {setting} {pattern!r}; {nearest(pattern, names)}", setting, list(names))
    return found
