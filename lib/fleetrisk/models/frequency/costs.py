"""What a claim of each level costs, when no single large loss may set the price."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fleetrisk.config.pricing import Scoring


@dataclass(frozen=True)
class LevelCosts:
    cap: float
    load: float
    """What the capped amounts are multiplied by, so that they add up to the whole again."""
    capped_means: list[float]

    @classmethod
    def fit(cls, amounts: np.ndarray, levels: np.ndarray, n_levels: int, rules: Scoring) -> Self:
        """A cap from a quantile is at least the top level's median, so that the levels stay apart."""
        top = amounts[levels == levels.max()]
        cap = rules.large_loss_cap or float(max(np.quantile(amounts, rules.large_loss_quantile), np.median(top)))
        capped = np.minimum(amounts, cap)
        means = np.bincount(levels, capped, n_levels) / np.bincount(levels, minlength=n_levels).clip(1)
        return cls(cap, float(amounts.sum() / capped.sum()), means.tolist())

    @property
    def means(self) -> np.ndarray:
        return self.load * np.array(self.capped_means)

    def smoothed(self, amounts: np.ndarray) -> np.ndarray:
        """Each amount capped, with its share of the excess."""
        return self.load * np.minimum(amounts, self.cap)
