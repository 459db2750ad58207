import numpy as np
import pandas as pd
import pytest

from fleetrisk.studies.effects import estimate_effects
from studies.planted import EFFECTS, claims, sample_of, study_on


def effects_in(table, **settings):
    return estimate_effects(sample_of(table, **settings).explaining, vif_limit=10)


def words(outcome):
    return " ".join(finding.text for finding in outcome.findings)


@pytest.mark.parametrize("seed", range(5))
def test_planted_effects_come_back(seed):
    found = effects_in(claims(2500, seed)).table.set_index("term")
    for term, effect in (EFFECTS | {"pre_collision_state = reversing": 0.9}).items():
        assert abs(found.loc[term, "estimate"] - effect) < 3.5 * found.loc[term, "std_error"]
        assert found.loc[term, "q_value"] < 0.05
    assert found["vif"].max() <= 10


def test_references_and_stand_ins_are_named():
    effects = effects_in(claims(1000))
    omitted, against = effects.omitted.set_index("term"), effects.table.set_index("term")["against"]
    assert omitted.loc["daytime_duration_ratio", "reason"] == "reference"
    assert omitted.loc["fatigue_mileage_ratio", "closest_term"] == "fatigue_duration_ratio"
    assert against["dusk_duration_ratio"] == "daytime_duration_ratio"
    assert effects.table.set_index("term")["also_stands_for"]["fatigue_duration_ratio"] == "fatigue_mileage_ratio"
    assert against["pre_collision_state = reversing"] == "straight"


@pytest.mark.parametrize("count", [156, 800])
def test_with_nothing_planted_about_one_effect_in_twenty_is_significant(count):
    p_values = pd.concat([effects_in(claims(count, seed, strength=0)).table["p_value"] for seed in range(15)])
    assert 0.01 < (p_values < 0.05).mean() < 0.09


def test_copies_of_a_vehicle_s_claim_add_no_certainty():
    once = claims(600)
    single, copied = (effects_in(table, features=["age"]).table for table in (once, pd.concat([once] * 4)))
    assert copied["std_error"][0] == pytest.approx(single["std_error"][0], rel=0.1)


def test_a_category_that_separates_gets_no_estimate():
    table = claims(400)
    table.loc[table.query("loss_level == 'major'").index[:15], "body_type"] = "crane"
    effects = effects_in(table, features=["age", "body_type"])
    assert effects.table.set_index("term")["estimate"].isna().loc[lambda gone: gone].index.tolist() == [
        "body_type = crane"
    ]
    assert "Separation" in effects.problems[0]
    assert effects.problems[0].endswith("with study.exclude.") and "alpha" not in effects.problems[0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("column", ["age", "pre_collision_state"])
def test_complete_separation_is_not_reported_as_no_effect(column):
    table = claims(150)
    table[column] = table["loss_level"].map({"minor": 0, "general": 1, "major": 2})
    text = words(study_on(table, features=["age", "ncd", "pre_collision_state"], models=["ordered_logit"], folds=2))
    assert "No effect could be estimated" in text and "Separation" in text
    assert "stands out" not in text and "not shown to differ" not in text


def test_a_ratio_is_a_reference_only_beside_others_of_its_family():
    chosen = ["daytime_duration_ratio", "empty_duration_ratio", "daytime_count_ratio", "dusk_count_ratio"]
    against = effects_in(claims(300), features=chosen).table.set_index("term")["against"].fillna("").to_dict()
    assert against == dict.fromkeys(chosen[:2], "") | {"dusk_count_ratio": "daytime_count_ratio"}


@pytest.mark.slow
def test_a_signal_beats_the_guess_with_honest_probabilities():
    outcome = study_on(claims(1500))
    board = outcome.tables["leaderboard"].set_index("model")
    assert outcome.selected.evidence["beats_guess"]
    assert (board.loc[["ordered_logit", "lightgbm"], ["gain_low", "g_mean"]] > [0, 0.36]).all(axis=None)
    assert board.loc["class_shares", ["accuracy", "auc", "g_mean"]].tolist() == [0.5, 0.5, 0]
    bins = outcome.tables["calibration"]
    assert (bins["predicted"] - bins["observed"]).abs().mean() < 0.04
    assert "too few" not in words(outcome)


@pytest.mark.slow
def test_noise_is_not_called_a_model():
    outcome = study_on(claims(600, strength=0))
    assert not outcome.selected.evidence["beats_guess"]
    assert "not shown to beat" in outcome.findings[0].text
    assert outcome.tables["leaderboard"]["gain"].min() > -0.03


@pytest.mark.parametrize("count", [156, 40, 9])
def test_small_studies_run_and_say_how_little_they_show(count):
    table = claims(count)
    outcome = study_on(table)
    assert outcome.tables["failed_models"].empty
    assert "too few events" in words(outcome)
    assert len(outcome.tables["effects"]) <= count / 10
    np.testing.assert_allclose(outcome.selected.predictor.predict_proba(table).sum(axis=1), 1)


@pytest.mark.slow
def test_two_hundred_thousand_claims():
    outcome = study_on(claims(200_000))
    estimates = outcome.tables["effects"].set_index("term")["estimate"]
    assert estimates[list(EFFECTS)].to_dict() == pytest.approx(EFFECTS, abs=0.03)
    assert outcome.selected.evidence["beats_guess"]


def test_a_category_of_two_vehicles_is_not_estimated_however_often_they_claim():
    table = claims(400)
    table.loc[:29, ["vehicle_id", "body_type"]] = [["A", "crane"], ["B", "crane"]] * 15
    omitted = effects_in(table, features=["age", "body_type"]).omitted.set_index("term")
    assert omitted.loc["body_type = crane", "reason"] == "too rare"


def test_a_flag_s_effect_is_that_of_having_it():
    table = claims(400).assign(flag=lambda t: (t["pre_collision_state"] == "reversing").astype(int))
    table["loss_level"] = table["loss_level"].replace("general", "major")
    [row] = effects_in(table, query="q", levels=["minor", "major"], features=["flag"]).table.to_dict("records")
    [[a, b], [c, d]] = pd.crosstab(table["flag"], table["loss_level"] == "major").to_numpy()
    assert (row["term"], row["against"]) == ("flag = 1", "0")
    assert row["odds_ratio"] == pytest.approx(a * d / (b * c), rel=1e-5)
