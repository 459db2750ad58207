"""Finds the maximum of a linear-cuts likelihood: starting values, penalties, the group effect and its nodes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from fleetrisk.models.ordinal.likelihood import Likelihood
from fleetrisk.models.ordinal.links import Link
from fleetrisk.models.ordinal.mixed import MixedLikelihood
from fleetrisk.models.ordinal.newton import Peak, Point, inverse_information, maximise
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import LinearCuts

_PILOT_ROWS = 12_000
_FIRST_NODES = 10
_MOST_NODES = 160
_RUNAWAY_SD = 25.0
_STIFFNESSES = (1e1, 1e3, 1e5)
_NEGLIGIBLE_SD = 1e-4


@dataclass(frozen=True)
class Solution:
    """On the standardised scale. With groups, the last parameter is their standard deviation."""

    form: LinearCuts
    peak: Peak
    loglik: float
    hessian: np.ndarray
    """Of the likelihood and any ridge penalty, without the penalty on crossing."""
    stiffness: float
    crossed_rows: int
    nodes: int = 0
    nodes_suffice: bool = True
    loglik_without_groups: float = np.nan

    @property
    def params(self) -> np.ndarray:
        return self.peak.params


@dataclass(frozen=True)
class Fitter:
    sample: Sample
    link: Link
    alpha: float = 0.0
    nodes: int | None = None
    survey: bool = False
    max_iter: int = 100

    def likelihood(self, form: LinearCuts, nodes: int) -> Likelihood:
        return self.mixed(form, nodes) if nodes else Likelihood(self.sample, form, self.link)

    def mixed(self, form: LinearCuts, nodes: int) -> MixedLikelihood:
        return MixedLikelihood(self.sample, form, self.link, nodes, self.survey)

    def reach(self, form: LinearCuts, size: int) -> np.ndarray:
        return np.append(np.append(self.sample.spread, 1.0)[form.column_of], np.ones(size - form.size))

    @property
    def tolerance(self) -> float:
        """Near the rounding error of the log-likelihood, and far below anything that matters statistically."""
        return 2e-13 * self.sample.total_weight

    def solve(self, form: LinearCuts) -> Solution:
        fixed = self.solve_fixed(form)
        return fixed if self.sample.group is None else self._add_groups(fixed)

    def solve_fixed(self, form: LinearCuts) -> Solution:
        return self.climb(self.likelihood(form, 0), form.from_table(self._starting_table(form)))

    def _starting_table(self, form: LinearCuts) -> np.ndarray:
        """The level shares. A large sample starts from a parallel fit of a few of its rows, which saves two passes."""
        if len(self.sample) > 5 * _PILOT_ROWS:
            pilot = self.sample.thinned(len(self.sample) // _PILOT_ROWS)
            if np.bincount(pilot.level, minlength=form.cuts + 1).min() >= 20:
                parallel = LinearCuts(form.cuts, form.columns, tuple(sorted(form.parallel + form.free)))
                # Rare columns may separate so few rows, so the pilot has a little ridge.
                ridge = pilot.total_weight * (1e-3 + self.alpha / self.sample.total_weight)
                return parallel.table(replace(self, sample=pilot, alpha=ridge).solve_fixed(parallel).params)
        counts = np.bincount(self.sample.level, self.sample.weights)
        table = np.zeros((form.cuts, 1 + form.columns))
        table[:, 0] = self.link.quantile(np.cumsum(counts)[:-1] / counts.sum())
        return table

    def widen(self, solution: Solution, form: LinearCuts) -> Solution:
        """Refits with more slopes set free, from where `solution` ended."""
        if solution.nodes and not solution.params[-1]:
            return self.solve(form)
        start = np.append(form.from_table(solution.form.table(solution.params)), solution.params[solution.form.size :])
        return replace(self.climb(self.likelihood(form, solution.nodes), start), nodes=solution.nodes)

    def ridge(self, form: LinearCuts, params: np.ndarray) -> Point:
        """A column's free slopes share its penalty, so that setting it free does not shrink it more."""
        strength = np.zeros(len(params))
        strength[: form.size] = self.alpha * (form.column_of >= 0)
        strength[: form.cuts * form.per_cut] /= form.cuts
        return Point(-float(strength @ params**2) / 2, -strength * params, -np.diag(strength))

    def objective(self, likelihood: Likelihood, params: np.ndarray, stiffness: float) -> Point:
        with np.errstate(all="ignore"):  # a step too far gives no finite value, and is halved
            point = likelihood(params)
        return point.plus(self.ridge(likelihood.form, params)).plus(likelihood.crossing(params, stiffness)[0])

    def climb(self, likelihood: Likelihood, start: np.ndarray) -> Solution:
        """The maximum among parameters that keep every row's cuts in order, by a penalty that stiffens."""
        form, iterations = likelihood.form, 0
        for stiffness in _STIFFNESSES:
            objective = partial(self.objective, likelihood, stiffness=stiffness)
            peak = maximise(objective, start, self.reach(form, len(start)), self.tolerance, self.max_iter)
            start, iterations = peak.params, iterations + peak.iterations
            penalty, crossed_rows = likelihood.crossing(peak.params, stiffness)
            if not crossed_rows:
                break
        loglik = peak.point.value - penalty.value - self.ridge(form, peak.params).value
        hessian = self.objective(likelihood, peak.params, 0.0).hessian if crossed_rows else peak.point.hessian
        return Solution(form, peak._replace(iterations=iterations), loglik, hessian, stiffness, crossed_rows)

    def _add_groups(self, fixed: Solution) -> Solution:
        likelihood = self.mixed(fixed.form, self.nodes or _FIRST_NODES)
        start = np.append(1.1 * fixed.params, 0.8)
        while True:
            solution = replace(self.climb(likelihood, start), nodes=likelihood.nodes)
            if solution.params[-1] < 0:
                likelihood.modes *= -1
                solution = _mirrored(solution)
            runs_away = bool(solution.params[-1] > _RUNAWAY_SD)
            suffice = not runs_away if self.nodes else self._nodes_suffice(likelihood, solution)
            if suffice or likelihood.nodes > _MOST_NODES or runs_away:
                break
            start = solution.params
        gain = solution.peak.point.value - fixed.peak.point.value
        if solution.params[-1] < _NEGLIGIBLE_SD or (gain < self.tolerance and solution.peak.status != "stopped"):
            solution = replace(_with_zero_sd(fixed), nodes=solution.nodes)
        return replace(solution, nodes_suffice=suffice, loglik_without_groups=fixed.loglik)

    def _nodes_suffice(self, likelihood: MixedLikelihood, solution: Solution) -> bool:
        """Doubles the nodes, and sees whether that would move the estimates by a twentieth of a standard error."""
        likelihood.nodes *= 2
        params, form = solution.params, solution.form
        with np.errstate(all="ignore"):
            finer = likelihood.evaluate(params, with_hessian=False)
        pull = finer.plus(self.ridge(form, params)).plus(likelihood.crossing(params, solution.stiffness)[0]).gradient
        move = pull @ inverse_information(solution.peak.point.hessian) @ pull
        return bool(move < 0.05**2 and abs(finer.value - solution.loglik) < 0.05)


def _mirrored(solution: Solution) -> Solution:
    sign = np.append(np.ones(solution.form.size), -1.0)
    signs, point = np.outer(sign, sign), solution.peak.point
    point = Point(point.value, point.gradient * sign, point.hessian * signs)
    peak = solution.peak._replace(params=solution.params * sign, point=point)
    return replace(solution, peak=peak, hessian=solution.hessian * signs)


def _with_zero_sd(fixed: Solution) -> Solution:
    """At 0 the standard deviation is uncorrelated with all else. Its curvature here only keeps the matrix regular."""
    point = fixed.peak.point
    point = Point(point.value, np.append(point.gradient, 0.0), block_diag(point.hessian, -1.0))
    peak = fixed.peak._replace(params=np.append(fixed.params, 0.0), point=point)
    return replace(fixed, peak=peak, hessian=block_diag(fixed.hessian, -1.0))
