"""Answers of R's ordinal, VGAM and glm. Each JSON file holds the call that made it."""

import json

import numpy as np
import pandas as pd
import pytest

from fleetrisk.models import OrdinalRegression

WINE = ["temp", "contact"]
NASS = ["speed", "belted", "airbag", "frontal", "male", "passenger", "age"]
DUMMIES = ["speed25_39", "speed40up", "belted", "airbag", "frontal", "male", "age_under25", "age_over60", "passenger"]


def load(shared, name):
    case = json.loads((shared / "reference" / f"{name}.json").read_text())
    table = pd.read_csv(shared / "reference" / case["data"])
    return case, table, table["rating" if "rating" in table else "sev"]


def in_clm_terms(fit):
    """clm adds a free slope to the threshold, where we subtract every slope."""
    summary = fit.summary().query("kind != 'group_sd'")
    names, signs = [], []
    for term, row in summary.iterrows():
        bare = term.split(":")[0].replace("[", "").replace("]", "")
        free = row.kind == "slope" and pd.notna(row.cut)
        intercept = row.kind == "threshold" and fit.nonparallel_
        names.append(f"{row.cut}.{bare}" if free else f"{term}.(Intercept)" if intercept else bare)
        signs.append(-1 if free else 1)
    return dict(zip(names, summary.estimate * signs, strict=True)), dict(zip(names, summary.std_error, strict=True))


@pytest.mark.parametrize(
    ("name", "columns", "nonparallel"),
    [
        ("wine_clm_logit", WINE, None),
        ("wine_clm_probit", WINE, None),
        ("wine_clm_nominal", WINE, ["contact"]),
        ("nass_clm_logit", NASS, None),
        ("nass_clm_probit", NASS, None),
        ("nass_clm_weighted", NASS, None),
        ("nass_vglm_partial", NASS, ["frontal", "male", "age"]),
        ("nass_vglm_nonparallel_logit", NASS, "all"),
        ("nass_vglm_nonparallel_probit", NASS, "all"),
    ],
)
def test_fixed_effects_match_r(shared, name, columns, nonparallel):
    case, table, y = load(shared, name)
    clm = case.get("same_model_in_clm", case)
    weights = table.weight / table.weight.mean() if "weighted" in name else None
    model = OrdinalRegression(link=clm["link"], nonparallel=nonparallel, weight_type="frequency")
    fit = model.fit(table[columns], y, sample_weight=weights)
    estimates, errors = in_clm_terms(fit)
    assert fit.problems_ == []
    assert fit.loglik_ == pytest.approx(case["loglik"], abs=1e-6)
    assert fit.aic_ == pytest.approx(case["aic"], abs=1e-5)
    assert estimates == pytest.approx(clm["estimates"], abs=1e-6)
    assert errors == pytest.approx(clm["std_errors"], rel=1e-4)
    np.testing.assert_allclose(fit.predict_proba(table.head()), case["prob_first5"], atol=1e-6)


def test_two_levels_match_glm(shared):
    case, table, y = load(shared, "nass_glm_odds_ratios")
    fit = OrdinalRegression().fit(table[NASS], y == 3)
    assert fit.loglik_ == pytest.approx(case["loglik"], abs=1e-6)
    assert -fit.thresholds_[0] == pytest.approx(case["estimates"]["(Intercept)"], abs=1e-6)
    for term, row in fit.odds_ratios().iterrows():
        name = term.replace("[", "").replace("]", "")
        assert row.odds_ratio == pytest.approx(case["odds_ratios"][name], rel=1e-6)
        assert [row.ci_low, row.ci_high] == pytest.approx(case["or_ci95_wald"][name], rel=1e-4)
    np.testing.assert_allclose(fit.predict_proba(table.head())[:, 1], case["prob_first5"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "columns", "group", "nodes"),
    [
        ("wine_clmm_nagq1", WINE, "judge", 1),
        ("wine_clmm_nagq10", WINE, "judge", 10),
        ("wine_clmm_probit_nagq10", WINE, "judge", None),
        ("nass_clmm_crash_laplace", DUMMIES, "crash", 1),
        ("nass_clmm_crash_logit", DUMMIES, "crash", None),
        ("nass_clmm_speed", [*NASS[1:-1], "age10"], "speed", 1),
    ],
)
def test_random_intercepts_match_clmm(shared, name, columns, group, nodes):
    case, table, y = load(shared, name)
    if "age" in table:
        table["age10"] = (table.age - 40) / 10
    fit = OrdinalRegression(link=case["link"], nodes=nodes).fit(table[columns], y, groups=table[group])
    estimates, errors = in_clm_terms(fit)
    assert fit.problems_ == []
    assert fit.loglik_ == pytest.approx(case["loglik"], abs=1e-4)
    assert fit.aic_ == pytest.approx(case["aic"], abs=2e-4)
    assert estimates == pytest.approx(case["estimates"], abs=1e-3)
    assert fit.group_sd_ == pytest.approx(case["random_sd"], abs=1e-3)
    # clmm's errors come from differences of the likelihood, which five huge groups make rough.
    assert errors == pytest.approx(case["std_errors"], rel=0.03 if group == "speed" else 1e-3)

    effects = fit.group_effects().head(10)
    np.testing.assert_allclose(effects.estimate, list(case["ranef_mode_first10"].values()), atol=1e-3)
    np.testing.assert_allclose(effects.std_error**2, list(case["ranef_condvar_first10"].values()), atol=1e-3)
    first, derived = table.head(), case["derived"]
    np.testing.assert_allclose(fit.predict_proba(first), derived["prob_first5_marginal"], atol=2e-4)
    np.testing.assert_allclose(fit.predict_proba(first, plug_in=True), derived["prob_first5_u0"], atol=2e-4)
    at_mode = fit.predict_proba(first, first[group], plug_in=True)
    np.testing.assert_allclose(at_mode, derived["prob_first5_at_mode"], atol=2e-4)


def test_five_huge_groups_take_ten_nodes_where_clmm_stops(shared):
    case, table, y = load(shared, "nass_clmm_speed")
    fit = OrdinalRegression().fit(table[NASS[1:]], y, groups=table.speed)
    assert fit.nodes_ == 10
    assert fit.loglik_ == pytest.approx(case["checks"]["loglik_by_fine_grid_integration"], abs=1e-4)
