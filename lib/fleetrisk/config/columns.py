"""The columns of each named source, and the units in which they may come."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["id", "text", "number", "integer", "time", "date", "flag"]
"""Ids are kept as written; text is taken in any letter case."""

# Multipliers to the default unit of each quantity, which comes first.
UNITS: dict[str, dict[str, float]] = {
    "speed": {"km/h": 1, "kmh": 1, "kph": 1, "mph": 1.609344, "m/s": 3.6, "knots": 1.852},
    "mass": {"kg": 1, "tonnes": 1000, "t": 1000, "pounds": 0.45359237, "lb": 0.45359237},
    "distance": {"km": 1, "m": 0.001, "metres": 0.001, "meters": 0.001, "miles": 1.609344, "mi": 1.609344},
    "duration": {"s": 1, "seconds": 1, "ms": 0.001, "min": 60, "minutes": 60, "h": 3600, "hours": 3600},
    "angle": {"degrees": 1, "micro-degrees": 1e-6},
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    required: bool = False
    quantity: str | None = None
    in_the_past: bool = False
    keeps_instant: bool = False
    """For a date: a cell that names an instant is also read as one, to be dated in its vehicle's zone."""

    def __hash__(self) -> int:
        return hash(self.name)  # quicker than of every field, for files by the thousand


DAMAGES = ("vehicle_damage", "property_damage", "bodily_injury")
_REGION_KEY = (Column("region", "id", required=True),)

SOURCE_COLUMNS: dict[str, tuple[Column, ...]] = {
    "pings": (
        Column("vehicle_id", "id", required=True),
        Column("time", "time", required=True),
        Column("lat", "number", required=True, quantity="angle"),
        Column("lon", "number", required=True, quantity="angle"),
        Column("speed", "number", quantity="speed"),
        Column("speed_limit", "number", quantity="speed"),
        Column("load", "number", quantity="mass"),
        Column("load_state", "text"),
        Column("road_class", "text"),
    ),
    "trips": (
        Column("vehicle_id", "id", required=True),
        Column("start_time", "time", required=True),
        Column("end_time", "time", required=True),
        Column("distance", "number", required=True, quantity="distance"),
        Column("driving_time", "number", quantity="duration"),
        *(Column(f"{end}_{axis}", "number", quantity="angle") for end in ("start", "end") for axis in ("lat", "lon")),
        *(Column(f"{end}_{level}", "id") for end in ("start", "end") for level in ("province", "city", "county")),
        Column("load", "number", quantity="mass"),
        Column("load_state", "text"),
        Column("max_speed", "number", quantity="speed"),
        Column("speeding_distance", "number", quantity="distance"),
        Column("speeding_time", "number", quantity="duration"),
        Column("highway_distance", "number", quantity="distance"),
    ),
    "vehicles": (
        Column("vehicle_id", "id", required=True),
        Column("capacity", "number", quantity="mass"),
        Column("tonnage", "number"),
        Column("age", "number"),
        Column("ncd", "number"),
        Column("body_type", "text"),
        Column("region", "id"),
        Column("cover_start", "date"),
        Column("cover_end", "date"),
        Column("timezone", "id"),
    ),
    "claims": (
        Column("claim_id", "id", required=True),
        Column("vehicle_id", "id", required=True),
        Column("date", "date", required=True, in_the_past=True, keeps_instant=True),
        *(Column(name, "number", quantity="money") for name in (*DAMAGES, "amount", "reserve")),
        Column("pre_collision_state", "text"),
        Column("suspicious", "flag"),
        Column("peril", "text"),
        Column("status", "text"),
        Column("report_date", "date", in_the_past=True),
        Column("valuation_date", "date", in_the_past=True),
    ),
    "census": _REGION_KEY,
    "weather": _REGION_KEY,
}

REGIONAL_SOURCES = ("census", "weather")
LEAST_MATCHED = 0.1
"""A join that matches less than this share has keys that are spelt differently."""
LOSS_LEVELS = ("minor", "general", "major")
