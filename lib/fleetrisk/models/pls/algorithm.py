"""The PLS algorithm with path weighting, in one or two stages. Every array's first axis runs over samples."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fleetrisk.models.pls.moments import Sample
from fleetrisk.models.pls.structure import Structure

# A variance, or a share of variance left unexplained, below this is rounding error.
NEGLIGIBLE = 1e-9
# Keeps one singular sample from stopping its whole batch; `Faults` records it.
_RIDGE = 1e-13
# An indicator whose loading is under this share of its block's largest is too weak to give the score its sign.
_WEAK_LOADING = 0.5


class Fault(IntEnum):
    NONE = 0
    CONSTANT = 1
    COLLINEAR_INDICATORS = 2
    UNRELATED = 3
    COLLINEAR_PREDICTORS = 4
    NOT_CONVERGED = 5


class Faults:
    """The first thing that went wrong in each sample, and in which construct."""

    def __init__(self, samples: int) -> None:
        self.kind, self.construct = np.zeros((2, samples), int)

    def note(self, kind: Fault, where: np.ndarray, constructs: np.ndarray | list[int]) -> None:
        """`where` has a row per sample, and a column for each of `constructs`."""
        new = where.any(axis=1) & (self.kind == Fault.NONE)
        self.kind[new], self.construct[new] = kind, np.asarray(constructs)[where[new].argmax(axis=1)]


class Settings(NamedTuple):
    refit_weights: bool
    max_iter: int
    tol: float


@dataclass(frozen=True)
class Estimate:
    """Items are the indicators, then the products of the first stage's scores."""

    first_weights: np.ndarray
    weights: np.ndarray
    """On standardised items, for scores of variance 1."""
    correlation: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    iterations: np.ndarray


def estimate(
    structure: Structure, sample: Sample, counts: np.ndarray, settings: Settings, like: Estimate | None = None
) -> tuple[Estimate, Faults]:
    """Fits each row of `counts`. With `like`, every score takes the sign that agrees with that fit's score."""
    faults, first = Faults(len(counts)), structure.first_stage
    mean, sd, correlation = _standardise(first, sample.moments(counts), faults)
    # Equal weights would cancel two indicators that are each other's opposite.
    leaders = np.array([block.start for block in first.blocks])[first.owner]
    start = np.where(correlation[:, leaders, np.arange(len(leaders))] < 0, -1.0, 1.0)
    weights, iterations = _iterate(first, correlation, start, settings, faults)
    weights = first_weights = _orient(first, correlation, weights, like)
    if structure.factors:
        moments = sample.moments(counts, scoring(first, first_weights, mean, sd))
        mean, sd, correlation = _standardise(structure, moments, faults)
        weights = np.pad(weights, ((0, 0), (0, len(structure.factors))), constant_values=1)
        if settings.refit_weights:
            refitted, more = _iterate(structure, correlation, weights, settings, faults)
            weights, iterations = _agreeing(structure, correlation, refitted, weights), np.maximum(iterations, more)
    scores = score_correlation(structure, correlation, weights)
    for target, sources in structure.predictors.items():
        faults.note(Fault.COLLINEAR_PREDICTORS, _singular(inverse_of(scores, sources)), [target])
    return Estimate(first_weights, weights, correlation, mean, sd, iterations), faults


def scoring(structure: Structure, weights: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The matrix that takes a 1 and the items to scores of mean 0 and variance 1."""
    slopes = (weights / sd)[:, :, None] * structure.membership
    return np.concatenate([-mean[:, None] @ slopes, slopes], axis=1)


def score_correlation(structure: Structure, correlation: np.ndarray, weights: np.ndarray) -> np.ndarray:
    outer = _unit_variance(structure, correlation, weights)[:, :, None] * structure.membership
    return outer.mT @ correlation @ outer


def loadings(structure: Structure, correlation: np.ndarray, weights: np.ndarray) -> np.ndarray:
    same_block = structure.owner[:, None] == structure.owner
    return ((correlation * same_block) @ weights[:, :, None])[:, :, 0]


def regressions(structure: Structure, scores: np.ndarray, targets: list[int] | None = None) -> np.ndarray:
    """Standardised coefficients at [source, target], from the scores' correlations."""
    coefficients = np.zeros_like(scores)
    for target, sources in structure.predictors.items():
        if targets is None or target in targets:
            solved = np.linalg.solve(_among(scores, sources), scores[:, sources, target, None])
            coefficients[:, sources, target] = solved[:, :, 0]
    return coefficients


def inverse_of(correlation: np.ndarray, members: np.ndarray | slice) -> np.ndarray:
    """Its diagonal holds the members' variance inflation factors."""
    return np.linalg.inv(_among(correlation, members))


def _among(correlation: np.ndarray, members: np.ndarray | slice) -> np.ndarray:
    chosen = correlation[:, members][:, :, members]
    return chosen + _RIDGE * np.eye(chosen.shape[1])


def _singular(inverse: np.ndarray) -> np.ndarray:
    return np.abs(inverse).max(axis=(1, 2))[:, None] > 1 / NEGLIGIBLE


def _standardise(structure: Structure, moments: np.ndarray, faults: Faults) -> tuple[np.ndarray, ...]:
    rows = moments[:, :1, :1]
    mean = moments[:, :1, 1:] / rows
    covariance = (moments[:, 1:, 1:] - rows * mean.mT * mean) / np.maximum(rows - 1, 1)
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    faults.note(Fault.CONSTANT, variance < NEGLIGIBLE, structure.owner)
    sd = np.sqrt(np.where(variance < NEGLIGIBLE, 1, variance))
    correlation = covariance / sd[:, :, None] / sd[:, None]
    correlation[(variance < NEGLIGIBLE).any(axis=1)] = np.eye(sd.shape[1])
    return mean[:, 0], sd, correlation


def _variances(structure: Structure, correlation: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights * loadings(structure, correlation, weights)) @ structure.membership


def _unit_variance(structure: Structure, correlation: np.ndarray, weights: np.ndarray) -> np.ndarray:
    variances = np.maximum(_variances(structure, correlation, weights), NEGLIGIBLE**2)
    return weights / np.sqrt(variances)[:, structure.owner]


def _iterate(
    structure: Structure, correlation: np.ndarray, start: np.ndarray, settings: Settings, faults: Faults
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample stops when its own weights settle, so its answer does not depend on its batch."""
    owner, everyone = structure.owner, np.arange(len(structure.names))
    inverses = {construct: inverse_of(correlation, structure.blocks[construct]) for construct in structure.mode_b}
    for construct, inverse in inverses.items():
        faults.note(Fault.COLLINEAR_INDICATORS, _singular(inverse), [construct])
    composite = np.flatnonzero(structure.sizes > 1).tolist()

    weights, iterations = _unit_variance(structure, correlation, start), np.zeros(len(start), int)
    change, unrelated = np.zeros((len(start), len(everyone))), np.zeros((len(start), len(everyone)), bool)
    active = np.flatnonzero(faults.kind == Fault.NONE)
    for _ in range(settings.max_iter):
        items, old = correlation[active], weights[active]
        outer = old[:, :, None] * structure.membership
        with_scores = items @ outer
        scores = outer.mT @ with_scores
        # A construct's proxy: its predictors by regression, and what it predicts by correlation.
        inner = regressions(structure, scores, composite) + scores * structure.arrows.T
        new = np.einsum("sik,ski->si", with_scores, inner[:, :, owner])
        for construct, inverse in inverses.items():
            block = structure.blocks[construct]
            new[:, block] = (inverse[active] @ new[:, block, None])[:, :, 0]
        new[:, structure.sizes[owner] == 1] = 1
        unrelated[active] = _variances(structure, items, new) < NEGLIGIBLE**3
        new = np.where(unrelated[active][:, owner], old, new)
        new /= np.sqrt(_variances(structure, items, new))[:, owner]
        weights[active] = new = _agreeing(structure, items, new, old)
        change[active] = np.abs(new - old) @ structure.membership
        iterations[active] += 1
        active = active[change[active].sum(axis=1) >= settings.tol]
        if not len(active):
            break
    faults.note(Fault.UNRELATED, unrelated, everyone)
    restless = (change.sum(axis=1, keepdims=True) >= settings.tol) & (change == change.max(axis=1, keepdims=True))
    faults.note(Fault.NOT_CONVERGED, restless, everyone)
    return weights, iterations


def _agreeing(structure: Structure, correlation: np.ndarray, weights: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`weights`, with the sign that makes each score correlate positively with the score from `other`."""
    agreement = (weights * loadings(structure, correlation, other)) @ structure.membership
    return np.where(agreement[:, structure.owner] < 0, -weights, weights)


def _orient(structure: Structure, correlation: np.ndarray, weights: np.ndarray, like: Estimate | None) -> np.ndarray:
    if like is not None:
        items = len(structure.owner)
        return _agreeing(structure, like.correlation[:, :items, :items], weights, like.first_weights)
    loaded = loadings(structure, correlation, weights)
    signs = np.ones_like(weights)
    for block in structure.blocks:
        strength = np.abs(loaded[:, block])
        first_strong = np.argmax(strength >= _WEAK_LOADING * strength.max(axis=1, keepdims=True), axis=1)
        signs[:, block] = np.sign(np.take_along_axis(loaded[:, block], first_strong[:, None], axis=1))
    return weights * signs
