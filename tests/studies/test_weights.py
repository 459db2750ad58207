"""Frequency weights are repeated rows, and survey weights lead from a lopsided sample back to its population."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.special import expit, softmax

from fleetrisk.config.study import Classifiers, Factors, Hierarchical
from fleetrisk.errors import InputError
from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.comparison import compare
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.loop import Candidate, Experiment, OutOfFold, Predictions
from fleetrisk.models.learner import Rows
from fleetrisk.parallel import serial_map
from fleetrisk.prepare.encoding import Encoding
from fleetrisk.studies import RECIPES, draw_sample

STUDY = {"query": "q", "target": "hurt", "levels": ["mild", "bad"], "folds": 3}
SURVEY = {"weights": {"column": "w", "type": "survey"}}
FREQUENCY = {"weights": {"column": "w", "type": "frequency"}}
RISK = {"off": 0.3, "on": 0.05}


def sample_of(table, study):
    return draw_sample(pa.Table.from_pandas(table), study, {})


def run(table, study):
    return RECIPES[study.kind](sample_of(table, study), study, serial_map)


@pytest.fixture(scope="module")
def surveyed():
    """Belts cut the risk. Bad crashes of the belted are drawn so often that, in the sample, belts raise it."""
    rng, size = np.random.default_rng(0), 16_000
    belt = rng.choice(["off", "on"], size)
    bad = rng.random(size) < pd.Series(belt).map(RISK).to_numpy()
    chance = np.where(bad, np.where(belt == "on", 1, 0.15), np.where(belt == "on", 0.05, 0.2))
    table = pd.DataFrame({"belt": belt, "age": rng.normal(size=size), "hurt": np.where(bad, "bad", "mild")})
    return table.assign(w=1 / chance)[rng.random(size) < chance].reset_index(drop=True)


def test_a_table_of_counts_gives_the_study_of_its_cases():
    cells = pd.MultiIndex.from_product([["on", "off"], [30, 50, 70], ["mild", "bad"]], names=["belt", "limit", "hurt"])
    table = cells.to_frame(index=False).assign(w=[60, 0, 50, 4, 40, 9, 30, 6, 25, 14, 12, 20])
    settings = STUDY | {"models": ["logit", "knn"], "treatments": ["none", "smote"], "search": {"trials": 1}}
    counted = run(table, Classifiers(**settings | FREQUENCY))
    repeated = run(
        table.loc[table.index.repeat(table["w"])].drop(columns="w").reset_index(drop=True), Classifiers(**settings)
    )
    for name in counted.tables.keys() - {"sample"}:
        pd.testing.assert_frame_equal(counted.tables[name], repeated.tables[name])
    assert counted.tables["sample"]["rows"].tolist() == [12, 1, 259, 270]
    assert counted.selected.evidence["beats_guess"]


def test_scores_intervals_and_labels_under_whole_weights_are_those_of_rows_repeated_in_their_group():
    rng = np.random.default_rng(0)
    chances, weights = softmax(rng.normal(size=(300, 3)), axis=1), rng.integers(1, 6, 300)
    target, copies = (rng.random((300, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1), np.arange(300).repeat(weights)

    def tables(rows, weights):
        models = {"a": chances, "b": softmax(0.8 * np.log(chances), axis=1), "class_shares": np.full((300, 3), 1 / 3)}
        entries = [(Candidate(name), Predictions(own[rows], own[rows].argmax(axis=1))) for name, own in models.items()]
        return compare(OutOfFold(target[rows], rows, rows % 2, entries, [], weights=weights), list("xyz"), 0).tables

    weighted, repeated = tables(np.arange(300), weights.astype(float)), tables(copies, None)
    for name in ("leaderboard", "per_level", "selection"):
        pd.testing.assert_frame_equal(weighted[name], repeated[name])
    np.testing.assert_allclose(weighted["confusion"]["share_of_actual"], repeated["confusion"]["share_of_actual"])


def test_calibration_and_labels_follow_the_rows_that_weigh():
    rng = np.random.default_rng(0)
    score, heavy = rng.normal(size=20_000), np.arange(20_000) % 2 == 0
    target = (rng.random(20_000) < expit(np.where(heavy, 2 * score, -score))).astype(int)
    chances, weights = expit(np.column_stack([-score, score])), np.where(heavy, 1, 1e-6)
    assert Calibration.fit(chances, target, np.full(2, 0.5), None, weights).slope == pytest.approx(2, abs=0.1)
    rule = DecisionRule.for_g_mean(chances, np.eye(2)[target] * weights[:, None])
    assert (rule.apply(chances) == (score > 0)).mean() > 0.93


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0.01, 100)), min_size=1, max_size=40))
def test_resampling_repeats_each_row_about_as_often_as_it_weighs_and_keeps_every_level(pairs):
    target, weights = (np.array(column) for column in zip(*pairs, strict=True))
    places = np.arange(len(target))[:, None]
    drawn = Rows(Encoding([]).expand(places), target, 3, weights).resampled(0)
    copies = np.bincount(drawn.inputs.values[:, 0], minlength=len(target))
    assert np.abs(copies - weights / weights.mean()).max() < 2
    assert set(drawn.target) == set(target) and drawn.weights is None


@pytest.mark.parametrize(
    "candidate",
    [
        *map(
            Candidate, ("ordered_logit", "lightgbm", "cart", "sklearn.discriminant_analysis:LinearDiscriminantAnalysis")
        ),
        Candidate("knn", settings={"n_neighbors": 100}),
        Candidate("neural_network", settings={"epochs": 20, "width": 8}),
        Candidate("random_forest", settings={"min_samples_leaf": 50, "n_estimators": 20}),
        Candidate("svm", "class_weights"),
        Candidate("logit", "smote"),
    ],
    ids=lambda candidate: candidate.model,
)
def test_every_model_learns_the_population_s_risks(surveyed, candidate):
    assert surveyed.groupby("belt")["hurt"].agg(lambda hurt: (hurt == "bad").mean()).idxmax() == "on"
    data = sample_of(surveyed, Classifiers(**STUDY | SURVEY)).scoring
    predictor = Experiment.prepare(data, [], 0).final_fit(candidate)
    risks = pd.Series(predictor.predict_proba(surveyed)[:, 1]).groupby(surveyed["belt"]).mean()
    assert risks.to_dict() == pytest.approx(RISK, abs=0.05)


def test_the_scale_of_survey_weights_means_nothing(surveyed):
    data = sample_of(surveyed, Classifiers(**STUDY | SURVEY)).scoring
    folds = stratified_folds(data.target, data.groups, 2, 0)
    small, large = (
        Experiment.prepare(replace(data, weights=data.weights * scale), folds, 0).cross_validate([Candidate("logit")])
        for scale in (1, 1024)
    )
    np.testing.assert_allclose(small.predictions[0][1].probabilities, large.predictions[0][1].probabilities)


def test_the_factors_study_describes_the_population(surveyed):
    outcome = run(surveyed, Factors(**STUDY | SURVEY, trees=20, search=None))
    tables = outcome.tables
    assert "w" not in set(tables["features"]["feature"])
    assert tables["levels"]["share"][1] == pytest.approx(0.175, abs=0.015)
    belts = tables["categories"].query("feature == 'belt'").set_index("category")
    assert belts["share_severe"].to_dict() == pytest.approx(RISK, abs=0.03)
    branches = tables["tree"].query("depth == 1")
    assert branches["share_severe"].tolist() == pytest.approx(belts["share_severe"][["on", "off"]].tolist())
    assert branches["severe"].tolist() == belts["severe"][["on", "off"]].tolist()
    odds = tables["odds_ratios"].set_index("term").loc["belt = on"]
    assert odds["ci_low"] < np.log((0.05 / 0.95) / (0.3 / 0.7)) < odds["ci_high"] < -1.5
    board = tables["leaderboard"].set_index("model")
    # On paper: the entropy of 17.5%, and the mean of those of 30% and 5%.
    assert board.loc[["class_shares", "logit"], "log_loss"].tolist() == pytest.approx([0.464, 0.405], abs=0.02)
    assert tables["group_importance"].set_index("feature")["permutation"].idxmax() == "belt"
    assert any("survey weights" in finding.text for finding in outcome.findings)


def test_sampling_units_stay_whole_and_are_no_feature(surveyed):
    table = surveyed.assign(crash=surveyed.index // 2, area=surveyed.index // 100)
    study = Classifiers(**STUDY, group="crash", weights=SURVEY["weights"] | {"unit": "area"})
    data = sample_of(table, study).scoring
    assert list(data.frame) == ["belt", "age"] and data.survey
    assert sorted(np.bincount(data.groups)) == sorted(table["area"].value_counts())
    with pytest.raises(InputError, match="crash 0 lies in 2 values of area"):
        sample_of(table.assign(area=table.index % 7), study)


@pytest.mark.parametrize(
    ("weight", "kind", "message"),
    [
        (-1, SURVEY, "negative"),
        (np.nan, SURVEY, "missing"),
        ("heavy", SURVEY, "must hold numbers"),
        (0, SURVEY, "left out: w is 0"),
        (1.5, FREQUENCY, "has fractions"),
        (1e9, FREQUENCY, "the most is"),
    ],
)
def test_bad_weights_are_refused(surveyed, weight, kind, message):
    with pytest.raises(InputError, match=message):
        sample_of(surveyed.assign(w=weight), Classifiers(**STUDY | kind))


def test_config_mistakes():
    with pytest.raises(ValidationError, match="refuses survey weights"):
        Hierarchical(group="crash", **SURVEY)
    with pytest.raises(ValidationError, match="cannot be one of the features"):
        Classifiers(**STUDY | SURVEY, features=["w"])
    with pytest.raises(ValidationError, match="only survey weights"):
        Classifiers(**STUDY, weights=FREQUENCY["weights"] | {"unit": "area"})
