"""Rescales a model's probabilities so that they mean what they say."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, softmax, stdtrit

from fleetrisk.models.learner import effective_rows

SLOPE_PRIOR_SD = 0.3
"""A hold-out of a few dozen rows should barely move the slope from 1."""
CHANCE = 0.002
"""How often a hold-out may shift the class shares of a model that has them right."""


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
        cls,
        probabilities: np.ndarray,
        target: np.ndarray,
        shares: np.ndarray,
        trained_on: np.ndarray | None = None,
        row_weights: np.ndarray | None = None,
    ) -> Self:
        """Rows are weighted to the real class `shares`, which a small hold-out only approximates.

        Where the hold-out lacks a level, all that can be undone is the shift to the shares it was `trained_on`.
        """
        own = np.ones(len(target)) if row_weights is None else row_weights
        counts, start = np.bincount(target, own, len(shares)), np.log(shares if trained_on is None else trained_on)
        if not counts.all():
            return cls(1.0, (np.log(shares) - start).tolist())
        weights = (own * (shares / counts)[target])[:, None]
        observed = np.eye(len(shares))[target]
        evidence, stiffness = log_of(probabilities) - start, 1 / (SLOPE_PRIOR_SD**2 * effective_rows(own))

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            """With no shift, a row that tells nothing gets the class shares."""
            slope, shifts = point[0], point[1:]
            fitted = log_softmax(slope * evidence + np.log(shares) + shifts, axis=1)
            residuals = weights * (np.exp(fitted) - observed)
            loss = stiffness * (slope - 1) ** 2 / 2 - (weights * observed * fitted).sum()
            return loss, np.r_[stiffness * (slope - 1) + (residuals * evidence).sum(), residuals.sum(axis=0)]

        first = np.r_[1.0, np.zeros(len(shares))]
        bounds = [(0.05, 20)] + [(None, None)] * len(shares)
        best = minimize(loss_and_gradient, first, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10).x
        slope, shifts = float(best[0]), best[1:]
        # A few rows miss the class shares by chance, and only what lies beyond that is the model's own miss.
        unshifted = softmax(slope * evidence + np.log(shares), axis=1)
        miss = np.square((weights * unshifted).sum(axis=0) - shares).sum()
        # Rows that happen to be unlikely also vary little, so the spread is judged at the real shares too.
        at_shares = (shares * (1 - shares)) ** 2 * logit(unshifted.clip(1e-3, 1 - 1e-3)).var(axis=0, ddof=1)
        spread = np.maximum(unshifted.var(axis=0, ddof=1), at_shares).sum() * np.square(weights).sum()
        errors = stdtrit(len(target) - 1, 1 - CHANCE / 2) if trained_on is None else 1  # balancing does leave a miss
        by_chance = spread * errors**2
        trust = 1 - by_chance / miss if miss > by_chance else 0
        return cls(slope, (np.log(shares) - slope * start + trust * shifts).tolist())

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_of(probabilities) + self.offsets, axis=1)
