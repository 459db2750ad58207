"""Reads indicators from users' tables, deals with missing values, and scores rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from scipy.linalg import norm

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.labels import require_same_order, some
from fleetrisk.models.pls.structure import Structure

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")


class Rows(NamedTuple):
    values: np.ndarray
    """A column of ones, then the standardised indicators of the rows that are used."""
    used: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    filled: int


def training_rows(structure: Structure, X: Any, y: Any, missing: str) -> Rows:
    columns = _columns(structure, X, structure.indicators, _from_y(structure, X, y))
    required = structure.indicators_of(structure.outcomes) if missing == "mean" else structure.indicators
    used = np.ones(len(X), bool)
    for name in required:
        used &= ~np.isnan(_numbers(structure, name, columns[name], missing))
    _require_enough(structure, int(used.sum()), len(X))

    values = np.ones((used.sum(), len(columns) + 1))
    centre, scale, filled = np.empty(len(columns)), np.empty(len(columns)), 0
    for place, (name, given) in enumerate(columns.items()):
        column = _numbers(structure, name, given, missing)[used]
        gaps = np.isnan(column)
        known = column[~gaps]
        # Values that differ by rounding alone, such as 0.1 + 0.2 and 0.3, are one value.
        if not len(known) or np.ptp(known) <= 1e-14 * np.abs(known).max():
            raise InputError(
                f"Indicator {structure.describe(name)} is {'constant' if len(known) else 'missing'} in all "
                f"{len(column):,} rows of the fit. Remove it from constructs."
            )
        column[gaps] = centre[place] = known.mean()
        # This norm neither overflows nor underflows, whatever the unit.
        scale[place] = norm(column - centre[place]) / np.sqrt(len(column) - 1)
        values[:, place + 1] = (column - centre[place]) / scale[place]
        filled += int(gaps.sum())
    return Rows(values, used, centre, scale, filled)


def new_rows(structure: Structure, X: Any, names: list[Any], missing: str) -> dict[Any, np.ndarray]:
    return {name: _numbers(structure, name, column, missing) for name, column in _columns(structure, X, names).items()}


def require_table(X: Any) -> None:
    if not isinstance(X, pd.DataFrame):
        raise InputError(f"Indicators are found by name, so X must be a pandas DataFrame, not {type(X).__name__}.")


def _columns(structure: Structure, X: Any, names: list[Any], extra: dict[Any, Any] | None = None) -> dict[Any, Any]:
    extra = extra or {}
    if absent := [structure.describe(name) for name in names if name not in X.columns and name not in extra]:
        raise InputError(f"The table lacks indicator {', '.join(absent[:8])}. It has {some(list(X.columns), 20)}.")
    if repeated := [name for name in X.columns[X.columns.duplicated()] if name in names]:
        raise InputError(f"The table has several columns for indicator {structure.describe(repeated[0])}. Keep one.")
    return {name: extra[name] if name in extra else X[name] for name in names}


def _from_y(structure: Structure, X: Any, y: Any) -> dict[Any, pd.Series]:
    """The outcomes' indicators that X lacks: by name where y has them all, and otherwise in order."""
    require_table(X)
    absent = [name for name in structure.indicators_of(structure.outcomes) if name not in X.columns]
    if y is None or not absent:
        return {}
    given = pd.DataFrame(y if is_list_like(y) else [y])
    if set(absent) <= set(given.columns):
        given = given[absent]
    if given.shape != (len(X), len(absent)):
        raise InputError(
            f"y stands for indicator {', '.join(map(structure.describe, absent))}, so it needs shape "
            f"{(len(X), len(absent))}, but has {given.shape}."
        )
    if isinstance(y, pd.Series | pd.DataFrame):
        require_same_order(X, y=given.iloc[:, 0])
    return {name: given.iloc[:, place] for place, name in enumerate(absent)}


def _numbers(structure: Structure, name: Any, column: pd.Series, missing: str) -> np.ndarray:
    if (kind := infer_dtype(column)) not in _NUMBERS:
        raise InputError(
            f"Indicator {structure.describe(name)} holds {kind} values. Recode it as numbers, or as 0/1 columns."
        )
    values = column.to_numpy(float, na_value=np.nan)
    if infinite := np.isinf(values).sum():
        raise InputError(f"Indicator {structure.describe(name)} is infinite in {infinite:,} rows. Cap or remove them.")
    if missing == "refuse" and (gaps := np.isnan(values).sum()):
        raise InputError(
            f"Indicator {structure.describe(name)} is missing in {gaps:,} rows. Set missing='drop' to fit on "
            "complete rows, or missing='mean' to fill gaps with the mean."
        )
    return values


def _require_enough(structure: Structure, used: int, given: int) -> None:
    unknowns = {target: len(sources) for target, sources in structure.predictors.items()}
    for construct in structure.mode_b:
        unknowns[construct] = max(unknowns.get(construct, 0), structure.sizes[construct])
    widest = max(unknowns, key=unknowns.__getitem__)
    if used < unknowns[widest] + 2:
        raise InputError(
            f"Construct {structure.names[widest]!r} needs at least {unknowns[widest] + 2} rows, but {used} of the "
            f"table's {given:,} can be used."
        )
