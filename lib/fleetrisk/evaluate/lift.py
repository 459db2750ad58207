"""How well predicted rates order and match what happened: Gini, lift, deviance and actual against expected."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import xlogy

METRICS = ("gini", "actual_to_expected", "deviance")
_MOST_STEPS = 2000
"""Of a Lorenz curve. Finer ones move a Gini in its sixth decimal."""
_RESAMPLES, _AT_ONCE = 1000, 50


@dataclass(frozen=True)
class Outcomes:
    actual: np.ndarray
    """Claims, or their cost."""
    exposure: np.ndarray
    groups: np.ndarray
    fold: np.ndarray

    def bands(self, rates: np.ndarray, at_most: int) -> np.ndarray:
        """Each row's band of about equal exposure, from the lowest rate up. Equal rates share one.

        Rates count against their fold's mean, so that a model gets no credit for a drift from period to period.
        """
        fold = np.unique(self.fold, return_inverse=True)[1]
        means = np.bincount(fold, rates * self.exposure) / np.bincount(fold, self.exposure)
        step = np.unique((rates / means[fold]).round(9), return_inverse=True)[1]
        if step.max() < at_most:
            return step
        widths = np.bincount(step, self.exposure)
        middles = (widths.cumsum() - widths / 2) / widths.sum()
        return np.unique((middles * at_most).astype(int), return_inverse=True)[1][step]


def deviances(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Poisson's."""
    return 2 * (xlogy(actual, actual / expected) - actual + expected)


class _Judge:
    """One model's sums by group, so that a resample of groups is a product with their weights."""

    def __init__(self, rates: np.ndarray, seen: Outcomes, groups: np.ndarray) -> None:
        cells, expected = (seen.bands(rates, _MOST_STEPS), groups), rates * seen.exposure
        self.actual, self.exposure = csr_array((seen.actual, cells)), csr_array((seen.exposure, cells))
        self.sums = np.array([np.bincount(groups, values) for values in (expected, deviances(seen.actual, expected))])

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """For weights by group and resample, `METRICS` by resample."""
        actual, exposure, (expected, deviance) = self.actual @ weights, self.exposure @ weights, self.sums @ weights
        total, years = actual.sum(axis=0), exposure.sum(axis=0)
        area = (exposure * (actual.cumsum(axis=0) - actual / 2)).sum(axis=0) / (np.where(total, total, np.nan) * years)
        return np.column_stack([1 - 2 * area, total / expected, deviance / years])


@dataclass(frozen=True)
class Judged:
    """Each model's `METRICS`: on the rows as they are, and then on each resample of whole groups."""

    scores: dict[str, np.ndarray]

    @classmethod
    def of(cls, rates: Mapping[str, np.ndarray], seen: Outcomes, seed: int) -> Judged:
        groups = np.unique(seen.groups, return_inverse=True)[1]
        judges, size = {name: _Judge(own, seen, groups) for name, own in rates.items()}, groups.max() + 1
        scores = {name: [judge.scores(np.ones((size, 1)))] for name, judge in judges.items()}
        rng = np.random.default_rng(seed)
        for _ in range((_RESAMPLES if len(groups) <= 20_000 else _RESAMPLES // 5) // _AT_ONCE):
            drawn = [np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(_AT_ONCE)]
            weights = np.column_stack(drawn).astype(float)
            for name, judge in judges.items():
                scores[name].append(judge.scores(weights))
        return cls({name: np.concatenate(parts) for name, parts in scores.items()})

    def draws(self, model: str, metric: str) -> np.ndarray:
        """Differences between two models' draws are paired."""
        return self.scores[model][:, METRICS.index(metric)]


def with_interval(name: str, draws: np.ndarray) -> dict[str, float]:
    low, high = np.nanquantile(draws[1:], [0.025, 0.975]).tolist()
    return {name: float(draws[0]), f"{name}_low": low, f"{name}_high": high}


def lift_table(rates: np.ndarray, seen: Outcomes, bands: int) -> pd.DataFrame:
    """Actual and expected per year of exposure, in bands from the lowest prediction up."""
    band = seen.bands(rates, bands)
    years = np.bincount(band, seen.exposure)
    actual, expected = (np.bincount(band, values) / years for values in (seen.actual, rates * seen.exposure))
    table = {"band": np.arange(len(years)) + 1, "years": years, "actual": actual, "expected": expected}
    return pd.DataFrame(table).assign(lift=actual / (seen.actual.sum() / years.sum()))
