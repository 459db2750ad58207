"""Stand-ins for unknown numbers, since a network learns from whole rows."""

import numpy as np

_SWEEPS = 5


def without_gaps(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each gap takes a known value of its column, near a draw from its regression on the others.

    A mean in every gap would be learnt as a mode, and a value taken blindly would weaken the correlations.
    """
    unknown = np.isnan(numbers)
    filled = np.where(unknown, np.nan_to_num(np.fmax.reduce(numbers)), numbers)
    varying = np.flatnonzero(np.ptp(filled, axis=0) > 0)
    gappy = {at: unknown[:, place] for at, place in enumerate(varying) if unknown[:, place].any()}
    if not gappy:
        return filled
    mean, scale = np.nanmean(numbers[:, varying], axis=0), np.nanstd(numbers[:, varying], axis=0)
    scores = (numbers[:, varying] - mean) / scale
    for at, gaps in gappy.items():
        scores[gaps, at] = rng.choice(scores[~gaps, at], gaps.sum())
    ridge = np.eye(len(varying)) * max(len(varying) / len(scores), 1e-3)
    for _ in range(_SWEEPS):
        precision = np.linalg.inv(scores.T @ scores / len(scores) + ridge)
        for at, gaps in gappy.items():
            residuals = scores @ precision[at] / precision[at, at]
            scores[gaps, at] += rng.choice(residuals[~gaps], gaps.sum()) - residuals[gaps]
    for at, gaps in gappy.items():
        known = np.unique(numbers[~gaps, varying[at]])
        wanted = scores[gaps, at] * scale[at] + mean[at]
        filled[gaps, varying[at]] = known[np.searchsorted((known[1:] + known[:-1]) / 2, wanted)]
    return filled
