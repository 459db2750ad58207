"""One class's real rows: what its network learns from, and how the network's output becomes rows of the table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fleetrisk.balance.wgan.gaps import without_gaps
from fleetrisk.balance.wgan.layout import Layout
from fleetrisk.balance.wgan.sieve import Sieve, nearest

BLOCK = 4096
"""Rows that are drawn, and ranked against each other, at once."""
MOST_LENDERS = 20_000
"""Among more distinct rows, each block searches a new sample of this size. Else time would grow as rows squared."""

Draw = Callable[[int, np.random.Generator], np.ndarray]
"""Gives so many rows of z-scores, a column for each of `Parents.scores`."""


class Parents:
    def __init__(self, values: np.ndarray, layout: Layout, seed: int) -> None:
        """`values` are in original units, NaN where unknown."""
        self.values, self.layout, self.seed = values, layout, seed
        self.filled = without_gaps(values[:, layout.numbers], np.random.default_rng([seed, 0]))
        self.varying = np.ptp(self.filled, axis=0) > 0
        self.mean, self.scale = self.filled[:, self.varying].mean(axis=0), self.filled[:, self.varying].std(axis=0)
        self.scores = self.standardise(self.filled)

    @property
    def needs_network(self) -> bool:
        """A network supplies how columns go together, so one column needs none."""
        return self.scores.shape[1] > 1

    def standardise(self, numbers: np.ndarray) -> np.ndarray:
        return ((numbers[:, self.varying] - self.mean) / self.scale).astype(np.float32)

    def offspring(self, count: int, draw: Draw | None) -> tuple[np.ndarray, np.ndarray]:
        """New rows, and the real row that lent each its categories and gaps. A larger count only adds rows."""
        rng = np.random.default_rng([self.seed, 1])
        rows, lenders, done = np.empty((count, self.values.shape[1])), np.empty(count, np.intp), 0
        sieve = Sieve(self.scores, rng) if draw else None
        while done < count:
            scores = sieve(draw(BLOCK, rng), rng) if draw and sieve else rng.random((BLOCK, self.scores.shape[1]))
            numbers = self._by_rank(scores, rng)[: count - done]
            block = slice(done, done := done + len(numbers))
            lenders[block] = self._lenders(self.standardise(numbers), rng)
            for members, complete in self.layout.families:
                lent = self.filled[np.ix_(lenders[block], members)]
                numbers[:, members] = _as_shares(numbers[:, members], lent, self.layout.whole[members], complete)
            rows[block], places = self.values[lenders[block]], self.layout.numbers
            rows[block, places] = np.where(np.isnan(rows[block, places]), np.nan, numbers)
        return rows, lenders

    @cached_property
    def _margins(self) -> list[tuple[np.ndarray, bool]]:
        """Each varying column in order, and whether it mostly repeats values, as speed limits do."""
        ordered = np.sort(self.filled[:, self.varying].T)
        return [(column, bool(2 * (np.count_nonzero(np.diff(column)) + 1) <= len(column))) for column in ordered]

    def _by_rank(self, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each score becomes the real quantile of its rank. A sigmoid alone could give no exact 0, nor a long tail."""
        count, known = len(scores), len(self.filled)
        numbers = np.repeat(self.filled[:1].T, count, axis=1)
        positions = ((np.arange(count) + rng.random(count)) * known / count - 0.5).clip(0, known - 1)
        below, above, nearest = (step(positions).astype(np.intp) for step in (np.floor, np.ceil, np.rint))
        orders = np.ascontiguousarray(scores.T).argsort()
        for place, order, (real, repeats) in zip(np.flatnonzero(self.varying), orders, self._margins, strict=True):
            between = real[nearest] if repeats else real[below] + (positions - below) * (real[above] - real[below])
            numbers[place, order] = between.round() if self.layout.whole[place] else between
        return numbers.T

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, ...]:
        """The distinct rows of scores; each real row's; the real rows in their order; and where each begins there."""
        points, point, counts = np.unique(self.scores, axis=0, return_inverse=True, return_counts=True)
        return points, point, point.argsort(kind="stable"), np.r_[0, counts.cumsum()]

    def _lenders(self, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows with the same numbers take turns by chance. Else a table of few numbers would lend few categories."""
        points, point_of_row, members, starts = self._distinct
        pool = np.arange(len(points)) if len(points) <= MOST_LENDERS else rng.choice(point_of_row, MOST_LENDERS)
        point, chances = pool[nearest(scores, points[pool])], rng.random(BLOCK)[: len(scores)]
        return members[starts[point] + (chances * (starts[point + 1] - starts[point])).astype(np.intp)]


def _as_shares(shares: np.ndarray, lent: np.ndarray, whole: np.ndarray, complete: bool) -> np.ndarray:
    """Scaled to sum to 1, or to at most 1 where neither the family nor the lender's shares `lent` do."""
    totals = lent.sum(axis=1)
    # No scaling mends a row of zeros, or one with a 1 in a column that holds only 0 and 1.
    shares = np.where((~shares.any(axis=1) | shares[:, whole].any(axis=1) | (totals == 0))[:, None], lent, shares)
    sums = shares.sum(axis=1)
    to_one = ((np.abs(totals - 1) < 1e-5) | complete | (sums > 1)) & (sums > 0)
    return shares / np.where(to_one, sums, 1)[:, None]
