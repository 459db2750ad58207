"""How far a vehicle's own driving is believed. Training and scoring both go through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fleetrisk.config.pricing import Scoring
from fleetrisk.prepare.encoding import as_numbers
from fleetrisk.telematics.catalogue import RATIOS

KM_PER_DAY = "km_per_day"
HISTORY = ("trips", "history_days", "idle_days")
STATUSES = ("ok", "no_driving", "outside_filter", "stale", "too_little_driving", "missing_features")


def status_codes(frame: pd.DataFrame, features: Sequence[str], rules: Scoring, max_missing_share: float) -> np.ndarray:
    """Each row's place in `STATUSES`. `frame` has the `features`, the `HISTORY` and `in_filter`."""
    missing = sum((frame[name].isna().to_numpy() for name in features), np.zeros(len(frame), int))
    faults = [
        frame["trips"] == 0,
        ~frame["in_filter"].astype(bool),
        frame["idle_days"] > rules.stale_days,
        frame["trips"] < rules.least_trips,
        missing > max_missing_share * len(features) + 1e-9,
    ]
    return np.select(faults, range(1, len(STATUSES)))


@dataclass(frozen=True)
class Shrinkage:
    """Credibility: a figure that rests on n trips, or days, gets the weight n / (n + k), and the fleet's the rest."""

    centres: dict[str, float]
    credible: dict[str, float]
    """Each k, by the column that holds its n."""

    @classmethod
    def fit(cls, frame: pd.DataFrame, rules: Scoring, weights: np.ndarray | float = 1.0) -> Self:
        """Shrinks the driving columns that `frame` has, and no others."""
        credible = {"trips": rules.credible_trips, "history_days": rules.credible_days}
        names = [name for name in (*RATIOS, KM_PER_DAY) if name in frame]
        shares = {basis: _own_share(frame[basis], credible[basis]) for basis in set(map(_basis, names))}
        centres = {}
        for name in names:
            values = as_numbers(frame[name])
            known = weights * shares[_basis(name)] * ~np.isnan(values)
            if known.any():
                centres[name] = float(np.average(np.nan_to_num(values), weights=known))
        return cls(centres, {basis: k for basis, k in credible.items() if basis in map(_basis, centres)})

    def own_shares(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        return {basis: _own_share(frame[basis], k) for basis, k in self.credible.items()}

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Without any history a figure is the fleet's. One that the feed lacks stays missing."""
        shares, columns = self.own_shares(frame), dict(frame.items())
        for name in self.centres.keys() & columns.keys():
            share, centre = shares[_basis(name)], self.centres[name]
            columns[name] = np.where(share > 0, centre + share * (as_numbers(frame[name]) - centre), centre)
        return pd.DataFrame(columns, frame.index, copy=False)


def _basis(name: str) -> str:
    """A vehicle that made three trips in a year is known to drive little."""
    return "history_days" if name == KM_PER_DAY else "trips"


def _own_share(amounts: pd.Series, credible: float) -> np.ndarray:
    amount = np.nan_to_num(as_numbers(amounts))
    return amount / np.where(amount > 0, amount + credible, 1)
