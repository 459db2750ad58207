"""The forms of the logit, their marginal effects, and how stable the choice of terms is."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from fleetrisk.config.study import LossLevel
from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import Fold
from fleetrisk.studies.loss_level.forms import Specification, _test_forms
from studies.planted import EFFECTS, claims, sample_of, study_on

STATE = "pre_collision_state"
FEW = ["speeding_duration_ratio", "speeding_mileage_ratio", "speeding_count_ratio", "age", "ncd", "body_type", STATE]


def words(outcome):
    return " ".join(finding.text for finding in outcome.findings)


@pytest.fixture(scope="module")
def table():
    return claims(2000, seed=3)


@pytest.fixture(scope="module")
def tables(table):
    return study_on(table, models=["ordered_logit"], resamples=30).tables


def test_the_reduction_keeps_the_planted_terms_in_nearly_every_resample(tables):
    effects = tables["effects"].set_index("term")
    assert effects.loc[list(EFFECTS), "significant"].all()
    assert effects.loc[list(EFFECTS), "selection_frequency"].min() > 0.85
    assert effects["selection_frequency"].drop(list(EFFECTS)).median() < 0.2


def test_p_values_come_only_from_before_the_reduction(tables):
    slopes = tables["coefficients"].query("kind == 'slope'")
    assert slopes.query("terms == 'significant'")[["std_error", "p_value"]].isna().all(axis=None)
    assert slopes.query("terms == 'all'")["p_value"].notna().all()


def test_the_states_earn_their_random_intercept(tables):
    forms = tables["forms"].query("terms == 'all'").set_index("form")
    plain, mixed = forms.loc["without states"], forms.loc["random effects"]
    assert mixed["parameters"] == plain["parameters"] + 1
    assert mixed["bic"] == pytest.approx(np.log(2000) * mixed["parameters"] - 2 * mixed["log_likelihood"])
    assert mixed["aic"] < plain["aic"] - 30 and mixed["log_loss"] < plain["log_loss"]
    states = tables["state_effects"].set_index("state")["estimate"]
    assert states["reversing"] - states["straight"] == pytest.approx(0.9, abs=0.25)
    assert tables["form_accuracy"]["accuracy"].between(0.3, 0.7).all()


def test_marginal_effects_are_the_derivatives_worked_from_the_coefficients(table):
    tables = study_on(table, features=["age", "speeding_count_ratio"], slopes="parallel").tables
    fit = tables["coefficients"].query("terms == 'all'").set_index("term")["estimate"]
    terms = table[["age", "speeding_count_ratio"]]
    risk = ((terms - terms.mean()) / terms.std(ddof=0)) @ fit[terms.columns]
    low, high = (expit(fit[cut] - risk) * expit(risk - fit[cut]) for cut in ("minor|general", "general|major"))
    expected = fit["age"] * np.array([-low.mean(), (low - high).mean(), high.mean()])
    np.testing.assert_allclose(tables["marginal_effects"].query("term == 'age'")["estimate"], expected, rtol=1e-5)


def test_marginal_effects_sum_to_0_in_each_state_and_are_set_against_straight_driving(tables):
    effects = tables["marginal_effects"].fillna({"state": "all"})
    assert set(effects["state"]) == {"all", "straight", "reversing", "turning"}
    np.testing.assert_allclose(effects.groupby(["term", "state"])["estimate"].sum(), 0, atol=1e-12)
    speeding = effects.query("term == 'speeding_duration_ratio' and level == 'major'").set_index("state")
    assert speeding["against_reference"]["straight"] == 0
    # Reversing starts nearer to an even chance of a major loss, where the logistic curve is steepest.
    assert speeding["against_reference"]["reversing"] > 0.02


def test_the_overall_marginal_effect_counts_each_state_by_its_rows(tables):
    effects = tables["marginal_effects"].query("term == 'speeding_duration_ratio' and level == 'general'")
    by_state, rows = effects.set_index("state")["estimate"], tables["state_flows"].groupby("state")["rows"].sum()
    assert by_state[None] == pytest.approx(np.average(by_state[rows.index], weights=rows), rel=0.02)


def test_a_term_that_was_left_out_gets_its_effect_in_its_twin_s_place(tables):
    twin = tables["omitted_terms"].set_index("term").loc["speeding_mileage_ratio"]
    assert twin["closest_term"] == "speeding_duration_ratio"
    assert twin["ci_low"] < EFFECTS["speeding_duration_ratio"] < twin["ci_high"]


def test_the_vif_path_falls_from_infinity_to_the_limit(tables):
    path = tables["vif_path"]
    assert path["highest_vif"].iloc[0] == np.inf and path["highest_vif"].iloc[-1] <= 10
    assert path["highest_vif"].iloc[-1] == pytest.approx(tables["effects"]["vif"].max())
    assert path["importance_left"].round(12).is_monotonic_decreasing
    assert path["cumulative_importance"].iloc[[0, -1]].tolist() == pytest.approx([path["importance_left"].iloc[-1], 1])


@pytest.mark.slow
def test_it_says_when_the_elimination_loses_what_lightgbm_uses():
    table = claims(800)
    table["loss_level"] = pd.qcut(
        table["daytime_count_ratio"].rank() + np.arange(800) % 500, 3, ["minor", "general", "major"]
    )
    outcome = study_on(table.astype({"loss_level": str}), models=["ordered_logit"], folds=2)
    assert "under 80% of LightGBM's importance" in words(outcome)


def test_adjusted_shares_show_a_factor_that_raw_shares_hide(tables):
    count = tables["main_factors"].query("term == 'speeding_count_ratio' and level == 'major'")
    assert count["rows"].sum() == 2000
    assert count["adjusted"].is_monotonic_decreasing
    assert np.ptp(count["adjusted"]) > 2 * np.ptp(count["observed"])


def test_flows_count_every_claim(table, tables):
    flows = tables["state_flows"].set_index(["state", "level"])["rows"]
    assert flows.to_dict() == table.value_counts([STATE, "loss_level"]).to_dict()


@pytest.mark.parametrize(("slopes", "cuts"), [("parallel", {}), ("partial", {"age"}), ("free", {"age", "noise"})])
def test_a_slope_that_differs_by_cut_is_freed(slopes, cuts):
    rng = np.random.default_rng(0)
    age, chance = rng.uniform(-1.7, 1.7, 3000), rng.random(3000)
    level = (chance > expit(-0.5 - 0.1 * age)).astype(int) + (chance > expit(1.5 - 0.9 * age))
    table = pd.DataFrame({"age": age, "noise": rng.normal(size=3000), "y": level})
    outcome = study_on(table, query="q", target="y", levels=["0", "1", "2"], slopes=slopes, models=["ordered_logit"])
    effects = outcome.tables["effects"].dropna(subset="cut")
    assert set(effects["term"]) == set(cuts)
    if cuts:
        found = effects.query("term == 'age'").sort_values("cut")["estimate"]
        assert found.tolist() == pytest.approx([0.1, 0.9], abs=0.12)


def test_no_form_learns_from_the_rows_that_it_is_tested_on(table):
    data, study = sample_of(table, features=FEW).explaining, LossLevel()
    fold = Fold(0, np.arange(1500), np.arange(1500, 2000))
    before = _test_forms(fold, data, study, STATE)
    data.target[fold.test] = 2 - data.target[fold.test]
    for form, (chances, labels) in _test_forms(fold, data, study, STATE).items():
        np.testing.assert_array_equal(chances, before[form][0])
        np.testing.assert_array_equal(labels, before[form][1])


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(25, 200), st.integers(0, 1000), st.sampled_from(["partial", "free"]))
def test_every_form_gives_probabilities_however_small_the_sample(count, seed, slopes):
    data = sample_of(claims(count, seed), features=FEW).explaining
    unseen = claims(50, seed + 1).assign(**{STATE: "a new state"})
    for logit in Specification.learn(data, LossLevel(slopes=slopes), STATE).forms.values():
        chances = logit.predict_proba(unseen, unseen[STATE].to_numpy())
        assert chances.min() >= 0
        np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_states_that_do_not_differ_have_a_variance_of_0():
    once = claims(300).assign(**{STATE: "straight"})
    table = pd.concat([once, once.assign(**{STATE: "turning"})])
    outcome = study_on(table, features=FEW, models=["ordered_logit"])
    [spread] = outcome.tables["state_variance"].to_dict("records")
    assert spread["variance"] == spread["variance_low"] == 0 < spread["variance_high"]
    assert "not shown to differ" in words(outcome)


def test_a_random_intercept_that_runs_away_is_not_reported():
    table = claims(150).assign(**{STATE: lambda t: t["loss_level"]})
    outcome = study_on(table, features=["age", STATE], models=["ordered_logit"], folds=2)
    assert not {"state_variance", "state_effects"} & set(outcome.tables)
    assert "nan" not in words(outcome).split()


def test_free_text_states_are_pooled_and_missing_ones_kept():
    table = claims(600)
    table[STATE] = [None if row < 100 else f"state {row % 40}" for row in range(600)]
    flows = study_on(table, features=FEW, models=["ordered_logit"], folds=2).tables["state_flows"]
    rows = flows.groupby("state")["rows"].sum()
    assert (len(rows), rows.sum(), rows["unknown"]) == (12, 600, 100)


def test_survey_weights_leave_out_the_likelihood_and_the_random_intercept():
    table = claims(800).assign(weight=lambda t: np.where(t["loss_level"] == "major", 1.0, 3.0))
    outcome = study_on(table, features=FEW, models=["ordered_logit"], weights={"column": "weight", "type": "survey"})
    forms = outcome.tables["forms"]
    assert set(forms["form"]) == {"without states", "states as terms"}
    assert forms[["aic", "bic", "log_likelihood"]].isna().all(axis=None)
    major = outcome.tables["state_flows"].query("level == 'major'")["share"].sum()
    assert major == pytest.approx(0.23 / (0.23 + 3 * 0.77))
    assert outcome.tables["marginal_effects"]["state"].nunique() == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"state": "manoeuvre"}, "study.state: manoeuvre"),
        ({"state": "dusk_count_ratio"}, "is a measurement"),
        ({"reference_state": "parked"}, "never is 'parked'"),
    ],
)
def test_a_state_that_is_not_there_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        study_on(claims(100), **keys)
