from dataclasses import replace

import numpy as np
import pytest

from fleetrisk.evaluate import fitting
from fleetrisk.evaluate.comparison import compare
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.loop import Candidate, Experiment
from fleetrisk.models import OrdinalRegression
from fleetrisk.models.ridge_logit import RidgeOrderedLogit
from studies.planted import claims, sample_of

MODELS = [Candidate("ordered_logit"), Candidate("lightgbm"), Candidate("class_shares")]


@pytest.fixture(scope="module")
def experiment():
    data = sample_of(claims(400, strength=2)).scoring
    return Experiment.prepare(data, stratified_folds(data.target, data.groups, 3, seed=0), seed=0)


@pytest.mark.parametrize("refit_below", [0, fitting.REFIT_BELOW_ROWS])
def test_nothing_learns_from_the_rows_it_is_tested_on(experiment, refit_below, monkeypatch):
    monkeypatch.setattr(fitting, "REFIT_BELOW_ROWS", refit_below)
    data, fold = experiment.data, experiment.folds[0]
    target, frame = data.target.copy(), data.frame.copy()
    target[fold.test] = (target[fold.test] + 1) % 3
    frame.loc[fold.test[1:], "age"] = 1000.0
    honest, tampered = (
        Experiment.prepare(version, [fold], seed=0).cross_validate(MODELS).predictions
        for version in (data, replace(data, frame=frame, target=target))
    )
    assert len(honest) == 3
    for (_, before), (_, after) in zip(honest, tampered, strict=True):
        assert before.probabilities[0].tolist() == after.probabilities[0].tolist()
        assert before.labels[0] == after.labels[0]


def test_a_failing_model_is_reported_and_the_rest_go_on(experiment):
    broken = Candidate("ordered_logit", settings={"alpha": -1.0})
    tables = compare(experiment.cross_validate([broken, *MODELS[1:]]), experiment.data.levels, seed=0).tables
    assert tables["leaderboard"][["model", "selected"]].values.tolist() == [["lightgbm", True], ["class_shares", False]]
    [failure] = tables["failed_models"].to_dict("records")
    assert failure["model"] == "ordered_logit"
    assert "alpha" in failure["reason"]


def test_the_stored_logit_predicts_as_the_estimator_does(experiment):
    rows = experiment.prepared[0].train
    expected = OrdinalRegression(alpha=5.0).fit(rows.inputs.design, rows.target).predict_proba(rows.inputs.design)
    found = RidgeOrderedLogit.fit(rows, {"alpha": 5.0}, seed=0).predict_proba(rows.inputs)
    np.testing.assert_allclose(found, expected, atol=1e-7)
