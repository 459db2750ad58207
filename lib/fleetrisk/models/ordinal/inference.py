"""Covariances, Wald tests, and the profile interval of the group standard deviation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.fitting import Fitter, Solution
from fleetrisk.models.ordinal.newton import Point, inverse_information, maximise


@dataclass(frozen=True)
class Errors:
    """How standard errors are made: from the model, or by a sandwich over units or clusters of them."""

    sandwich: bool = False
    survey: bool = False
    cluster: np.ndarray | None = None

    @property
    def degrees(self) -> int | None:
        """Degrees of freedom of clustered tests. Others are large-sample tests."""
        return None if self.cluster is None else int(self.cluster.max())

    def covariance(self, fitter: Fitter, solution: Solution) -> np.ndarray:
        bread = inverse_information(solution.hessian)
        if not self.sandwich:
            return bread
        with np.errstate(all="ignore"):
            meat = self.meat(fitter.likelihood(solution.form, solution.nodes).unit_scores(solution.params))
        return bread @ meat @ bread

    def meat(self, unit_scores: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
        """The variance of the total score. A frequency weight stands for that many independent units."""
        total, units = np.zeros(()), 0.0
        for index, (first_rows, scores, weight) in enumerate(unit_scores):
            if self.cluster is None:
                total = total + (scores * (weight**2 if self.survey else weight)) @ scores.T
                units += len(weight) if self.survey else weight.sum()
            else:
                if index == 0:
                    total = np.zeros((self.cluster.max() + 1, len(scores)))
                np.add.at(total, self.cluster[first_rows], (scores * weight).T)
        if self.cluster is not None:
            total, units = total.T @ total, len(total)
        return total * units / (units - 1) if units > 1 else total


def tail_of(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"level is {level}, but must lie between 0 and 1, such as 0.95.")
    return (1 - level) / 2


def wald_table(
    estimate: np.ndarray, error: np.ndarray, degrees: np.ndarray | int | None, level: float, widen: Any = 1.0
) -> pd.DataFrame:
    """`widen` stretches the error in p-values and intervals alone."""
    freedom = np.inf if degrees is None else degrees
    z = estimate / np.where(error > 0, error, np.nan)
    margin = -special.stdtrit(freedom, tail_of(level)) * error * widen
    p_value = 2 * special.stdtr(freedom, -np.abs(z) / widen)
    columns = {"estimate": estimate, "std_error": error, "z": z, "p_value": p_value}
    return pd.DataFrame(columns | {"ci_low": estimate - margin, "ci_high": estimate + margin})


def wald_test(contrasts: np.ndarray, covariance: np.ndarray, degrees: int | None) -> tuple[float, int, float]:
    """The statistic, its degrees of freedom and p-value, for the hypothesis that all contrasts are 0."""
    count = len(contrasts)
    if not np.isfinite(covariance).all() or (degrees is not None and count > degrees):
        return np.nan, count, np.nan
    statistic = float(contrasts @ inverse_information(-covariance) @ contrasts)
    if degrees is None:
        return statistic, count, float(special.chdtrc(count, statistic))
    left = degrees - count + 1  # Hotelling's correction, as the covariance rests on few clusters
    return statistic, count, float(special.fdtrc(count, left, statistic * left / (count * degrees)))


def log_wald_interval(estimate: float, variance: float, degrees: int | None, level: float) -> tuple[float, float]:
    if not estimate:
        return 0.0, np.nan
    with np.errstate(over="ignore"):
        factor = np.exp(-special.stdtrit(degrees or np.inf, tail_of(level)) * np.sqrt(variance) / estimate)
    return float(estimate / factor), float(estimate * factor)


def profile_interval(fitter: Fitter, solution: Solution, level: float) -> tuple[float, float]:
    """The standard deviations that a likelihood-ratio test at this level does not reject."""
    form, best, estimate = solution.form, solution.peak.point.value, solution.params[-1]
    likelihood, target = fitter.mixed(form, solution.nodes), -special.ndtri(tail_of(level))
    reach = fitter.reach(form, form.size)

    def root_deviance(sd: float, start: np.ndarray) -> tuple[float, float, np.ndarray]:
        """With its slope in sd, and the other parameters at their best."""
        slopes = []

        def held(params: np.ndarray) -> Point:
            point = fitter.objective(likelihood, np.append(params, sd), solution.stiffness)
            slopes.append(point.gradient[-1])
            return Point(point.value, point.gradient[:-1], point.hessian[:-1, :-1])

        peak = maximise(held, start, reach, 100 * fitter.tolerance, fitter.max_iter)
        root = np.sqrt(max(2 * (best - peak.point.value), 1e-12))
        return root, -slopes[-1] / root, peak.params

    def limit(sd: float, outside: float) -> float:
        """Newton's method on the root deviance, which is nearly straight, kept within a bracket."""
        inside, params = estimate, solution.params[:-1]
        for _ in range(40):
            root, slope, params = root_deviance(sd, params)
            inside, outside = (sd, outside) if root < target else (inside, sd)
            proposed = sd + (target - root) / slope if slope else np.nan
            if abs(root - target) < 1e-3:
                return float(proposed)
            if not min(inside, outside) < proposed < min(max(inside, outside), 3 * sd + 1):
                proposed = (inside + outside) / 2 if np.isfinite(outside) else 2 * sd
            sd = proposed
            if sd > 100:
                return np.inf
        return np.nan

    margin = target * np.sqrt(inverse_information(solution.hessian)[-1, -1]) if estimate else 0.3
    excludes_zero = 2 * (solution.loglik - solution.loglik_without_groups) > target**2
    low = limit(max(estimate - margin, estimate / 2), 0.0) if excludes_zero else 0.0
    return low, limit(estimate + min(margin, 1 + estimate), np.inf)
