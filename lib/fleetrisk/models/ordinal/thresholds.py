"""Threshold forms: how parameters and predictors give the cuts z, where P(y <= j) = F(z_j).

Predictor blocks have a row per design column and a column per observation; cuts have a row per threshold.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class LinearCuts:
    """z_j = theta_j - x'beta_j. Columns in `parallel` have one slope, those in `free` one per cut, the rest none.

    Parameters run: for each cut its threshold and free slopes; then the parallel slopes.
    """

    cuts: int
    columns: int
    parallel: tuple[int, ...]
    free: tuple[int, ...] = ()

    @property
    def per_cut(self) -> int:
        return 1 + len(self.free)

    @property
    def size(self) -> int:
        return self.cuts * self.per_cut + len(self.parallel)

    @cached_property
    def position(self) -> np.ndarray:
        """The parameter behind each cut's threshold (first) and slopes, or `size` where there is none."""
        position = np.full((self.cuts, 1 + self.columns), self.size)
        own = self.cuts * self.per_cut
        position[:, [0, *(1 + column for column in self.free)]] = np.arange(own).reshape(self.cuts, -1)
        position[:, 1 + np.array(self.parallel, dtype=int)] = np.arange(own, self.size)
        return position

    @cached_property
    def column_of(self) -> np.ndarray:
        """Each parameter's design column, or -1 for a threshold."""
        return np.array([-1, *self.free] * self.cuts + list(self.parallel))

    def table(self, params: np.ndarray) -> np.ndarray:
        """A row per cut: its threshold, then its slope on every column."""
        return np.append(params[: self.size], 0.0)[self.position]

    def from_table(self, table: np.ndarray) -> np.ndarray:
        params = np.zeros(self.size + 1)
        params[self.position] = table
        return params[:-1]

    def at(self, params: np.ndarray, x: np.ndarray) -> np.ndarray:
        table = self.table(params)
        return table[:, :1] - table[:, 1:] @ x

    def freeing(self, columns: list[int]) -> LinearCuts:
        moved = set(columns) & set(self.parallel)
        parallel = tuple(column for column in self.parallel if column not in moved)
        return LinearCuts(self.cuts, self.columns, parallel, tuple(sorted({*self.free, *moved})))


def uncrossed(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Puts each row's cuts in order: crossed ones meet halfway, which leaves the level between them no chance.

    Also gives the share of each old cut (second axis) in each new one (first axis).
    """
    cuts = len(z)
    if (z[1:] >= z[:-1]).all():
        return z, np.eye(cuts)[:, :, None]
    highest_below = np.array([z[: cut + 1].argmax(axis=0) for cut in range(cuts)])
    lowest_above = np.array([cut + z[cut:].argmin(axis=0) for cut in range(cuts)])
    old = np.arange(cuts)[None, :, None]
    shares = 0.5 * (highest_below[:, None] == old) + 0.5 * (lowest_above[:, None] == old)
    return (np.take_along_axis(z, highest_below, 0) + np.take_along_axis(z, lowest_above, 0)) / 2, shares


@dataclass(frozen=True)
class GapCuts:
    """z_1 = -x'beta and z_(k+1) = z_k + exp(x'alpha_k), which cannot cross. Both sums have an intercept.

    Parameters run: beta; then for each gap its intercept and its slopes on `gap_columns`.
    """

    cuts: int
    columns: tuple[int, ...]
    gap_columns: tuple[int, ...]

    @property
    def size(self) -> int:
        return 1 + len(self.columns) + (self.cuts - 1) * (1 + len(self.gap_columns))

    def split(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of beta, and of alpha with a row per gap."""
        first = 1 + len(self.columns)
        return params[..., :first], params[..., first : self.size].reshape(*params.shape[:-1], self.cuts - 1, -1)

    def predictors(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What beta and alpha multiply."""
        ones = np.ones((1, x.shape[1]))
        return np.vstack([ones, x[list(self.columns)]]), np.vstack([ones, x[list(self.gap_columns)]])

    def parts(self, params: np.ndarray, x: np.ndarray, gap_x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The propensity and the gaps, from `predictors`."""
        beta, alpha = self.split(params)
        return beta @ x, np.exp(alpha @ gap_x)

    @staticmethod
    def stack(propensity: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The cuts that these make."""
        return np.cumsum(np.concatenate([-propensity[None], gaps]), axis=0)
