import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fleetrisk.config.study import Classifiers
from fleetrisk.errors import InputError
from fleetrisk.evaluate.audit import balance_first, leaking_features
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.loop import Candidate, Experiment
from fleetrisk.studies import draw_sample
from studies.crashes import crashes, sample_of, settings_of, study_on

LOGIT = {"models": ["logit"], "treatments": ["none"]}


class Homemade(LinearDiscriminantAnalysis):
    pass


def said(outcome):
    return " ".join(finding.text for finding in outcome.findings)


def test_the_study_finds_what_was_planted_and_leaves_out_what_leaks():
    table = crashes()
    table["hospital"] = np.where(table["injury"] == "severe", "taken", None)
    outcome = study_on(table, models=["logit", "knn"], keep=2)
    tables = outcome.tables
    assert len(tables["leaderboard"]) == 4 + 3 + 1
    assert outcome.selected.evidence["beats_guess"]
    assert set(tables["importance"]["feature"][:2]) == {"speed", "rolled"}
    assert tables["screening"].query("not kept")["feature"].tolist() == ["serial"]
    assert tables["leaks"].query("leaks")[["feature", "level"]].values.tolist() == [["hospital", "severe"]]
    assert not {"hospital", "serial"} & set(outcome.selected.predictor.features)
    assert "hospital (level severe)" in said(outcome) and "optimistic" in said(outcome)


def test_a_leak_that_the_user_lists_stays_with_a_warning():
    table = crashes(300).assign(cost=lambda rows: np.where(rows["injury"] == "severe", 9e4, 0) + rows["speed"])
    outcome = study_on(table, features=["cost", "light"], **LOGIT)
    assert "cost" in outcome.selected.predictor.features
    assert "every score may be too good" in said(outcome)
    with pytest.raises(InputError, match="every feature nearly determines injury"):
        study_on(table[["crash", "cost", "injury"]], categorical=[], **LOGIT)


def test_with_shuffled_labels_only_the_balance_first_protocol_finds_anything():
    audits = []
    for seed in range(4):
        table = crashes(1000, seed)
        data = sample_of(table.assign(injury=np.random.default_rng(seed).permutation(table["injury"]))).scoring
        experiment = Experiment.prepare(data, stratified_folds(data.target, data.groups, 3, seed), seed)
        candidates = [Candidate("random_forest", "smote", {"n_estimators": 15}), Candidate("knn", "smote")]
        audits.append(balance_first(experiment, experiment.cross_validate(candidates), 3))
    means = pd.concat(audits).groupby("model")[["honest_auc", "optimistic_auc"]].mean()
    assert means["honest_auc"].tolist() == pytest.approx([0.5, 0.5], abs=0.03)
    assert (means["optimistic_auc"] > 0.65).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "settings"),
    [
        (3, {"models": ["logit", "knn", "lightgbm"]}),
        (8, {"search": {}, "folds": 3}),
    ],
)
def test_with_shuffled_labels_a_whole_study_finds_nothing(seeds, settings):
    outcomes = []
    for seed in range(seeds):
        table = crashes(1200, seed)
        table["injury"] = np.random.default_rng(seed).permutation(table["injury"])
        outcomes.append(study_on(table, keep=2, seed=seed, **settings))
    boards = pd.concat(outcome.tables["leaderboard"] for outcome in outcomes)
    assert boards.groupby(["model", "treatment"])["auc"].mean().between(0.47, 0.53).all()
    assert np.mean([outcome.selected.evidence["auc"] for outcome in outcomes]) == pytest.approx(0.5, abs=0.03)
    assert not any(outcome.selected.evidence["beats_guess"] for outcome in outcomes)
    assert all(outcome.tables["leak_audit"]["optimistic_auc"].max() > 0.65 for outcome in outcomes)


def test_the_audit_flags_the_four_columns_that_leak_in_ges(shared):
    table = pd.read_csv(shared / "data/crash/ges-2001-flat/accidentsFull.csv.gz").rename(columns=str.lower)
    study = Classifiers(query="SELECT 1", target="max_sev_ir", levels=["0", "1", "2"])
    leaks = leaking_features(draw_sample(pa.Table.from_pandas(table), study, {}).scoring, seed=0)
    assert set(leaks.query("leaks")["feature"]) == {"injury_crash", "prptydmg_crash", "fatalities", "no_inj_i"}


def test_time_orders_a_holdout_and_is_no_feature():
    table = crashes().assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) // 2, "D"))
    tables = study_on(table, time="day", split="holdout", test_share=0.25, **LOGIT).tables
    tested = tables["confusion"].groupby("actual")["rows"].sum().to_dict()
    assert tested == table["injury"][450:].value_counts().to_dict()
    with pytest.raises(InputError, match="rolled is text"):
        sample_of(table, time="rolled")


def test_a_class_that_cannot_be_stored_is_scored_and_the_next_best_is_kept():
    name = f"{__name__}:Homemade"
    table = crashes(400).drop(columns=["age", "serial"])
    outcome = study_on(table, models=[name, "logit"], treatments=["none"], settings={"logit": {"C": 1e-7}})
    assert outcome.tables["selection"]["model"][0] == name
    assert outcome.selected.predictor.model == outcome.selected.evidence["model"] == "logit"
    assert "Homemade cannot be stored" in said(outcome)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["lightgmb"]}, "did you mean 'lightgbm'"),
        ({"settings": {"xgboost": {"max_depth": 2}}}, "not among the study's models"),
        ({"search": {"spaces": {"svm": {"C": {"low": 0, "high": 1, "log": True}}}}}, "above 0 on a log scale"),
    ],
)
def test_mistakes_in_the_config_are_named(settings, message):
    with pytest.raises(ValidationError, match=message):
        Classifiers(**settings_of(**settings))
