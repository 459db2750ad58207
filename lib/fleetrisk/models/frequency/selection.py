"""Which terms of a GLM stand by themselves, and how hard the rest are shrunk. It needs no hold-out, and no refits."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

FREE_SD = 1.0
"""The prior of a chosen term. It only keeps a category without claims from running away."""
_SHARED_SDS = (0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
_LEAST_INFORMATION = 5
"""About so many expected claims, below which a score test is no guide."""


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood near a fit, with the intercept profiled out: `pull @ b - b @ information @ b / 2`."""

    information: np.ndarray
    pull: np.ndarray

    def clear_terms(self) -> list[int]:
        """Stepwise. A term must gain 2 log p in chi-square, which the best of p idle terms seldom does."""
        terms = len(self.pull)
        price, chosen = 2 * np.log(max(terms, 8)), list[int]()
        penalised = self.information + np.eye(terms) / FREE_SD**2
        for _ in range(4 * terms):
            inverse, crossed = np.linalg.inv(penalised[np.ix_(chosen, chosen)]), penalised[:, chosen]
            slopes = inverse @ self.pull[chosen]
            if chosen and (worth := slopes**2 / inverse.diagonal()).min() < price:
                chosen.pop(int(worth.argmin()))
                continue
            left = penalised.diagonal() - ((crossed @ inverse) * crossed).sum(axis=1)
            gains = np.where(left > _LEAST_INFORMATION, (self.pull - crossed @ slopes) ** 2 / left.clip(1), 0)
            if gains.max() <= price:
                break
            chosen.append(int(gains.argmax()))
        return sorted(chosen)

    def prior_sds(self, clear: list[int], is_flag: np.ndarray) -> np.ndarray:
        """The other terms share one prior for numbers and one for categories: those of highest marginal likelihood."""
        priors = []
        for of_numbers, of_flags in product(_SHARED_SDS, repeat=2):
            priors.append(np.where(is_flag, of_flags, of_numbers).astype(float))
            priors[-1][clear] = FREE_SD
        return max(priors, key=lambda sds: round(self._solve(sds)[1], 6))

    def mode(self, sds: np.ndarray) -> np.ndarray:
        return self._solve(sds)[0]

    def _solve(self, sds: np.ndarray) -> tuple[np.ndarray, float]:
        """The posterior mode, and the log marginal likelihood."""
        factor = cho_factor(np.eye(len(sds)) + self.information * np.outer(sds, sds))
        slopes = sds * cho_solve(factor, sds * self.pull)
        return slopes, float(self.pull @ slopes / 2 - np.log(factor[0].diagonal()).sum())
