import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from fleetrisk.config.search import MODELS
from fleetrisk.errors import InputError
from fleetrisk.models.catalogue import GUESS, LEARNERS, fit_learner, learner_named, takes_weights
from fleetrisk.models.learner import Rows
from fleetrisk.prepare.encoding import Encoding
from studies.crashes import crashes, sample_of

OWN = ["sklearn.svm:LinearSVC", "sklearn.naive_bayes:GaussianNB"]


@pytest.fixture(scope="module")
def rows():
    data = sample_of(crashes(900), exclude=["serial"]).scoring
    return Rows(Encoding.fit(data.frame).transform(data.frame), data.target, 3)


def test_the_config_offers_the_whole_catalogue():
    assert set(MODELS) == LEARNERS.keys() - {GUESS}


@pytest.mark.parametrize("name", [*MODELS, *OWN])
def test_each_learns_the_truth_and_is_stored_exactly(name, rows):
    train, holdout, test = rows[:450], rows[450:600], rows[600:]
    settings = {"n_estimators": 20} if name == "random_forest" else {}
    fit, again = (fit_learner(name, train, settings, 0, holdout) for _ in range(2))
    chances = fit.predict_proba(test.inputs)
    assert roc_auc_score(test.target == 0, chances[:, 0]) > 0.68
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    stored = json.dumps(fit.to_dict(), allow_nan=False)
    assert stored == json.dumps(again.to_dict())
    assert learner_named(name).from_dict(json.loads(stored)).predict_proba(test.inputs).tolist() == chances.tolist()
    # The settings that it reports are enough to fit it again without the hold-out.
    np.testing.assert_allclose(fit_learner(name, train, fit.settings, 0).predict_proba(test.inputs), chances, atol=1e-6)
    weighted = fit_learner(name, train.weighted_to(np.full(3, 1 / 3)), fit.settings, 0).predict_proba(test.inputs)
    assert weighted[:, 2].mean() > 1.3 * chances[:, 2].mean()


def test_free_slopes_find_a_feature_that_bears_on_one_step_alone():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(-1, 1, 4000)})
    at_most = expit(np.column_stack([np.full(4000, -1), 1.5 - 2 * frame["x"]]))
    target = (rng.random((4000, 1)) > at_most).sum(axis=1)
    encoding = Encoding.fit(frame)
    fit = fit_learner("generalized_ordered_logit", Rows(encoding.transform(frame), target, 3), {"alpha": 0.1}, 0)
    assert np.ravel(fit.slopes) / frame["x"].std() == pytest.approx([0, 2], abs=0.2)
    assert (fit.predict_proba(encoding.expand(np.array([[5.0], [-5.0]]))) > 0).all()  # the thresholds cross at 2.2


def test_the_logit_is_scikit_learn_s(rows):
    design = rows.inputs.design.astype(float)
    direct = LogisticRegression(C=0.5, tol=1e-9, max_iter=2000).fit(design, rows.target).predict_proba(design)
    np.testing.assert_allclose(fit_learner("logit", rows, {"C": 0.5}, 0).predict_proba(rows.inputs), direct, atol=3e-3)


def test_the_svm_is_libsvm_s_and_its_sample_spares_the_rare_level(rows):
    fit = fit_learner("svm", rows, {}, 0)
    direct = SVC(gamma=fit.gamma).fit(rows.inputs.design, rows.target)
    assert fit.machine.intercept_ == pytest.approx(direct.intercept_, abs=0.01)
    sampled = fit_learner("svm", rows, {"rows": 400}, 0)
    assert 395 < len(sampled.anchors) <= 400
    assert {row.tobytes() for row in rows.inputs.design[rows.target == 2]} <= {row.tobytes() for row in sampled.anchors}
    assert sampled.predict_proba(rows.inputs).mean(axis=0) == pytest.approx(rows.shares, abs=0.04)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sklearn.nothing:Tree", {}, "cannot import"),
        ("pathlib:Path", {}, "not a scikit-learn estimator"),
        ("sklearn.linear_model:Ridge", {}, "not a classifier"),
        ("sklearn.svm:SVC", {"depth": 3}, "check its settings"),
    ],
)
def test_a_wrong_estimator_is_named(name, settings, message):
    with pytest.raises(InputError, match=message):
        takes_weights(name, settings)
