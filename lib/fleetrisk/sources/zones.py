"""Wall-clock times as instants."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

WALL, INSTANT = pa.timestamp("ms"), pa.timestamp("ms", "UTC")
DAY_MS = 86_400_000
_FEW_ROWS = 64


def localised(wall: pa.Array, timezone: str) -> tuple[pa.Array, pa.Array | None]:
    """The instants, and which times a clock change skipped or repeated.

    Arrow looks up the zone's rules for every value, so it is asked of midnights alone, and of the days on which they
    differ.
    """
    if timezone == "UTC":
        return wall.view(INSTANT), None
    counts = wall.view(pa.int64())
    first, last = (moment // DAY_MS for moment in pc.min_max(counts).as_py().values())
    if len(wall) < _FEW_ROWS + 2 * (last - first):
        return _asking(wall, timezone)
    midnights = np.arange(first, last + 2) * DAY_MS
    instants, unclear = _asking(pa.array(midnights, WALL), timezone)
    offsets, doubtful = instants.view(pa.int64()).to_numpy() - midnights, unclear.to_numpy(False)
    changing = (offsets[:-1] != offsets[1:]) | doubtful[:-1] | doubtful[1:]
    if not changing.any():
        return pc.add(counts, int(offsets[0])).view(INSTANT), None
    days = counts.fill_null(first * DAY_MS).to_numpy() // DAY_MS - first
    is_odd = pa.array(changing[days])
    odd, unclear = _asking(wall.filter(is_odd), timezone)
    usual = pc.add(counts, offsets[days]).view(INSTANT)
    return pc.replace_with_mask(usual, is_odd, odd), pc.replace_with_mask(is_odd, is_odd, unclear)


def _asking(wall: pa.Array, timezone: str) -> tuple[pa.Array, pa.Array]:
    early, late = (
        pc.assume_timezone(wall, timezone, ambiguous=side, nonexistent=side).view(INSTANT)
        for side in ("earliest", "latest")
    )
    return early, pc.not_equal(early, late)
