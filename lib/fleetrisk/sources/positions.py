"""Latitude and longitude that have changed places, as far as their names and values show it."""

import numpy as np

from fleetrisk.sources.batch import Batch
from fleetrisk.sources.faults import Undecided

_ROADS = -56, 80
"""The latitudes of Tierra del Fuego and of Svalbard."""
_SAMPLE_ROWS, _FEWEST_FIXES = 256, 20


def require_plausible_positions(batch: Batch) -> None:
    """A few rows that lie off the map are left to be refused one by one."""
    for lat in (name for name in batch.columns if name.endswith("lat") and not batch.file.part.takes_other_columns):
        if (lon := lat.removesuffix("lat") + "lon") not in batch.columns:
            continue
        if not len(batch.kept) or _is_on_a_road(batch.columns[lat][len(batch.kept) // 2].as_py()):
            continue
        step = max(1, len(batch.kept) // _SAMPLE_ROWS)
        north, east = (batch.columns[name].to_numpy(False)[::step] for name in (lat, lon))
        odd = (
            ((north < _ROADS[0]) | (north > _ROADS[1])) & (abs(north) <= 180) & (east > _ROADS[0]) & (east < _ROADS[1])
        )
        if _FEWEST_FIXES <= np.count_nonzero(odd) > 0.9 * np.count_nonzero(abs(north) + abs(east) > 0):
            at = np.flatnonzero(odd)[0]
            raise swapped(batch.headers, lat, lon, f"no road lies at latitude {north[at]:g}, longitude {east[at]:g}")


def _is_on_a_road(latitude: float | None) -> bool:
    return bool(latitude and _ROADS[0] < latitude < _ROADS[1])


def swapped(headers: dict[str, str], lat: str, lon: str, evidence: str) -> Undecided:
    setting = f"`columns: {{{lat}: {headers[lon]}, {lon}: {headers[lat]}}}`"
    message = f"columns {headers[lat]!r} and {headers[lon]!r} look swapped, as {evidence}: set {setting}"
    return Undecided(message, "columns", column=headers[lat])
