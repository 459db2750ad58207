"""Finds the groups of columns that are shares of one whole."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LinearRegression

from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, ratio_name

TOLERANCE = 0.025
"""Of a family's sum: five shares may each have been rounded to two decimals."""
_UNNAMED_TOLERANCE = 2e-3
_ROWS = 2000
_LEAST_ROWS = 8
"""In fewer, columns may sum to 1 by chance."""


def are_shares(values: np.ndarray) -> np.ndarray:
    """Marks the columns that are known somewhere, and nowhere outside [0, 1]."""
    return ~((values < 0) | (values > 1 + 1e-6)).any(axis=0) & ~np.isnan(values).all(axis=0)


def sums_to_one(values: np.ndarray, tolerance: float = TOLERANCE) -> bool:
    """In the rows that have all these columns, of which there must be one."""
    sums = values.sum(axis=1)
    known = sums[~np.isnan(sums)]
    return len(known) > 0 and bool(np.abs(known - 1).max() <= tolerance)


def find_families(values: np.ndarray, names: Sequence[object], candidates: np.ndarray) -> list[list[int]]:
    """Our own ratios by name, even with members left out, and any other columns that sum to 1."""
    free = {int(place) for place in candidates[are_shares(values[:, candidates])]}
    places = {name: place for place, name in enumerate(names) if place in free}
    found = []
    for family in FAMILIES:
        for measure in MEASURES:
            members = [places[name] for c in family.conditions if (name := ratio_name(c, measure)) in places]
            if len(members) > 1 and np.nansum(values[:, members], axis=1).max() <= 1 + TOLERANCE:
                found.append(members)
                free -= set(members)
    free = {place for place in free if np.nanmin(values[:, place]) < np.nanmax(values[:, place])}
    while len(values) >= _LEAST_ROWS and len(free) > 1 and (more := _unnamed(values, np.array(sorted(free)))):
        found += more
        free -= {place for members in more for place in members}
    return found


def _unnamed(values: np.ndarray, columns: np.ndarray) -> list[list[int]]:
    """Non-negative weights that add the columns up to 1 are equal within a family, so they sort it together."""
    sample = values[:: -(-len(values) // _ROWS), columns]
    means = np.nanmean(values[:, columns], axis=0)
    # A family is unknown as a whole, and its means sum to 1 as well.
    sample = np.where(np.isnan(sample), means, sample)
    weights = LinearRegression(positive=True, fit_intercept=False).fit(sample, np.ones(len(sample))).coef_
    order = np.argsort(-weights, kind="stable")[: (weights > 1e-6).sum()]
    found, start = [], 0
    while start < len(order) - 1:
        errors = np.abs(sample[:, order[start:]].cumsum(axis=1) - 1).max(axis=0)
        members = sorted(columns[order[start : start + errors.argmin() + 1]].tolist())
        if len(members) > 1 and sums_to_one(values[:, members], _UNNAMED_TOLERANCE):
            found.append(members)
            start += len(members)
        else:
            start += 1
    return found
