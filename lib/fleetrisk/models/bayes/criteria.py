"""DIC, and WAIC and leave-one-out by group, without ever holding all draws times all groups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from fleetrisk.models.bayes.likelihood import IntegratedLikelihood, Observations
from fleetrisk.models.ordinal.design import blocks

_MOST_CELLS = 4_000_000
_UNRELIABLE_PARETO_K = 0.7


class Criteria(NamedTuple):
    totals: dict[str, float]
    elpd_loo: np.ndarray
    """Of each group."""


def pointwise(data: Observations, spacing: float, draws: np.ndarray) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    """For runs of groups: log-likelihoods by draw and group, the mean conditional one, and the mean effects."""
    for groups in blocks(0, data.groups, max(1, _MOST_CELLS // len(draws))):
        part = data.of_groups(groups)
        likelihood = IntegratedLikelihood(part, spacing)
        logliks, conditional, effects = np.empty((len(draws), part.groups)), 0.0, np.zeros((data.scales, part.groups))
        for draw, params in enumerate(draws):
            logliks[draw], given_effects, mean_effects = likelihood.by_group(params)
            conditional += given_effects
            effects += mean_effects
        yield logliks, conditional / len(draws), effects / len(draws)


def information_criteria(data: Observations, spacing: float, draws: np.ndarray, efficiency: float) -> Criteria:
    """The deviance is conditional on the group effects, as WinBUGS has it. They are averaged out, not sampled."""
    from arviz_stats.base import array_stats

    mean_deviance, effects, columns = 0.0, [], []
    for logliks, conditional, mean_effects in pointwise(data, spacing, draws):
        mean_deviance -= 2 * conditional
        effects.append(mean_effects)
        by_group = np.ascontiguousarray(logliks.T)
        log_weights, pareto_k = array_stats.psislw(by_group, r_eff=efficiency)  # it negates them itself
        fitted = logsumexp(by_group, axis=1) - np.log(len(draws))
        columns.append([fitted, by_group.var(axis=1), logsumexp(log_weights + by_group, axis=1), pareto_k])
    fitted, variance, loo, pareto_k = np.hstack(columns)
    plugged_in = -2 * data.loglik_given(draws.mean(axis=0), np.hstack(effects))
    totals = {
        "dic": 2 * mean_deviance - plugged_in,
        "dbar": mean_deviance,
        "pd": mean_deviance - plugged_in,
        "waic": -2 * (fitted - variance).sum(),
        "p_waic": variance.sum(),
        "elpd_loo": loo.sum(),
        "elpd_loo_se": np.sqrt(len(loo) * loo.var(ddof=1)),
        "p_loo": (fitted - loo).sum(),
        "max_pareto_k": pareto_k.max(),
        "unreliable_groups": (pareto_k > _UNRELIABLE_PARETO_K).sum(),
    }
    return Criteria({name: float(value) for name, value in totals.items()}, loo)
