"""Thins columns by their variance inflation factors (VIF), without looking at the target."""

from dataclasses import dataclass

import numpy as np

EXACT = 1e6
"""Larger factors are infinite but for rounding, which must not decide among them."""


@dataclass(frozen=True)
class Thinning:
    kept: dict[int, float]
    """Columns with their final VIF."""
    dropped: dict[int, float]
    """Columns in the order dropped, with their VIF at the time."""
    highest: list[float]
    """The highest VIF at the start, and after each drop."""


def inflation(correlations: np.ndarray) -> np.ndarray:
    return np.linalg.inv(correlations + 1e-11 * np.eye(len(correlations))).diagonal().clip(max=EXACT)


def thin(correlations: np.ndarray, preference: np.ndarray, limit: float, at_most: int) -> Thinning:
    """Drops a column at a time until no VIF exceeds `limit`, and then until `at_most` remain.

    The least preferred goes first; among equals the one of highest VIF, and then the later one.
    """
    kept, dropped, highest = np.arange(len(correlations)), dict[int, float](), []
    while True:
        factors = inflation(correlations[np.ix_(kept, kept)])
        highest.append(float(factors.max(initial=1)))
        inflated = np.flatnonzero(factors > limit)
        if not len(inflated) and len(kept) <= at_most:
            return Thinning(dict(zip(kept.tolist(), factors.tolist(), strict=True)), dropped, highest)
        among = inflated if len(inflated) else np.arange(len(kept))
        worst = among[np.lexsort((among, np.log(factors[among]).round(6), -preference[kept[among]]))[-1]]
        dropped[int(kept[worst])] = float(factors[worst])
        kept = np.delete(kept, worst)
