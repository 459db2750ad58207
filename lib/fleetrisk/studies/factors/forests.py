"""A forest for each factor group, the cut by Gini importance, and the mixed forest of what is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.loop import Experiment, PreparedFold
from fleetrisk.evaluate.treatments import Treatment
from fleetrisk.models.scikit import RandomForest
from fleetrisk.studies.factors.description import correlation_screen

CUT, MIXED = "gini_cut", "final mixed forest"
_CURVE_POINTS = 40
_PERMUTED_ROWS = 2000
"""Of each tree's out-of-bag rows. Over all trees, that leaves little noise."""


@dataclass(frozen=True)
class GiniCut(Treatment):
    factors: tuple[tuple[str, tuple[str, ...]], ...] = ()
    share: float = 0.75
    correlation_limit: float = 0.7
    trees: int = 200


class FactorExperiment(Experiment):
    """Each fold ranks, and so keeps, only the columns that pass the screen and the cut on its own training rows."""

    def rankings(self) -> list[Entry]:
        return self._once("Growing a forest for each factor group", _kept_columns, self.treatments[CUT])


def within_cut(gini: pd.Series, share: float) -> list[str]:
    """The top columns, up to `share` of the total, and at least one."""
    ranked = gini.sort_values(ascending=False, kind="stable")
    return list(ranked.index[: max(1, (ranked.cumsum() <= (share + 1e-9) * ranked.sum()).sum())])


@dataclass(frozen=True)
class _Forest:
    estimator: Any
    features: list[str]
    owners: np.ndarray
    design: np.ndarray
    target: np.ndarray
    weights: np.ndarray

    @classmethod
    def grow(cls, fold: PreparedFold, features: Sequence[str], trees: int, seed: int) -> _Forest:
        inputs = fold.train.inputs.only([fold.encoding.features.index(name) for name in features])
        rows, encoding = replace(fold.train, inputs=inputs), inputs.encoding
        forest = RandomForest.fit(rows, {"n_estimators": trees}, seed_for(seed, fold.number, *features))
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return cls(forest.estimator, encoding.features, encoding.owners, rows.inputs.design, rows.target, weights)

    @property
    def gini(self) -> pd.Series:
        """A category's terms count together."""
        return pd.Series(np.bincount(self.owners, self.estimator.feature_importances_), self.features)

    @cached_property
    def _severe_share(self) -> float:
        return float(np.average(self.target, weights=self.weights))

    def _error(self, chances: np.ndarray, rows: np.ndarray) -> float:
        """The mean of the two levels' error rates, calling a row severe when it is likelier to be than most."""
        target, weights = self.target[rows], self.weights[rows]
        wrong, totals = (chances > self._severe_share) != target, np.bincount(target, weights, 2)
        return float((np.bincount(target, weights * wrong, 2) / totals).mean()) if totals.all() else np.nan

    def out_of_bag(self, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        """The error as trees are added, and what shuffling each column adds to a tree's, on average."""
        rng, trees = np.random.default_rng(seed), self.estimator.estimators_
        shown = np.geomspace(1, len(trees), _CURVE_POINTS).round()
        sums, votes, curve, losses = np.zeros(len(self.target)), np.zeros(len(self.target)), [], []
        for count, (tree, drawn) in enumerate(zip(trees, self.estimator.estimators_samples_, strict=True), start=1):
            if not len(unseen := rng.permutation(np.flatnonzero(np.bincount(drawn, minlength=len(votes)) == 0))):
                continue
            design = np.ascontiguousarray(self.design[unseen])
            chances = tree.predict_proba(design, check_input=False)[:, 1]
            sums[unseen] += chances
            votes[unseen] += 1
            if count in shown:
                curve.append((count, self._error(sums[votes > 0] / votes[votes > 0], votes > 0)))
            design, rows, errors = design[:_PERMUTED_ROWS], unseen[:_PERMUTED_ROWS], []
            for place in range(len(self.features)):
                shuffled, own = design.copy(), self.owners == place
                shuffled[:, own] = design[:, own][rng.permutation(len(design))]
                errors.append(self._error(tree.predict_proba(shuffled, check_input=False)[:, 1], rows))
            losses.append(np.array(errors) - self._error(chances[:_PERMUTED_ROWS], rows))
        return pd.DataFrame(curve, columns=["trees", "error"]), pd.DataFrame(losses, columns=self.features).mean()


def screened(cut: GiniCut, fold: PreparedFold) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The correlations, and the columns that each group has left."""
    inputs, features = fold.train.inputs, fold.encoding.features
    pairs = correlation_screen(inputs.values, features, inputs.categorical, cut.correlation_limit)
    usable = set(features) - set(pairs["second"][pairs["drops_second"].astype(bool)])
    groups = {factor: [name for name in names if name in usable] for factor, names in cut.factors}
    return pairs, {factor: names for factor, names in groups.items() if names}


def _kept_columns(cut: Treatment, fold: PreparedFold, seed: int) -> Entry:
    cut = cast(GiniCut, cut)
    forests = (_Forest.grow(fold, names, cut.trees, seed) for names in screened(cut, fold)[1].values())
    return {"features": [name for forest in forests for name in within_cut(forest.gini, cut.share)]}


def _examine(names: list[str], fold: PreparedFold, trees: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    forest = _Forest.grow(fold, names, trees, seed)
    curve, permutation = forest.out_of_bag(seed)
    importance = pd.DataFrame({"gini": forest.gini, "permutation": permutation}).rename_axis("feature")
    return curve, importance.sort_values("gini", ascending=False, kind="stable").reset_index()


def forest_tables(experiment: Experiment) -> dict[str, pd.DataFrame]:
    """Of forests on all the rows. `folds_kept` is the share of folds whose own cut kept a column."""
    cut, [fold] = cast(GiniCut, experiment.treatments[CUT]), experiment.on_all_rows.prepared
    pairs, groups = screened(cut, fold)
    examined = list(experiment.spread(_examine, list(groups.values()), fold, cut.trees, experiment.seed))
    kept = [name for _, table in examined for name in within_cut(table.set_index("feature")["gini"], cut.share)]
    [(mixed_curve, mixed)] = experiment.spread(_examine, [kept], fold, cut.trees, experiment.seed)

    curves = [curve.assign(forest=factor) for factor, (curve, _) in zip(groups, examined, strict=True)]
    importance = pd.concat([table.assign(factor=factor) for factor, (_, table) in zip(groups, examined, strict=True)])
    by_fold = [ranking["features"] for ranking in experiment.rankings()]
    importance["kept"] = importance["feature"].isin(kept)
    importance["folds_kept"] = [np.mean([name in names for names in by_fold]) for name in importance["feature"]]
    return {
        "correlations": pairs.sort_values("cramers_v", ascending=False, kind="stable"),
        "out_of_bag": pd.concat([*curves, mixed_curve.assign(forest=MIXED)]),
        "group_importance": importance,
        "mixed_importance": mixed,
    }
