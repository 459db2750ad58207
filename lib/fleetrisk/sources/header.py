"""Finding the header among a file's first rows, by the columns that we expect of it."""

from collections import Counter
from collections.abc import Collection, Sequence

from fleetrisk.config.names import column_name

Rows = Sequence[Sequence[str]]
HEAD_ROWS = 60


def find_header(rows: Rows, expected: Collection[str]) -> int:
    """The first row that names the most expected columns; failing any, the first that is not a title or a note."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    width = Counter(len(row) for row in reversed(rows) if row).most_common(1)[0][0]
    return max(
        range(len(rows)), key=lambda at: (_named(rows[at], expected), filled[at] > usual / 2, len(rows[at]) == width)
    )


def fit(rows: Rows, expected: Collection[str]) -> tuple[int, float, int]:
    """How well one way of cutting lines into cells suits them; higher is better."""
    at = find_header(rows, expected)
    width = len(rows[at])
    body = [row for row in rows[at:] if row]
    return _named(rows[at], expected), (width > 1) * sum(len(row) == width for row in body) / len(rows), width


def _named(row: Sequence[str], expected: Collection[str]) -> int:
    return len({column_name(cell) for cell in row}.intersection(expected))
