"""Against rpart 4.1.19 on nass.csv, with row i in fold i mod 10:

rpart(y ~ ..., method='class', parms=list(split='gini'), control=rpart.control(cp=0.001, minsplit=60, minbucket=20,
      maxdepth=30, maxsurrogate=0, usesurrogate=0, maxcompete=0, xval=folds))
"""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from fleetrisk.models import CARTClassifier
from fleetrisk.models.cart import pruning

FLAGS = ["belted", "airbag", "deploy", "frontal", "male", "passenger"]
CASES = {"binary": ["speed", "psu", "age", "vehage", *FLAGS], "3class": ["speed", "ageband", "year", *FLAGS]}


@pytest.fixture(scope="module", params=CASES)
def case(request, shared):
    table = pd.read_csv(shared / "reference/nass.csv")
    table["ageband"] = pd.cut(
        table["age"], [0, 24, 39, 59, 74, 200], labels=["16-24", "25-39", "40-59", "60-74", "75+"]
    )
    X = table[CASES[request.param]]
    y = (table["sev"] == 3).astype(int) if request.param == "binary" else table["sev"]
    model = CARTClassifier(
        loss="misclassification",
        complexity=0.001,
        cv=None,
        min_samples_split=60,
        min_samples_leaf=20,
        smoothing=0,
        categorical=[name for name in X if name in ("psu", "year", *FLAGS)],
    ).fit(X, y)
    return X, y, model, json.loads((shared / f"reference/nass_rpart_{request.param}.json").read_text())


def test_every_node_is_rparts(case):
    _, _, model, answer = case
    nodes = model.nodes()
    assert len(nodes) == len(answer["nodes"])
    for place, (ours, theirs) in enumerate(zip(nodes.to_dict("records"), answer["nodes"], strict=True)):
        assert [ours[f"n_{name}"] for name in answer["classes"]] == theirs["counts"]
        assert (str(ours["predicted"]), None if ours["leaf"] else ours["splits_on"]) == (
            theirs["predicted"],
            theirs.get("variable"),
        )
        assert ours["gain"] == pytest.approx(theirs.get("improve", 0), rel=1e-9)
        if "variable" in theirs:
            left = nodes["branch"][place + 1].removeprefix(f"{theirs['variable']} is ")
            assert left.replace(" or ", ", ").split(", ") == theirs.get("left", [f"under {theirs.get('threshold')}"])


def test_the_sequence_is_the_exact_weakest_link_one(case):
    _, _, model, answer = case
    exact = pd.DataFrame(answer["exact_weakest_link"])
    assert (model.path_["leaves"] - 1).tolist() == exact["nsplit"].tolist()
    np.testing.assert_allclose(model.path_[["complexity", "training_loss"]], exact[["cp", "rel_error"]], rtol=1e-9)


def approximate_worth(tree, brier):
    """The shortcut behind the reference's cp column: a split looks only at whether its own children go first."""
    gain, size, worth = tree.gain(brier), np.ones(len(tree.left)), np.zeros(len(tree.left))
    for node in tree.splits[::-1]:
        children = sorted((c for c in tree.left[node] + np.arange(2) if worth[c] > 0), key=worth.__getitem__)
        while children and worth[children[0]] < (gain[node] + gain[children].sum()) / (1 + size[children].sum()):
            children.pop(0)
        gain[node], size[node] = gain[node] + gain[children].sum(), 1 + size[children].sum()
        worth[node] = gain[node] / size[node]
    for node in range(1, len(worth)):
        worth[node] = min(worth[node], worth[tree.parent[node]])
    return worth


def test_cross_validation_differs_from_rparts_by_its_approximate_cp_alone(case, monkeypatch):
    X, y, model, answer = case
    model = clone(model).set_params(cv=PredefinedSplit(np.arange(len(X)) % 10), rule="one_se")
    theirs = pd.DataFrame(answer["cptable"])[["cp", "rel_error", "xerror", "xstd"]]
    columns = ["complexity", "training_loss", "cv_loss", "cv_error"]
    np.testing.assert_allclose(model.fit(X, y).path_[columns].iloc[[0, 1, 2, 3, -1]], theirs.iloc[[0, 1, 2, 3, -1]])

    monkeypatch.setattr(pruning, "worth_of_splits", approximate_worth)
    np.testing.assert_allclose(model.fit(X, y).path_[columns], theirs, rtol=1e-9)
    assert len(model.rules()) - 1 == answer["one_se"]["nsplit"]
    np.testing.assert_allclose(model.predict_proba(X[:5]), answer["one_se"]["prob_first5"], rtol=1e-9)


def test_probabilities_and_importance(case):
    X, _, model, answer = case
    np.testing.assert_allclose(model.predict_proba(X[:5]), answer["prob_first5"], rtol=1e-9)
    importance = pd.Series(answer["variable_importance"]).reindex(X.columns, fill_value=0)
    np.testing.assert_allclose(model.feature_importances_, importance / importance.sum(), rtol=1e-9)
