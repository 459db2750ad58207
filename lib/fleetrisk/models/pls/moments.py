"""Second moments of resampled rows or groups, which is all that the algorithm reads of the data.

Every array's first axis runs over resamples. `counts` says how often each row or group was drawn. Moments are plain
sums of products of a 1, the indicators and, given `scoring`, the products of the first stage's scores.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from fleetrisk.models.pls.structure import Structure

BLOCK_ROWS = 4096
_MOST_GROUP_MOMENTS = 2**23


@dataclass(frozen=True)
class RowSample:
    """Passes over the rows that were drawn, a cache-sized block at a time."""

    values: np.ndarray
    factors: list[tuple[int, int]]
    units: int
    group: np.ndarray | None = None

    @property
    def width(self) -> int:
        """Numbers held for each resample."""
        return self.units

    def moments(self, counts: np.ndarray, scoring: np.ndarray | None = None) -> np.ndarray:
        maps = [None] * len(counts) if scoring is None else scoring
        return np.array([sum(self._by_block(*resample)) for resample in zip(counts, maps, strict=True)])

    def _by_block(self, counts: np.ndarray, scoring: np.ndarray | None) -> Iterator[np.ndarray]:
        counts = counts if self.group is None else counts[self.group]
        drawn = np.flatnonzero(counts > 0)
        for start in range(0, len(drawn), BLOCK_ROWS):
            rows = drawn[start : start + BLOCK_ROWS]
            items = self.values.take(rows, axis=0).T
            if scoring is not None:
                items = with_products(items, scoring, self.factors)
            items *= np.sqrt(counts[rows], dtype=float)
            yield items @ items.T


@dataclass(frozen=True)
class GroupSample:
    """Never reads a row again: a product of two scores is a weighted sum of products of their indicators.

    So each group's moments of those products give both stages of any resample exactly.
    """

    sums: np.ndarray
    pairs: np.ndarray
    """The two columns that each feature multiplies. The first features are the 1 and the indicators, times 1."""
    columns: int
    factors: list[tuple[int, int]]

    @property
    def units(self) -> int:
        return len(self.sums)

    @property
    def width(self) -> int:
        return self.units + self.sums[0].size

    def moments(self, counts: np.ndarray, scoring: np.ndarray | None = None) -> np.ndarray:
        if scoring is None:
            return np.tensordot(counts, self.sums[:, : self.columns, : self.columns], 1)
        source, moderator = (scoring[:, :, side] for side in np.array(self.factors).T)
        left, right = self.pairs.T
        products = source[:, left] * moderator[:, right] + source[:, right] * moderator[:, left]
        products[:, 0] /= 2  # the only feature that is a square
        items = np.zeros((len(counts), len(left), self.columns + len(self.factors)))
        items[:, : self.columns, : self.columns] = np.eye(self.columns)
        items[:, :, self.columns :] = products
        return items.mT @ np.tensordot(counts, self.sums, 1) @ items


Sample = RowSample | GroupSample


def with_products(items: np.ndarray, scoring: np.ndarray, factors: list[tuple[int, int]]) -> np.ndarray:
    """`items` has a row per column of the table, and gains one per interaction."""
    scores = scoring.T @ items
    extended = np.empty((len(items) + len(factors), items.shape[1]))
    extended[: len(items)] = items
    for row, (source, moderator) in zip(extended[len(items) :], factors, strict=True):
        np.multiply(scores[source], scores[moderator], out=row)
    return extended


def sample_of(structure: Structure, values: np.ndarray, group: np.ndarray | None = None) -> Sample:
    if group is None:
        return RowSample(values, structure.factors, len(values))
    groups, pairs = int(group.max()) + 1, _pairs(structure)
    if groups * len(pairs) ** 2 > _MOST_GROUP_MOMENTS:
        return RowSample(values, structure.factors, groups, group)
    sums = np.zeros((groups, len(pairs), len(pairs)))
    members = np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])
    for total, rows in zip(sums, members, strict=True):
        for start in range(0, len(rows), BLOCK_ROWS):
            items = values.take(rows[start : start + BLOCK_ROWS], axis=0).T
            features = items[pairs[:, 0]] * items[pairs[:, 1]]
            total += features @ features.T
    return GroupSample(sums, pairs, values.shape[1], structure.factors)


def _pairs(structure: Structure) -> np.ndarray:
    columns = [range(block.start + 1, block.stop + 1) for block in structure.blocks]
    crossed = {pair for both in structure.factors for pair in product(columns[min(both)], columns[max(both)])}
    return np.array([*((0, column) for column in range(len(structure.indicators) + 1)), *sorted(crossed)])
