import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from pydantic import ValidationError
from scipy.special import logit
from sklearn.metrics import precision_recall_fscore_support

import fleetrisk
from fleetrisk.config.study import Moderation
from fleetrisk.errors import InputError
from fleetrisk.evaluate.loop import Candidate, Experiment, OutOfFold, Predictions
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.parallel import serial_map
from fleetrisk.studies import RECIPES, draw_sample
from fleetrisk.studies.moderation.additive import beyond_additive
from fleetrisk.studies.moderation.baselines import averages_table
from fleetrisk.studies.moderation.explaining import explain
from fleetrisk.studies.moderation.paths import first_stage, on_latent_scores
from fleetrisk.studies.moderation.verdicts import judge
from fleetrisk.studies.splits import folds_of
from pages import MARKUP, report_of, shown_in_browser
from studies.neighbourhoods import STUDY, segments
from traces import configure

KINDS = ("linear", "non_linear")
QUICK = STUDY | {"models": ["xgboost"], "treatments": ["none"], "search": {"trials": 1}, "resamples": 100, "folds": 3}


def run(table, built=None, **keys):
    study = Moderation(**QUICK | keys)
    return RECIPES["moderation"](draw_sample(pa.Table.from_pandas(table), study, built or {}), study, serial_map)


def found(table):
    return {kind: list(table.construct[table[kind]] + "*" + table.moderator[table[kind]]) for kind in KINDS}


def text_of(outcome):
    return " ".join(finding.text for finding in outcome.findings)


@pytest.fixture(scope="module")
def linear():
    return run(segments("linear"), paths=[("income", "speed")])


def test_the_first_stage_finds_a_linear_moderation(linear):
    assert found(linear.tables["moderations"]) == {"linear": ["curve*income"], "non_linear": []}
    assert linear.findings[0].text.startswith("The link between curve and severity depends on income: its slope")
    assert "The latent scores beat exposure alone" in text_of(linear)


def test_the_second_stage_finds_a_non_linear_one():
    outcome = run(segments("non_linear"))
    assert found(outcome.tables["moderations"]) == {"linear": [], "non_linear": ["curve*income"]}
    assert "a straight line misses" in outcome.findings[0].text


def test_none_is_reported_where_none_is_planted():
    outcome = run(segments("none"))
    assert found(outcome.tables["moderations"]) == {"linear": [], "non_linear": []}
    assert outcome.findings[0].text.startswith("No moderation stands out")
    # Bent effects that add as log odds do fool the path model.
    assert outcome.findings[1].text.startswith("The path model alone would report")


def test_a_model_that_only_predicts_the_majority_is_named_and_cannot_rank():
    table = segments("none", rows=1500, base=-2, strength=0)
    outcome = run(table, built={"census": ["wealth"]}, models=["logit", "random_forest"], ranked=100)
    assert "only ever predict the majority class, not severe: logit" in text_of(outcome)
    assert "not shown to beat exposure alone" in text_of(outcome)
    # On its own training rows, a forest's top would nearly all be severe.
    assert (outcome.tables["ranked"].observed == "severe").mean() < 0.25
    assert outcome.selected is None and "wealth: not in study.scoring_census" in text_of(outcome)


def test_ranked_rows_keep_their_names(linear):
    ranked, table = linear.tables["ranked"], segments("linear").set_index("segment_id")
    assert ranked.chance.is_monotonic_decreasing and (ranked.observed == "severe").mean() > 0.8
    assert table.loc[ranked.segment_id, ["severity", "region"]].values.tolist() == (
        ranked[["observed", "region"]].values.tolist()
    )


def test_the_stored_model_takes_indicators(linear):
    predictor, fresh = linear.selected.predictor, segments("linear", seed=1)
    restored = Predictor.from_dict(json.loads(json.dumps(predictor.to_dict(), sort_keys=True)))
    assert set(restored.features) == {"bend", "twist", "limit", "wealth", "elderly", "ln_length"}
    fresh.loc[0, "bend"] = np.nan
    chances = restored.predict_proba(fresh[restored.features])
    np.testing.assert_array_equal(chances, predictor.predict_proba(fresh))
    assert np.corrcoef(chances[:, 1], fresh.true_chance)[0, 1] > 0.85


def test_the_report_draws_every_table(linear, tmp_path):
    page = report_of(linear, "moderation", tmp_path).read_text()
    assert "Other results" not in page and page.count("moderation found</h3>") == 2
    for title in ("Paths to severity", "What moves the predictions most", "Dependence on", "Where to look first"):
        assert title in page
    assert "Sizes of the interactions" in page
    assert f"{MARKUP}bend" in shown_in_browser(tmp_path / "report.html", tmp_path, "bend")


def both_stages(table, study, flip=None):
    data = draw_sample(pa.Table.from_pandas(table), study, {}).explaining
    folds = folds_of(data, study)
    if flip is not None:
        data = replace(
            data, target=np.where(np.isin(range(len(table)), folds[flip].test), 1 - data.target, data.target)
        )
    first = first_stage(data, data.groups, study, serial_map)
    experiment, latents = on_latent_scores(Experiment.prepare(data, folds, 0), first, study)
    results = experiment.cross_validate([Candidate("xgboost")])
    interactions = explain(experiment, latents, data.frame, results, Candidate("xgboost"), study).interactions
    return results, interactions, judge(data, first, interactions, len(folds), study)


def test_a_folds_outcomes_reach_neither_its_predictions_nor_its_shap():
    table, study = segments("linear", rows=800), Moderation(**QUICK)
    (results, shap, _), (flipped, flipped_shap, _) = (both_stages(table, study, flip) for flip in (None, 0))
    own = results.fold == 0
    chances, flipped_chances = (each.predictions[0][1].probabilities for each in (results, flipped))
    assert not set(results.groups[own]) & set(results.groups[~own])
    assert (chances[own] == flipped_chances[own]).all() and (chances[~own] != flipped_chances[~own]).any()
    pd.testing.assert_frame_equal(shap[own], flipped_shap[own])


@pytest.mark.parametrize("model", ["neural_network", "xgboost", "random_forest", "svm"])
def test_shap_explains_the_very_predictions_that_were_scored(model):
    study = Moderation(**QUICK | {"models": [model], "search": {"trials": 2}, "folds": 2})
    data = draw_sample(pa.Table.from_pandas(segments("linear", rows=300)), study, {}).explaining
    folds, candidate = folds_of(data, study), Candidate(model, "class_weights")
    first = first_stage(data, data.groups, study, serial_map)
    experiment, latents = on_latent_scores(Experiment.prepare(data, folds, 0), first, study)
    results = experiment.cross_validate([candidate], study.search)
    sums = explain(experiment, latents, data.frame, results, candidate, study).values.sum(axis=1)
    chances = {own.model: each for own, each in results.predictions}[model].probabilities[:, 1]
    # What is left is the background's mean, which is one number in each fold.
    left = logit(chances) - sums[np.concatenate([fold.test for fold in folds])].to_numpy()
    assert sums.std() > 0.05 and pd.Series(left).groupby(results.fold).std().max() < 1e-4


def test_averages_agree_with_scikit_learn():
    target, own = np.random.default_rng(0).choice(3, (2, 200), p=[0.6, 0.3, 0.1])
    predictions = Predictions(np.full((200, 3), 1 / 3), np.zeros(200, int), own)
    results = OutOfFold(target, np.arange(200), np.zeros(200, int), [(Candidate("svm"), predictions)], [])
    table = averages_table(results, ["a", "b", "c"])
    assert list(table.only_predicts.fillna("")) == ["", "a"]
    for row, labels in zip(table.to_dict("records"), (own, predictions.labels), strict=True):
        for kind in ("macro", "weighted"):
            theirs = precision_recall_fscore_support(target, labels, average=kind, zero_division=0)[:3]
            assert [row[f"{kind}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(theirs)


def test_the_jackknife_agrees_with_refits_in_statsmodels():
    rng = np.random.default_rng(0)
    x, groups = rng.normal(size=(3000, 3)), rng.integers(12, size=3000)
    y = (rng.logistic(size=3000) < x @ [0.4, 1, 0]).astype(float)
    ours = beyond_additive(pd.DataFrame(x[:, :1]), x[:, 1:], y, groups).iloc[0]
    for scale, family in (("probability", sm.families.Gaussian()), ("log_odds", sm.families.Binomial())):
        whole, *others = (
            sm.GLM(y[groups != out], sm.add_constant(x[groups != out]), family).fit().params[1] for out in range(-1, 12)
        )
        assert ours[scale] == pytest.approx(whole / np.linalg.norm(others - whole), rel=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"moderators": ["incom"]}, "moderators: 'incom' is not among the constructs; did you mean 'income'"),
        ({"moderated": ["income"]}, "both in moderators and in moderated"),
        ({"moderators": list(STUDY["constructs"])}, "make 0 interactions"),
        ({"constructs": STUDY["constructs"] | {"more": ["bend"]}}, "lists bend twice"),
        ({"weights": {"column": "w", "type": "survey"}}, "takes no survey weights"),
        ({"exposure": ["crashes"], "roads": {"segments": "a", "crashes": "b"}}, "crashes is part of the outcome"),
    ],
)
def test_mistakes_in_the_config(keys, message):
    with pytest.raises(ValidationError, match=message):
        Moderation(**QUICK | keys)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"limit": 50}, {}, r"limit \(does not vary\)"),
        ({"limit": ["a", "b"] * 200}, {}, r"limit \(text"),
        ({"region": ["a", "b"] * 200}, {}, "test 2 values of region"),
        ({}, {"identify": ["segment"]}, "study.identify: the table has no column 'segment'"),
        ({}, {"paths": [("income", "speed"), ("speed", "income")]}, "(?i)cycle|circle"),
    ],
)
def test_mistakes_in_the_table(change, keys, message):
    with pytest.raises(InputError, match=message):
        run(segments("none", rows=400).assign(**change), **keys)


@pytest.mark.slow
def test_false_findings_are_as_rare_as_promised():
    verdicts = [both_stages(segments("none", seed), Moderation(**QUICK))[2] for seed in range(40)]
    # At 5% of runs, more than 5 in 40 has a chance of 1.4%.
    assert sum(table[list(KINDS)].any(axis=None) for table in verdicts) <= 5
    assert (pd.concat(verdicts).shap_p_value < 0.05).mean() <= 0.05


@pytest.mark.slow
def test_from_a_query_to_predictions(tmp_path):
    segments("linear").to_csv(tmp_path / "segments.csv", index=False)
    segments("linear", seed=1).drop(columns="severity").to_csv(tmp_path / "new.csv", index=False)
    config = configure(tmp_path, {"segments": {"path": "segments.csv"}}, study=QUICK | {"kind": "moderation"})
    fleetrisk.build(config)
    assert found(pd.DataFrame(fleetrisk.train(config).tables["moderations"]))["linear"] == ["curve*income"]
    predicted = fleetrisk.predict(config, tmp_path / "new.csv").table
    assert np.corrcoef(predicted.p_severe, predicted.true_chance.astype(float))[0, 1] > 0.85
