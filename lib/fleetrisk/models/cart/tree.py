"""A grown tree as arrays, with parents before their children."""

from typing import Any, NamedTuple, Self

import numpy as np

from fleetrisk.compiled import compiled

LEAF = -1
BELOW, ABOVE, MISSING, UNSEEN = 0, 1, 2**31 - 1, -1
"""Keys of a split, beside the codes of categories."""


class Tree(NamedTuple):
    parent: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    """The child of lower classes. The other follows it."""
    rows: np.ndarray
    weights: np.ndarray
    """By node and class."""
    cut: np.ndarray
    """NaN for a split of categories, and for one of known numbers from missing ones."""
    starts: np.ndarray
    """Of each node in `keys` and `sides`."""
    keys: np.ndarray
    """In order: the values that reached the node in training."""
    sides: np.ndarray
    """0 for left and 1 for right."""

    @property
    def splits(self) -> np.ndarray:
        return np.flatnonzero(self.feature != LEAF)

    def loss(self, brier: bool) -> np.ndarray:
        """Of each node as a leaf. Its Brier loss is its weight times its Gini impurity."""
        weight = self.weights.sum(axis=1)
        return weight - ((self.weights**2).sum(axis=1) / weight if brier else self.weights.max(axis=1))

    def gain(self, brier: bool) -> np.ndarray:
        """What each node's own split takes off its loss."""
        loss = self.loss(brier)
        return np.where(self.feature == LEAF, 0, loss - loss[self.left] - loss[np.maximum(self.left, -1) + 1])

    def shares(self, smoothing: float) -> np.ndarray:
        """Each node's class shares, as if it also held `smoothing` rows with its parent's."""
        shares = self.weights / self.weights.sum(axis=1, keepdims=True)
        if smoothing:
            borrowed = smoothing / (self.rows + smoothing)
            for node in range(1, len(shares)):
                shares[node] += borrowed[node] * (shares[self.parent[node]] - shares[node])
        return shares

    def route(self, matrix: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        """Where each row ends: at a leaf, or at a split that never saw its value."""
        arrays = self.feature, self.left, self.cut, self.starts, self.keys, self.sides
        return _route(np.asfortranarray(matrix).T, categorical, *arrays)

    def keeping(self, splits: np.ndarray) -> Tree:
        """The subtree with the marked splits, each of whose parents must be marked too."""
        kept, sizes = np.r_[True, splits[self.parent[1:]]], np.diff(self.starts)
        place, own_keys = kept.cumsum() - 1, np.repeat(splits, sizes)
        return Tree(
            np.r_[-1, place[self.parent[kept][1:]]],
            np.where(splits, self.feature, LEAF)[kept],
            np.where(splits, place[self.left], LEAF)[kept],
            self.rows[kept],
            self.weights[kept],
            np.where(splits, self.cut, np.nan)[kept],
            np.r_[0, (sizes * splits)[kept].cumsum()],
            self.keys[own_keys],
            self.sides[own_keys],
        )

    def to_dict(self) -> dict[str, Any]:
        cuts = [None if np.isnan(cut) else cut for cut in self.cut.tolist()]
        return {name: array.tolist() for name, array in self._asdict().items()} | {"cut": cuts}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(*(np.array(stored[name], float if name in ("weights", "cut") else np.intp) for name in cls._fields))


@compiled(boundscheck=True)  # a stored tree may have been edited
def _route(
    columns: np.ndarray,
    categorical: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    cut: np.ndarray,
    starts: np.ndarray,
    keys: np.ndarray,
    sides: np.ndarray,
) -> np.ndarray:
    ends = np.empty(columns.shape[1], np.intp)
    for row in range(len(ends)):
        node = 0
        while left[node] > node:
            value = columns[feature[node], row]
            if np.isnan(value):
                key = MISSING
            elif categorical[feature[node]]:
                key = int(value)
            else:
                key = ABOVE if value >= cut[node] else BELOW
            low, high = starts[node], starts[node + 1] - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
            if keys[low] != key:
                break
            node = left[node] + sides[low]
        ends[row] = node
    return ends
