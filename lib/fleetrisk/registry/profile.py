"""The fleet that a model learnt from, feature by feature, and how far today's has drifted from it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtri

from fleetrisk.prepare.encoding import MAX_CATEGORIES, Category, as_categories, as_numbers

DRIFT_LIMIT = 0.25
"""The population stability index from which a shift is usually called large."""
_CHANCE = 0.001
_GRID_STEPS = 15.5
"""Not whole, so that no edge lands on the top of the range, where values often heap."""


def _edges(known: np.ndarray) -> list[float]:
    """Deciles, rounded up to a grid: as history grows, many a share of 0 becomes a tiny one, and that is no drift."""
    low, high = np.quantile(known, [0.05, 0.95], method="lower")
    deciles, step = np.quantile(known, np.arange(1, 10) / 10, method="lower"), (high - low) / _GRID_STEPS
    return np.unique(low + step * (np.floor((deciles - low) / step) + 1) if step else deciles).tolist()


@dataclass(frozen=True)
class Distribution:
    name: str
    mean: float | None
    edges: list[float]
    categories: list[str] | None
    """None for a number."""
    shares: list[float]
    """Of each decile or category; last, of what is missing or rare."""

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        if pd.api.types.is_numeric_dtype(column):
            known = as_numbers(column.dropna())
            mean, edges = (float(known.mean()), _edges(known)) if len(known) else (None, [])
            bare = cls(str(column.name), mean, edges, None, [])
        else:
            counts = as_categories(column).value_counts().sort_values(ascending=False, kind="stable")
            bare = cls(str(column.name), None, [], list(counts.index[:MAX_CATEGORIES]), [])
        return replace(bare, shares=bare._shares(column).tolist())

    def _shares(self, column: pd.Series) -> np.ndarray:
        if self.categories is None:
            values = as_numbers(column)
            bins, places = len(self.edges) + 1, np.searchsorted(self.edges, values)
        else:
            values = Category(self.name, self.categories, gaps=True).encode(column)
            bins, places = len(self.categories), values
        return np.bincount(np.where(np.isnan(values), bins, places).astype(int), minlength=bins + 1) / len(values)

    def drift(self, column: pd.Series, vehicles_then: int) -> dict[str, Any]:
        """A small fleet's index is large by chance, so `drifted` needs more than chance would give."""
        then, now = np.array(self.shares), self._shares(column)
        noise = 1 / vehicles_then + 1 / len(column)
        # An empty bin counts as half a vehicle, in place of an infinite index.
        index = float((now - then) @ np.log((now + noise / 4) / (then + noise / 4)))
        by_chance = noise * chdtri(max(np.count_nonzero(now + then) - 1, 1), _CHANCE)
        known = as_numbers(column.dropna()) if self.categories is None else np.empty(0)
        return {
            "feature": self.name,
            "psi": index,
            "drifted": bool(index > max(DRIFT_LIMIT, by_chance)),
            "mean_then": self.mean,
            "mean_now": float(known.mean()) if len(known) else None,
            "missing_then": float(then[-1]),
            "missing_now": float(now[-1]),
        }
