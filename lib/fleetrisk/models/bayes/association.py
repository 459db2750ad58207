"""How alike the outcomes of one group are, once the predictors have had their say."""

from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.models.ordinal.fitting import Fitter
from fleetrisk.models.ordinal.inference import wald_table
from fleetrisk.models.ordinal.links import LINKS
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import LinearCuts

SIGNIFICANCE = 0.01
_FEWEST_GROUPS = 30


def within_group_association(sample: Sample) -> dict[str, Any]:
    """The correlation between two rows of a group, of an ordered probit's residuals and of the levels themselves."""
    usable, _ = sample.usable_columns(allow_collinear=True)
    form = LinearCuts(sample.cuts, len(sample.design.terms), usable)
    fitter = Fitter(sample, LINKS["probit"], alpha=1.0)  # enough to keep separated or collinear slopes finite
    likelihood, params = fitter.likelihood(form, 0), fitter.solve_fixed(form).params
    intervals = (fitter.link.interval(*likelihood.rows(span).bounds(params)) for span in likelihood.spans())
    residual = np.concatenate([-(at.d_upper + at.d_lower) for at in intervals])
    weight, starts = sample.weight(slice(0, len(sample))), sample.starts[:-1]
    shared = int((np.add.reduceat(weight, starts) > 1).sum()) if sample.group is not None else 0
    correlation, error, raw = np.nan, np.nan, np.nan
    if shared >= _FEWEST_GROUPS:
        correlation, error = _pair_correlation(residual, weight, starts)
        raw = _pair_correlation(sample.level.astype(float), weight, starts)[0]
    test = wald_table(np.array([correlation]), np.array([error]), max(shared - 1, 1), 0.95).iloc[0]
    direction = ("negative" if correlation < 0 else "positive") if test["p_value"] < SIGNIFICANCE else "none"
    return {
        "direction": direction if np.isfinite(correlation) else "unknown",
        "correlation": correlation,
        **test.drop("estimate"),
        "raw_correlation": raw,
        "groups_of_several": shared,
        "groups_all_at_lowest_level": int((np.maximum.reduceat(sample.level, starts) == 0).sum()),
    }


def _pair_correlation(values: np.ndarray, weight: np.ndarray, starts: np.ndarray) -> tuple[float, float]:
    """Each row of a shared group counts once, paired with the mean of its fellows. The error is by group."""
    size, total, squares = np.add.reduceat(weight * values ** np.arange(3)[:, None], starts, axis=1)
    size, total, squares = size[size > 1], total[size > 1], squares[size > 1]
    mean = total.sum() / size.sum()
    squares, total = squares - 2 * mean * total + size * mean**2, total - size * mean
    if squares.sum() < 1e-12:
        return np.nan, np.nan
    products = (total**2 - squares) / (size - 1)
    correlation = products.sum() / squares.sum()
    spread = np.square(products - correlation * squares).sum() * len(size) / (len(size) - 1)
    return float(correlation), float(np.sqrt(spread) / squares.sum())


def negative_association_message(association: pd.Series) -> str:
    selected = (
        "No group has all its rows at the lowest level, so the file probably holds injury crashes only"
        if association["groups_all_at_lowest_level"] == 0
        else "Files that hold injury crashes only do this"
    )
    return (
        f"Levels correlate negatively within groups ({association['correlation']:.2f}, given the predictors). "
        f"{selected}: when one driver is unhurt, another must be hurt. A shared group effect can only make levels "
        "alike, so it cannot represent this, and the estimates describe the selected crashes and not all of them."
    )
