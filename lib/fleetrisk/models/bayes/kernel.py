"""The compiled inner loops of the integrated likelihood. Arrays have a row per node, so that loops are long."""

import math

import numpy as np

from fleetrisk.compiled import compiled
from fleetrisk.models.ordinal.links import FAR
from fleetrisk.models.ordinal.normal import FAST, between, exp_below_zero

_NARROWEST = 1e-9
"""A level squeezed narrower than this would get a probability of rounding error, perhaps below 0."""


@compiled(fastmath=FAST, error_model="numpy")
def fill_terms(
    propensity: np.ndarray,
    gaps: np.ndarray,
    level: np.ndarray,
    top_level: int,
    shifts: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Each row's `between` at each node, where the propensity is shifted and the gaps are multiplied."""
    upper, lower = bounds[0], bounds[1]
    for node in range(len(shifts)):
        shift = shifts[node]
        for i in range(len(level)):
            upper[i] = (level[i] == top_level) * FAR - propensity[i] - shift
            lower[i] = -FAR * (level[i] == 0) - propensity[i] - shift
        for k in range(len(gaps)):
            factor = factors[k, node]
            for i in range(len(level)):
                gap = gaps[k, i] * factor + _NARROWEST
                upper[i] += (level[i] > k) * gap
                lower[i] += (level[i] > k + 1) * gap
        mass, log_scale, d_upper, d_lower = terms[0, node], terms[1, node], terms[2, node], terms[3, node]
        for i in range(len(level)):
            mass[i], log_scale[i], d_upper[i], d_lower[i] = between(upper[i], lower[i])


@compiled(fastmath=FAST, error_model="numpy")
def integrate(
    terms: np.ndarray,
    group: np.ndarray,
    weights: np.ndarray,
    logs: np.ndarray,
    posterior: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Each node's posterior weight in each group, and the group's likelihood as totals[0] * exp(totals[1]).

    Masses are multiplied, as a logarithm per row and node would cost more than all else.
    """
    total, highest = totals[0], totals[1]
    for g in range(len(total)):
        total[g], highest[g] = 0.0, -FAR
    for node in range(len(weights)):
        product, log_sum, mass, log_scale = posterior[node], logs[node], terms[0, node], terms[1, node]
        for g in range(len(total)):
            product[g], log_sum[g] = 1.0, 0.0
        for i in range(len(group)):
            g = group[i]
            running = product[g] * mass[i]
            if running < 1e-50:
                log_sum[g] += math.log(running)
                running = 1.0
            product[g] = running
            log_sum[g] += log_scale[i]
        for g in range(len(total)):
            highest[g] = log_sum[g] if log_sum[g] > highest[g] else highest[g]
    for node in range(len(weights)):
        product, log_sum, weight = posterior[node], logs[node], weights[node]
        for g in range(len(total)):
            product[g] *= weight * exp_below_zero(log_sum[g] - highest[g])
            total[g] += product[g]
    for node in range(len(weights)):
        product = posterior[node]
        for g in range(len(total)):
            product[g] /= total[g]


@compiled(fastmath=FAST | {"reassoc"}, error_model="numpy")
def pull_back(
    terms: np.ndarray,
    posterior: np.ndarray,
    group: np.ndarray,
    level: np.ndarray,
    gaps: np.ndarray,
    factors: np.ndarray,
    by_row: np.ndarray,
    by_node: np.ndarray,
) -> None:
    """Adds up derivatives, by row and by node: first in the propensity, then in the log of each gap."""
    for node in range(len(posterior)):
        d_upper, d_lower, share = terms[2, node], terms[3, node], terms[0, node]
        for i in range(len(level)):
            share[i] = posterior[node, group[i]]
        total = 0.0
        for i in range(len(level)):
            pull = share[i] * (d_upper[i] + d_lower[i])
            by_row[0, i] -= pull
            total -= pull
        by_node[0, node] = total
        for k in range(len(gaps)):
            total, factor = 0.0, factors[k, node]
            for i in range(len(level)):
                pull = share[i] * gaps[k, i] * factor * ((level[i] > k) * d_upper[i] + (level[i] > k + 1) * d_lower[i])
                by_row[1 + k, i] += pull
                total += pull
            by_node[1 + k, node] = total
