"""One chain of NUTS, by nutpie, in coordinates that the posterior's mode and curvature have made round."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fleetrisk import progress
from fleetrisk.errors import InputError
from fleetrisk.extras import require
from fleetrisk.models.bayes.density import Posterior
from fleetrisk.models.bayes.likelihood import IntegratedLikelihood, Observations
from fleetrisk.models.ordinal.estimator import blas_threads
from fleetrisk.models.ordinal.newton import Point, differenced_hessian, inverse_information, maximise
from fleetrisk.models.ordinal.problems import Problem
from fleetrisk.models.ordinal.quadrature import even_grid
from fleetrisk.parallel import Map

INTEGRATION_ERROR = 0.05
"""The most that a finer grid may change the log-likelihood. Draws would be reweighted by no more than 5%."""

_FINEST_SPACING = 0.01
_MOST_NODES = 200_000
_REFINEMENT = 0.75
_STATISTICS = {"diverging": "diverging", "energy": "energy", "depth": "tree_depth", "n_steps": "n_steps"}


@dataclass(frozen=True)
class Target:
    """All that a worker needs to run a chain."""

    posterior: Posterior
    spacing: float
    mode: np.ndarray
    root: np.ndarray
    """A square root of the covariance at the mode."""
    draws: int
    tune: int
    target_accept: float


class Chain(NamedTuple):
    values: np.ndarray
    statistics: dict[str, np.ndarray]


def _affordable(data: Observations, spacing: float) -> bool:
    return spacing >= _FINEST_SPACING and len(even_grid(spacing).nodes) ** data.scales <= _MOST_NODES


def sufficient_spacing(data: Observations, spacing: float, values: np.ndarray, error: float) -> float | None:
    """The first spacing from this one on that integrates well at all these parameters, if there is one."""

    def logliks(spacing: float) -> np.ndarray:
        likelihood = IntegratedLikelihood(data, spacing)
        return np.array([likelihood(params[: data.form.size + data.scales])[0] for params in values])

    coarse = logliks(spacing)
    for _ in range(8):
        fine = logliks(spacing * _REFINEMENT)
        if np.abs(fine - coarse).max() < error:
            return spacing
        spacing, coarse = spacing * _REFINEMENT, fine
        if not _affordable(data, spacing):
            break
    return None


def locate(posterior: Posterior) -> tuple[float, np.ndarray, np.ndarray]:
    """The grid's spacing, the mode, and the root of the covariance there."""
    data = posterior.data
    largest = np.bincount(data.group).max() if data.effect else 1
    spacing, mode = max(min(1.0, 3 / np.sqrt(largest)), _FINEST_SPACING), posterior.start()
    if not _affordable(data, spacing):
        raise InputError(
            f"A group effect on each of {data.scales} thresholds is too much to integrate with groups of up to "
            f"{largest} rows. Merge levels, or set group_effect='propensity'."
        )
    for _ in range(3):
        mode, covariance = _mode(posterior, IntegratedLikelihood(data, spacing), mode)
        scales = range(data.form.size, data.form.size + data.scales)
        # The integrand is steepest where a standard deviation is large, so the grid is judged there.
        far_out = [mode + 3 * covariance[scale] / np.sqrt(covariance[scale, scale]) for scale in scales]
        values = posterior.natural(np.array([mode, *far_out]))
        # Stricter than the check at the draws, as failing that one costs a second run.
        finer = sufficient_spacing(data, spacing, values, INTEGRATION_ERROR / 3) or spacing
        spacing, settled = finer, finer >= spacing * _REFINEMENT**2
        if settled:
            break
    return spacing, mode, np.linalg.cholesky(covariance)


def _mode(posterior: Posterior, likelihood: IntegratedLikelihood, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Roughly: it only shapes the sampler's coordinates. A little ridge keeps flat directions from spoiling them."""

    def point(position: np.ndarray) -> Point:
        value, gradient = posterior.log_density(likelihood, position)
        if not np.isfinite(value):
            return Point.zero(len(position), -np.inf)
        hessian = differenced_hessian(lambda at: posterior.log_density(likelihood, at)[1], position)
        return Point(value, gradient, hessian)

    with np.errstate(all="ignore"):
        peak = maximise(point, start, np.zeros(len(start)), tolerance=0.01, most_steps=30)
    return peak.params, inverse_information(peak.point.hessian - 0.01 * np.eye(len(start)))


def run_chain(job: tuple[int, int], targets: list[Target]) -> Chain:
    """A job names its target and seed, and gives the same draws on any worker."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    target, seed = targets[job[0]], job[1]
    posterior, size = target.posterior, len(target.mode)
    likelihood = IntegratedLikelihood(posterior.data, target.spacing)

    def log_density(round_position: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):  # nutpie takes a value that is not finite as a divergence
            value, gradient = posterior.log_density(likelihood, target.mode + target.root @ round_position)
            return value, gradient @ target.root

    model = from_pyfunc(
        size,
        lambda: log_density,
        lambda *_seeds: lambda position: {"position": position.copy()},
        [np.dtype(np.float64)],
        [(size,)],
        ["position"],
        # Wider than the posterior, so that R-hat can tell chains that have not met.
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).normal(0, 1.5, size),
    )
    with blas_threads(1):
        trace = nutpie.sample(
            model,
            draws=target.draws,
            tune=target.tune,
            chains=1,
            cores=1,
            seed=seed,
            target_accept=target.target_accept,
            save_warmup=False,
            progress_bar=False,
        )
        values = posterior.natural(target.mode + trace.posterior["position"].to_numpy()[0] @ target.root.T)
    return Chain(values, {ours: trace.sample_stats[theirs].to_numpy()[0] for theirs, ours in _STATISTICS.items()})


def run_all(targets: list[Target], seeds: list[list[int]], map: Map) -> list[tuple[Target, list[Chain], list[Problem]]]:
    """Every chain of every target. One whose draws went where its grid is too coarse is run again on a finer grid."""
    require("nutpie")
    targets, pending, inexact = list(targets), dict(enumerate(seeds)), set()
    chains: dict[int, list[Chain]] = {}
    for runs_left in (2, 1, 0):
        chains |= _run(targets, pending, map)
        for index in list(pending):
            target, needed = targets[index], _spacing_for(targets[index], chains[index])
            if needed is not None and needed < target.spacing and runs_left:
                targets[index] = replace(target, spacing=needed)
                continue
            del pending[index]
            if needed != target.spacing:
                inexact.add(index)
        if not pending:
            break
    message = (
        "The group effect grew too large to integrate accurately, so this posterior cannot be trusted. "
        "Use the default priors, or narrower ones."
    )
    return [
        (target, chains[index], [Problem("quadrature", message)] if index in inexact else [])
        for index, target in enumerate(targets)
    ]


def _run(targets: list[Target], seeds: dict[int, list[int]], map: Map) -> dict[int, list[Chain]]:
    jobs = [(index, seed) for index, own in seeds.items() for seed in own]
    chains: dict[int, list[Chain]] = {index: [] for index in seeds}
    with progress.step("Sampling chains") as update:
        for done, ((index, _), chain) in enumerate(zip(jobs, map(run_chain, jobs, targets), strict=True), 1):
            chains[index].append(chain)
            update(done, len(jobs))
    return chains


def _spacing_for(target: Target, chains: list[Chain]) -> float | None:
    """Judged at draws whose group standard deviations run from the lowest to the 99th percentile."""
    data, values = target.posterior.data, np.vstack([chain.values for chain in chains])
    by_scale = np.argsort(values[:, data.form.size : data.form.size + data.scales], axis=0)
    picked = by_scale[np.linspace(0, 0.99 * (len(values) - 1), 12).astype(int)].ravel()
    return (
        sufficient_spacing(data, target.spacing, values[picked], INTEGRATION_ERROR) if data.scales else target.spacing
    )
