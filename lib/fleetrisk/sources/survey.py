"""What a file's first rows show, and what they leave for the config to say."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import pyarrow as pa

from fleetrisk.config.columns import UNITS, Column, Kind
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import ClaimPart, Part
from fleetrisk.errors import InputError
from fleetrisk.sources.amounts import require_claim_columns
from fleetrisk.sources.convert import ARROW_TYPES, NUMBERS, TIMES
from fleetrisk.sources.faults import Undecided, file_errors
from fleetrisk.sources.files import SourceFile
from fleetrisk.sources.formats import Cells, Chunk, Wanted
from fleetrisk.sources.infer import Evidence, distinct_values, table_columns
from fleetrisk.sources.layout import constant, first_filled, headers_of, open_all, open_file
from fleetrisk.sources.numbers import Numbers
from fleetrisk.sources.reader import Reading
from fleetrisk.sources.tally import Tally, checked_tallies
from fleetrisk.sources.text import is_opaque, is_text, plain, trimmed
from fleetrisk.sources.times import Clock

_SAMPLES, _MOST_DOUBTS, _TELLING_VALUES = 5, 8, 50
_KIND_WORDS = {"id": "text", "text": "words", "integer": "whole number", "flag": "yes or no"}


@dataclass(frozen=True)
class Problem:
    """What would stop a build. `choices` are values of `setting` that may mend it, the likeliest first."""

    text: str
    setting: str | None = None
    column: str | None = None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sighting:
    """One of the file's columns."""

    header: str
    name: str
    values: pa.Array
    samples: list[str]
    ours: str | None
    kind: Kind | None
    """For a column that is not read, what its values look like."""
    reading: str


@dataclass
class Survey:
    format: str = "unknown"
    separator: str | None = None
    sheet: str | None = None
    member: str | None = None
    header_row: int | None = None
    headerless: bool = False
    has_more_tables: bool = False
    """Other sheets or members, which are read and were not looked at."""
    columns: list[Sighting] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    sample: pa.Table = field(default_factory=lambda: pa.table({}))
    """The accepted rows, under our names and in our units."""
    tally: Tally = field(default_factory=Tally)


def peek(file: SourceFile, rows: int = 20_000) -> tuple[list[str], list[pa.Array]]:
    """The header, and the first rows' cells as the file has them."""
    with file_errors(file.name):
        cells = open_file(file)
        arrays = _first_cells(cells, rows)
    return list(headers_of(cells).values()), list(arrays.values())


def survey(file: SourceFile, timezone: str | None = "UTC", rows: int = 5_000) -> Survey:
    """Never raises for what the file holds. It gets past a doubt by assuming the first choice, to find the next."""
    problems: list[Problem] = []
    while True:
        found = Survey(problems=problems)
        try:
            _look(file, timezone, rows, found)
            return found
        except InputError as error:
            doubt = error.__cause__ if isinstance(error.__cause__, Undecided) else Undecided("")
            is_new = doubt.setting == "units" or doubt.setting not in {problem.setting for problem in problems}
            problems.append(Problem(str(error), doubt.setting or None, doubt.column, doubt.choices))
        if not (is_new and doubt.choices) or len(problems) > _MOST_DOUBTS:
            return found
        file = replace(file, part=_assuming(file.part, doubt))


def _assuming(part: Part, doubt: Undecided) -> Part:
    value: Any = [*part.missing, *doubt.choices] if doubt.setting == "missing" else doubt.choices[0]
    if doubt.setting == "units":
        value = part.units | {doubt.example: value}
    return type(part).model_validate(part.model_dump(exclude_unset=True) | {doubt.setting: value})


def _look(file: SourceFile, timezone: str | None, rows: int, found: Survey) -> None:
    part = file.part
    with file_errors(file.name):
        cells = first_filled(tables := open_all(file))
        found.has_more_tables = any(other.header for other in tables)
        found.format, found.separator, found.header_row = cells.format, cells.separator, cells.header_row
        found.sheet, found.member, found.headerless = cells.sheet, cells.member, not part.header_rows
        arrays, headers = _first_cells(cells, rows), headers_of(cells)
        sightings = {at: _unread(headers[at], array, part) for at, array in arrays.items()}
    found.columns = list(sightings.values())
    columns = table_columns([file], batches=1)
    with file_errors(file.name):
        reading = Reading(file, _first_rows(cells, rows), columns, timezone, lambda: [_first_chunk(cells)])
        for batch in reading.batches():
            found.tally.count(batch)
            typed = {
                column.name: batch.columns[column.name].cast(ARROW_TYPES[column.kind])
                for column in reading.layout.positions
            }
            found.sample = pa.table(typed).filter(batch.kept)
    for column, places in reading.layout.positions.items():
        words = _reading(column, reading, part)
        sightings |= {at: replace(sightings[at], ours=column.name, kind=column.kind, reading=words) for at in places}
    found.columns = list(sightings.values())
    checked_tallies([file], [{file.id: found.tally}])
    if isinstance(part, ClaimPart) and found.tally.rows:
        require_claim_columns(file, found.tally.columns, part)


def _first_chunk(cells: Cells) -> Cells:
    return replace(cells, chunks=lambda wanted: islice(cells.chunks(wanted), 1))


def _first_rows(cells: Cells, rows: int) -> Cells:
    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        for chunk in islice(cells.chunks(wanted), 1):
            share = min(1.0, rows / max(1, *map(len, chunk.arrays.values())))
            arrays = {at: array[:rows] for at, array in chunk.arrays.items()}
            yield replace(chunk, arrays=arrays, malformed=chunk.malformed[: round(share * len(chunk.malformed))])

    return replace(cells, chunks=chunks)


def _first_cells(cells: Cells, rows: int) -> dict[int, pa.Array]:
    chunk = (
        next(_first_rows(cells, rows).chunks(dict.fromkeys(range(len(cells.header)))), None) if cells.header else None
    )
    count = len(chunk.arrays[0]) if chunk else 0
    none = pa.array([], pa.string())
    return {
        at: plain(constant(cells, at, count)) if at < 0 else chunk.arrays[at] if chunk else none
        for at in headers_of(cells)
    }


def _unread(header: str, cells: pa.Array, part: Part) -> Sighting:
    cells = pa.nulls(len(cells), pa.string()) if is_opaque(cells) else plain(cells)
    values = cells[:0] if pa.types.is_nested(cells.type) else distinct_values(cells, part)
    samples = trimmed(values[:_SAMPLES], ()).to_pylist() if len(values) else []
    return Sighting(header, column_name(header), cells, samples, None, _guess(values, part), "not read")


def _guess(values: pa.Array, part: Part) -> Kind | None:
    if not len(values):
        return None
    seen, reader, values = Evidence(), Numbers(part.decimal, False, part.missing), values[:_TELLING_VALUES]
    with suppress(Undecided):
        reader.settle([values])
    seen.add(values, reader)
    if seen.words and is_text(values) and all(any(map(str.isdigit, word)) for word in seen.words):
        for day_first in (True, False):
            times = Clock(day_first, part.time_format).convert(values, [values])
            if 2 * len(values) - times.wall.null_count - times.instant.null_count > 0.8 * len(values):
                return "time" if any(":" in text for text in values.to_pylist()) else "date"
    return seen.kind


def _reading(column: Column, reading: Reading, part: Part) -> str:
    converter, words = reading.converter, [_KIND_WORDS.get(column.kind, column.kind)]
    if column.quantity in UNITS:
        words[0] += f" in {part.units.get(column.name) or next(iter(UNITS[column.quantity]))}"
    if column.kind in NUMBERS and converter.numbers.mark == ",":
        words.append("decimal comma")
    if column.kind in TIMES and converter.clock.day_first is not None:
        words.append("day first" if converter.clock.day_first else "month first")
    if column.kind == "time":
        words.append(f"in {converter.zones[column.name]}" if column.name in converter.zones else "in its own zone")
    return ", ".join(words)
