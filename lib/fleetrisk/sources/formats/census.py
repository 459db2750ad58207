"""Downloads from the US Census Bureau: a second header row of labels, and marks in the place of figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.sources.formats.cells import Cells, Chunk, Wanted
from fleetrisk.sources.text import trimmed

_KEYS, _LABELS = ("GEO_ID", "GEO.id"), ("geography", "id", "geographic identifier code")
_NO_FIGURE = ("(X)", "N", "-", "**", "***", "*****", "null", "", *(f"-{digit * 9}" for digit in "235689"))


def has_label_row(rows: Sequence[Sequence[str]]) -> bool:
    """Of the header and the row below it."""
    return len(rows) == 2 and any(key in _KEYS and label.lower() in _LABELS for key, label in zip(*rows, strict=False))


def without_marks(cells: Cells) -> Cells:
    """A median in an open-ended bracket, such as `250,000+` or `2,500-`, is read as that bracket's bound."""

    def figures(column: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(
            trimmed(column, _NO_FIGURE), r"^([\d.]+)(?:,(\d{3}))?(?:,(\d{3}))?[-+]$", r"\1\2\3"
        )

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        for chunk in cells.chunks(dict.fromkeys(wanted)):
            # All at once, as a thousand short columns would each compile the pattern.
            whole = figures(pa.chunked_array(list(chunk.arrays.values()), pa.string()).combine_chunks())
            rows = len(whole) // max(1, len(chunk.arrays))
            pieces = (whole.slice(place * rows, rows) for place in range(len(chunk.arrays)))
            copies = (pa.concat_arrays([piece]) for piece in pieces)  # a slice would answer for the whole's bytes
            yield replace(chunk, arrays=dict(zip(chunk.arrays, copies, strict=True)))

    return replace(cells, chunks=chunks)
