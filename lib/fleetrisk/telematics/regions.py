"""Which province, city and county a point is in, by GeoJSON boundaries."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from shapely.geometry import shape

from fleetrisk.config.base import nearest
from fleetrisk.config.sources import RegionPart
from fleetrisk.errors import InputError
from fleetrisk.sources.formats import file_errors, open_bytes
from fleetrisk.sources.listing import listing, no_match
from fleetrisk.telematics.records import Array

LEVELS = ("province", "city", "county")
_KM_PER_DEGREE = 111.2
_LEAST_CELL_DEGREES = 0.001


@dataclass(frozen=True)
class Layer:
    """Boundary files, with the property that names each level. The digest tells one state of them from another."""

    paths: tuple[Path, ...]
    digest: str
    properties: tuple[tuple[str, str], ...]


def find_layers(folder: Path, parts: Sequence[RegionPart]) -> tuple[Layer, ...]:
    layers = []
    for part in parts:
        if not (paths := tuple(file.path for file in listing(folder, part.path))):
            raise no_match(folder, "regions", part.path)
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
        properties = sorted(part.levels.items(), key=lambda pair: LEVELS.index(pair[0]))  # however they were written
        layers.append(Layer(paths, digest, tuple(properties)))
    return tuple(layers)


def locate(layers: Sequence[Layer], lat: Array, lon: Array, snap_km: float) -> dict[str, pa.Array]:
    """The names at each given level, highest first. A point just outside coarse outlines takes the nearest."""
    found: dict[str, pa.Array] = {}
    for layer in layers:
        tree, names = load_layer(layer)
        none = len(tree)
        # Where outlines overlap, the first in the file wins, whatever else is looked up at the time.
        index = np.full(len(lat), none)
        point, area = _in_bounds(tree, lat, lon)
        inside = shapely.intersects_xy(tree.geometries[area], lon[point], lat[point])
        np.minimum.at(index, point[inside], area[inside])
        if snap_km and len(outside := np.flatnonzero(index == none)):
            points = shapely.points(lon[outside], lat[outside])
            point, area = tree.query_nearest(points, max_distance=snap_km / _KM_PER_DEGREE)
            np.minimum.at(index, outside[point], area)
        for level in names:
            named = names[level].take(pa.array(index, mask=index == none))
            found[level] = pc.coalesce(found[level], named) if level in found else named
    return {level: found[level] for level in LEVELS if level in found}


def _in_bounds(tree: shapely.STRtree, lat: Array, lon: Array) -> tuple[Array, Array]:
    """Each point with each area whose bounds hold it. The tree is asked once for each cell of a grid."""
    west, south, east, north = np.ascontiguousarray(shapely.bounds(tree.geometries).T)
    side = max(np.nanmedian(east - west) / 2, _LEAST_CELL_DEGREES)
    column, row, stride = (lon + 180) // side, (lat + 90) // side, 181 // side + 2
    cells = pa.array((column * stride + row).astype(np.int64)).dictionary_encode()
    cell, (column, row) = cells.indices.to_numpy(), np.divmod(cells.dictionary.to_numpy(), stride)
    x, y, slack = column * side - 180, row * side - 90, side / 100
    of_cell, areas = tree.query(shapely.box(x - slack, y - slack, x + side + slack, y + side + slack))
    counts = np.bincount(of_cell, minlength=len(x))
    point = np.repeat(np.arange(len(cell)), counts[cell])
    area = areas[np.repeat(np.cumsum(counts)[cell] - np.cumsum(counts[cell]), counts[cell]) + np.arange(len(point))]
    x, y = lon[point], lat[point]
    holds = (west[area] <= x) & (x <= east[area]) & (south[area] <= y) & (y <= north[area])
    return point[holds], area[holds]


@lru_cache(maxsize=8)
def load_layer(layer: Layer) -> tuple[shapely.STRtree, dict[str, pa.Array]]:
    outlines: list[shapely.Geometry] = []
    names: dict[str, list[str | None]] = {level: [] for level, _ in layer.properties}
    for path in layer.paths:
        with file_errors(path.name), open_bytes(path) as stream:
            try:
                areas = [area for area in json.load(stream)["features"] if area["geometry"]]
                shapes = [shape(area["geometry"]) for area in areas]
            except (KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
                raise InputError(f"it is not a GeoJSON FeatureCollection ({error!r})") from None
            if not shapes or shapely.get_dimensions(shapes).max() < 2:
                raise InputError("it holds no polygon")
            if (np.abs(shapely.total_bounds(shapes)) > (181, 90, 181, 90)).any():
                raise InputError("its coordinates are not longitude and latitude: save it as WGS 84 (EPSG:4326)")
            outlines += shapes
            fields = [{"id": area.get("id")} | (area.get("properties") or {}) for area in areas]
            fields = [{key.lower(): value for key, value in field.items() if value is not None} for field in fields]
            for level, key in layer.properties:
                if not any(key.lower() in field for field in fields):
                    raise InputError(
                        f"no area has the property {key!r} for `levels.{level}`; {nearest(key, fields[0])}"
                    )
                names[level] += [str(field[key.lower()]) if key.lower() in field else None for field in fields]
    shapely.prepare(outlines)
    return shapely.STRtree(outlines), {level: pa.array(values, pa.string()) for level, values in names.items()}
