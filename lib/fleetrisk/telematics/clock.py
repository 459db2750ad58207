"""The instants at which the local clock enters each band."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.rules import ClockBands
from fleetrisk.telematics.records import DAY, HOUR, MINUTE, Array

_TICK = 15 * MINUTE
"""Every band edge, zone offset and clock change falls on a quarter of an hour."""


def band_timeline(first: int, last: int, timezone: str, bands: ClockBands) -> tuple[Array, Array]:
    """Edges in Unix milliseconds that enclose both times, and the band that starts at each, late night being 0."""
    first_year, last_year = (datetime.fromtimestamp(time / 1000, UTC).year for time in (first, last))
    edges, entered = zip(*(_year(year, timezone, bands) for year in range(first_year, last_year + 1)), strict=True)
    return np.concatenate([*edges, [np.iinfo(np.int64).max]]), np.concatenate(entered)


@cache
def _year(year: int, timezone: str, bands: ClockBands) -> tuple[Array, Array]:
    start, end = (int(datetime(at, 1, 1, tzinfo=UTC).timestamp()) * 1000 for at in (year, year + 1))
    ticks = np.arange(start, end, _TICK)
    wall = pc.local_timestamp(pa.array(ticks, pa.timestamp("ms", timezone))).cast(pa.int64()).to_numpy()
    band = np.searchsorted([hour * HOUR for _, hour in bands], wall % DAY, side="right")
    changes = np.flatnonzero(np.diff(band, prepend=-1))
    return ticks[changes], band[changes]
