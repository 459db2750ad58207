"""Breiman's weakest-link sequence of subtrees, and each one's loss on rows that it has not seen."""

import heapq

import numpy as np
import pandas as pd

from fleetrisk.models.cart.tree import Tree

_ROUNDING = 1e-12


def worth_of_splits(tree: Tree, brier: bool) -> np.ndarray:
    """The price per split at which each node's split is pruned; 0 for a leaf.

    From the leaves up, a split pools with those below it for as long as they gain more per split than it does.
    """
    gains, left, splits = tree.gain(brier).tolist(), tree.left.tolist(), tree.splits.tolist()
    worth = [0.0] * len(gains)
    pools: dict[int, list[tuple[float, float, int]]] = {}
    for node in reversed(splits):
        smaller, below = sorted((pools.pop(left[node], []), pools.pop(left[node] + 1, [])), key=len)
        for pool in smaller:
            heapq.heappush(below, pool)
        gain, size = gains[node], 1
        while below and -below[0][0] > gain / size:
            _, more_gain, more_splits = heapq.heappop(below)
            gain, size = gain + more_gain, size + more_splits
        worth[node] = gain / size
        heapq.heappush(below, (-worth[node], gain, size))
        pools[node] = below
    for node in splits:
        for child in (left[node], left[node] + 1):
            worth[child] = min(worth[child], worth[node])
    return np.where(np.array(worth) > _ROUNDING * tree.weights[0].sum(), worth, 0)


def sequence(tree: Tree, complexity: np.ndarray, floor: float, brier: bool) -> pd.DataFrame:
    """From the root alone to the largest subtree. Each is the best from its `complexity` up to the previous one's."""
    worthwhile = complexity > floor
    steps, step_of = np.unique(-complexity[worthwhile], return_inverse=True)
    gained = np.bincount(step_of, tree.gain(brier)[worthwhile], len(steps)).cumsum()
    return pd.DataFrame(
        {
            "complexity": np.r_[-steps, floor],
            "leaves": np.r_[0, np.bincount(step_of).cumsum()] + 1,
            "training_loss": 1 - np.r_[0, gained / tree.loss(brier)[0]],
        }
    )


def typical(complexities: np.ndarray) -> np.ndarray:
    """The geometric middle of the range in which each subtree of a sequence is the best."""
    return np.r_[np.inf, np.sqrt(complexities[1:] * complexities[:-1])]


def held_out_losses(
    tree: Tree,
    worth: np.ndarray,
    prices: np.ndarray,
    ends: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray | None,
) -> np.ndarray:
    """The sum of the rows' losses, and that of their squares, with the tree pruned at each of the falling `prices`.

    `ends` are the rows' nodes in the whole tree. The loss is Brier's for `shares`, or else misclassification.
    """
    n_nodes, n_classes = tree.weights.shape
    if shares is None:
        loss = 1.0 * (tree.weights.argmax(axis=1)[:, None] != np.arange(n_classes))
    else:
        loss = (shares**2).sum(axis=1, keepdims=True) - 2 * shares + 1
    cells = ends * n_classes + target
    ending = np.stack([np.bincount(cells, weights**n, loss.size).reshape(loss.shape) for n in (1, 2)], axis=1)
    passing, losses = ending.copy(), np.stack([loss, loss**2], axis=1)
    for node in range(n_nodes - 1, 0, -1):
        passing[tree.parent[node]] += passing[node]
    as_leaf, as_split = (passing * losses).sum(axis=2), (ending * losses).sum(axis=2)

    # A node is a leaf from the step at which its parent splits to that at which it does.
    splits_at = np.searchsorted(-prices, -worth, side="right")
    changes = np.zeros((len(prices) + 1, 2))
    np.add.at(changes, np.r_[0, splits_at[tree.parent[1:]]], as_leaf)
    np.add.at(changes, splits_at, as_split - as_leaf)
    return changes.cumsum(axis=0)[:-1]
