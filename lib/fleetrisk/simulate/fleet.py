"""The vehicles: their drivers' lasting habits, and their cover."""

import numpy as np
import pandas as pd

from fleetrisk.simulate import world
from fleetrisk.simulate.clock import SECOND, Calendar

# The first `world.HAULS` errands leave the county. A round is a long day of drops inside it.
SHORT_HAUL, MEDIUM_HAUL, LONG_HAUL, LOCAL, ROUND = range(5)
_URBAN_ERRANDS = [2.0, 0.35, 0.06, 6.0, 1.5]
_LONG_HAUL_ERRANDS = [2.0, 2.5, 2.0, 1.5, 0.4]
_POLICY_DAYS = 365


class Fleet:
    """One array element a vehicle. Each habit has its own draw, so that their effects can be told apart."""

    def __init__(self, rng: np.random.Generator, size: int) -> None:
        self.size = size
        self.ids = np.array([f"V{number:06}" for number in range(1, size + 1)])
        self.clock_offset = rng.integers(60, size=size) * SECOND
        self.capacity = rng.choice([800, 1000, 1200, 1500], size, p=[0.2, 0.5, 0.2, 0.1])
        self.home = rng.integers(world.COUNTIES, size=size)
        self.depot = world.place_in(rng, self.home)

        long_haul = rng.permutation(size) % 10 < 3
        errands = rng.gamma(np.where(long_haul[:, None], _LONG_HAUL_ERRANDS, _URBAN_ERRANDS))
        self.errand_shares = errands / errands.sum(axis=1, keepdims=True)
        self.usual_county = world.county_a_haul_from(rng, self.home[:, None], np.arange(world.HAULS))
        self.usual_route_chance = rng.uniform(0.1, 0.95, size)

        works_nights = rng.random(size) < 0.15
        self.shift_hour = np.where(works_nights, rng.uniform(15, 27, size) % 24, rng.normal(7.5, 2, size))
        self.shift_hours = rng.uniform(4, 10, size)
        self.day_off_chance = rng.uniform(0.05, 0.35, size)

        self.load_shares = rng.dirichlet([2.5, 3.5, 2.5], size)
        self.overload_chance = rng.beta(1.2, 3.5, size)
        self.speeding_trip_chance = rng.uniform(0.15, 0.9, size)
        self.speeding_share = rng.uniform(0.02, 0.25, size)
        self.skipped_rest_chance = rng.uniform(0.1, 0.95, size)
        self.overrun_minutes = rng.uniform(15, 300, size)


def cover_periods(rng: np.random.Generator, fleet: Fleet, days: int) -> pd.DataFrame:
    """Yearly policies with inclusive `first_day` and `last_day`. Cover starts no earlier than the claims record."""
    size = fleet.size
    lot = rng.permutation(size) % 25
    joins = np.where(lot == 1, rng.integers(days // 4, days // 2 + 1, size), 0)
    lapses = np.where(lot == 2, rng.integers(days // 2, days * 3 // 4 + 1, size), days + _POLICY_DAYS)
    anniversary = np.where(lot == 1, joins, -rng.integers(_POLICY_DAYS, size=size))
    age = rng.integers(0, 13, size)
    ncd = rng.choice([0.6, 0.7, 0.85, 1.0, 1.25], size, p=[0.15, 0.25, 0.25, 0.25, 0.1])
    tonnage = (fleet.capacity / 1000 + rng.uniform(0.7, 1.6, size)).round(2)
    body_type = rng.choice(["box", "flatbed", "stake", "refrigerated"], size, p=[0.45, 0.25, 0.2, 0.1])

    vehicle, year = np.indices((size, days // _POLICY_DAYS + 2)).reshape(2, -1)
    renewal = anniversary[vehicle] + year * _POLICY_DAYS
    periods = pd.DataFrame(
        {
            "vehicle": vehicle,
            "capacity": fleet.capacity[vehicle],
            "tonnage": tonnage[vehicle],
            "age": age[vehicle] + year,
            "ncd": np.maximum(ncd[vehicle] - 0.05 * year, 0.5).round(2),
            "body_type": body_type[vehicle],
            "region": world.COUNTY_CODES[fleet.home[vehicle]],
            "first_day": np.maximum(renewal, 0),
            "last_day": np.minimum(renewal + _POLICY_DAYS - 1, lapses[vehicle]),
        }
    )
    # Day `days` is the first after the pings, on which a fleet is scored.
    return periods[periods.first_day <= np.minimum(periods.last_day, days)].reset_index(drop=True)


def vehicles_file(cover: pd.DataFrame, fleet: Fleet, calendar: Calendar) -> pd.DataFrame:
    table = cover.drop(columns=["vehicle", "first_day", "last_day"])
    table.insert(0, "vehicle_id", fleet.ids[cover.vehicle])
    return table.assign(
        cover_start=calendar.dates(cover.first_day.to_numpy()), cover_end=calendar.dates(cover.last_day.to_numpy())
    )
