"""Checks and codes what is given per row beside the predictors: the outcome, weights, groups and clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from fleetrisk.errors import InputError


def plain(values: Any) -> list[Any]:
    """Labels as JSON values, so that a stored model recognises the same ones."""
    listed = pd.Index(values, tupleize_cols=False).tolist()
    if is_numeric_dtype(getattr(values, "dtype", object)):
        return listed
    listed = [value.item() if isinstance(value, np.generic) else value for value in listed]
    return [value if isinstance(value, str | int | float) else str(value) for value in listed]


def some(values: Sequence[Any], most: int = 8) -> str:
    shown = ", ".join(repr(value) for value in values[:most])
    return shown + (f" and {len(values) - most} more" if len(values) > most else "")


def one_per_row(values: Any, name: str, rows: int) -> pd.Series:
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.ravel(values)
    if np.shape(values) != (rows,):
        raise InputError(f"{name} needs one value for each of the {rows} rows of X, but has shape {np.shape(values)}.")
    series = pd.Series(values, copy=False)
    if missing := int(series.isna().sum()):
        raise InputError(f"{name} is missing in {missing} rows. Leave those rows out, or fill it in.")
    return series


def require_same_order(X: Any, **given: Any) -> None:
    """Rows are paired by position, which is surely a slip where the indexes are shuffles of each other."""
    for name, values in given.items():
        if not isinstance(X, pd.DataFrame) or not isinstance(values, pd.Series) or values.index.equals(X.index):
            continue
        if len(values) == len(X) and X.index.is_unique and values.index.isin(X.index).all():
            raise InputError(
                f"{name} has the index of X in another order. Pass {name}.loc[X.index] to pair rows by index, "
                f"or {name}.to_numpy() to pair them by position."
            )


def factorize(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Codes and their labels: sorted, or in a Categorical's own order."""
    codes, labels = pd.factorize(values, sort=True)
    return codes, plain(labels)


def recode(values: pd.Series, known: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each value's place in `known` or -1, and the labels that have no place."""
    codes, found = pd.factorize(values)
    labels = plain(found)
    place_of = {label: place for place, label in enumerate(known)}
    places = np.array([place_of.get(label, -1) for label in labels], dtype=np.int32)
    return places[codes], [labels[index] for index in np.flatnonzero(places < 0)]


def read_outcome(y: Any, levels: Sequence[Any] | None, rows: int) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the levels, and the levels from lowest to highest."""
    values = one_per_row(y, "y", rows)
    if levels is not None:
        ordered = plain(list(levels))
        if len(set(ordered)) < len(ordered):
            raise InputError(f"levels names a level twice: {some(ordered)}.")
    elif isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        ordered = plain(values.dtype.categories)
    else:
        found = plain(values.unique())
        if infer_dtype(found) not in ("integer", "boolean", "floating", "mixed-integer-float"):
            raise InputError(
                f"The order of y's levels is unknown ({some(found)}). "
                "Pass levels=[lowest, ..., highest], or make y an ordered Categorical."
            )
        if not all(float(level).is_integer() for level in found):
            raise InputError("y looks continuous: it has fractions. Cut it into levels, or list them in levels=[...].")
        ordered = sorted(found)
    codes, strangers = recode(values, ordered)
    if strangers:
        raise InputError(f"y has {some(strangers)}, which levels ({some(ordered)}) lacks. Add or recode them.")
    return codes, ordered


def read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = pd.to_numeric(one_per_row(sample_weight, "sample_weight", rows), errors="coerce").to_numpy(float)
    if bad := int((~np.isfinite(weights) | (weights < 0)).sum()):
        raise InputError(f"sample_weight must be a finite number, 0 or more, and is not in {bad} rows.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, which leaves nothing to fit.")
    return weights


def require_one_of(name: str, value: Any, choices: Sequence[Any]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}, but must be one of {some(choices)}.")
