"""The thresholds that turn pings into trips and trips into features."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from fleetrisk.config.base import Section
from fleetrisk.config.names import require_one_meaning

ClockHour = Annotated[float, Field(gt=0, lt=24, multiple_of=0.25)]


class ClockBands(Section):
    """The local hour at which each band starts. Late night starts at midnight."""

    morning: ClockHour = 5
    daytime: ClockHour = 8
    dusk: ClockHour = 17
    early_night: ClockHour = 19


class Rules(Section):
    # The upper bounds keep a ping's influence local, on which partial rebuilds rely.
    jump_kmh: PositiveFloat = 200
    jump_slack_metres: float = Field(30, ge=0)
    jump_return_minutes: float = Field(5, ge=0, le=15)
    dense_seconds: float = Field(10, gt=0, le=60)
    driving_kmh: PositiveFloat = 3
    stay_metres: PositiveFloat = 100
    stay_minutes: float = Field(5, gt=0, le=30)
    slow_segment_minutes: PositiveFloat = 20
    slow_segment_kmh: PositiveFloat = 20
    silence_minutes: float = Field(30, gt=0, le=120)
    standstill_minutes: float = Field(60, gt=0, le=720)
    trip_km: PositiveFloat = 1

    capacity_kg: PositiveFloat | None = None
    empty_share: float = Field(0.05, ge=0)
    full_share: float = Field(0.9, le=1)
    short_km: PositiveFloat = 200
    long_km: PositiveFloat = 500
    bands: ClockBands = ClockBands()
    fatigue_hours: PositiveFloat = 4
    rest_minutes: PositiveFloat = 20
    speed_limit_kmh: float | None = Field(None, gt=0, le=250)
    road_limits_kmh: dict[str, Annotated[float, Field(gt=0, le=250)]] = {}
    speeding_tolerance_kmh: float = Field(0, ge=0)
    speeding_hold_minutes: float = Field(2, ge=0, le=15)
    highway_classes: list[str] = ["highway", "motorway", "expressway", "freeway", "interstate"]
    highway_km: PositiveFloat = 1
    region_snap_km: float = Field(5, ge=0)

    @field_validator("road_limits_kmh")
    @classmethod
    def _one_limit_each(cls, limits: dict[str, float]) -> dict[str, float]:
        require_one_meaning(limits.items())
        return limits

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        ascending = [
            ("empty_share", "full_share"),
            ("short_km", "long_km"),
            ("rest_minutes", "standstill_minutes"),
            ("silence_minutes", "standstill_minutes"),
        ]
        mistakes = [f"{a} must not exceed {b}" for a, b in ascending if getattr(self, a) > getattr(self, b)]
        mistakes += [f"bands.{a} must start before bands.{b}" for (a, x), (b, y) in pairwise(self.bands) if x >= y]
        if mistakes:
            raise ValueError("; ".join(mistakes))
        return self


class FeatureSettings(Section):
    window_days: PositiveInt = 365
    recent_highway_trips: PositiveInt = 20
    max_missing_share: float = Field(0.3, ge=0, le=1)
