"""SHAP values of any model, from a few large batches of its predictions."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import RegularGridInterpolator

Model = Callable[[np.ndarray], np.ndarray]
"""One number for each row of a matrix."""
_BACKGROUND_DRAWS = 500
_CELLS_PER_BATCH = 2**21
_GRID_STEPS = 10


def typical_rows(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A small background: of many random draws, the one whose means and spreads are nearest the table's."""
    standard = (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-12)
    draws = rng.integers(len(values), size=(_BACKGROUND_DRAWS, count))
    drawn = standard[draws]
    misses = drawn.mean(axis=1) ** 2 + (drawn.std(axis=1) - 1) ** 2
    return values[draws[misses.sum(axis=1).argmin()]]


def shap_values(model: Model, rows: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By row and column. A row's values sum to its prediction less the background's mean prediction.

    From each background row, columns take the row's values in a random order, and again in the reverse order.
    That is exact where columns interact in pairs, and unbiased otherwise.
    """
    width = rows.shape[1]
    size = max(1, _CELLS_PER_BATCH // (2 * len(background) * (width + 1) * width))
    parts = []
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        turn = rng.random((len(batch), len(background), width)).argsort(axis=-1)
        turn = np.concatenate([turn, width - 1 - turn], axis=1)
        taken = turn[:, :, None] < np.arange(width + 1)[:, None]
        mixed = np.where(taken, batch[:, None, None], np.tile(background, (2, 1))[:, None])
        steps = np.diff(model(mixed.reshape(-1, width)).reshape(taken.shape[:-1]))
        parts.append(np.take_along_axis(steps, turn, axis=-1).mean(axis=1))
    return np.concatenate(parts)


def grid_rows(score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that span a score, in its order, and the share of all rows that lies nearest each."""
    distinct, first = np.unique(score.round(9), return_index=True)
    if len(distinct) > _GRID_STEPS:
        shares = np.r_[0.01, (np.arange(_GRID_STEPS - 2) + 0.5) / (_GRID_STEPS - 2), 0.99]
        # The evenly spaced points serve a score that is nearly always the same.
        wanted = np.quantile(score.round(9), shares, method="inverted_cdf")
        spare = np.linspace(0, len(distinct) - 1, _GRID_STEPS - len(set(wanted))).astype(int)
        first = first[np.union1d(distinct.searchsorted(wanted), spare)]
    nearest = np.searchsorted((score[first][1:] + score[first][:-1]) / 2, score)
    return first, np.bincount(nearest, minlength=len(first)) / len(score)


def shap_interaction(
    model: Model,
    values: np.ndarray,
    background: np.ndarray,
    columns: tuple[list[int], list[int]],
    scores: np.ndarray,
    new_scores: np.ndarray,
) -> np.ndarray:
    """What two blocks of `columns` add to a prediction together, beyond what each adds alone, for each new row.

    Each block acts through one score, given for the rows of `values` and for the new ones. The value is found on a
    grid of the two, with all other columns at the background's, and interpolated.
    """
    (first, first_shares), (second, second_shares) = map(grid_rows, scores.T)
    mixed = np.tile(background, (len(first), len(second), 1, 1))
    mixed[..., columns[0]] = values[first][:, None, None, columns[0]]
    mixed[..., columns[1]] = values[second][None, :, None, columns[1]]
    joint = model(mixed.reshape(-1, values.shape[1])).reshape(mixed.shape[:-1]).mean(axis=-1)
    joint -= first_shares @ joint
    joint -= (joint @ second_shares)[:, None]
    axes = scores[first, 0], scores[second, 1]
    within = new_scores.clip([axis[0] for axis in axes], [axis[-1] for axis in axes])
    return RegularGridInterpolator(axes, joint)(within)
