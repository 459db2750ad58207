"""The pieces under OrdinalRegression, against SciPy and against differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, special, stats

from fleetrisk.models import OrdinalRegression
from fleetrisk.models.ordinal.fitting import Fitter
from fleetrisk.models.ordinal.links import FAR, LINKS
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import LinearCuts, uncrossed
from models.ordinal_data import ordered

DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm}


@pytest.mark.parametrize("link", LINKS)
@given(lower=st.floats(-500, 500) | st.floats(-6, 6), width=st.floats(0.01, 20) | st.just(FAR))
def test_intervals_are_right_far_into_the_tails(link, lower, width):
    law, upper = DISTRIBUTIONS[link], lower + width
    near, far = (upper, lower) if upper + lower < 0 else (-lower, -upper)
    log_p = law.logcdf(near) + np.log(-np.expm1(law.logcdf(far) - law.logcdf(near)))
    at = LINKS[link].interval(np.array([upper]), np.array([lower]))
    assert at.log_p[0] == pytest.approx(log_p, rel=1e-9, abs=1e-10)
    assert at.d_upper[0] == pytest.approx(np.exp(law.logpdf(upper) - log_p), rel=1e-7, abs=1e-12)
    assert at.d_lower[0] == pytest.approx(-np.exp(law.logpdf(lower) - log_p), rel=1e-7, abs=1e-12)


def test_the_normal_distribution_has_twelve_digits():
    z = np.linspace(-24, 24, 20_001)
    cdf, pdf = LINKS["probit"].distribution(z)
    np.testing.assert_allclose(cdf, special.ndtr(z), rtol=1e-12)
    np.testing.assert_allclose(pdf, stats.norm.pdf(z), rtol=1e-12)


@given(arrays(float, (4, 5), elements=st.floats(-9, 9)))
def test_uncrossing_orders_cuts_and_leaves_ordered_ones(z):
    mended, shares = uncrossed(z)
    in_order = (np.diff(z, axis=0) >= 0).all(axis=0)
    assert (np.diff(mended, axis=0) >= 0).all()
    np.testing.assert_array_equal(mended[:, in_order], z[:, in_order])
    np.testing.assert_allclose((shares * z).sum(axis=1), mended, atol=1e-12)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("nodes", "rows", "size"), [(0, 300, 3), (1, 300, 3), (3, 300, 3), (25, 300, 3), (10, 9000, 4500)]
)
def test_derivatives_match_differences(link, nodes, rows, size):
    X, y, groups = ordered(0, rows, size, 0.8, cuts=(-1, 0, 1))
    sample = Sample.read(X, y, None, groups, np.random.default_rng(0).integers(1, 4, rows))
    form = LinearCuts(3, 4, (0, 2, 3), (1,))
    likelihood = Fitter(sample, LINKS[link]).likelihood(form, nodes)
    params = np.array([-1, 0.1, 0, 0.2, 1.2, 0.1, 0.3, -0.2, 0.1, 0.7][: form.size + bool(nodes)])
    point = likelihood(params)
    moved = [(likelihood(params + step), likelihood(params - step)) for step in 1e-5 * np.eye(len(params))]
    np.testing.assert_allclose(point.gradient, [(a.value - b.value) / 2e-5 for a, b in moved], rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(
        point.hessian, [(a.gradient - b.gradient) / 2e-5 for a, b in moved], rtol=1e-5, atol=2e-3
    )


@pytest.mark.parametrize("link", LINKS)
def test_default_nodes_grow_until_a_large_effect_is_integrated(link):
    X, y, groups = ordered(1, 400, 2, 5.0, link)
    fit = OrdinalRegression(link=link).fit(X[["age"]], y, groups)
    edges, cdf = np.concatenate([[-np.inf], fit.thresholds_, [np.inf]]), DISTRIBUTIONS[link].cdf
    effect = np.linspace(-8, 8, 4001)[:, None] * fit.group_sd_
    index = effect + X.age.to_numpy() * fit.coef_[0, 0]
    chance = cdf(edges[y + 1] - index) - cdf(edges[y] - index)
    by_group = chance[:, np.argsort(groups)].reshape(len(effect), -1, 2).prod(axis=2)
    exact = np.log(integrate.simpson(by_group * stats.norm.pdf(effect, 0, fit.group_sd_), x=effect[:, 0], axis=0)).sum()
    assert fit.nodes_ > 10
    assert fit.loglik_ == pytest.approx(exact, abs=0.06)


def test_a_gross_outlier_does_not_break_the_probit():
    X, y, _ = ordered(2, 20_000, link="probit")
    X.loc[0, "age"], y[0] = 9999, 0
    fit = OrdinalRegression(link="probit").fit(X[["age"]], y)
    edges, index = np.concatenate([[-np.inf], fit.thresholds_, [np.inf]]), X.age.to_numpy() * fit.coef_[0, 0]
    rest = np.log(special.ndtr(edges[y + 1] - index) - special.ndtr(edges[y] - index))[1:].sum()
    assert fit.converged_
    assert fit.loglik_ == pytest.approx(rest + special.log_ndtr(edges[1] - index[0]), abs=1e-6)
