from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.config.search import Search
from fleetrisk.errors import InputError
from fleetrisk.evaluate.fitting import fit_candidate
from fleetrisk.evaluate.folds import forward_folds, holdout_split, inner_holdout, stratified_folds
from fleetrisk.evaluate.journal import kept_in
from fleetrisk.evaluate.loop import Candidate, Experiment, Preparation
from fleetrisk.evaluate.search import Tuning
from fleetrisk.parallel import serial_map
from fleetrisk.prepare.screening import Screening
from studies.crashes import crashes, sample_of

PREPARATION = Preparation(Screening(), impute=True)
SEARCH = Search(trials=4)


@pytest.fixture(scope="module")
def data():
    return sample_of(crashes()).scoring


def prepared(data, spread=serial_map, folds=slice(None)):
    return Experiment.prepare(data, stratified_folds(data.target, data.groups, 2, 0)[folds], 0, spread, PREPARATION)


class Counting:
    """A serial map that counts its tasks, and is interrupted after `limit` of them."""

    def __init__(self, limit=None):
        self.tasks, self.limit = Counter(), limit

    def __call__(self, function, jobs, *shared):
        for job in jobs:
            if self.tasks.total() == self.limit:
                raise KeyboardInterrupt
            self.tasks[(function.args[0] if hasattr(function, "args") else function).__name__] += 1
            yield function(job, *shared)


@given(st.integers(0, 100), st.integers(1, 4))
def test_forward_folds_learn_only_from_earlier_rows_of_other_groups(seed, count):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(30, size=200).astype(float), rng.integers(150, size=200)
    folds = forward_folds(times, groups, count, 0.5)
    tested = np.concatenate([fold.test for fold in folds])
    assert sorted(tested) == list(np.flatnonzero(times >= times[tested].min()))
    assert len(folds) == count
    for fold in folds:
        assert times[fold.train].max() < times[fold.test].min()
        assert not set(groups[fold.train]) & set(groups[fold.test])


def test_without_a_past_there_are_no_forward_folds_and_the_inner_holdout_is_the_latest():
    with pytest.raises(InputError, match="no earlier rows"):
        forward_folds(np.zeros(50), np.arange(50), 3, 0.5)
    rows = np.arange(100)
    assert list(rows[inner_holdout(rows % 2, rows, 2, 0, -rows.astype(float))]) == list(range(20))


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_a_holdout_split_is_stratified_and_grouped(share):
    target, groups = np.repeat([0, 1], [1960, 40]), np.arange(2000) // 2
    [fold] = holdout_split(target, groups, share, 0)
    assert np.bincount(target[fold.test]) == pytest.approx([1960 * share, 40 * share], rel=0.03, abs=2)
    assert not set(groups[fold.train]) & set(groups[fold.test])


def test_a_bayesian_search_homes_in_and_keeps_its_budget():
    search = Search(trials=59, spaces={"logit": {"C": {"low": 1e-4, "high": 1e4, "log": True}}})
    tuning = Tuning(Candidate("logit"), search, seed=0)
    while asked := tuning.ask():
        tuning.tell([{"loss": abs(np.log10(trial.settings.get("C", 1)) - 2)} for trial in asked])
    losses = [trial.loss for trial in tuning.trials]
    assert len(losses) == 59
    assert np.median(losses[-30:]) < 1  # at random it would be 2
    assert [trial.loss for trial in tuning.finalists()] == sorted(losses)[:9]


def test_the_default_budget_finds_better_settings_than_as_many_random_trials():
    search, guided, blind = Search(spaces={"logit": {"C": {"low": 0.0, "high": 1.0}}}), [], []
    for seed, best in enumerate(np.linspace(0.1, 0.9, 80)):
        tuning = Tuning(Candidate("logit"), search, seed)
        while asked := tuning.ask():
            used = [{"C": 0.5} | trial.settings for trial in asked]
            tuning.tell([{"loss": (own["C"] - best) ** 2, "settings": own} for own in used])
        assert len(tuning.trials) == 9
        guided.append(tuning.finalists()[0].loss)
        draws = np.column_stack([np.full(500, 0.5), np.random.default_rng(seed).random((500, 8))])
        blind.append(np.square(draws - best).min(axis=1).mean())
    assert np.mean(guided) < 0.75 * np.mean(blind)


def test_a_forest_keeps_the_trees_that_were_calibrated_and_grows_the_rest_on_all_rows(data):
    [fold] = prepared(data, folds=slice(1)).prepared
    forest = fit_candidate(Candidate("random_forest", settings={"n_estimators": 7}), fold, 0).learner
    drawn = [tree.tree_.weighted_n_node_samples[0] for tree in forest.estimator.estimators_]
    assert drawn == [len(fold.inner)] * 4 + [len(fold.train)] * 3
    assert forest.settings["n_estimators"] == 7


def test_lightgbm_asks_for_a_gpu_only_when_told_to():
    assert Candidate("lightgbm", settings={"device_type": "gpu"}).wants_gpu
    assert not Candidate("lightgbm").wants_gpu


def test_balanced_models_on_sixty_rows_keep_to_the_class_shares(data):
    fresh, misses = crashes(2000, 99), []
    for seed in range(6):
        few = sample_of(crashes(60, seed), exclude=["serial"]).scoring
        experiment = Experiment.prepare(few, [], seed)
        for candidate in Candidate("svm", "smote"), Candidate("random_forest", "smote", {"n_estimators": 20}):
            misses.append(np.abs(experiment.final_fit(candidate).predict_proba(fresh).mean(axis=0) - few.shares).max())
    assert np.mean(misses) < 0.035  # the standard error of a share is 0.06 here


def test_a_grid_is_whole_or_sampled_and_leaves_fixed_settings_alone():
    spaces = {"svm": {"C": {"low": 1, "high": 100, "log": True}, "gamma": [0.1, 1.0], "rows": [50, 60]}}
    candidate = Candidate("svm", settings={"rows": 99})
    whole, part = (Tuning(candidate, Search(method="grid", spaces=spaces, trials=n), 0).ask() for n in (None, 4))
    assert [c.settings for c in whole] == [{"rows": 99, "C": c, "gamma": g} for c in (1, 10, 100) for g in (0.1, 1)]
    assert len(part) == 4 and all(trial in whole for trial in part)


@pytest.mark.parametrize("method", ["grid", "bayesian"])
def test_hopeless_and_broken_trials_never_reach_a_full_fit(data, method):
    counting = Counting()
    search = Search(method=method, spaces={"knn": {"n_neighbors": [1, -5, 25]}})
    results = prepared(data, counting).cross_validate([Candidate("knn")], search)
    assert [choice.settings["n_neighbors"] for choice in results.choices[0]] == [25, 25]
    assert counting.tasks["run_test"] == 2


def test_a_fold_is_prepared_and_balanced_once_and_tested_on_real_rows(data):
    counting = Counting()
    experiment = prepared(data, counting)
    candidates = [Candidate(model, way) for model in ("logit", "knn") for way in ("smote", "smote_reduced")]
    results = experiment.cross_validate(candidates)
    assert counting.tasks == {"prepare_fold": 2, "synthesise": 2, "rank_columns": 2, "treat": 4, "run_test": 8}
    fold = experiment.treated("smote")[0]
    assert len(set(fold.inner.counts)) == len(set(fold.whole.counts)) == 1
    for _, predictions in results.predictions:
        assert len(predictions.labels) == len(data.target)
        assert predictions.probabilities.mean(axis=0) == pytest.approx(data.counts / len(data.target), abs=0.04)


def test_neither_preparation_nor_search_sees_the_test_rows(data):
    fold = stratified_folds(data.target, data.groups, 2, 0)[0]
    target, frame = data.target.copy(), data.frame.copy()
    target[fold.test] = (target[fold.test] + 1) % 3
    frame.loc[fold.test[1:], ["age", "speed"]] = np.nan, 500.0
    candidates = [Candidate("lightgbm", "smote_reduced"), Candidate("svm", "class_weights")]
    honest, tampered = (
        Experiment.prepare(version, [fold], 0, preparation=PREPARATION).cross_validate(candidates, SEARCH)
        for version in (data, replace(data, frame=frame, target=target))
    )
    assert len(honest.choices) == 2 and honest.choices == tampered.choices
    for (_, before), (_, after) in zip(honest.predictions, tampered.predictions, strict=True):
        assert before.probabilities[0].tolist() == after.probabilities[0].tolist()


def test_an_interrupted_search_resumes_to_the_same_answer(data, tmp_path):
    def run(counting, data=data):
        with kept_in(tmp_path / "fits"):
            return prepared(data, counting).cross_validate([Candidate("svm", "smote")], SEARCH)

    whole, rest, other = Counting(), Counting(), Counting()
    expected = run(whole)
    assert not (tmp_path / "fits").exists()
    with pytest.raises(KeyboardInterrupt):
        run(Counting(limit=11))
    newest = max((tmp_path / "fits").glob("*/*"), key=lambda path: path.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes()[:100])
    resumed = run(rest)
    assert (rest.tasks["synthesise"], rest.tasks["run_pilot"]) == (0, whole.tasks["run_pilot"] - 4)
    assert resumed.choices == expected.choices
    assert resumed.predictions[0][1].probabilities.tolist() == expected.predictions[0][1].probabilities.tolist()

    with pytest.raises(KeyboardInterrupt):
        run(Counting(limit=11))
    run(other, replace(data, frame=data.frame.assign(speed=data.frame["speed"] ** 2)))
    assert other.tasks == whole.tasks
