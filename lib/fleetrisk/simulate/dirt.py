"""The faults of a real feed. Bad rows are added and good rows only moved, so perfect cleaning gives the clean feed."""

import numpy as np

from fleetrisk.simulate.clock import DAY, MINUTE
from fleetrisk.simulate.receivers import Pings

# The chance that a good ping gives rise to each fault.
RATES = {
    "repeat": 0.003,
    "conflict": 0.001,
    "out_of_order": 0.002,
    "late": 0.001,
    "zero_position": 0.0005,
    "out_of_range": 0.0003,
    "stale_time": 0.0003,
    "rolled_over_time": 0.0003,
    "lone_jump": 0.0007,
    "jump_run": 0.0003,
}
_ROLLOVER = 1024 * 7 * DAY
_STALE_AGE = 500 * DAY
_RUN_LENGTH = 3


class Dirt:
    def __init__(self, rng: np.random.Generator, origin: int, interval: int) -> None:
        self._rng = rng
        # Where a receiver's clock stands until it has a fix: at the epoch, or at a fix of long ago.
        self._stale_times = np.array([0, origin - _STALE_AGE])
        self._between = min(interval, MINUTE) // (_RUN_LENGTH + 1)
        self._held: list[Pings] = []
        self.rows = dict.fromkeys(RATES, 0)

    def late_arrivals(self) -> list[Pings]:
        held, self._held = self._held, []
        return held

    def soil(self, pings: Pings, last_day: bool) -> Pings:
        rng, count = self._rng, len(pings["time"])
        *sizes, _ = rng.multinomial(count, [*RATES.values(), 1 - sum(RATES.values())])
        chosen = dict(
            zip(RATES, np.split(rng.choice(count, sum(sizes), replace=False), np.cumsum(sizes)), strict=False)
        )
        if last_day:
            chosen["late"] = chosen["late"][:0]
        for kind in ("lone_jump", "jump_run"):
            # Only a moving vehicle is sure to ping again soon, which shows that the jump returned.
            chosen[kind] = chosen[kind][pings["speed"][chosen[kind]] > 0]
        chosen["jump_run"] = np.repeat(chosen["jump_run"], _RUN_LENGTH)

        rows = {kind: {name: values[at] for name, values in pings.items()} for kind, at in chosen.items()}
        self._spoil(rows)
        for kind, at in chosen.items():
            self.rows[kind] += len(at)
        self._held.append(rows.pop("late"))

        moved = np.concatenate([chosen.pop("late"), chosen["out_of_order"]])
        chosen["out_of_order"] = chosen["out_of_order"] + rng.integers(2, 20_000, len(chosen["out_of_order"]))
        stay = np.delete(np.arange(count), moved)
        # Either side of the good row, so that keeping the first or the last arrival is no cure.
        slots = np.concatenate(list(chosen.values()))
        slots = np.searchsorted(stay, slots + rng.integers(2, size=len(slots)))
        order = np.insert(stay, slots, count + np.arange(len(slots)))
        return {name: np.concatenate([pings[name], *(bad[name] for bad in rows.values())])[order] for name in pings}

    def _spoil(self, rows: dict[str, Pings]) -> None:
        rng = self._rng
        size = {kind: len(bad["time"]) for kind, bad in rows.items()}
        # To the north-east, so that the good ping is the first by position.
        _shift(rows["conflict"], rng.uniform(1e-4, 5e-4, size["conflict"]) * (1 + 1j))
        rows["zero_position"]["lat"][:] = rows["zero_position"]["lon"][:] = 0
        bad_lat = rng.random(size["out_of_range"]) < 0.5
        rows["out_of_range"]["lat"][bad_lat] = 91
        rows["out_of_range"]["lon"][~bad_lat] = 181
        rows["stale_time"]["time"] = rng.choice(self._stale_times, size["stale_time"])
        rows["rolled_over_time"]["time"] -= _ROLLOVER
        for kind in ("zero_position", "out_of_range", "lone_jump"):
            rows[kind]["time"] += 2 * self._between
        runs = size["jump_run"] // _RUN_LENGTH
        rows["jump_run"]["time"] += np.tile(np.arange(1, _RUN_LENGTH + 1), runs) * self._between
        _shift(rows["lone_jump"], self._leaps(size["lone_jump"]))
        _shift(rows["jump_run"], np.repeat(self._leaps(runs), _RUN_LENGTH))

    def _leaps(self, count: int) -> np.ndarray:
        return self._rng.uniform(0.4, 1.5, count) * np.exp(2j * np.pi * self._rng.random(count))


def _shift(pings: Pings, degrees: np.ndarray) -> None:
    pings["lat"] = (pings["lat"] + degrees.imag).round(6)
    pings["lon"] = (pings["lon"] + degrees.real).round(6)
