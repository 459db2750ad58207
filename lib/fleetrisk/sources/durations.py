"""Lengths of time that carry their own unit, as `1:30:00` does."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.sources.text import holds_any, is_text

_ON_A_CLOCK = r"^\s*(?:(?P<d>\d+)(?: days?,? |\.))?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?)\s*$"
"""With days as Python and .NET write them. `1:30` is left unread: it may be hours or minutes."""
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def with_durations(cells: pa.Array, as_numbers: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """In seconds, which `as_numbers` gives for any other cell."""
    if pa.types.is_duration(cells.type):
        return pc.divide(cells.cast(pa.duration("ms"), safe=False).cast(pa.int64()), 1000.0)
    if pa.types.is_time(cells.type):
        cells = cells.cast(pa.string())
    if not is_text(cells) or not holds_any(cells, b":"):
        return as_numbers(cells)
    pieces, seconds = pc.extract_regex(cells, _ON_A_CLOCK), pa.scalar(0.0)
    for name, length in _SECONDS.items():
        count = pc.utf8_lpad(pc.struct_field(pieces, name), 1, "0").cast(pa.float64())
        seconds = pc.add(seconds, pc.multiply(count, length))
    return pc.coalesce(seconds, as_numbers(cells))
