"""Mistakes that no one column shows, looked for in the first rows of a few files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources import Batch, Piece, SourceFile, read
from fleetrisk.sources.faults import file_errors
from fleetrisk.sources.positions import swapped
from fleetrisk.telematics.records import Array
from fleetrisk.telematics.regions import Layer, locate

_ROWS, _POINTS, _VEHICLES = 100_000, 200, 200
_FEWEST_POINTS, _FEWEST_STEPS, _FEWEST_LOADS, _FEWEST_VEHICLES = 10, 200, 20, 5
_STEP_MS, _MOVING_KMH = (10_000, 300_000), 10
_HEAVY, _ABSURD, _FEATHERWEIGHT = 1.6, 20, 0.005
"""Heaviest loads over capacities: as pounds against kg give, as kg against tonnes, and as tonnes against kg."""

CapacitiesOf = Callable[[Collection[str]], Mapping[str, float]]
"""In kg, of those of the vehicles that have one."""


def first_batches(files: Sequence[SourceFile], timezone: str | None) -> list[Batch]:
    """Of each part's first, middle and last file."""
    parts: dict[int, list[SourceFile]] = {}
    for file in files:
        parts.setdefault(file.part_index, []).append(file)
    picked = [own[at] for own in parts.values() for at in sorted({0, len(own) // 2, len(own) - 1})]
    batches = (islice(read(Piece(file, 0), file.part.declared, timezone), 1) for file in picked)
    return [batch for first in batches for batch in first if batch.kept.any()]


def require_positions_in_order(batches: Sequence[Batch], layers: Sequence[Layer]) -> None:
    """Stops where the regions, or the speeds, fit the positions far better with latitude and longitude swapped."""
    for batch in batches:
        lead = "" if "lat" in batch.columns else "start_"
        if not {f"{lead}lat", f"{lead}lon"} <= batch.columns.keys():
            continue
        lat, lon = (batch.columns[lead + axis].to_numpy(False) for axis in ("lat", "lon"))
        rows = np.flatnonzero(batch.kept & (abs(lat) <= 90) & (abs(lon) <= 90) & (abs(lat) + abs(lon) > 0))[:_ROWS]
        if evidence := _by_regions(lat[rows], lon[rows], layers) or _by_speeds(batch, rows, lat[rows], lon[rows]):
            with file_errors(batch.file.name):
                raise swapped(batch.headers, f"{lead}lat", f"{lead}lon", evidence)


def _by_regions(lat: Array, lon: Array, layers: Sequence[Layer]) -> str | None:
    if not layers or len(lat) < _FEWEST_POINTS:
        return None
    lat, lon = (values[:: -(-len(values) // _POINTS)] for values in (lat, lon))

    def inside(north: Array, east: Array) -> Array:
        return np.any([names.is_valid().to_numpy(False) for names in locate(layers, north, east, 0).values()], axis=0)

    if (as_read := inside(lat, lon)).mean() >= 0.1 or (turned := inside(lon, lat)).mean() < 0.5:
        return None
    at = np.flatnonzero(turned & ~as_read)[0]
    return f"points such as latitude {lat[at]:g}, longitude {lon[at]:g} lie in `regions` only the other way round"


def _by_speeds(batch: Batch, rows: Array, lat: Array, lon: Array) -> str | None:
    """A swap stretches steps by their heading, so it scatters distance against speed, whatever the unit of speed."""
    if "speed" not in batch.columns or len(rows) < _FEWEST_STEPS:
        return None
    vehicle = batch.columns["vehicle_id"].indices.fill_null(0).to_numpy()[rows]
    time = batch.columns["time"].view(pa.int64()).fill_null(0).to_numpy()[rows]
    order = np.lexsort((time, vehicle))
    vehicle, time, lat, lon = vehicle[order], time[order], lat[order], lon[order]
    speed, elapsed = batch.columns["speed"].to_numpy(False)[rows][order], np.diff(time)
    usable = (np.diff(vehicle) == 0) & (elapsed >= _STEP_MS[0]) & (elapsed <= _STEP_MS[1])
    usable &= (np.minimum(speed[:-1], speed[1:]) > _MOVING_KMH) & (abs(np.diff(lat)) + abs(np.diff(lon)) > 0)
    if usable.sum() < _FEWEST_STEPS:
        return None

    def scatter(north: Array, east: Array) -> float:
        step = np.hypot(np.diff(north), np.diff(east) * np.cos(np.radians(north[:-1])))
        low, high = np.percentile(np.log(step[usable] / (elapsed * (speed[:-1] + speed[1:]))[usable]), [25, 75])
        return float(high - low)

    if scatter(lat, lon) <= max(0.1, 2 * scatter(lon, lat)):
        return None
    return (
        f"the steps from points such as latitude {lat[0]:g}, longitude {lon[0]:g} fit `speed` only the other way round"
    )


def require_like_masses(batches: Sequence[Batch], vehicles: Sequence[Part], capacities_of: CapacitiesOf) -> None:
    """Stops where loads and capacities seem to be in different units. Declaring both settles all but the absurd."""
    heaviest = [(batch, loads) for batch in batches if (loads := _heaviest_loads(batch))]
    capacities = capacities_of({vehicle for _, loads in heaviest for vehicle in loads}) if heaviest else {}
    for batch, loads in heaviest:
        if not (shares := sorted((kg / capacities[one], one) for one, kg in loads.items() if capacities.get(one))):
            continue
        share, vehicle = shares[len(shares) // 2]
        declared = "load" in batch.file.part.units and all("capacity" in part.units for part in vehicles)
        is_odd = (share > _HEAVY and len(shares) >= _FEWEST_VEHICLES) or shares[-1][0] < _FEATHERWEIGHT
        if share > _ABSURD or (is_odd and not declared):
            raise InputError(
                f"{batch.file.name}: column {batch.headers['load']!r} and the vehicles' `capacity` seem to be in "
                f"different units: {vehicle!r} is typical, with a load of {loads[vehicle]:,.6g} kg and a capacity of "
                f"{capacities[vehicle]:,.6g} kg. Set `units: {{load: ...}}` in sources.{batch.file.source} and "
                "`units: {capacity: ...}` in sources.vehicles, each to kg, tonnes or pounds."
            )


def _heaviest_loads(batch: Batch) -> dict[str, float]:
    if "load" not in batch.columns:
        return {}
    laden = batch.kept & (batch.columns["load"].to_numpy(False) > 0)
    if laden.sum() < _FEWEST_LOADS:
        return {}
    rows = pa.table({"vehicle": batch.columns["vehicle_id"].cast(pa.string()), "kg": batch.columns["load"]})
    most = rows.filter(laden).group_by("vehicle", use_threads=False).aggregate([("kg", "max")])[:_VEHICLES]
    return dict(zip(most["vehicle"].to_pylist(), most["kg_max"].to_pylist(), strict=True))
