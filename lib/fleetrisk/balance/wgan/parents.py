"""One class's real rows: what its network learns from, and how the network's output becomes rows of the table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fleetrisk.balance.wgan.layout import Layout

BLOCK = 4096
"""Rows that are drawn, and ranked against each other, at once."""
_SWEEPS = 5
_PAIRS = 2**21

Draw = Callable[[int, np.random.Generator], np.ndarray]
"""Gives so many rows of scores, a column for each of `Parents.scores`."""


class Parents:
    def __init__(self, values: np.ndarray, layout: Layout, seed: int) -> None:
        """`values` are in original units, NaN where unknown."""
        self.values, self.layout, self.seed = values, layout, seed
        self.filled = _filled(values[:, layout.numbers], np.random.default_rng([seed, 0]))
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
        rng, layout = np.random.default_rng([self.seed, 1]), self.layout
        rows, lenders = np.empty((count, self.values.shape[1])), np.empty(count, np.intp)
        for start in range(0, count, BLOCK):
            scores = draw(BLOCK, rng) if draw else rng.random((BLOCK, self.scores.shape[1]))
            block = slice(start, min(start + BLOCK, count))
            numbers = self._by_rank(scores, rng)[: block.stop - start]
            lenders[block] = self._nearest(self.standardise(numbers), rng.random(BLOCK)[: len(numbers)])
            for members, complete in layout.families:
                lent = self.filled[np.ix_(lenders[block], members)]
                numbers[:, members] = _as_shares(numbers[:, members], lent, layout.whole[members], complete)
            rows[block] = self.values[lenders[block]]
            rows[block, layout.numbers] = np.where(np.isnan(rows[block, layout.numbers]), np.nan, numbers)
        return rows, lenders

    @cached_property
    def _margins(self) -> list[tuple[np.ndarray, bool]]:
        """Each varying column in order, and whether it mostly repeats values, as speed limits do."""
        ordered = np.sort(self.filled[:, self.varying].T)
        return [(column, bool(2 * (np.count_nonzero(np.diff(column)) + 1) <= len(column))) for column in ordered]

    def _by_rank(self, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each score becomes the real quantile of its rank. A sigmoid alone could give no exact 0, nor a long tail."""
        numbers = np.repeat(self.filled[:1].T, BLOCK, axis=1)
        positions = ((np.arange(BLOCK) + rng.random(BLOCK)) * len(self.filled) / BLOCK - 0.5).clip(
            0, len(self.filled) - 1
        )
        below, above, nearest = (step(positions).astype(np.intp) for step in (np.floor, np.ceil, np.rint))
        orders = np.ascontiguousarray(scores.T).argsort()
        for place, order, (real, repeats) in zip(np.flatnonzero(self.varying), orders, self._margins, strict=True):
            between = real[nearest] if repeats else real[below] + (positions - below) * (real[above] - real[below])
            numbers[place, order] = between.round() if self.layout.whole[place] else between
        return numbers.T

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct rows of scores, how many real rows have each, and those rows in that order."""
        points, point, counts = np.unique(self.scores, axis=0, return_inverse=True, return_counts=True)
        return np.column_stack([points, -0.5 * np.square(points).sum(axis=1)]), counts, point.argsort(kind="stable")

    def _nearest(self, scores: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Rows with the same numbers take turns by chance. Else a table of few numbers would lend few categories."""
        points, counts, members = self._distinct
        extended = np.column_stack([scores, np.ones(len(scores), np.float32)])
        parts = np.array_split(extended, -(-len(scores) * len(points) // _PAIRS))
        point = np.concatenate([(part @ points.T).argmax(axis=1) for part in parts])
        return members[(counts.cumsum() - counts)[point] + (chances * counts[point]).astype(np.intp)]


def _as_shares(shares: np.ndarray, lent: np.ndarray, whole: np.ndarray, complete: bool) -> np.ndarray:
    """Scaled to sum to 1, or to at most 1 where neither the family nor the lender's shares `lent` do."""
    totals = lent.sum(axis=1)
    # No scaling mends a row of zeros, or one with a 1 in a column that holds only 0 and 1.
    shares = np.where((~shares.any(axis=1) | shares[:, whole].any(axis=1) | (totals == 0))[:, None], lent, shares)
    sums = shares.sum(axis=1)
    to_one = ((np.abs(totals - 1) < 1e-5) | complete | (sums > 1)) & (sums > 0)
    return shares / np.where(to_one, sums, 1)[:, None]


def _filled(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each gap takes a known value of its column, near a draw from its regression on the others.

    A mean in every gap would be learnt as a mode, and a value taken blindly would weaken the correlations.
    """
    unknown = np.isnan(numbers)
    filled = np.where(unknown, np.nan_to_num(np.fmax.reduce(numbers)), numbers)
    varying = np.flatnonzero(np.ptp(filled, axis=0) > 0)
    gappy = {at: unknown[:, place] for at, place in enumerate(varying) if unknown[:, place].any()}
    if not gappy:
        return filled
    mean, scale = np.nanmean(numbers[:, varying], axis=0), np.nanstd(numbers[:, varying], axis=0)
    scores = (numbers[:, varying] - mean) / scale
    for at, gaps in gappy.items():
        scores[gaps, at] = rng.choice(scores[~gaps, at], gaps.sum())
    ridge = np.eye(len(varying)) * max(len(varying) / len(scores), 1e-3)
    for _ in range(_SWEEPS):
        precision = np.linalg.inv(scores.T @ scores / len(scores) + ridge)
        for at, gaps in gappy.items():
            residuals = scores @ precision[at] / precision[at, at]
            scores[gaps, at] += rng.choice(residuals[~gaps], gaps.sum()) - residuals[gaps]
    for at, gaps in gappy.items():
        known = np.unique(numbers[~gaps, varying[at]])
        wanted = scores[gaps, at] * scale[at] + mean[at]
        filled[gaps, varying[at]] = known[np.searchsorted((known[1:] + known[:-1]) / 2, wanted)]
    return filled
