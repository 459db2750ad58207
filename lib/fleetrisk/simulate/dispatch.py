"""Where and when each vehicle drives next."""

import numpy as np

from fleetrisk.simulate import world
from fleetrisk.simulate.clock import DAY, HOUR, MINUTE, Calendar
from fleetrisk.simulate.fleet import ROUND, Fleet
from fleetrisk.simulate.legs import LEG, lay_legs, pick
from fleetrisk.simulate.runs import Runs

# Longer than any ping interval, so that every trip has a ping before it and one after it.
_MARGIN = 10 * MINUTE
_LEAST_STANDSTILL = 75 * MINUTE
_LEAST_SLEEP = 8 * HOUR


class Dispatcher:
    """Plans a day at a time, so that memory does not grow with the number of days."""

    def __init__(self, rng: np.random.Generator, fleet: Fleet, calendar: Calendar) -> None:
        self._rng, self._fleet, self._calendar = rng, fleet, calendar
        self._place = fleet.depot.copy()
        self._departure = np.zeros(fleet.size, np.int64)
        self._shift_end = np.zeros(fleet.size, np.int64)
        self._start_shift(np.arange(fleet.size), np.full(fleet.size, calendar.midnights[0] + _MARGIN))

    def plan(self, day: int) -> np.ndarray:
        """The legs of the trips that start by the end of `day` and were not planned before, trip after trip."""
        planned = [np.zeros(0, LEG)]
        while len(vehicle := np.flatnonzero(self._departure < self._calendar.midnights[day + 1] + _MARGIN)):
            hops, target = self._targets(vehicle)
            legs, by_trip, reached = lay_legs(
                self._rng, self._fleet, vehicle, self._departure[vehicle], self._place[vehicle], hops, target
            )
            arrival = legs["end"][by_trip.last]
            self._place[vehicle] = reached
            self._stand(vehicle, arrival)
            # A trip that would outlast the simulation is not begun; its vehicle's next departure is later still.
            planned.append(legs[(arrival < self._calendar.midnights[-1] - _MARGIN)[by_trip.of_row]])
        return np.concatenate(planned)

    def _targets(self, vehicle: np.ndarray) -> tuple[Runs, np.ndarray]:
        rng, fleet, count = self._rng, self._fleet, len(vehicle)
        here, home = world.county_at(*world.lat_lon(self._place[vehicle])), fleet.home[vehicle]
        errand = pick(rng, fleet.errand_shares[vehicle])
        haul = np.minimum(errand, world.HAULS - 1)
        usual = rng.random(count) < fleet.usual_route_chance[vehicle]
        away = np.where(usual, fleet.usual_county[vehicle, haul], world.county_a_haul_from(rng, home, haul))
        returns = (here != home) & (rng.random(count) < 0.7)
        county = np.select([returns, errand < world.HAULS], [home, away], here)
        is_round = (errand == ROUND) & ~returns
        hops = Runs(np.where(is_round, rng.integers(6, 17, count), rng.integers(1, 4, count)))
        # Earlier drops lie in the county of departure.
        hop_county = here[hops.of_row]
        hop_county[hops.last] = county
        return hops, world.place_in(rng, hop_county)

    def _stand(self, vehicle: np.ndarray, arrival: np.ndarray) -> None:
        ready = arrival + _LEAST_STANDSTILL + self._rng.exponential(40, len(vehicle)).astype(np.int64) * MINUTE
        self._departure[vehicle] = ready
        done = ready > self._shift_end[vehicle]
        self._start_shift(vehicle[done], arrival[done] + _LEAST_SLEEP)

    def _start_shift(self, vehicle: np.ndarray, earliest: np.ndarray) -> None:
        rng, fleet, count = self._rng, self._fleet, len(vehicle)
        odd_hours = rng.random(count) < 0.05
        hour = np.where(odd_hours, rng.uniform(0, 24, count), rng.normal(fleet.shift_hour[vehicle], 1) % 24)
        midnight = self._calendar.midnights[self._calendar.day_of(earliest)]
        start = midnight + (hour * 60).astype(np.int64) * MINUTE + fleet.clock_offset[vehicle]
        days_off = rng.geometric(1 - fleet.day_off_chance[vehicle]) - 1
        start += (np.maximum(-((start - earliest) // DAY), 0) + days_off) * DAY
        self._departure[vehicle] = start
        self._shift_end[vehicle] = start + (fleet.shift_hours[vehicle] * HOUR).astype(np.int64)
