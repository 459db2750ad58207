import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from fleetrisk.errors import InputError
from fleetrisk.models import CARTClassifier

SEEDS = st.integers(0, 2**31)


def unpruned(**options):
    defaults = {"cv": None, "complexity": 0, "smoothing": 0, "min_samples_split": 2, "min_samples_leaf": 1}
    return CARTClassifier(**defaults | options)


def crashes(rows, seed=0):
    """Severe at 2%, but at 30% for the old on roads b and d."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"road": rng.choice(list("abcde"), rows), "age": rng.integers(18, 80, rows), "noise": rng.normal(size=rows)}
    )
    return X, np.where(rng.random(rows) < np.where(X["road"].isin(["b", "d"]) & (X["age"] >= 60), 0.3, 0.02), "s", "n")


def impurity(y, weights):
    totals = np.bincount(y, weights)
    return totals.sum() - (totals**2).sum() / totals.sum()


@given(SEEDS, st.integers(2, 4), st.integers(2, 7))
def test_a_split_is_the_best_of_all_subsets(seed, classes, levels):
    rng = np.random.default_rng(seed)
    x, y, weights = rng.integers(levels, size=60), rng.integers(classes, size=60), rng.uniform(0.1, 3, 60)
    subsets = (np.isin(x, part) for size in range(1, len(set(x))) for part in combinations(set(x), size))
    least = min(impurity(y[side], weights[side]) + impurity(y[~side], weights[~side]) for side in subsets)
    coded = np.where(x == 0, np.nan, x)[:, None]  # missing is one more category
    model = unpruned(max_depth=1, categorical=[0]).fit(coded, y, sample_weight=weights)
    assert model.nodes()["gain"][0] == pytest.approx(impurity(y, weights) - least)


def test_three_classes_over_hundreds_of_categories():
    x = np.arange(3000) % 300
    model = unpruned().fit(pd.DataFrame({"code": x.astype(str)}), x % 3)
    assert model.rules()["rows"].tolist() == [1000] * 3
    assert model.score(pd.DataFrame({"code": x}), x % 3) == 1


@pytest.mark.parametrize(("seed", "lowest_class"), [(0, -1), (1, -1), (2, 0), (3, 0)])
def test_numbers_are_split_and_pruned_as_by_scikit_learn(seed, lowest_class):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 4)).astype(np.float32)
    X[:, 3] = X[:, 3].round(1)
    y = (X[:, 0] * X[:, 1] + X[:, 3] + rng.normal(size=1500)).round().clip(lowest_class, 1)
    weights = rng.uniform(0.5, 2, 1500)
    X[rng.random(X.shape) < 0.1] = np.nan
    ours = unpruned(min_samples_leaf=25).fit(X, y, sample_weight=weights)
    theirs = DecisionTreeClassifier(min_samples_leaf=25).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    path = theirs.cost_complexity_pruning_path(X, y, sample_weight=weights)
    alphas, impurities = (path[name][::-1] / path.impurities[-1] for name in ("ccp_alphas", "impurities"))
    steps = (alphas > 1e-12).sum() + 1  # its path also lists splits that gain nothing but rounding error
    np.testing.assert_allclose(
        ours.path_[["complexity", "training_loss"]].T, [alphas[:steps], impurities[:steps]], atol=1e-12
    )


def test_cross_validated_loss_is_that_of_refitting_at_each_complexity():
    X, y = crashes(300)
    X["road"] += (np.arange(300) % 9).astype(str)  # so that test rows meet splits that never saw their value
    actual, folds = np.eye(2)[(y == "s") * 1], list(KFold(3).split(X))
    model = CARTClassifier(cv=folds).fit(X, y)
    root, steps = impurity(y == "s", np.ones(300)), model.path_["complexity"].to_numpy()
    assert len(steps) > 3
    for step, complexity in enumerate([9, *np.sqrt(steps[1:] * steps[:-1])]):
        losses = []
        for train, test in folds:
            own = complexity * root * 2 / 3 / impurity(y[train] == "s", np.ones(200))
            chances = CARTClassifier(cv=None, complexity=own).fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
            losses += ((chances - actual[test]) ** 2).sum(axis=1).tolist()
        expected = np.sum(losses) / root, np.std(losses) * 300**0.5 / root
        assert tuple(model.path_.loc[step, ["cv_loss", "cv_error"]]) == pytest.approx(expected)


def test_a_rare_class_gets_its_planted_rule_though_it_is_nowhere_the_likeliest():
    X, y = crashes(6000)
    rules = CARTClassifier().fit(X, y).rules()
    assert len(rules) == 3
    assert set(rules["rule"][2].split("; and ")) == {"age is at least 59.5", "road is b or d"}
    assert len(CARTClassifier(loss="misclassification", rule="one_se").fit(X, y).rules()) == 1
    assert len(CARTClassifier(max_leaves=2).fit(X, y).rules()) <= 2


def test_groups_stop_copies_of_a_row_from_vouching_for_it():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(150), 10)
    X, y = rng.normal(size=(150, 3))[group], rng.integers(2, size=150)[group]
    assert CARTClassifier().fit(X, y).path_["cv_loss"].min() < 0.3
    assert CARTClassifier().fit(X, y, groups=group).path_["cv_loss"].min() > 0.95


def test_rules_name_a_column_once_and_unseen_values_stop_at_their_node():
    X = pd.DataFrame({"age": [20, 20, 20, 40, 60, 60, np.nan]})
    rules = unpruned().fit(X, [0, 0, 0, 1, 0, 0, 0]).rules()
    assert sorted(rules["rule"]) == [
        "age is at least 30 but under 50",
        "age is at least 50",
        "age is under 30 or missing",
    ]
    assert unpruned().fit(X, X["age"].isna()).rules()["rule"].tolist() == ["age is known", "age is missing"]
    model = unpruned().fit(pd.DataFrame({"road": list("aaab")}), [0, 0, 0, 1])
    assert model.predict_proba(pd.DataFrame({"road": ["a", "b", "new", None]}))[:, 1].tolist() == [0, 1, 0.25, 0.25]
    smoothed = unpruned(smoothing=1).fit(pd.DataFrame({"road": list("aaab")}), [0, 0, 0, 1])
    assert smoothed.predict_proba(pd.DataFrame({"road": ["a", "b"]}))[:, 1].tolist() == [0.25 / 4, 1.25 / 2]


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (1e308, 1.7e308), (-5e-324, 0.0)])
def test_a_threshold_separates_any_two_numbers(pair):
    X = np.array(pair)[:, None]
    assert unpruned().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@given(SEEDS)
def test_stored_as_json_and_each_training_row_ends_in_the_leaf_that_counted_it(seed):
    X, y = crashes(120, seed)
    X = X.mask(np.random.default_rng(seed).random(X.shape) < 0.15)
    model = unpruned(min_samples_leaf=np.int64(3), max_leaves=6).fit(X, y)
    again = CARTClassifier.from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))
    assert (again.predict_proba(X) == model.predict_proba(X)).all()
    assert pd.Series(again.apply(X)).value_counts().to_dict() == model.rules().set_index("node")["rows"].to_dict()


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"loss": "gini"}, {}, "must be one of"),
        ({"cv": 1}, {}, "cv is 1"),
        ({"min_samples_leaf": 0.1}, {}, "whole number"),
        ({"complexity": -1}, {}, "0 or more"),
        ({"categorical": ["rood"]}, {}, "rood"),
        ({}, {"sample_weight": -np.ones(50)}, "none negative"),
        ({}, {"groups": np.zeros(50)}, "more than 1"),
        ({}, {"y": [None] * 50}, "a class for each"),
        ({}, {"X": pd.DataFrame({"day": pd.date_range("2020", periods=50)})}, "Derive a number"),
    ],
)
def test_refusals(options, arguments, message):
    with pytest.raises(InputError, match=message):
        CARTClassifier(**options).fit(**dict(zip("Xy", crashes(50), strict=True)) | arguments)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_conventions():
    check_estimator(CARTClassifier(cv=2, min_samples_split=2, min_samples_leaf=1, smoothing=0))


@given(st.integers(0, 2**32 - 1), st.integers(1, 200))
def test_the_best_of_many_tied_and_weighted_measurements_wins(seed, min_leaf):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.integers(400, size=(600, 4)), rng.integers(2, size=600), rng.exponential(size=600)

    def impurity(side):
        totals = np.bincount(y[side], weights[side], 2)
        return totals.sum() - totals @ totals / totals.sum()

    sides = [column <= cut for column in X.T for cut in np.unique(column)]
    least = min(impurity(side) + impurity(~side) for side in sides if min_leaf <= side.sum() <= 600 - min_leaf)
    tree = CARTClassifier(cv=None, complexity=0, max_depth=1, min_samples_leaf=min_leaf).fit(X, y, weights).tree_
    assert tree.loss(brier=True)[1:].sum() == pytest.approx(least, rel=1e-12)
