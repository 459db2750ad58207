"""Where large-sample theory thins out: few groups, rare categories, small hold-outs; and slips in the input."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from fleetrisk.errors import InputError
from fleetrisk.models import OrdinalRegression
from fleetrisk.models.ordinal.problems import FitWarning
from models.ordinal_data import ordered

X, Y, GROUPS = ordered(0, 1500, 6, 0.8)


@pytest.mark.parametrize("fits", [100, pytest.param(500, marks=pytest.mark.slow)])
def test_intervals_cover_with_five_groups(fits):
    truth, covered = pd.Series({"0|1": -0.5, "1|2": 1.0, "belt": -0.8, "regional": 0.0}), []
    for seed in range(fits):
        x, y, groups = ordered(seed, 1000, 200, 0.5)
        x["regional"] = np.random.default_rng([seed, 1]).normal(size=5)[groups]
        table = OrdinalRegression().fit(x, y, groups)._fitted.table(0.95).loc[truth.index]
        covered.append((table.ci_low < truth) & (truth < table.ci_high))
    coverage = pd.DataFrame(covered).mean()
    print(coverage.to_dict())
    slack = 0.03 * np.sqrt(500 / fits)
    assert (coverage >= 0.95 - slack).all(), coverage
    # Part of a threshold's error comes from within the groups, so its interval errs on the wide side.
    assert (coverage[["belt", "regional"]] <= 0.95 + slack).all(), coverage


def test_a_group_effect_has_no_interval_where_groups_do_not_differ():
    rows = np.tile(np.arange(300), 5)
    effects = OrdinalRegression().fit(X.iloc[rows], Y[rows], np.arange(1500) // 300).group_effects()
    assert (effects.estimate == 0).all()
    assert effects.ci_low.isna().all()


@pytest.mark.parametrize("design", ["survey", "clusters"])
def test_a_category_of_one_unit_gets_no_sandwich_error(design):
    rare = np.arange(1500) == np.flatnonzero(Y == 1)[0] if design == "survey" else GROUPS == 3
    model = OrdinalRegression(weight_type="survey" if design == "survey" else None)
    with pytest.warns(FitWarning, match="'depot'.* fewer than 5 sampling units"):
        fit = model.fit(X.assign(depot=rare), Y, clusters=None if design == "survey" else GROUPS)
    assert fit.summary().p_value.isna().tolist() == [False] * 6 + [True]
    assert fit.marginal_effects().query("term == 'depot'").p_value.isna().all()


def test_predictions_for_small_known_groups_follow_the_posterior():
    x, y, groups = ordered(1, 2000, 2, 1.2, cuts=(1.0, 2.5))
    fit = OrdinalRegression().fit(x, y, groups)
    grid = np.linspace(-8, 8, 801)
    latent = (pd.get_dummies(x, drop_first=True).to_numpy(float) @ fit.coef_[0])[:, None] + fit.group_sd_ * grid
    chances = np.diff(special.expit(np.r_[-np.inf, fit.thresholds_, np.inf][:, None, None] - latent), axis=0)
    log_posterior = pd.DataFrame(np.log(chances[y, np.arange(2000)])).groupby(groups).transform("sum") - grid**2 / 2
    exact = (chances * special.softmax(log_posterior.to_numpy(), axis=1)).sum(axis=2).T
    np.testing.assert_allclose(fit.predict_proba(x, groups), exact, atol=0.005)


@pytest.mark.slow
def test_held_out_checks_keep_their_size():
    rejected = []
    for seed in range(100):
        fit = OrdinalRegression().fit(*ordered(seed, 300)[:2])
        rejected.append(fit.check_fit(*ordered(seed + 1000, 500)[:2], simulations=99).tests.p_value <= 0.05)
    assert (np.mean(rejected, axis=0) <= 0.11).all()


def test_a_runaway_group_effect_is_named_whatever_the_nodes():
    groups = np.arange(300) // 3
    with pytest.warns(FitWarning, match="too large"):
        assert not OrdinalRegression(nodes=1).fit(X[:300], groups % 3, groups).converged_


def test_one_separated_dummy_does_not_blank_brants_test():
    rare = np.isin(np.arange(1500), [*np.flatnonzero(Y == 0)[:3], *np.flatnonzero(Y == 1)[:3]])
    with pytest.warns(FitWarning, match="undefined for .*'rare'"):
        tests = OrdinalRegression().fit(X.assign(rare=rare), Y).brant_test().set_index("feature").p_value
    without = OrdinalRegression().fit(X, Y).brant_test().set_index("feature").p_value
    np.testing.assert_allclose(tests[list(X)], without[list(X)], atol=0.05)
    assert np.isnan(tests["rare"])


def test_slips_in_the_input():
    with pytest.raises(InputError, match="y has the index of X in another order"):
        OrdinalRegression().fit(X.sample(frac=1, random_state=0), pd.Series(Y))
    with pytest.raises(InputError, match="not a mask"):
        OrdinalRegression(nonparallel=[False, False, True]).fit(X, Y)
    assert OrdinalRegression(nonparallel=[1]).fit(X.set_axis([1, 2, 3], axis=1), Y).nonparallel_ == ["1"]


def test_a_category_without_weight_is_not_in_the_model():
    counted = (X.light != "day").to_numpy()
    weighted = OrdinalRegression().fit(X, Y, sample_weight=counted * 1.0)
    pd.testing.assert_frame_equal(weighted.summary(), OrdinalRegression().fit(X[counted], Y[counted]).summary())


def test_a_tiny_group_beside_a_large_one_converges():
    """The likelihood is even in the group's sd, and a full Newton step can land on its mirror image."""
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(150, 2))
        y = np.digitize(x[:, 0] + rng.logistic(size=150), [0, 1.4])
        mixed = OrdinalRegression().fit(x, y, groups=np.arange(150) < 6)
        assert mixed.converged_
        assert mixed.loglik_ >= OrdinalRegression().fit(x, y).loglik_ - 1e-6
