"""Checks of a fit against outcomes simulated from it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import kstwo

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.design import blocks
from fleetrisk.models.ordinal.fitted import Fitted
from fleetrisk.models.ordinal.labels import read_outcome
from fleetrisk.models.ordinal.links import per_level
from fleetrisk.models.ordinal.sample import Sample

_MOST_REPEATED_ROWS = 1_000_000


class FitCheck(NamedTuple):
    tests: pd.DataFrame
    """uniformity, dispersion and level_frequencies: statistic, the middle 95% of it under the model, and p-value."""
    frequencies: pd.DataFrame
    """Each level's observed share beside its simulated mean and middle 95%."""
    residuals: pd.DataFrame
    """`row` of X, its expected level counted from 0, and its residual: uniform on [0, 1] under the model."""


def check_training(
    sample: Sample, fitted: Fitted, survey: bool, simulations: int, rng: np.random.Generator
) -> FitCheck:
    # Given one draw of the group effects from their posterior, rows are independent, however large the groups.
    effect = np.zeros(len(sample))
    if sample.group is not None:
        effect = rng.normal(fitted.group_effects[2], fitted.group_effects[1])[sample.group]
    parts = [
        fitted.cumulative(sample.design.block(sample.columns, rows), effect[rows], np.zeros(1))
        for rows in blocks(0, len(sample))
    ]
    rows, weight = _units(sample, survey, rng)
    given = np.arange(sample.given_rows)[sample.order][rows]
    levels = [sample.levels[place] for place in sample.present]
    return _check(np.hstack(parts)[:, rows], sample.level[rows], weight, given, levels, simulations, rng)


def check_held_out(fitted: Fitted, X: Any, y: Any, unseen: str, simulations: int, rng: np.random.Generator) -> FitCheck:
    """New rows differ from the fit by its own error too, so each simulation draws its parameters anew."""
    columns, count = fitted.design.read(X, unseen)
    if not count:
        raise InputError("X has no rows, so there is nothing to check.")
    level, x = read_outcome(y, fitted.levels, count)[0], fitted.design.block(columns, slice(0, count))

    def cumulative(params: np.ndarray) -> np.ndarray:
        model, chances = replace(fitted, params=params), np.zeros((len(fitted.levels), count))
        chances[fitted.present] = per_level(model.cumulative(x, np.zeros(1), np.full(1, abs(model.group_sd))))
        return np.minimum(chances.cumsum(axis=0), 1)[:-1]

    truths = None
    if fitted.covariance is not None and not fitted.loose:
        covariance = fitted.covariance.copy()
        if fitted.group_labels and not fitted.group_sd:
            covariance[-1] = covariance[:, -1] = 0
        truths = map(cumulative, rng.multivariate_normal(fitted.params, covariance, simulations, check_valid="ignore"))
    weight = np.full(count, 1 / count)
    return _check(cumulative(fitted.params), level, weight, np.arange(count), fitted.levels, simulations, rng, truths)


def _check(
    cumulative: np.ndarray,
    level: np.ndarray,
    weight: np.ndarray,
    rows: np.ndarray,
    labels: list[Any],
    simulations: int,
    rng: np.random.Generator,
    truths: Iterable[np.ndarray] | None = None,
) -> FitCheck:
    """`truths` are what to simulate from, where that is not `cumulative` itself."""
    expected, expected_shares = (1 - cumulative).sum(axis=0), cumulative @ weight
    size = 1 / (weight @ weight)

    edges, each = np.pad(cumulative, ((1, 1), (0, 0)), constant_values=(0, 1)), np.arange(len(level))

    def uniformity(levels: np.ndarray) -> tuple[np.ndarray, float]:
        """The residuals, and their Kolmogorov-Smirnov distance from uniform."""
        residual = edges[levels, each] + rng.random(len(levels)) * (edges[levels + 1, each] - edges[levels, each])
        order = np.argsort(residual)
        ahead = np.cumsum(weight[order]) - residual[order]
        return residual, max(ahead.max(), (weight[order] - ahead).max())

    def measure(levels: np.ndarray) -> np.ndarray:
        shares = np.bincount(levels, weight, len(labels))
        distance = size * (np.cumsum(shares)[:-1] - expected_shares) ** 2 @ per_level(expected_shares)[:-1]
        return np.array([np.square(levels - expected) @ weight, distance, *shares])

    observed, measures, distances = measure(level), [], []
    for truth in repeat(cumulative, simulations) if truths is None else truths:
        drawn = (rng.random(len(level)) > truth).sum(axis=0)
        measures.append(measure(drawn))
        if truths is not None:
            distances.append(uniformity(drawn)[1])
    simulated = np.array(measures)
    mean, (low, high) = simulated.mean(axis=0), np.quantile(simulated, [0.025, 0.975], axis=0)
    above = (1 + (simulated >= observed).sum(axis=0)) / (1 + simulations)
    below = (1 + (simulated <= observed).sum(axis=0)) / (1 + simulations)

    residual, distance = uniformity(level)
    if distances:
        null = (
            *np.quantile(distances, [0.025, 0.975]),
            (1 + (np.array(distances) >= distance).sum()) / (1 + simulations),
        )
    else:
        null = *kstwo.ppf([0.025, 0.975], round(size)), kstwo.sf(distance, round(size))
    ratios = np.array([observed[0], low[0], high[0]]) / max(mean[0], 1e-300)
    tests = [
        ("uniformity", distance, *null),
        ("dispersion", *ratios, min(1.0, 2 * min(above[0], below[0]))),
        ("level_frequencies", observed[1], low[1], high[1], above[1]),
    ]
    shares = {"level": labels, "observed": observed[2:], "expected": mean[2:], "low": low[2:], "high": high[2:]}
    residuals = {"row": rows, "expected": expected, "residual": residual}
    return FitCheck(
        pd.DataFrame(tests, columns=["check", "statistic", "low", "high", "p_value"]),
        pd.DataFrame(shares),
        pd.DataFrame(residuals).sort_values("row", kind="stable", ignore_index=True),
    )


def _units(sample: Sample, survey: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The row and share of each independent outcome. A row with a count stands for that many outcomes."""
    rows, weight = np.arange(len(sample)), sample.weight(slice(0, len(sample)))
    if sample.weights is None or survey or (weight % 1).any():
        return rows, weight / weight.sum()
    kept = min(1.0, _MOST_REPEATED_ROWS / weight.sum())
    rows = np.repeat(rows, rng.binomial(weight.astype(np.int64), kept))
    return rows, np.full(len(rows), 1 / len(rows))
