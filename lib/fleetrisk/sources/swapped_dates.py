"""The damage that a spreadsheet does on opening dates in another order than its own."""

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.errors import InputError

_STORED = r"^(?P<date>\d{4}-(?P<first>\d\d)-(?P<second>\d\d))"
_WRITTEN = r"^\s*(?P<date>(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]\d{2,4})"


def require_unswapped_dates(cells: pa.Array) -> None:
    """It stores 03/04 with day and month swapped, and leaves 13/04 as text. So each kind holds only its own days."""
    starts = pc.utf8_slice_codeunits(cells, 0, 10).unique()

    def dates(pattern: str) -> list[tuple[str, int, int]]:
        found = pc.extract_regex(starts, pattern).drop_null().to_pylist()
        return [(one["date"], int(one["first"]), int(one["second"])) for one in found]

    if not (written := dates(_WRITTEN)) or any(max(numbers) <= 12 for _, *numbers in written):
        return
    stored = dates(_STORED)
    if all(day <= 12 for _, _, day in stored) and (doubtful := [text for text, month, day in stored if month != day]):
        raise InputError(
            f"{written[0][0]!r} is text and {doubtful[0]} a date, as when a spreadsheet has swapped day and month "
            "wherever it could: give the original file, or make all of the column's cells dates"
        )
