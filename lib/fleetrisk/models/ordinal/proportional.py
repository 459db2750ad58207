"""Tests of whether a predictor's slope is the same at every cut, and the choice of slopes to set free."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import chdtrc

from fleetrisk.models.ordinal.design import blocks
from fleetrisk.models.ordinal.diagnosis import undetermined
from fleetrisk.models.ordinal.fitting import Fitter, Solution
from fleetrisk.models.ordinal.inference import Errors, wald_test
from fleetrisk.models.ordinal.labels import some
from fleetrisk.models.ordinal.newton import inverse_information
from fleetrisk.models.ordinal.problems import Problem, announce
from fleetrisk.models.ordinal.thresholds import LinearCuts

FAMILY_ERROR = 0.05
_GROUPS_FOR_SANDWICH = 50
_COLUMNS = ["feature", "test", "statistic", "df", "p_value"]


def _by_feature(fitter: Fitter, columns: tuple[int, ...]) -> dict[str, list[int]]:
    spans = {name: [c for c in span if c in columns] for name, span in fitter.sample.design.spans.items()}
    return {name: span for name, span in spans.items() if span}


def _equal_slopes(
    positions: np.ndarray, params: np.ndarray, covariance: np.ndarray, degrees: int | None
) -> tuple[float, int, float]:
    """Wald's test that the parameters in each column of `positions` are equal."""
    contrast = np.diff(np.eye(len(params))[positions], axis=0).reshape(-1, len(params))
    return wald_test(contrast @ params, contrast @ covariance @ contrast.T, degrees)


def _freed(fitter: Fitter, errors: Errors, solution: Solution, columns: list[int]) -> tuple[str, float, int, float]:
    """Refits with these columns free. Likelihood ratios need independent, unweighted units; Wald's test does not."""
    wider = fitter.widen(solution, solution.form.freeing(columns))
    count = wider.form.size - solution.form.size
    name = "wald" if errors.sandwich else "likelihood_ratio"
    if wider.peak.status == "stopped" or (errors.sandwich and wider.peak.status == "unbounded"):
        return name, np.nan, count, np.nan
    if errors.sandwich:
        positions = wider.form.position[:, [1 + column for column in columns]]
        return name, *_equal_slopes(positions, wider.params, errors.covariance(fitter, wider), errors.degrees)
    statistic = max(2 * (wider.loglik - solution.loglik), 0.0)
    return name, statistic, count, float(chdtrc(count, statistic))


def refit_tests(fitter: Fitter, errors: Errors, solution: Solution) -> pd.DataFrame:
    parallel = solution.form.parallel
    spans = [("(all)", list(parallel)), *_by_feature(fitter, parallel).items()] if parallel else []
    return pd.DataFrame([(name, *_freed(fitter, errors, solution, span)) for name, span in spans], columns=_COLUMNS)


def choose_slopes(fitter: Fitter, errors: Errors, solution: Solution) -> Solution:
    """Frees the least parallel feature, one at a time, while its test passes Holm's bound.

    A feature can borrow another's departure, so those still in question are tested again after each step.
    """
    candidates = _by_feature(fitter, solution.form.parallel)
    remaining = len(candidates)
    while candidates:
        tests = {name: _freed(fitter, errors, solution, span) for name, span in candidates.items()}
        doubtful = {name: (p, -statistic / df) for name, (_, statistic, df, p) in tests.items() if p < FAMILY_ERROR}
        best = min(doubtful, key=doubtful.__getitem__, default=None)
        if best is None or doubtful[best][0] >= FAMILY_ERROR / remaining:
            break
        solution = fitter.solve(solution.form.freeing(candidates[best]))
        candidates = {name: candidates[name] for name in doubtful if name != best}
        remaining -= 1
    return solution


def brant_test(fitter: Fitter, errors: Errors, form: LinearCuts) -> pd.DataFrame:
    """Compares separate binary fits, one per cut. They have no group effect, so many groups become clusters."""
    sample, columns = fitter.sample, tuple(sorted(form.parallel + form.free))
    if not errors.sandwich and len(sample.group_labels) >= _GROUPS_FOR_SANDWICH:
        errors = Errors(sandwich=True, cluster=sample.group)
    binary = LinearCuts(1, form.columns, columns)
    splits = [replace(sample, level=(sample.level > cut).astype(np.int16)) for cut in range(form.cuts)]
    fitters = [replace(fitter, sample=split) for split in splits]
    fits = [each.solve_fixed(binary) for each in fitters]
    params = np.concatenate([fit.params for fit in fits])

    def stacked_scores() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        streams = [each.likelihood(binary, 0).unit_scores(fit.params) for each, fit in zip(fitters, fits, strict=True)]
        for parts in zip(*streams, strict=True):
            yield parts[0][0], np.vstack([scores for _, scores, _ in parts]), parts[0][2]

    meat = errors.meat(stacked_scores()) if errors.sandwich else _expected_score_products(fitter, fits)
    bread = block_diag(*(inverse_information(fit.hessian) for fit in fits))
    covariance = bread @ meat @ bread if all(fit.peak.status != "stopped" for fit in fits) else bread * np.nan
    unbounded = [undetermined(each, fit, np.eye(binary.size)) for each, fit in zip(fitters, fits, strict=True)]
    separated = set(binary.column_of[np.any(unbounded, axis=0)].tolist())
    positions = binary.size * np.arange(form.cuts)[:, None] + binary.position[:, 1:]
    spans = [("(all)", list(columns)), *_by_feature(fitter, columns).items()] if columns else []
    rows = [
        (name, "brant", *_equal_slopes(positions[:, span], params, covariance, errors.degrees)) for name, span in spans
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    blank = [not separated.isdisjoint(span) for _, span in spans]
    if any(blank):
        table.loc[blank, ["statistic", "p_value"]] = np.nan
        message = f"Brant's test is undefined for {some(table['feature'][blank].tolist())}: a binary fit is separated."
        announce([Problem("separation", f"{message} parallel_test() does not need those fits.")])
    return table


def _expected_score_products(fitter: Fitter, fits: list[Solution]) -> np.ndarray:
    """The covariance of the binary fits' scores, from Cov(y <= j, y <= k) = P_j (1 - P_k) for j <= k."""
    sample, binary = fitter.sample, fits[0].form
    products = np.zeros((len(fits), binary.size, len(fits), binary.size))
    for rows in blocks(0, len(sample)):
        block = sample.block(rows)
        x = np.vstack([np.ones((1, block.shape[1])), -block[list(binary.parallel)]])
        z = np.vstack([binary.at(fit.params, block) for fit in fits])
        (below, density), (above, _) = fitter.link.distribution(z), fitter.link.distribution(-z)
        for low, high in zip(*np.triu_indices(len(fits)), strict=True):
            product = (x * (sample.weight(rows) * density[low] / above[low] * density[high] / below[high])) @ x.T
            products[low, :, high] += product
            if low != high:
                products[high, :, low] += product
    return products.reshape(len(fits) * binary.size, -1)
