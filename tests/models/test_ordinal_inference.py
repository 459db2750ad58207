"""Standard errors, tests, marginal effects and checks of OrdinalRegression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pandas.testing import assert_frame_equal
from scipy import optimize, special, stats

from fleetrisk.errors import InputError
from fleetrisk.models import OrdinalRegression
from models.ordinal_data import SLOPES, ordered

X, Y, GROUPS = ordered(0, 900, 6, 0.8)
DUMMIES = pd.get_dummies(X, drop_first=True).astype(float)


def with_a_free_belt(seed, rows=3000, shift=0.7):
    x, y, _ = ordered(seed, rows)
    _, widened, _ = ordered(seed, rows, cuts=(-0.5, 1.0 + shift))
    return x, np.where(x.belt, widened, y)


@pytest.mark.parametrize(("link", "theirs"), [("logit", sm.Logit), ("probit", sm.Probit)])
def test_two_levels_match_statsmodels(link, theirs):
    peer = theirs(Y > 0, sm.add_constant(DUMMIES))
    robust = OrdinalRegression(link=link, cov_type="robust").fit(X, Y > 0)
    np.testing.assert_allclose(
        robust.summary().std_error, peer.fit(disp=0, cov_type="HC0").bse * (900 / 899) ** 0.5, 1e-5
    )
    clustered = OrdinalRegression(link=link).fit(X, Y > 0, clusters=GROUPS)
    by_cluster = peer.fit(disp=0, cov_type="cluster", cov_kwds={"groups": GROUPS, "use_correction": False})
    np.testing.assert_allclose(clustered.summary().std_error, by_cluster.bse * (150 / 149) ** 0.5, 1e-5)
    ours = OrdinalRegression(link=link).fit(DUMMIES, Y > 0).marginal_effects().query("level")
    effects = peer.fit(disp=0).get_margeff(dummy=True)
    np.testing.assert_allclose(ours.estimate, effects.margeff, 1e-6)
    np.testing.assert_allclose(ours.std_error, effects.margeff_se, 1e-4)


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_survey_weights_ignore_their_scale_and_allow_no_likelihood_statistics(groups):
    weights = 1.0 + GROUPS % 7
    small, large = (OrdinalRegression(weight_type="survey").fit(X, Y, groups, weights * k) for k in (1e-3, 1e4))
    assert_frame_equal(small.summary(), large.summary(), rtol=1e-6)
    assert np.isnan([small.aic_, small.bic_, small.group_p_value_]).all()
    assert set(small.parallel_test().test) == {"wald"}


def test_a_survey_weight_counts_a_whole_group():
    twice = GROUPS < 50
    weighted = OrdinalRegression(weight_type="survey").fit(X, Y, GROUPS, 1 + twice)
    copied = OrdinalRegression().fit(pd.concat([X, X[twice]]), [*Y, *Y[twice]], [*GROUPS, *GROUPS[twice] + 1000])
    np.testing.assert_allclose(weighted.summary().estimate, copied.summary().estimate, atol=1e-6)


def test_survey_errors_hold_under_sampling_by_outcome():
    hits = []
    for seed in range(150):
        x, y, _ = ordered(seed, 4000)
        chance = np.array([0.08, 0.3, 1.0])[y]
        kept = np.random.default_rng([seed, 1]).random(len(y)) < chance
        table = OrdinalRegression(weight_type="survey").fit(x[kept], y[kept], sample_weight=1 / chance[kept]).summary()
        hits += [table.ci_low[term] < slope < table.ci_high[term] for term, slope in SLOPES.items()]
    assert 0.92 < np.mean(hits) < 0.98


def test_the_profile_interval_is_where_a_brute_force_profile_falls_by_1_92():
    x, y, groups = ordered(4, 200, 40, 1.0)
    fit, nodes = OrdinalRegression().fit(x[["belt"]], y, groups), np.linspace(-7, 7, 701)[:, None]

    def minus_loglik(params, sd):
        edges, index = np.array([-np.inf, *params[:2], np.inf]), params[2] * x.belt.to_numpy() + sd * nodes
        logs = np.log(special.expit(edges[y + 1] - index) - special.expit(edges[y] - index)) @ np.eye(5)[groups]
        return -special.logsumexp(logs, b=0.02 * stats.norm.pdf(nodes), axis=0).sum()

    for limit in fit.group_sd_interval():
        best = optimize.minimize(minus_loglik, [*fit.thresholds_, fit.coef_[0, 0]], args=limit)
        assert fit.loglik_ + best.fun == pytest.approx(stats.chi2.ppf(0.95, 1) / 2, abs=2e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("nodes", [None, 1])
def test_identical_groups_have_a_variance_of_zero(nodes):
    x, y = pd.concat([X.head(100)] * 5), np.tile(Y[:100], 5)
    fit, fixed = OrdinalRegression(nodes=nodes).fit(x, y, np.arange(500) // 100), OrdinalRegression().fit(x, y)
    low, high = fit.group_sd_interval()
    assert (fit.group_sd_, low, fit.group_p_value_) == (0, 0, 1)
    assert 0.05 < high < 0.5
    table, plain = fit.summary().drop("group_sd"), fixed.summary()
    assert_frame_equal(table[2:], plain[2:])
    # Five groups leave the thresholds four degrees of freedom, even where they happen to agree.
    assert_frame_equal(table[["estimate", "std_error"]], plain[["estimate", "std_error"]])
    np.testing.assert_allclose(table.p_value[:2], 2 * stats.t.sf(plain.z[:2].abs() * np.sqrt(4 / 5), 4))
    assert_frame_equal(fit.marginal_effects(), fixed.marginal_effects())
    assert fit.marginal_effects("group").std_error.notna().all()
    assert fit.parallel_test().p_value.notna().all()


def effects_by_prediction(fit, x, groups=None):
    def mean(**changed):
        return fit.predict_proba(x.assign(**changed), groups, plug_in=groups is not None).mean(axis=0)

    changes = [mean(belt=1) - mean(belt=0), *(mean(light=light) - mean(light="day") for light in ("dusk", "night"))]
    return np.concatenate([(mean(age=x.age + 1e-4) - mean(age=x.age - 1e-4)) / 2e-4, *changes])


@pytest.mark.filterwarnings("ignore::fleetrisk.models.FitWarning")
@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("cuts", [(-1, 0, 1), (-1, 0, 0.03)], ids=["apart", "crossing"])
def test_marginal_effects_and_their_errors_follow_from_predictions(link, cuts):
    x, y, groups = ordered(5, 400, 8, 0.8, link, cuts)
    fit = OrdinalRegression(link=link, nonparallel=["age", "belt"]).fit(x, y, groups)
    table, stored = fit.marginal_effects(), fit.to_dict()
    np.testing.assert_allclose(table.estimate, effects_by_prediction(fit, x), atol=1e-6)
    np.testing.assert_allclose(table.groupby("term").estimate.sum(), 0, atol=1e-12)
    assert list(table.kind.unique()) == ["derivative", "change"]
    if not fit.problems_:

        def moved(step):
            fitted = stored["fitted"] | {"params": stored["fitted"]["params"] + step}
            return effects_by_prediction(OrdinalRegression.from_dict(stored | {"fitted": fitted}), x)

        jacobian = np.array([moved(step) - moved(-step) for step in 1e-4 * np.eye(fit.n_parameters_)]) / 2e-4
        variance = np.diag(jacobian.T @ stored["fitted"]["covariance"] @ jacobian)
        np.testing.assert_allclose(table.std_error, np.sqrt(variance), rtol=1e-3)
    assert bool(fit.problems_) == (cuts[-1] == 0.03)


def test_effects_by_large_groups_are_those_of_a_model_with_group_dummies():
    x, y, groups = ordered(6, 15_000, 3000, 1.5)
    fit = OrdinalRegression().fit(x, y, groups)
    table = fit.marginal_effects("group")
    np.testing.assert_allclose(
        table.query("group == 3").estimate, effects_by_prediction(fit, x[groups == 3], groups[groups == 3]), atol=1e-8
    )
    dummies = (
        OrdinalRegression().fit(x.assign(state=pd.Categorical(groups)), y).marginal_effects(groups, features=x.columns)
    )
    np.testing.assert_allclose(table.estimate, dummies.estimate, atol=1e-3)
    np.testing.assert_allclose(table.std_error, dummies.std_error, rtol=0.03)


def test_tests_of_parallel_slopes_find_the_one_that_is_not():
    x, y = with_a_free_belt(0)
    fit, free = OrdinalRegression().fit(x, y), OrdinalRegression(nonparallel="belt").fit(x, y)
    brant, ratio = fit.brant_test().set_index("feature"), fit.parallel_test().set_index("feature")
    assert ratio.statistic["belt"] == pytest.approx(2 * (free.loglik_ - fit.loglik_))
    assert list(brant.df) == list(ratio.df) == [4, 1, 1, 2]
    assert list(brant.p_value < 0.01) == list(ratio.p_value < 0.01) == [True, False, True, False]
    chosen = OrdinalRegression(nonparallel="auto").fit(x, y)
    assert chosen.nonparallel_ == ["belt"]
    assert_frame_equal(chosen.summary(), free.summary())
    with pytest.raises(InputError, match="no slopes to compare"):
        OrdinalRegression().fit(x, y > 0).brant_test()


def test_brants_statistic_for_one_dummy_is_that_of_two_log_odds_ratios():
    counts = np.array([[50, 30, 20], [20, 50, 30]])
    fit = OrdinalRegression().fit([[0]] * 3 + [[1]] * 3, [0, 1, 2] * 2, sample_weight=counts.ravel())
    low, high = (counts.cumsum(axis=1)[:, :2] / 100).T
    difference = np.diff(special.logit(high) - special.logit(low))[0]
    variance = (1 / (low * (1 - low)) + 1 / (high * (1 - high)) - 2 / (high * (1 - low))).sum() / 100
    assert fit.brant_test().statistic[0] == pytest.approx(difference**2 / variance, rel=1e-5)


@pytest.mark.parametrize("clustered", [False, True])
def test_tests_of_parallel_slopes_keep_their_size(clustered):
    p_values, freed = [], 0
    for seed in range(100):
        x, y, _ = ordered(seed, 800, cuts=(-1, 0, 1))
        # Each row three times over holds no more evidence, if errors know of it.
        rows = np.repeat(np.arange(800), 3 if clustered else 1)
        given = {"X": x.iloc[rows], "y": y[rows], "clusters": rows if clustered else None}
        fit = OrdinalRegression().fit(**given)
        p_values.append([fit.brant_test().p_value[0], fit.parallel_test().p_value[0]])
        freed += bool(OrdinalRegression(nonparallel="auto").fit(**given).nonparallel_)
    assert (stats.kstest(p_values, "uniform").pvalue > 0.01).all()
    assert freed <= 10


@pytest.mark.parametrize(("size", "sd"), [(0, 0), (2, 1.0), (200, 1.0)])
def test_checks_pass_a_true_model(size, sd):
    fits = (OrdinalRegression().fit(*ordered(seed, 1000, size, sd)) for seed in range(20))
    p_values = np.array([fit.check_fit(simulations=100).tests.p_value for fit in fits])
    assert ((p_values < 0.05).sum(axis=0) <= 3).all()


def test_checks_fail_a_wrong_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 1))
    y = np.digitize(6 * x[:, 0] + rng.standard_cauchy(len(x)), [-4, -1, 1, 4])
    check = OrdinalRegression(link="probit").fit(x, y).check_fit()
    assert (check.tests.p_value[:2] < 0.01).all()
    assert check.tests.statistic[0] == pytest.approx(stats.kstest(check.residuals.residual, "uniform").statistic)
    np.testing.assert_allclose(check.frequencies.observed, np.bincount(y) / len(y))


def test_level_frequencies_show_a_shift_in_held_out_rows():
    fit = OrdinalRegression().fit(*ordered(0, 20_000))
    same, shifted = (fit.check_fit(*ordered(1, 2000, cuts=cuts)[:2]) for cuts in [(-0.5, 1.0), (-0.2, 1.3)])
    assert shifted.tests.p_value[2] < 0.01 < same.tests.p_value.min()


def test_checks_expand_counts():
    counts = np.arange(900) % 4
    check = OrdinalRegression().fit(X, Y, sample_weight=counts).check_fit()
    np.testing.assert_array_equal(np.bincount(check.residuals.row, minlength=900), counts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "size", "sd"), [("logit", 0, 0), ("probit", 0, 0), ("logit", 3, 1.0), ("probit", 20, 0.5)]
)
def test_95_percent_intervals_cover_over_500_fits(link, size, sd):
    truth = pd.Series({"0|1": -0.5, "1|2": 1.0} | SLOPES | ({"group_sd": sd} if size else {}))
    tables = (OrdinalRegression(link=link).fit(*ordered(seed, 900, size, sd, link)).summary() for seed in range(500))
    coverage = sum((table.ci_low < truth) & (truth < table.ci_high) for table in tables) / 500
    print(link, size, coverage.to_dict())
    assert coverage.between(0.92, 0.98).all(), coverage
