"""Finding the header among a file's first rows, by the columns that we expect of it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.sources.formats.census import has_label_row

Rows = Sequence[Sequence[str]]
HEAD_ROWS = 60
_VALUE = re.compile(r"[-+]?\d*[.,]\d+|-\d+|\d{5,}|\d+[-/.]\d+[-/.]\d+[T ]\d+:\d\d.*")
_WHOLE = re.compile(r"(?!(19|20)\d\d$)\d+")


@dataclass(frozen=True)
class Heading:
    names: list[str]
    at: int
    """The index of the header among the rows."""
    body: int
    """The index of the first row of values."""
    looks_headerless: bool = False
    from_census_bureau: bool = False


def heading(rows: Rows, part: Part, expected: Collection[str], at: int | None = None) -> Heading:
    """`at` is the header's index, where that is already known."""
    if not part.header_rows:
        return Heading([f"column_{place}" for place in range(1, _usual_width(rows) + 1)], 0, 0)
    at = find_header(rows, expected) if at is None else at
    census = has_label_row(rows[at : at + 2])
    body = at + max(part.header_rows, 2 * census)
    is_data = "header_rows" not in part.model_fields_set and not named(rows[at], expected) and _is_data(rows[at:])
    return Heading(_as_wide_as(list(rows[at]), rows[body:]), at, body, is_data, census)


def find_header(rows: Rows, expected: Collection[str]) -> int:
    """The first row that names the most expected columns; failing any, the first that is not a title or a note."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    width = _usual_width(rows)
    return max(
        range(len(rows)),
        key=lambda at: (
            named(rows[at], expected),
            filled[at] > usual / 2,
            len(_as_wide_as(list(rows[at]), rows[at + 1 :]) if len(rows[at]) != width else rows[at]) == width,
        ),
    )


def fit(rows: Rows, expected: Collection[str]) -> tuple[int, float, int]:
    """How well one way of cutting lines into cells suits them; higher is better."""
    at = find_header(rows, expected)
    body = [row for row in rows[at:] if row]
    width = len(_as_wide_as(list(rows[at]), body[1:]))
    return named(rows[at], expected), (width > 1) * sum(len(row) == width for row in body) / len(rows), width


def named(row: Sequence[str], expected: Collection[str]) -> int:
    return len({column_name(cell) for cell in row}.intersection(expected)) if expected else 0


def _usual_width(rows: Rows) -> int:
    return Counter(len(row) for row in reversed(rows) if row).most_common(1)[0][0]


def _as_wide_as(header: list[str], body: Rows) -> list[str]:
    """Some exporters end the header with a separator and not the rows, and some the reverse."""
    body = [row for row in body if row]
    if body and all(len(row) == len(header) + 1 and not row[-1].strip() for row in body):
        return [*header, ""]
    if body and header and not header[-1].strip() and all(len(row) == len(header) - 1 for row in body):
        return header[:-1]
    return header


def _is_data(rows: Rows) -> bool:
    """Whether the first row holds values rather than names. Years may well be names."""
    first = [cell.strip() for cell in rows[0]]
    below = [row for row in rows[1:] if len(row) == len(first) and row != rows[0]]
    recurring = sum(any(row[at].strip() == cell for row in below) for at, cell in enumerate(first) if cell)
    numbers = sum(bool(_VALUE.fullmatch(cell) or _WHOLE.fullmatch(cell)) for cell in first)
    return any(map(_VALUE.fullmatch, first)) or 2 * max(numbers, recurring) > len(first)
