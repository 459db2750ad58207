"""Errors, p-values and intervals from refits."""

import numpy as np
import pandas as pd
from scipy import stats

# An estimate that varies less than this is fixed by the model, as a single indicator's weight is.
_FIXED = 1e-10


def bootstrap_columns(draws: np.ndarray, level: float) -> pd.DataFrame:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0) if draws.size else np.empty((2, 0))
    return pd.DataFrame(
        {
            "bootstrap_mean": draws.mean(axis=0),
            "bootstrap_error": draws.std(axis=0, ddof=1),
            "percentile_low": low,
            "percentile_high": high,
        }
    )


def jackknife_error(estimate: np.ndarray, without_each: np.ndarray) -> np.ndarray:
    """About the whole sample's estimate and unscaled: the form that does not understate with unequal groups."""
    return np.sqrt(((without_each - estimate) ** 2).sum(axis=0))


def searched_directions(
    estimate: np.ndarray, draws: np.ndarray, new_weights: np.ndarray, new_rows: np.ndarray
) -> np.ndarray:
    """How many directions the weights tried in making each estimate large: 1 where they owe nothing to it.

    Weights chosen on the same rows flatter a path. With k free directions the flattery is about (k - 1) error² /
    estimate, and the bootstrap measures it as the joint effect of new rows and new weights, beyond each alone.
    """
    optimism = (draws - new_weights - new_rows + estimate).mean(axis=0)
    return 1 + np.maximum(draws.mean(axis=0) * optimism, 0) / np.maximum(draws.var(axis=0), _FIXED**2)


def significance(
    estimate: np.ndarray, error: np.ndarray, df: np.ndarray, directions: np.ndarray | float, level: float
) -> pd.DataFrame:
    """Student's test, or Scheffé's for several directions. An interval holds 0 exactly when the test finds nothing."""
    error = np.where(np.isnan(df), np.nan, np.where(error < _FIXED, 0, error))
    t = np.abs(estimate) / np.where(error > 0, error, np.nan)
    p_value = stats.f.sf(t**2 / directions, directions, df)
    margin = stats.t.isf((1 - level) / 2, df) * error
    # The arm towards 0 grows by the part of the estimate that the search for weights could explain.
    flattery = np.nan_to_num(np.maximum(t - np.abs(stats.t.isf(p_value / 2, df)), 0) * error) * np.sign(estimate)
    return pd.DataFrame(
        {
            "std_error": error,
            "df": df,
            "p_value": p_value,
            "ci_low": estimate - margin - np.maximum(flattery, 0),
            "ci_high": estimate + margin - np.minimum(flattery, 0),
        }
    )


def holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
