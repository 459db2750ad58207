"""From probabilities to labels. The likeliest level is nearly always the commonest, so rare ones get a head start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fleetrisk.evaluate.calibration import log_of

_CUTS = np.linspace(0.02, 0.98, 49)
_SWEEPS = 4


@dataclass(frozen=True)
class DecisionRule:
    """Picks the level with the largest log p + offset."""

    offsets: list[float]

    @classmethod
    def likeliest(cls, n_levels: int) -> Self:
        return cls([0.0] * n_levels)

    @classmethod
    def for_g_mean(cls, probabilities: np.ndarray, membership: np.ndarray) -> Self:
        """`membership` is each row's level, one-hot, or else its probabilities, to tune for the expected G-mean.

        A row that has a weight is multiplied by it.
        """
        logs, n_levels = log_of(probabilities), probabilities.shape[1]
        totals = membership.sum(axis=0)
        if not totals.all() or np.ptp(logs, axis=0).max() < 1e-9:
            return cls.likeliest(n_levels)

        def merit(offsets: np.ndarray) -> float:
            labels = (logs + offsets).argmax(axis=1)
            hits = np.bincount(labels, membership[np.arange(len(labels)), labels], n_levels)
            # The floor keeps a slope to climb while some level is never chosen.
            return float(np.log(hits / totals + 1e-6).sum())

        best = -np.log(totals / totals.sum())
        for level in list(range(n_levels)) * _SWEEPS:
            needed = np.delete(logs + best, level, axis=1).max(axis=1) - logs[:, level]
            trials = np.tile(best, (len(_CUTS), 1))
            trials[:, level] = np.quantile(needed, _CUTS, method="midpoint")
            best = max([best, *trials], key=merit)
        return cls(best.tolist())

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return (log_of(probabilities) + self.offsets).argmax(axis=1)
