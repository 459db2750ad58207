"""Cells as numbers, with either decimal mark."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.errors import InputError
from fleetrisk.sources.text import holds_any, is_text, plain

_TELLING_ROWS = 256


def _shows(mark: str) -> str:
    """Matches a number that only makes sense with this decimal mark."""
    point, other = re.escape(mark), re.escape("," if mark == "." else ".")
    return (
        rf"^[-+]?(\d*{point}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}}){point}\d+|\d+([{other}'\pZ]\d{{3}})+{point}\d+"
        rf"|\d+({other}\d{{3}}){{2,}})$"
    )


def _spelling(mark: str) -> str:
    point, other = re.escape(mark), re.escape("," if mark == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other}'’\pZ]\d{{3}})+)"  # noqa: RUF001
    return rf"^[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d{{1,3}})?$"


@dataclass
class Numbers:
    """Reads the number columns of one file, which share a decimal mark."""

    mark: str | None
    points_may_group: bool
    """Whether 1.234 could be a thousand and more, as in an amount of money or a file with semicolons."""
    missing: Collection[str]

    def settle(self, columns: Sequence[pa.Array]) -> None:
        """Looks at all of a batch's number columns before any is read, until one shows the mark."""
        if self.mark is None:
            marked = [cells for cells in map(plain, columns) if is_text(cells) and holds_any(cells, b".,")]
            self.mark = self._find_mark(marked)

    def convert(self, cells: pa.Array) -> pa.Array:
        """Null where missing or unreadable."""
        cells = plain(cells)
        numbers = self._parse(cells) if is_text(cells) else cells.cast(pa.float64(), safe=False)
        usable = pc.is_finite(numbers)
        if codes := [float(code) for code in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", code)]:
            usable = pc.and_not(usable, pc.is_in(numbers, pa.array(codes)))
        return numbers if pc.all(usable).as_py() else pc.if_else(usable, numbers, None)

    def _parse(self, cells: pa.Array) -> pa.Array:
        if self.mark != ",":
            with suppress(pa.ArrowInvalid):
                cells[:64].cast(pa.float64())  # a cast is slow to fail on a whole column
                return cells.cast(pa.float64())
        text, mark = _bare(cells), self.mark or "."
        text = pc.if_else(pc.match_substring_regex(text, _spelling(mark)), text, None)
        digits = pc.replace_substring_regex(text, rf"[^-+\deE{mark}]", "")
        return pc.replace_substring(digits, ",", ".").cast(pa.float64())

    def _find_mark(self, columns: list[pa.Array]) -> str | None:
        for rows in (_TELLING_ROWS, None):  # the first rows nearly always tell
            text = pa.chunked_array([_bare(cells[:rows]) for cells in columns], pa.string())
            votes = {mark: pc.sum(pc.match_substring_regex(text, _shows(mark)), min_count=0).as_py() for mark in ".,"}
            if any(votes.values()):
                return max(votes, key=lambda mark: votes[mark])
        either = r"^[-+]?\d{1,3}[.,]\d{3}$" if self.points_may_group else r"^[-+]?\d{1,3},\d{3}$"
        if doubtful := text.filter(pc.match_substring_regex(text, either)):
            raise InputError(f"{doubtful[0].as_py()!r} may hold a decimal or a thousands mark: set `decimal` to . or ,")
        return None


def _bare(cells: pa.Array) -> pa.Array:
    """Without full-width digits and currency signs, and with accountants' negatives written plainly."""
    text = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"^([-(\s]*)\p{Sc}\s*|\p{Sc}\s*$", r"\1"))
    return pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
