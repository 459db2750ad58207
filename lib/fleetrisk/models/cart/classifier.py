"""The tree as a scikit-learn classifier."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fleetrisk.errors import InputError
from fleetrisk.models.cart import pruning
from fleetrisk.models.cart.columns import Column, describe
from fleetrisk.models.cart.growing import Limits, Ranked, grow
from fleetrisk.models.cart.tree import LEAF, Tree
from fleetrisk.prepare.encoding import as_groups

FORMAT = 1
_CHOICES = {"loss": ("brier", "misclassification"), "rule": ("least", "one_se")}
_LEAST_COUNTS = {"min_samples_split": 2, "min_samples_leaf": 1, "max_depth": 0, "max_leaves": 1}


class CARTClassifier(ClassifierMixin, BaseEstimator):
    """Gini splits on thresholds of numbers and subsets of categories, pruned by cost-complexity.

    loss: what pruning weighs against size. By "misclassification" a rare class seldom earns a single split.
    complexity: the share of the root's loss that a split must gain. Cross-validation may raise it.
    cv: a number of folds, a splitter, or pairs of training and test rows; None prunes at `complexity` itself.
    rule: keep the subtree of "least" cross-validated loss, or the smallest within "one_se" of it.
    max_leaves: larger subtrees are never kept.
    smoothing: a node's probabilities borrow this many rows from its parent's, so that none is 0.
    categorical: names or positions of number columns that are really codes. Text, flags and Categoricals always are.

    A missing value takes the side that suits it best. A row whose value a split never saw stops at that node.
    """

    def __init__(
        self,
        *,
        loss: Literal["brier", "misclassification"] = "brier",
        complexity: float = 1e-4,
        cv: Any = 10,
        rule: Literal["least", "one_se"] = "least",
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        max_depth: int = 30,
        max_leaves: int | None = None,
        smoothing: float = 5.0,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.complexity = complexity
        self.cv = cv
        self.rule = rule
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.smoothing = smoothing
        self.categorical = categorical
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows that share one of `groups` stay in one fold. The limits on size count rows, whatever their weight."""
        self._check_options()
        matrix = self._matrix(X, reset=True)
        target, weights = self._read_target(y, len(matrix)), _read_weights(sample_weight, len(matrix))
        folds = [] if self.cv is None else self._folds(target, groups)
        data, brier = Ranked.of(matrix, self._is_categorical), self.loss == "brier"
        limits = Limits(int(self.min_samples_split), int(self.min_samples_leaf), int(self.max_depth))

        def grown(weights: np.ndarray, limits: Limits, price: float) -> Tree:
            return grow(data, target, weights, len(self.classes_), limits, brier, price)

        root_loss = grown(weights, limits._replace(max_depth=0), 0.0).loss(brier)[0] or 1.0
        tree = grown(weights, limits, self.complexity * root_loss)
        complexity = pruning.worth_of_splits(tree, brier) / root_loss
        path = pruning.sequence(tree, complexity, self.complexity, brier)
        prices = pruning.typical(path["complexity"].to_numpy()) * root_loss

        losses, tested = np.zeros((len(path), 2)), np.zeros(len(target))
        for train, test in folds:
            own = weights * np.bincount(train, minlength=len(target))
            if share := own.sum() / weights.sum():
                rival = grown(own, limits, self.complexity * root_loss * share)
                ends, shares = rival.route(matrix[test], data.categorical), rival.shares(self.smoothing)
                worth = pruning.worth_of_splits(rival, brier)
                losses += pruning.held_out_losses(
                    rival, worth, prices * share, ends, target[test], weights[test], shares if brier else None
                )
                np.add.at(tested, test, weights[test])
        if tested.any():
            scale = root_loss * tested.sum() / weights.sum()
            path["cv_loss"] = losses[:, 0] / scale
            path["cv_error"] = np.sqrt((losses[:, 1] - losses[:, 0] ** 2 / (tested > 0).sum()).clip(0)) / scale

        chosen = self._choose(path)
        self.path_, self.complexity_ = path.assign(chosen=path.index == chosen), float(path["complexity"][chosen])
        self.tree_ = tree.keeping(complexity > self.complexity_)
        return self

    def _choose(self, path: pd.DataFrame) -> int:
        allowed = path[path["leaves"] <= (self.max_leaves or np.inf)]
        if "cv_loss" not in path:
            return len(allowed) - 1
        best = allowed.loc[allowed["cv_loss"].idxmin()]
        slack = best["cv_error"] if self.rule == "one_se" else 0
        return int((allowed["cv_loss"] <= best["cv_loss"] + slack + 1e-12).idxmax())

    def _check_options(self) -> None:
        for name, value in self.get_params(deep=False).items():
            if name in _CHOICES and value not in _CHOICES[name]:
                raise InputError(f"{name} is {value!r}, but must be one of {_CHOICES[name]}.")
            if name in ("complexity", "smoothing") and not (isinstance(value, Real) and 0 <= float(value) < np.inf):
                raise InputError(f"{name} is {value!r}, but must be a number, 0 or more.")
            least = 2 if name == "cv" and isinstance(value, Real) else _LEAST_COUNTS.get(name)
            allowed = least is None or (name, value) == ("max_leaves", None)
            if not (allowed or (isinstance(value, Integral) and int(value) >= (least or 0))):
                raise InputError(f"{name} is {value!r}, but must be a whole number, {least} or more.")

    def _matrix(self, X: Any, reset: bool) -> np.ndarray:
        if not isinstance(X, pd.DataFrame):
            X = check_array(np.array(X, object) if isinstance(X, list) else X, dtype=None, ensure_all_finite=False)
        elif X.columns.has_duplicates or (reset and not len(X)):
            raise InputError("X must have rows, and no two columns of one name.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
        if reset:
            declared = set(() if self.categorical is None else self.categorical)
            if unknown := declared - {*frame.columns, *range(frame.shape[1])}:
                raise InputError(f"categorical names {sorted(unknown, key=str)}, which are not columns of X.")
            self.columns_ = [
                Column.fit(column, bool(declared & {place, name})) for place, (name, column) in enumerate(frame.items())
            ]
        matrix = np.empty(frame.shape, order="F")
        for place, (column, (_, values)) in enumerate(zip(self.columns_, frame.items(), strict=True)):
            matrix[:, place] = column.encode(values)
        return matrix

    def _read_target(self, y: Any, rows: int) -> np.ndarray:
        labels = column_or_1d(y, warn=True)
        if len(labels) != rows or pd.isna(labels).any():
            raise InputError(f"y must hold a class for each of the {rows} rows of X, and no NaN. Drop such rows.")
        check_classification_targets(labels)
        self.classes_, target = np.unique(labels, return_inverse=True)
        return target

    def _folds(self, target: np.ndarray, groups: Any) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        if groups is not None and len(groups) != len(target):
            raise InputError(f"groups has {len(groups)} values, but X has {len(target)} rows.")
        if not isinstance(self.cv, Integral):
            return check_cv(self.cv).split(target, target, groups)
        # Groups are dealt out in order of the rarest class that each holds.
        group = np.arange(len(target)) if groups is None else as_groups(pd.Series(groups))
        rarest = np.full(group.max() + 1, len(self.classes_))
        np.minimum.at(rarest, group, np.bincount(target).argsort(kind="stable").argsort()[target])
        dealt = np.lexsort((check_random_state(self.random_state).permutation(len(rarest)), rarest))
        fold = (dealt.argsort() % int(self.cv))[group]
        if not fold.any():
            raise InputError("Cross-validation needs more than 1 sample or group. Pass more, or cv=None.")
        return ((np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(fold.max() + 1))

    @property
    def _is_categorical(self) -> np.ndarray:
        return np.array([column.categories is not None for column in self.columns_], bool)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the Gini impurity that the pruned tree removes."""
        check_is_fitted(self)
        splits = self.tree_.splits
        gains = np.bincount(self.tree_.feature[splits], self.tree_.gain(True)[splits], len(self.columns_))
        return gains / (gains.sum() or 1)

    def apply(self, X: Any) -> np.ndarray:
        """The node at which each row ends."""
        check_is_fitted(self)
        return self.tree_.route(self._matrix(X, reset=False), self._is_categorical)

    def predict_proba(self, X: Any) -> np.ndarray:
        ends = self.apply(X)
        return self.tree_.shares(self.smoothing)[ends]

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def nodes(self) -> pd.DataFrame:
        """Depth first, lower classes first. `n_<class>` is a node's weight of that class, and `gain` is in Gini."""
        check_is_fitted(self)
        tree, table = self.tree_, pd.DataFrame(describe(self.tree_, self.columns_))
        node = table["node"].to_numpy()
        names = np.array([column.name for column in self.columns_] + [None])
        table = table.assign(leaf=tree.feature[node] == LEAF, splits_on=names[tree.feature[node]])
        table = table.assign(gain=tree.gain(True)[node], rows=tree.rows[node])
        table[[f"n_{name}" for name in self.classes_]] = tree.weights[node]
        return table.assign(predicted=self.classes_[tree.shares(self.smoothing)[node].argmax(axis=1)])

    def rules(self) -> pd.DataFrame:
        """A row for each leaf."""
        leaves = self.nodes().query("leaf").reset_index(drop=True)
        return leaves.drop(columns=["parent", "depth", "branch", "leaf", "splits_on", "gain"])

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. Folds and generators, which only a fit needs, are left out."""
        check_is_fitted(self)
        options = {
            name: json.loads(json.dumps(value, default=lambda array: array.tolist()))
            for name, value in self.get_params(deep=False).items()
            if name not in ("cv", "random_state") or isinstance(value, Integral | None)
        }
        return {
            "model": type(self).__name__,
            "format": FORMAT,
            "options": options,
            "named": hasattr(self, "feature_names_in_"),
            "classes": self.classes_.tolist(),
            "columns": [asdict(column) for column in self.columns_],
            "path": self.path_.to_dict("list"),
            "tree": self.tree_.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        if (stored.get("model"), stored.get("format")) != (cls.__name__, FORMAT):
            raise InputError(f"This is not a stored {cls.__name__} of format {FORMAT}. Fit it again.")
        model = cls(**stored["options"])
        model.classes_, model.tree_ = np.array(stored["classes"]), Tree.from_dict(stored["tree"])
        model.columns_, model.path_ = [Column(**column) for column in stored["columns"]], pd.DataFrame(stored["path"])
        model.complexity_ = float(model.path_.query("chosen")["complexity"].item())
        model.n_features_in_ = len(model.columns_)
        if stored["named"]:
            model.feature_names_in_ = np.array([column.name for column in model.columns_], object)
        return model


def _read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if sample_weight is None else np.array(sample_weight, float)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError(f"sample_weight must hold {rows} finite weights, none negative and not all zero.")
    return weights
