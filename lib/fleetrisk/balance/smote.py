"""imbalanced-learn's SMOTE, in the form that suits the columns: no category or flag is ever interpolated."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder

NEIGHBOURS = 5
MOST_PARENTS = 5000
"""Of each level. The nominal form compares every pair."""
_UNKNOWN = -1e6
_ROWS_PER_CALL = 20_000
"""SMOTE-NC holds all neighbours of all new rows, one-hot."""


class _OneHot(OneHotEncoder):
    def inverse_transform(self, X: Any) -> np.ndarray:
        """SciPy finds a sparse row's largest entry in a Python loop, which would be most of SMOTE-NC's time."""
        return super().inverse_transform(X.toarray())


def smote(values: np.ndarray, target: np.ndarray, categorical: list[int], wanted: np.ndarray, seed: int) -> np.ndarray:
    """`wanted[k]` new rows for each level k in turn. `values` are z-scores and codes, NaN where unknown.

    Being unknown is a category like any other. A level of one row can only be repeated.
    """
    rng = np.random.default_rng(seed)
    levels = [rng.permutation(np.flatnonzero(target == level))[:MOST_PARENTS] for level in range(len(wanted))]
    values, target = values[np.concatenate(levels)], target[np.concatenate(levels)]
    unknown = np.isnan(values)
    nominal = np.array([len(np.unique(column[~np.isnan(column)])) <= 2 for column in values.T])
    nominal[categorical] = True
    gappy = unknown.any(axis=0)
    # An unknown number stands at its level's mean, so that no row is drawn towards another level.
    means = pd.DataFrame(values).groupby(target).transform("mean").fillna(0).to_numpy()
    filled = np.where(unknown, np.where(nominal, _UNKNOWN, means), values)
    table = np.column_stack([filled, unknown[:, gappy]]).astype(np.float32)
    is_nominal = np.r_[nominal, np.ones(gappy.sum(), bool)]

    made = [table[:0]]
    for level, count in enumerate(wanted):
        for start in range(0, count, _ROWS_PER_CALL):
            size = min(_ROWS_PER_CALL, count - start)
            made.append(_new_rows(table, target == level, is_nominal, size, int(rng.integers(2**31))))
    new, gaps = np.hsplit(np.concatenate(made), [values.shape[1]])
    new[:, gappy] = np.where(gaps == 1, np.nan, new[:, gappy])
    return np.where(nominal & (new == _UNKNOWN), np.nan, new)


def _new_rows(table: np.ndarray, parents: np.ndarray, nominal: np.ndarray, count: int, seed: int) -> np.ndarray:
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    if parents.sum() == 1:
        return table[parents].repeat(count, axis=0)
    options = {
        "sampling_strategy": {1: int(parents.sum()) + count},
        "k_neighbors": min(NEIGHBOURS, int(parents.sum()) - 1),
        "random_state": seed,
    }
    if not nominal.all():
        # Only the nominal form learns from other levels. The rest would copy and encode their rows for nothing.
        needed = parents | (np.arange(len(parents)) == parents.argmin())
        table, parents = table[needed], parents[needed]
    if nominal.all():
        sampler = SMOTEN(**options)
    elif nominal.any():
        sampler = SMOTENC(np.flatnonzero(nominal).tolist(), categorical_encoder=_OneHot(dtype=np.float32), **options)
    else:
        sampler = SMOTE(**options)
    return sampler.fit_resample(table, parents.astype(int))[0][len(table) :]
