"""Rescales a model's probabilities so that they mean what they say."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import log_softmax, softmax

SLOPE_PRIOR_SD = 0.3
"""A hold-out of a few dozen rows should barely move the slope from 1."""
SHIFT_PRIOR_SCALE = 0.1
"""Of a Cauchy prior: a few rows cannot shift the class shares, yet a model that is far off is still put right."""


def log_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(1e-12))


@dataclass(frozen=True)
class Calibration:
    """softmax(slope * log p + offsets). The slope mends confidence, and the offsets the class shares."""

    slope: float
    offsets: list[float]

    @classmethod
    def identity(cls, n_levels: int) -> Self:
        return cls(1.0, [0.0] * n_levels)

    @classmethod
    def fit(
        cls, probabilities: np.ndarray, target: np.ndarray, shares: np.ndarray, trained_on: np.ndarray | None = None
    ) -> Self:
        """Rows are weighted to the real class `shares`, which a small hold-out only approximates.

        Where the hold-out lacks a level, all that can be undone is the shift to the shares it was `trained_on`.
        """
        counts, start = np.bincount(target, minlength=len(shares)), np.log(shares if trained_on is None else trained_on)
        if not counts.all():
            return cls(1.0, (np.log(shares) - start).tolist())
        weights = len(target) * (shares / counts)[target, None]
        observed = np.eye(len(shares))[target]
        evidence = log_of(probabilities) - start

        def loss_and_gradient(point: np.ndarray, doubt: float) -> tuple[float, np.ndarray]:
            """With no shift, a row that tells nothing gets the class shares."""
            slope, shifts = point[0], point[1:] - point[1:].mean()
            fitted = log_softmax(slope * evidence + np.log(shares) + shifts, axis=1)
            residuals = weights * (np.exp(fitted) - observed)
            spread = SHIFT_PRIOR_SCALE**2 + shifts @ shifts
            loss = (
                ((slope - 1) / SLOPE_PRIOR_SD) ** 2 / 2 + doubt * np.log(spread) - (weights * observed * fitted).sum()
            )
            by_slope = (slope - 1) / SLOPE_PRIOR_SD**2 + (residuals * evidence).sum()
            return loss / len(target), np.r_[by_slope, residuals.sum(axis=0) + 2 * doubt * shifts / spread] / len(
                target
            )

        def solve(point: np.ndarray, doubt: float) -> OptimizeResult:
            bounds = [(0.05, 20)] + [(None, None)] * len(shares)
            return minimize(loss_and_gradient, point, (doubt,), jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10)

        # The prior's heavy tail makes two valleys: near no shift, and near the hold-out's own.
        unshifted = np.r_[1.0, np.zeros(len(shares))]
        best = min((solve(point, 1) for point in (unshifted, solve(unshifted, 0).x)), key=lambda found: found.fun).x
        return cls(float(best[0]), (np.log(shares) - best[0] * start + best[1:] - best[1:].mean()).tolist())

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_of(probabilities) + self.offsets, axis=1)
