"""The sample before any model: each category's share of severe rows, and which columns say the same."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from scipy.stats.contingency import expected_freq

from fleetrisk.evaluate.loop import Dataset
from fleetrisk.models.cart.columns import reading_order
from fleetrisk.prepare.encoding import MAX_CATEGORIES, as_categories, as_numbers

BANDS = 5
"""A number with more values than this is cut into bands of about equal size."""


def _bands(numbers: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's band, with missing values last, and the bands' names."""
    known = numbers[~np.isnan(numbers)]
    values = starts = np.unique(known)
    if len(values) > BANDS:
        # The lowest band ends at the first quantile above it, so that a mostly constant column still has two.
        above = values.searchsorted(np.quantile(known, np.arange(1, BANDS) / BANDS, method="lower"), side="right")
        starts = values[np.unique(np.r_[0, above.clip(max=len(values) - 1)])]
    spans = [(values[first], values[end - 1]) for first, end in pairwise([*values.searchsorted(starts), len(values)])]
    names = [f"{low:.6g}" if low == high else f"{low:.6g} to {high:.6g}" for low, high in spans]
    return np.where(np.isnan(numbers), len(names), starts.searchsorted(numbers, side="right") - 1), names


def _categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    values = as_categories(column)
    common = sorted(values.value_counts().nlargest(MAX_CATEGORIES).index, key=reading_order)
    codes = values.set_categories(common).codes
    return np.where(codes < 0, len(common) + (values.codes < 0), codes), [*common, "(rarer values)"]


def by_category(data: Dataset, factor_of: dict[str, str]) -> pd.DataFrame:
    rows = []
    for feature, factor in factor_of.items():
        column = data.frame[feature]
        codes, names = _bands(as_numbers(column)) if pd.api.types.is_numeric_dtype(column) else _categories(column)
        counts, weighed = (
            np.bincount(2 * codes + data.target, weights, 2 * len(names) + 2).reshape(-1, 2)
            for weights in (None, data.weights)
        )
        rows += [
            (factor, feature, name, int(mild + severe), int(severe), weight[1] / weight.sum())
            for name, (mild, severe), weight in zip([*names, "(missing)"], counts, weighed, strict=True)
            if mild + severe
        ]
    return pd.DataFrame(rows, columns=["factor", "feature", "category", "rows", "severe", "share_severe"])


def cramers_v(first: np.ndarray, second: np.ndarray) -> float:
    """Of two columns of codes, with Bergsma's correction, as many categories would otherwise inflate it."""
    width = second.max() + 1
    counts = np.bincount(first * width + second, minlength=(first.max() + 1) * width).reshape(-1, width)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    rows, free, expected = len(first), np.array(counts.shape) - 1, expected_freq(counts)
    excess = ((counts - expected) ** 2 / expected).sum() / rows - free.prod() / (rows - 1)
    room = (free - free**2 / (rows - 1)).min()
    return float(np.sqrt(np.clip(excess / room, 0, 1))) if room > 0 else 0.0


def correlation_screen(values: np.ndarray, features: list[str], categorical: list[int], limit: float) -> pd.DataFrame:
    """Every pair of encoded columns. Of a pair over the limit the later is dropped, unless the earlier already is."""
    codes = [
        np.nan_to_num(column + 1).astype(np.intp) if place in categorical else _bands(column)[0]
        for place, column in enumerate(values.T)
    ]
    rows, dropped = [], set[str]()
    for (first, one), (second, other) in combinations(zip(features, codes, strict=True), 2):
        strength = cramers_v(one, other)
        if drops := strength > limit and not dropped & {first, second}:
            dropped.add(second)
        rows.append((first, second, strength, drops))
    return pd.DataFrame(rows, columns=["first", "second", "cramers_v", "drops_second"])
