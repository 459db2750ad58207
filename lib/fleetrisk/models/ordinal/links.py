"""The logit and probit links: the chance that a latent error falls between two bounds, and its derivatives."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logit, ndtri

from fleetrisk.models.ordinal import normal

FAR = 1e30
"""The open end of the lowest and highest level. Finite, so that its density times any power of it is 0."""


class Interval(NamedTuple):
    """log P(lower < error < upper), its derivative in each bound, and f'/f of the density f at each bound."""

    log_p: np.ndarray
    d_upper: np.ndarray
    d_lower: np.ndarray
    bend_upper: np.ndarray
    bend_lower: np.ndarray

    def curvature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Second derivatives of `log_p`: twice in upper, once in each, twice in lower."""
        upper, lower = self.d_upper, self.d_lower
        return upper * (self.bend_upper - upper), -upper * lower, lower * (self.bend_lower - lower)


class Link(Protocol):
    def interval(self, upper: np.ndarray, lower: np.ndarray) -> Interval:
        """Accurate however far out the bounds lie. `log_p` is not finite where they are out of order."""

    def distribution(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distribution function and the density."""

    def bend(self, z: np.ndarray) -> np.ndarray:
        """f'/f."""

    def second_bend(self, bend: np.ndarray) -> np.ndarray:
        """f''/f, from f'/f."""

    def quantile(self, share: np.ndarray) -> np.ndarray: ...


class Logit:
    def interval(self, upper: np.ndarray, lower: np.ndarray) -> Interval:
        # F(u) - F(l) = F(u) F(-l) (1 - exp(l - u)), and no factor of it cancels.
        high, low = np.clip(upper, -200, 200), np.clip(lower, -200, 200)
        odds_above, odds_below = np.exp(-high), np.exp(low)
        under, over = 1 / (1 + odds_above), 1 / (1 + odds_below)
        apart = -np.expm1(np.maximum(lower - upper, -200))
        log_p = np.log(under * over * apart) + np.minimum(upper - high, 0) + np.minimum(low - lower, 0)
        squeeze = 1 / apart - 1
        return Interval(log_p, odds_above * under + squeeze, -odds_below * over - squeeze, 1 - 2 * under, 2 * over - 1)

    def distribution(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(-np.clip(z, -200, 200))
        cdf = 1 / (1 + odds)
        return cdf, odds * cdf * cdf

    def bend(self, z: np.ndarray) -> np.ndarray:
        return -np.tanh(z / 2)

    def second_bend(self, bend: np.ndarray) -> np.ndarray:
        return 1.5 * bend * bend - 0.5

    def quantile(self, share: np.ndarray) -> np.ndarray:
        return logit(share)


class Probit:
    def interval(self, upper: np.ndarray, lower: np.ndarray) -> Interval:
        out = np.empty((4, upper.size))
        normal.fill_between(upper.ravel(), lower.ravel(), out)
        mass, log_scale, d_upper, d_lower = out.reshape(4, *upper.shape)
        return Interval(np.log(mass) + log_scale, d_upper, d_lower, -upper, -lower)

    def distribution(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cdf, pdf = np.empty(z.shape), np.empty(z.shape)
        normal.fill_distribution(z.ravel(), cdf.ravel(), pdf.ravel())
        return cdf, pdf

    def bend(self, z: np.ndarray) -> np.ndarray:
        return -z

    def second_bend(self, bend: np.ndarray) -> np.ndarray:
        return bend * bend - 1

    def quantile(self, share: np.ndarray) -> np.ndarray:
        return ndtri(share)


LINKS: dict[str, Link] = {"logit": Logit(), "probit": Probit()}


def per_level(cumulative: np.ndarray, total: float = 1.0, axis: int = 0) -> np.ndarray:
    """From P(y <= level) at each cut to P(y = level). Changes in probability have a `total` of 0."""
    return np.diff(cumulative, axis=axis, prepend=0.0, append=total)
