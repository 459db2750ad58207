"""Rescales a model's probabilities so that they mean what they say."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

SLOPE_PRIOR_SD = 0.3
"""A hold-out of a few dozen rows should barely move the slope from 1."""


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
        counts = np.bincount(target, minlength=len(shares))
        if not counts.all():
            return cls(1.0, np.log(shares / (shares if trained_on is None else trained_on)).tolist())
        weights = (shares / counts)[target, None]
        observed = np.eye(len(shares))[target]
        logs = log_of(probabilities)
        stiffness = 1 / (SLOPE_PRIOR_SD**2 * len(target))

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            slope, offsets = point[0], point[1:]
            fitted = log_softmax(slope * logs + offsets, axis=1)
            residuals = weights * (np.exp(fitted) - observed)
            loss = stiffness * (slope - 1) ** 2 / 2 - (weights * observed * fitted).sum()
            return loss, np.r_[stiffness * (slope - 1) + (residuals * logs).sum(), residuals.sum(axis=0)]

        start = np.r_[1.0, np.zeros(len(shares))]
        bounds = [(0.05, 20)] + [(None, None)] * len(shares)
        best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10).x
        return cls(float(best[0]), best[1:].tolist())

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_of(probabilities) + self.offsets, axis=1)
