"""A model's raw scores as sums of one part for each feature, so that reasons cost little more than predictions.

A linear model's parts are its terms. A tree credits each split's feature with the change in mean score down the path.
"""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.models.boosting import LightGBM
from fleetrisk.models.class_shares import ClassShares
from fleetrisk.models.frequency import RateModel
from fleetrisk.models.frequency.boosting import PoissonBoosting
from fleetrisk.models.ridge_logit import RidgeOrderedLogit
from fleetrisk.prepare.encoding import Inputs

_LEAVES_AT_ONCE = 500_000
"""Few enough to stay in the cache."""


class LinearParts:
    """`places` gives each term's feature."""

    def __init__(self, slopes: Sequence[float], places: np.ndarray, features: int, intercept: float = 0) -> None:
        self.base = np.array([intercept])
        self._weights = csr_array(
            (slopes, (places, np.arange(len(slopes)))), shape=(features, len(slopes)), dtype=float
        )
        self._weights.eliminate_zeros()

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """By raw score, feature and row."""
        return (self._weights @ inputs.design.T)[None]


class TreeParts:
    """`places` gives each column's feature."""

    def __init__(self, booster: lightgbm.Booster, places: np.ndarray, features: int, intercept: float = 0) -> None:
        self._booster, self._places = booster, places
        self.base = np.full(booster.num_model_per_iteration(), float(intercept))
        trees, by_leaf = booster.dump_model()["tree_info"], []
        for number, tree in enumerate(trees):
            score, credits = number % len(self.base), np.zeros((tree["num_leaves"], len(self.base), features))
            self.base[score] += self._descend(tree["tree_structure"], credits[:, score])[0]
            by_leaf.append(credits.reshape(len(credits), -1))
        self._first_leaves = np.cumsum([0, *map(len, by_leaf[:-1])], dtype=np.int32)
        self._table = csr_array(np.concatenate(by_leaf))

    def _descend(self, node: dict[str, Any], by_leaf: np.ndarray) -> tuple[float, int, list[int]]:
        """The node's mean score, its training rows and its leaves."""
        if "split_feature" not in node:
            return node["leaf_value"], max(node.get("leaf_count", 1), 1), [node.get("leaf_index", 0)]
        sides = [self._descend(node[side], by_leaf) for side in ("left_child", "right_child")]
        rows = sum(count for _, count, _ in sides)
        mean = sum(value * count for value, count, _ in sides) / rows
        for value, _, leaves in sides:
            by_leaf[leaves, self._places[node["split_feature"]]] += value - mean
        return mean, rows, sides[0][2] + sides[1][2]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        from fleetrisk.registry.leaves import add_credits  # only trees are worth importing numba for

        table, step = self._table, _LEAVES_AT_ONCE // len(self._first_leaves) + 1
        sums = np.zeros((len(inputs), table.shape[1]))
        for at in range(0, len(inputs), step):
            rows = inputs.values[at : at + step]
            leaves = np.reshape(self._booster.predict(rows, pred_leaf=True, num_threads=1), (len(rows), -1))
            add_credits(leaves, self._first_leaves, table.indptr, table.indices, table.data, sums[at : at + step])
        return np.ascontiguousarray(sums.T).reshape(len(self.base), -1, len(inputs))


Parts = LinearParts | TreeParts


def frequency_parts(model: RateModel, places: np.ndarray, features: int) -> Parts:
    """Of the log rate. `places` gives the feature of each column of the model's encoding."""
    learner = model.learner
    if isinstance(learner, PoissonBoosting):
        return TreeParts(learner.booster, places, features, learner.intercept)
    return LinearParts(learner.slopes, places[model.encoding.owners.astype(int)], features, learner.intercept)


def severity_parts(predictor: Predictor, places: np.ndarray, features: int) -> Parts:
    learner, owners = predictor.learner, predictor.encoding.owners
    if isinstance(learner, LightGBM):
        return TreeParts(learner.booster, places, features)
    if type(learner) is RidgeOrderedLogit:  # a subclass has other slopes
        return LinearParts(learner.slopes, places[owners], features)
    if isinstance(learner, ClassShares):
        return LinearParts([0] * len(owners), places[owners], features)
    raise FleetriskError(f"a {predictor.model} model gives no reasons, so it cannot score a fleet")


def chances_of(predictor: Predictor, raw: np.ndarray) -> np.ndarray:
    """From raw scores by score and row, calibrated chances by row and level."""
    learner = predictor.learner
    # Rows run along the last axis, where NumPy reduces over a few levels many times faster.
    if isinstance(learner, RidgeOrderedLogit):
        chances = np.diff(expit(np.array(learner.thresholds)[:, None] - raw), axis=0, prepend=0, append=1)
    elif isinstance(learner, ClassShares):
        chances = np.array(learner.shares)[:, None].repeat(raw.shape[1], axis=1)
    else:
        chances = softmax(raw, axis=0)
    return predictor.calibration.apply(chances.T)
