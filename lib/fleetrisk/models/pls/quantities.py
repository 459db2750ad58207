"""What follows from estimates: paths, effects, simple slopes and HTMT. Every array's first axis runs over samples."""

import numpy as np

from fleetrisk.models.pls.algorithm import Estimate, regressions, score_correlation
from fleetrisk.models.pls.structure import Structure

EFFECTS = ("direct", "indirect", "total")
MODERATOR_LEVELS = (-1.0, 0.0, 1.0)


def score_sd(structure: Structure, fit: Estimate) -> np.ndarray:
    """An interaction keeps its product's spread, so that its path is the change in slope per SD of the moderator."""
    return np.c_[np.ones((len(fit.sd), structure.constructs)), fit.sd[:, len(structure.indicators) :]]


def path_matrix(structure: Structure, fit: Estimate, weights: np.ndarray | None = None) -> np.ndarray:
    """Coefficients at [source, target], under the fit's own weights or others."""
    scores = score_correlation(structure, fit.correlation, fit.weights if weights is None else weights)
    return regressions(structure, scores) / score_sd(structure, fit)[:, :, None]


def effects(structure: Structure, paths: np.ndarray) -> np.ndarray:
    """By each pair that a chain of paths joins, then by `EFFECTS`."""
    indirect = np.zeros_like(paths)
    for _ in range(len(structure.predictors) - 1):
        indirect = (paths + indirect) @ paths
    return np.stack([paths, indirect, paths + indirect], axis=-1)[:, structure.reaches]


def slope_terms(structure: Structure) -> list[tuple[int, int, int, int, float]]:
    """Source, moderator, target, interaction and the moderator's value, for each simple slope."""
    return [(*moderation, level) for moderation in structure.moderations for level in MODERATOR_LEVELS]


def structural(structure: Structure, paths: np.ndarray) -> dict[str, np.ndarray]:
    slopes = [paths[:, source, to] + at * paths[:, term, to] for source, _, to, term, at in slope_terms(structure)]
    return {
        "paths": paths[:, *structure.ends],
        "effects": effects(structure, paths).reshape(len(paths), -1),
        "slopes": np.reshape(slopes, (-1, len(paths))).T,
    }


def construct_pairs(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    earlier, later = np.triu_indices(structure.constructs, 1)
    return later, earlier


def htmt(structure: Structure, correlation: np.ndarray) -> np.ndarray:
    """Mean absolute correlation between two blocks, over the geometric mean of those within; 1 within a single item."""
    sizes = structure.sizes
    sums = structure.membership.T @ np.abs(correlation) @ structure.membership
    others = np.diagonal(sums, axis1=1, axis2=2) - sizes
    within = np.where(sizes > 1, np.maximum(others, 0) / np.maximum(sizes * (sizes - 1), 1), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = sums / np.outer(sizes, sizes) / np.sqrt(within[:, :, None] * within[:, None])
    return np.where(np.isfinite(ratio) & ~np.eye(len(sizes), dtype=bool), ratio, np.nan)
