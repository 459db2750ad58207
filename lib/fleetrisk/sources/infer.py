"""The types of columns that we know nothing about: census figures and a study's own tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.base import nearest
from fleetrisk.config.columns import Column, Kind
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.faults import Undecided, file_errors
from fleetrisk.sources.files import SourceFile
from fleetrisk.sources.formats import MISSING, Cells
from fleetrisk.sources.layout import Finder, constant, open_all, require_header, their_names
from fleetrisk.sources.numbers import Numbers
from fleetrisk.sources.text import is_opaque, is_text, plain, trimmed

# A leading zero, more digits than a float holds, or a bare E among the digits marks a code.
_CODE = r"^(0\d+|\d{16,}|\d+E\d+|\d[.,]\d{16}E\+(1[5-9]|[2-9]\d))$"
_FEW_WORDS, _MANY_NUMBERS = 5, 10


@dataclass
class Evidence:
    words: set[str] = field(default_factory=set)
    most_numbers: int = 0
    codes: bool = False
    fractions: bool = False
    stored_as: Kind | None = None

    def add(self, cells: pa.Array, reader: Numbers) -> None:
        """Takes distinct values."""
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            self.stored_as = "time" if pa.types.is_timestamp(cells.type) else "date"
        elif pa.types.is_temporal(cells.type) or pa.types.is_boolean(cells.type):
            self.stored_as = "id"
        elif len(self.words) <= _FEW_WORDS:
            numbers = reader.convert(cells)
            self.most_numbers = max(self.most_numbers, len(numbers) - numbers.null_count)
            self.fractions |= bool(pc.any(pc.not_equal(numbers, pc.floor(numbers))).as_py())
            if not pa.types.is_floating(cells.type):
                self.codes |= bool(pc.any(pc.match_substring_regex(cells.cast(pa.string()), _CODE)).as_py())
            if is_text(cells) and numbers.null_count:
                is_word = pc.invert(pc.is_finite(reader.parse(cells)).fill_null(False))
                self.words.update(cells.filter(is_word)[: _FEW_WORDS + 1].to_pylist())
            self.fractions |= (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**53

    @property
    def kind(self) -> Kind:
        # Unlike our own text columns, a user's keeps its letter case, as ids do.
        return self.stored_as or ("id" if self.words or self.codes else "number" if self.fractions else "integer")

    @property
    def is_doubtful(self) -> bool:
        return not self.codes and 0 < len(self.words) <= _FEW_WORDS and self.most_numbers > _MANY_NUMBERS


def table_columns(files: Sequence[SourceFile], batches: int | None = None) -> list[Column]:
    """A source's declared columns, then any others, typed by all of their values or by each file's first batches."""
    declared = list(files[0].part.declared)
    if not files[0].part.takes_other_columns:
        return declared
    evidence: dict[str, Evidence] = {}
    for file in files:
        with file_errors(file.name):
            for cells in open_all(file):
                _examine(cells, file.part, evidence, batches)
            if doubts := {name: seen.words for name, seen in evidence.items() if seen.is_doubtful}:
                listed = ", ".join(f"{name!r} ({min(words)!r})" for name, words in islice(doubts.items(), 8))
                raise Undecided(
                    f"numbers are mixed with a few words in {listed}: "
                    "list the words under `missing`, or the columns under `text`",
                    "missing",
                    sorted(set().union(*doubts.values())),
                    next(iter(doubts)),
                )
    known = {*evidence, *(column.name for column in declared)}
    for part in (file.part for file in files if evidence and not batches):
        renamed = {column_name(theirs) for ours in part.columns for theirs in their_names(ours, part)}
        if unknown := [name for name in part.text if column_name(name) not in known | renamed]:
            hint = nearest(column_name(unknown[0]), evidence)
            raise InputError(f"sources.{files[0].source}.text: {part.path} has no column {unknown[0]!r}; {hint}")
    return declared + [Column(name, seen.kind) for name, seen in evidence.items()]


def distinct_values(cells: pa.Array, part: Part) -> pa.Array:
    values = plain(cells).unique()
    return (trimmed(values, [*MISSING, *part.missing]) if is_text(values) else values).drop_null()


def _other_columns(cells: Cells, part: Part) -> dict[int, str]:
    """Our names for the columns that the source does not declare, by position."""
    finder, declared = Finder(cells, part), {column.name for column in part.declared}
    taken = finder.mapped | {at for name in declared - part.columns.keys() for at in finder.find(name, name)}
    names = {at: column_name(header) for at, header in finder.headers.items() if at not in taken}
    skipped = {"", *declared, *part.columns, *(column_name(name) for name, to in part.columns.items() if to is None)}
    names = {at: name for at, name in names.items() if name not in skipped}
    for ours in part.columns.keys() - declared:
        if len(theirs := their_names(ours, part)) == 1:
            names |= dict.fromkeys(finder.find(ours, theirs[0]), ours)
    return dict(sorted(names.items(), key=lambda pair: (pair[0] < 0, abs(pair[0]))))


def _examine(cells: Cells, part: Part, evidence: dict[str, Evidence], batches: int | None) -> None:
    require_header(cells)
    text, declared = set(map(column_name, part.text)), {column.name for column in part.declared}

    def undecided() -> dict[int, Evidence]:
        names, headers = _other_columns(cells, part), Finder(cells, part).headers
        for at, name in names.items():
            evidence.setdefault(name, Evidence())
            if text & {name, column_name(headers[at])}:
                evidence[name].stored_as = "id"
        return {at: evidence[name] for at, name in names.items() if evidence[name].stored_as is None}

    def values(columns: dict[int, Evidence]) -> Iterator[dict[int, pa.Array]]:
        for chunk in islice(cells.chunks(dict.fromkeys(at for at in columns if at >= 0)), batches):
            if opaque := [column_name(cells.header[at]) for at, array in chunk.arrays.items() if is_opaque(array)]:
                raise InputError(f"column {opaque[0]!r} holds bytes and not text: set `columns: {{{opaque[0]}: null}}`")
            yield {at: distinct_values(array, part) for at, array in chunk.arrays.items()}

    reader, columns, width = Numbers(part.decimal, cells.separator == ";", part.missing), undecided(), len(cells.header)
    for distinct in values(columns) if any(at >= 0 for at in columns) else ():
        if len(cells.header) > width:
            columns, width = undecided(), len(cells.header)
        distinct = {at: array for at, array in distinct.items() if at in columns}
        reader.settle(list(distinct.values()), lambda: (list(more.values()) for more in values(columns)))  # noqa: B023
        for at, array in distinct.items():
            columns[at].add(array, reader)
    for at in (at for at in columns if at < 0):
        columns[at].add(distinct_values(constant(cells, at, 1), part), Numbers(".", False, part.missing))
    for ours in (name for name in part.columns if name not in declared and cells.header):
        if pieces := len(their_names(ours, part)):  # if the file lacks it, the reading says so
            evidence.setdefault(ours, Evidence(stored_as=None if pieces == 1 else "date" if pieces == 3 else "time"))
