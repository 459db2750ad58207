"""A made-up country: a square grid of counties, nested in cities and provinces.

A place is a complex number: kilometres east and north of the south-west corner on a flat map.
"""

from typing import Any

import numpy as np
import pandas as pd

SIDE = 18
COUNTIES = SIDE * SIDE
CITY_SIDE = 2
PROVINCE_SIDE = 6
COUNTY_DEGREES = 0.5
SOUTH, WEST = 27.0, -103.0
EARTH_KM = 6371.0088
COUNTY_HEIGHT_KM = EARTH_KM * np.radians(COUNTY_DEGREES)
# The flat map is true at its middle latitude, and within 6% at its edges.
COUNTY_WIDTH_KM = COUNTY_HEIGHT_KM * np.cos(np.radians(SOUTH + COUNTY_DEGREES * SIDE / 2))

_ROW, _COLUMN = np.divmod(np.arange(COUNTIES), SIDE)
PROVINCE = _ROW // PROVINCE_SIDE * (SIDE // PROVINCE_SIDE) + _COLUMN // PROVINCE_SIDE
CITY = _ROW // CITY_SIDE * (SIDE // CITY_SIDE) + _COLUMN // CITY_SIDE
COUNTY_CODES = np.array([f"K{county + 1:03}" for county in range(COUNTIES)])

_CENTRES = (_COLUMN + 0.5) * COUNTY_WIDTH_KM + 1j * (_ROW + 0.5) * COUNTY_HEIGHT_KM
_APART_KM = np.abs(_CENTRES[:, None] - _CENTRES)
_NEAREST_FIRST = np.argsort(_APART_KM.round(6), axis=1, kind="stable")
# From each county, how many others lie within a short, a medium and a long haul.
_HAUL_EDGES = (_APART_KM[:, :, None] < np.array([1, 120, 480, 800])).sum(axis=1)
HAULS = 3


def county_a_haul_from(rng: np.random.Generator, county: np.ndarray, haul: np.ndarray) -> np.ndarray:
    return _NEAREST_FIRST[county, rng.integers(_HAUL_EDGES[county, haul], _HAUL_EDGES[county, haul + 1])]


def place_in(rng: np.random.Generator, county: np.ndarray) -> np.ndarray:
    """Well inside the county and the map, since a trip ends only near the place it aims for."""
    corner = np.array([_COLUMN[county], _ROW[county]])
    east, north = rng.uniform(np.maximum(corner + 0.2, 0.45), np.minimum(corner + 0.8, SIDE - 0.45))
    return east * COUNTY_WIDTH_KM + 1j * north * COUNTY_HEIGHT_KM


def lat_lon(place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return SOUTH + place.imag / COUNTY_HEIGHT_KM * COUNTY_DEGREES, WEST + place.real / COUNTY_WIDTH_KM * COUNTY_DEGREES


def county_at(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    return ((lat - SOUTH) // COUNTY_DEGREES * SIDE + (lon - WEST) // COUNTY_DEGREES).astype(int)


def great_circle_km(lat0: np.ndarray, lon0: np.ndarray, lat1: np.ndarray, lon1: np.ndarray) -> np.ndarray:
    north = np.sin(np.radians(lat1 - lat0) / 2) ** 2
    east = np.sin(np.radians(lon1 - lon0) / 2) ** 2 * np.cos(np.radians(lat0)) * np.cos(np.radians(lat1))
    return 2 * EARTH_KM * np.arcsin(np.sqrt(north + east))


def boundaries() -> dict[str, Any]:
    features = []
    for county in range(COUNTIES):
        west, south = WEST + COUNTY_DEGREES * int(_COLUMN[county]), SOUTH + COUNTY_DEGREES * int(_ROW[county])
        east, north = west + COUNTY_DEGREES, south + COUNTY_DEGREES
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        codes = {"province": f"P{PROVINCE[county] + 1}", "city": f"C{CITY[county] + 1:02}"}
        features.append(
            {
                "type": "Feature",
                "properties": codes | {"county": str(COUNTY_CODES[county])},
                "geometry": {"type": "Polygon", "coordinates": [ring]},
            }
        )
    return {"type": "FeatureCollection", "features": features}


def census(rng: np.random.Generator) -> pd.DataFrame:
    urbanity = rng.normal(size=COUNTIES)
    return pd.DataFrame(
        {
            "region": COUNTY_CODES,
            "population_density": rng.lognormal(5.5 + 0.7 * urbanity, 0.5).round(1),
            "median_income": rng.lognormal(10.6 + 0.12 * urbanity, 0.2).round(-1),
            "unemployment_rate": rng.beta(6, 94, COUNTIES).round(3),
        }
    )
