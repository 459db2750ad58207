"""Cells as numbers, with either decimal mark."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.sources.faults import Undecided
from fleetrisk.sources.text import Further, by_sort, holds_any, is_text, plain

CURRENCY = r"[A-Z]{0,2}\p{Sc}"
_TELLING_ROWS = 256


def _shows(mark: str) -> str:
    """Matches a number that only makes sense with this decimal mark."""
    point, other = re.escape(mark), re.escape("," if mark == "." else ".")
    return (
        rf"^[-+]?(\d*{point}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}}){point}\d+|\d+([{other}'\pZ]\d{{3}})+{point}\d+"
        rf"|\d+({other}\d{{3}}){{2,}}|\d\d?({other}\d\d)+{other}\d{{3}}({point}\d+)?)$"
    )


def _spelling(mark: str) -> str:
    point, other = re.escape(mark), re.escape("," if mark == "." else ".")
    lakhs = rf"[1-9]\d?({other}\d\d)+{other}\d{{3}}"
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other}'’\pZ]\d{{3}})+|{lakhs})"  # noqa: RUF001
    return rf"^[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d{{1,3}})?$"


@dataclass
class Numbers:
    """Reads the number columns of one file, which share a decimal mark."""

    mark: str | None
    points_may_group: bool
    """Whether 1.234 could be a thousand and more, as in an amount of money or a file with semicolons."""
    missing: Collection[str]
    _is_inferred: bool = field(default=False, init=False)

    @property
    def arrow_can_parse(self) -> bool:
        """Whether a cell that Arrow takes for a float means just that."""
        return self.mark == "." or (self.mark is None and not self.points_may_group)

    def settle(self, columns: Sequence[pa.Array], further: Further = tuple, from_text: bool = False) -> None:
        """Looks at all of a batch's number columns before any is read, until one shows the mark.

        `from_text` says that floats were text, and so had points.
        """
        if self.mark is not None:
            if self._is_inferred and (shown := self._find_mark(columns)[0]) not in (None, self.mark):
                message = f"some rows have {self.mark!r} as their decimal mark, and later ones {shown!r}: set `decimal`"
                raise Undecided(message, "decimal", (".", ","), example=str(shown))
            return
        self._is_inferred = True
        if from_text and any(_has_fractions(cells) for cells in columns if cells.type == pa.float64()):
            self.mark = "."
            return
        self.mark, doubtful = self._find_mark(columns)
        for others in further() if doubtful else ():
            if mark := self._find_mark(others)[0]:
                self.mark = mark
                return
        if doubtful:
            message = f"{doubtful!r} may hold a decimal or a thousands mark: set `decimal` to . or ,"
            raise Undecided(message, "decimal", (".", ","), example=doubtful)

    def convert(self, cells: pa.Array) -> pa.Array:
        """Null where missing or unreadable."""
        numbers = self.parse(cells)
        codes = [float(code) for code in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", code)]
        if not codes and math.isfinite(pc.sum(numbers).as_py() or 0):
            return numbers
        usable = pc.and_not(pc.is_finite(numbers), pc.is_in(numbers, pa.array(codes, pa.float64())))
        return pc.if_else(usable, numbers, None) if usable.false_count else numbers

    def parse(self, cells: pa.Array) -> pa.Array:
        """With any codes for no value left as they are."""
        if cells.type == pa.float64():
            return cells
        if not is_text(cells := plain(cells)):
            return cells.cast(pa.float64(), safe=False)
        if self.mark != ",":
            with suppress(pa.ArrowInvalid):
                cells[:64].cast(pa.float64())  # a cast is slow to fail on a whole column
                return cells.cast(pa.float64())
        is_simple = pc.match_substring_regex(cells, rf"^-?\d+([{self.mark or '.'}]\d+)?$")
        return by_sort(cells, is_simple, _simple, self._spelt)

    def _spelt(self, cells: pa.Array) -> pa.Array:
        distinct, mark = cells.dictionary_encode(), self.mark or "."
        text = _bare(distinct.dictionary)
        text = pc.if_else(pc.match_substring_regex(text, _spelling(mark)), text, None)
        return _simple(pc.replace_substring_regex(text, rf"[^-+\deE{mark}]", "")).take(distinct.indices)

    def _find_mark(self, columns: Sequence[pa.Array]) -> tuple[str | None, str | None]:
        """The mark that the cells show; or else a value that could have either."""
        columns = [cells for cells in map(plain, columns) if is_text(cells) and holds_any(cells, b".,")]
        if not columns:
            return None, None
        for rows in (_TELLING_ROWS, None):  # the first rows nearly always tell
            text = _bare(pa.concat_arrays([cells[:rows] for cells in columns]))
            votes = {mark: pc.match_substring_regex(text, _shows(mark)).true_count for mark in ".,"}
            if any(votes.values()):
                return max(votes, key=lambda mark: votes[mark]), None
        either = r"^[-+]?\d{1,3}[.,]\d{3}$" if self.points_may_group else r"^[-+]?\d{1,3},\d{3}$"
        doubtful = text.filter(pc.match_substring_regex(text, either))
        return None, doubtful[0].as_py() if doubtful else None


def _simple(cells: pa.Array) -> pa.Array:
    return (pc.replace_substring(cells, ",", ".") if holds_any(cells, b",") else cells).cast(pa.float64())


def _has_fractions(numbers: pa.Array) -> bool:
    return any(number is not None and number % 1 > 0 for number in numbers[:8].to_pylist()) or bool(
        pc.greater(numbers, pc.floor(numbers)).true_count
    )


def _bare(cells: pa.Array) -> pa.Array:
    """Without full-width digits and currency signs, and with accountants' zeros and negatives written plainly."""
    text = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, rf"^\s*({CURRENCY}\s*-|-\s*{CURRENCY})\s*$", "0")
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, rf"^([-(\s]*){CURRENCY}\s*|{CURRENCY}\s*$", r"\1"))
    return pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
