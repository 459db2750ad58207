"""Rules that average over a standard normal effect."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm


class Rule(NamedTuple):
    nodes: np.ndarray
    weights: np.ndarray

    def power(self, dimensions: int, least: float) -> Rule:
        """The rule for several independent effects, with a row of nodes for each.

        Most of a cube is corners. Nodes with under `least` times the weight of the middle are left out.
        """
        picks = np.indices([len(self.nodes)] * dimensions).reshape(dimensions, -1)
        weights = self.weights[picks].prod(axis=0)
        kept = weights >= least * weights.max()
        return Rule(np.ascontiguousarray(self.nodes[picks[:, kept]]), weights[kept] / weights[kept].sum())


@cache
def hermite(count: int) -> Rule:
    """Gauss-Hermite: the best rule for an integrand that has been centred and scaled to look normal."""
    nodes, weights = roots_hermitenorm(count)
    return Rule(nodes, weights / weights.sum())


def even_grid(spacing: float) -> Rule:
    """The trapezoid rule. It resolves a steep integrand with far fewer nodes than Gauss-Hermite does."""
    steps = int(min(6.5, 4.6 / np.sqrt(spacing)) / spacing)
    nodes = spacing * np.arange(-steps, steps + 1)
    weights = np.exp(-(nodes**2) / 2)
    return Rule(nodes, weights / weights.sum())


def for_shift(sd: float) -> Rule:
    """A rule that averages either link over a normal shift of this size to about nine decimals."""
    return even_grid(0.5 / max(1.0, sd / 1.5)) if sd > 0 else hermite(1)
