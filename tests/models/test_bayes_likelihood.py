"""The integrated likelihood and the priors, against brute force and differences. No sampler runs here."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from fleetrisk.models.bayes.density import Posterior
from fleetrisk.models.bayes.likelihood import IntegratedLikelihood, Observations
from fleetrisk.models.bayes.priors import NAMED, Priors
from fleetrisk.models.bayes.surface import Draws
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import GapCuts
from models.ordinal_data import crashes

EFFECTS = ["thresholds", "propensity", None]


def observations(seed, effect, gaps, drivers=60, count=20):
    X, y, crash = crashes(seed, drivers, count, 2, 0.5, 0.8, gaps=(-0.5,) * gaps)
    X[:, 0] = np.random.default_rng(seed).normal(3, 2, drivers)
    y[: gaps + 2] = range(gaps + 2)
    sample = Sample.read(X, y, None, crash, None)
    form = GapCuts(gaps + 1, (0, 1), (0, 1))
    return X, sample, Observations(form, effect, sample.block(slice(0, drivers)), y, crash)


def chances(data, params, effects):
    """By draw of the effects, level and row, straight from the model's definition."""
    x, gaps = np.vstack([np.ones(len(data.level)), data.x]), data.form.cuts - 1
    propensity = params[:3] @ x + (effects[:, :, None] if data.effect == "propensity" else 0)
    log_gaps = params[3 : 3 + 3 * gaps].reshape(gaps, 3) @ x + effects[:, :, None] * (data.effect == "thresholds")
    cuts = np.pad(np.exp(log_gaps).cumsum(axis=1), ((0, 0), (1, 0), (0, 0))) - propensity
    from_below = np.diff(special.ndtr(cuts), axis=1, prepend=0, append=1)
    from_above = -np.diff(special.ndtr(-cuts), axis=1, prepend=1, append=0)
    return np.where(from_below.cumsum(axis=1) < 0.5, from_below, from_above)


def brute_force(data, params, points):
    """The effects on a grid, their log prior weights, and each group's log-likelihood given them."""
    nodes = np.array(list(product(np.linspace(-7, 7, points), repeat=data.scales))) if data.scales else np.zeros((1, 1))
    effects = nodes * (params[data.form.size :] if data.scales else 0)
    own = chances(data, params, effects)[:, data.level, np.arange(len(data.level))]
    logs = np.log(np.maximum(own, 1e-300)) @ np.eye(data.groups)[data.group]
    return effects, special.log_softmax(-(nodes**2).sum(axis=1) / 2), logs


@pytest.mark.parametrize("effect", EFFECTS)
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), gaps=st.integers(1, 2))
def test_group_likelihoods_and_posterior_means_match_brute_force(effect, seed, gaps):
    _, _, data = observations(seed, effect, gaps)
    rng = np.random.default_rng(seed)
    params = np.append(rng.normal(0, 0.2, data.form.size), rng.uniform(0.1, 0.9, data.scales))
    effects, prior, logs = brute_force(data, params, 91)
    posterior = special.softmax(logs + prior[:, None], axis=0)
    loglik, conditional, means = IntegratedLikelihood(data, 0.2).by_group(params)
    np.testing.assert_allclose(loglik, special.logsumexp(logs + prior[:, None], axis=0), atol=1e-4)
    assert conditional == pytest.approx((posterior * logs).sum(), abs=1e-3)
    np.testing.assert_allclose(means, (effects.T @ posterior)[: data.scales], atol=1e-3)
    some = effects[len(effects) // 2 + (3 if effect else 0)]
    given_some = data.loglik_given(params, np.repeat(some[:, None], data.groups, axis=1))
    assert given_some == pytest.approx(logs[len(effects) // 2 + (3 if effect else 0)].sum())


def test_large_groups_do_not_underflow():
    _, _, data = observations(0, "propensity", 1, drivers=3000, count=2)
    params = np.array([0.8, 0.1, 0.1, -0.5, 0.1, 0.1, 0.3])
    _, prior, logs = brute_force(data, params, 701)
    exact = special.logsumexp(logs + prior[:, None], axis=0)
    assert exact.max() < -800
    np.testing.assert_allclose(IntegratedLikelihood(data, 0.05).by_group(params)[0], exact, atol=1e-4)


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("priors", NAMED.values(), ids=NAMED)
@pytest.mark.parametrize("gaps", [1, 3])
def test_the_gradient_matches_differences(effect, priors, gaps):
    _, sample, data = observations(1, effect, gaps)
    posterior, likelihood = Posterior.of(data, sample.design, priors), IntegratedLikelihood(data, 1.0)
    at = posterior.start() + np.random.default_rng(0).normal(0, 0.2, len(posterior.start()))
    value = [[posterior.log_density(likelihood, at + s * e)[0] for s in (-1, 1)] for e in 1e-5 * np.eye(len(at))]
    np.testing.assert_allclose(
        posterior.log_density(likelihood, at)[1], np.diff(value)[:, 0] / 2e-5, rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize("name", NAMED)
def test_the_prior_is_the_stated_one_in_the_samplers_coordinates(name):
    X, sample, data = observations(2, "thresholds", 1)
    posterior = Posterior.of(data, sample.design, NAMED[name])

    def stated(position):
        values = posterior.natural(position)
        intercepts, slopes, sigma = values[[0, 3]], values[:6].reshape(2, 3)[:, 1:] / X.std(axis=0), values[6]
        jacobian = [
            posterior.natural(position + e) - posterior.natural(position - e) for e in 1e-5 * np.eye(len(position))
        ]
        total = np.linalg.slogdet(jacobian)[1]
        if name == "paper":
            total += stats.norm.logpdf([*(intercepts - slopes @ X.mean(axis=0)), *slopes.ravel()], 0, 100).sum()
            return total + stats.gamma.logpdf(sigma**-2, 0.001, scale=1000) + np.log(2 / sigma**3)
        total += stats.norm.logpdf(slopes * [2 * X[:, 0].std(), 1], 0, [[2.5], [values[7]]]).sum()
        return total + stats.norm.logpdf([*intercepts, sigma, values[7]], 0, [5, 1, 0.5, 0.25]).sum()

    positions = np.random.default_rng(0).normal(1, 2, (6, len(posterior.start())))
    ours = [posterior.log_density(lambda params: (0.0, 0 * params), position)[0] for position in positions]
    np.testing.assert_allclose(np.diff(ours), np.diff([stated(position) for position in positions]), atol=1e-5)


def test_prior_quantiles():
    assert Priors(sigma=2).sigma_quantile(0.975) == pytest.approx(stats.halfnorm.ppf(0.975, scale=2))
    assert NAMED["paper"].sigma_quantile(0.025) == pytest.approx(stats.gamma.ppf(0.975, 0.001, scale=1000) ** -0.5)


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize(("gaps", "points"), [(1, 201), (2, 61), (3, 35)])
@pytest.mark.parametrize("sd", [0.2, 0.4, 0.6, 1.0])
def test_predictions_for_a_new_group_match_brute_force(effect, gaps, points, sd):
    X, sample, data = observations(3, effect, gaps, drivers=20, count=10)
    params = np.append(np.random.default_rng(0).normal(0.2, 0.3, data.form.size), np.full(data.scales, sd))
    effects, prior, _ = brute_force(data, params, points)
    exact = np.tensordot(np.exp(prior), chances(data, params, effects), 1).T
    draws = Draws(sample.design, sample.levels, sample.present, data.form, effect, params[None])
    np.testing.assert_allclose(draws.probabilities(X, "error"), exact, atol=1e-3)
