"""How each estimate's information is shared among groups, which decides its degrees of freedom."""

import numpy as np

from fleetrisk.models.pls import quantities
from fleetrisk.models.pls.algorithm import inverse_of, score_correlation, scoring
from fleetrisk.models.pls.moments import BLOCK_ROWS, with_products
from fleetrisk.models.pls.resampling import Fitted


def effective_groups(fitted: Fitted, values: np.ndarray, group: np.ndarray, lost: list[int]) -> dict[str, np.ndarray]:
    """By table: one over the sum of the groups' squared shares of leverage, and at most the groups less one.

    It is missing where most of the leverage lies in one of the `lost` groups, without which there is no fit.
    """
    structure = fitted.structure
    shares = _shares(fitted, values, group)
    counts = np.minimum(1 / (shares**2).sum(axis=1), shares.shape[1] - 1)
    counts[(shares[:, lost] > 0.5).any(axis=1)] = np.nan
    of_score, of_path, of_slope = np.split(counts, np.cumsum([len(structure.names), len(structure.paths)]))

    # A chain of paths is as thinly supported as its weakest link.
    joined = structure.reaches | np.eye(len(structure.names), dtype=bool)
    sources, targets = structure.ends
    of_effect = []
    for source, target in np.argwhere(structure.reaches):
        on_route, direct = joined[source, sources] & joined[targets, target], (sources == source) & (targets == target)
        links = (direct, on_route & ~direct, on_route)
        of_effect += [of_path[chosen].min(initial=shares.shape[1] - 1) for chosen in links]
    one, other = quantities.construct_pairs(structure)
    of_indicator = of_score[structure.first_stage.owner]
    return {
        "paths": of_path,
        "effects": np.array(of_effect),
        "slopes": of_slope,
        "weights": of_indicator,
        "loadings": of_indicator,
        "htmt": np.minimum(of_score[one], of_score[other]),
    }


def _shares(fitted: Fitted, values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """A row for each score, path and simple slope, and a column for each group."""
    structure, _, fit = fitted
    count = len(structure.indicators)
    first = scoring(structure.first_stage, fit.first_weights, fit.mean[:, :count], fit.sd[:, :count])[0]
    influence = _contrasts(fitted) @ scoring(structure, fit.weights, fit.mean, fit.sd)[0].T
    sums = np.zeros((len(influence), group.max() + 1))
    order = np.argsort(group, kind="stable")
    for start in range(0, len(order), BLOCK_ROWS):
        rows = order[start : start + BLOCK_ROWS]
        squares = (influence @ with_products(values.take(rows, axis=0).T, first, structure.factors)) ** 2
        present, starts = np.unique(group[rows], return_index=True)
        sums[:, present] += np.add.reduceat(squares, starts, axis=1)
    return sums / sums.sum(axis=1, keepdims=True)


def _contrasts(fitted: Fitted) -> np.ndarray:
    """The combinations of standardised scores by which a row's outcome moves each estimate."""
    structure, _, fit = fitted
    scores, sd = score_correlation(structure, fit.correlation, fit.weights), quantities.score_sd(structure, fit)[0]
    partial: dict[tuple[int, int], np.ndarray] = {}
    for target, sources in structure.predictors.items():
        rows = np.zeros((len(sources), len(sd)))
        rows[:, sources] = inverse_of(scores, sources)[0] / sd[sources, None]
        partial |= {(source, target): row for source, row in zip(sources, rows, strict=True)}
    slopes = [
        partial[source, to] + at * partial[term, to] for source, _, to, term, at in quantities.slope_terms(structure)
    ]
    return np.array([*np.eye(len(sd)), *(partial[path] for path in structure.paths), *slopes])
