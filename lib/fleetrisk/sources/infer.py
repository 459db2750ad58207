"""The types of columns that we know nothing about: census figures and a study's own tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.columns import Column, Kind
from fleetrisk.config.names import column_name
from fleetrisk.errors import InputError
from fleetrisk.sources.files import SourceFile
from fleetrisk.sources.formats import MISSING, file_errors
from fleetrisk.sources.numbers import Numbers
from fleetrisk.sources.reader import open_file, their_name
from fleetrisk.sources.text import is_text, plain, trimmed

# A leading zero, or more digits than a float holds, marks a code.
_CODE = r"^(0\d+|\d{16,})$"
_FEW_WORDS, _MANY_NUMBERS = 5, 10


@dataclass
class _Evidence:
    words: set[str] = field(default_factory=set)
    most_numbers: int = 0
    codes: bool = False
    fractions: bool = False
    stored_as: Kind | None = None

    def add(self, cells: pa.Array, reader: Numbers) -> None:
        if pa.types.is_temporal(cells.type) or pa.types.is_boolean(cells.type):
            is_time = pa.types.is_timestamp(cells.type)
            self.stored_as = "time" if is_time else "date" if pa.types.is_date(cells.type) else "id"
        elif len(self.words) <= _FEW_WORDS:
            numbers = reader.convert(cells)
            self.most_numbers = max(self.most_numbers, len(numbers) - numbers.null_count)
            self.fractions |= bool(pc.any(pc.not_equal(numbers, pc.floor(numbers))).as_py())
            if not pa.types.is_floating(cells.type):
                self.codes |= bool(pc.any(pc.match_substring_regex(cells.cast(pa.string()), _CODE)).as_py())
                self.words.update(
                    cells.filter(numbers.is_null())[: _FEW_WORDS + 1].to_pylist() if is_text(cells) else ()
                )
            self.fractions |= (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**53

    @property
    def kind(self) -> Kind:
        # Unlike our own text columns, a user's keeps its letter case, as ids do.
        return self.stored_as or ("id" if self.words or self.codes else "number" if self.fractions else "integer")

    @property
    def is_doubtful(self) -> bool:
        return not self.codes and 0 < len(self.words) <= _FEW_WORDS and self.most_numbers > _MANY_NUMBERS


def table_columns(files: Sequence[SourceFile]) -> list[Column]:
    """A source's declared columns, then any others, typed by all of their values. Holds one batch at a time."""
    declared = list(files[0].part.declared)
    if not files[0].part.takes_other_columns:
        return declared
    evidence: dict[str, _Evidence] = {}
    for file in files:
        with file_errors(file.name):
            _examine(file, evidence)
            if doubts := [f"{name!r} ({min(seen.words)!r})" for name, seen in evidence.items() if seen.is_doubtful]:
                raise InputError(
                    f"numbers are mixed with a few words in {', '.join(doubts[:8])}: "
                    "list the words under `missing`, or the columns under `text`"
                )
    return declared + [Column(name, seen.kind) for name, seen in evidence.items()]


def _examine(file: SourceFile, evidence: dict[str, _Evidence]) -> None:
    part, cells = file.part, open_file(file)
    renamed = {column_name(theirs): ours for ours, theirs in part.columns.items() if theirs}
    skipped = {"", *(their_name(column, part) for column in part.declared), *(part.columns.keys() - renamed.keys())}
    names = {
        at: renamed.get(name, name) for at, name in enumerate(map(column_name, cells.header)) if name not in skipped
    }
    text = set(map(column_name, part.text))
    for at, name in names.items():
        evidence.setdefault(name, _Evidence())
        if text & {name, column_name(cells.header[at])}:
            evidence[name].stored_as = "id"
    undecided = {at: evidence[name] for at, name in names.items() if evidence[name].stored_as is None}
    reader = Numbers(part.decimal, cells.separator == ";", part.missing)
    for arrays in cells.batches(list(undecided), ()) if undecided else ():
        distinct = [plain(array).unique() for array in arrays]
        distinct = [(trimmed(a, [*MISSING, *part.missing]) if is_text(a) else a).drop_null() for a in distinct]
        reader.settle(distinct)
        for seen, values in zip(undecided.values(), distinct, strict=True):
            seen.add(values, reader)
