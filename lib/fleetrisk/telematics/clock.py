"""The instants at which the local clock enters each band, late night being 0."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.rules import ClockBands
from fleetrisk.telematics.records import DAY, HOUR, MINUTE, Array

_TICK = 15 * MINUTE
"""Every band edge, zone offset and clock change falls on a quarter of an hour."""


def band_timelines(first: int, last: int, timezones: Sequence[str], bands: ClockBands) -> tuple[Array, Array]:
    """For each zone, edges in Unix milliseconds that enclose both times, and the band that starts at each."""
    first_year, last_year = (datetime.fromtimestamp(time / 1000, UTC).year for time in (first, last))
    years = range(first_year, last_year + 1)
    timelines = [np.hstack([_year(year, timezone, bands) for year in years]) for timezone in timezones]
    padded = np.full((2, len(timelines), max(one.shape[1] for one in timelines) + 1), np.iinfo(np.int64).max)
    for zone, timeline in enumerate(timelines):
        padded[:, zone, : timeline.shape[1]] = timeline
    return padded[0], padded[1]


def local_years(times: Array, timezones: pa.DictionaryArray) -> Array:
    years, zones = np.empty(len(times), np.int32), timezones.indices.to_numpy()
    for zone, name in enumerate(timezones.dictionary.to_pylist()):
        years[zones == zone] = pc.year(pa.array(times[zones == zone], pa.timestamp("ms", name)))
    return years


@cache
def _year(year: int, timezone: str, bands: ClockBands) -> Array:
    start, end = (int(datetime(at, 1, 1, tzinfo=UTC).timestamp()) * 1000 for at in (year, year + 1))
    ticks = np.arange(start, end, _TICK)
    wall = pc.local_timestamp(pa.array(ticks, pa.timestamp("ms", timezone))).cast(pa.int64()).to_numpy()
    band = np.searchsorted([hour * HOUR for _, hour in bands], wall % DAY, side="right")
    changes = np.flatnonzero(np.diff(band, prepend=-1))
    return np.array([ticks[changes], band[changes]])
