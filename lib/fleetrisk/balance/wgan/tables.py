"""A user's table as numbers, and the same kind of table back with new rows."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from fleetrisk.errors import InputError

_LARGEST = 1e30
"""Single precision, in which the networks and forests work, must hold a value and sums of many."""


class Table:
    def __init__(self, X: Any, categorical: Iterable[Any]) -> None:
        if hasattr(X, "toarray"):
            raise InputError("X is sparse, but generated rows are dense: pass X.toarray()")
        self.original = X if isinstance(X, pd.DataFrame | list) else np.asarray(X)
        if isinstance(X, list) and len(set(map(np.size, X))) > 1:
            raise InputError("the rows of X must all have the same length")
        if np.ndim(self.original) != 2 or 0 in np.shape(self.original):
            raise InputError(f"X must be a table with rows and columns, but its shape is {np.shape(self.original)}")
        self.frame = pd.DataFrame(self.original)
        if len(twice := self.frame.columns[self.frame.columns.duplicated()]):
            raise InputError(f"X has more than one column named {twice[0]!r}: rename them")
        if len({isinstance(name, str) for name in self.frame.columns}) > 1:
            raise InputError("only some of X's column names are text: use X.rename(columns=str)")
        self.values = np.empty(self.frame.shape, order="F")
        """Numbers, and codes for all else. NaN where unknown."""
        self.categorical = self.places(categorical, "categorical_features")
        for place, (name, column) in enumerate(self.frame.items()):
            if place in self.categorical or not _holds_numbers(column):
                codes = _codes(column)
                self.values[:, place] = np.where(codes < 0, np.nan, codes)
                self.categorical.append(place)
            else:
                self.values[:, place] = pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
                if (np.abs(self.values[:, place]) > _LARGEST).any():
                    raise InputError(
                        f"column {name!r} holds infinite or huge values: replace them, with NaN if unknown"
                    )

    def places(self, columns: Iterable[Any], setting: str) -> list[int]:
        """Of columns given by name, by position or as a mask."""
        names = list(self.frame.columns)
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise InputError(f"{setting} has {columns!r} where a list of columns belongs")
        columns = list(columns)
        if len(columns) == len(names) and all(types.is_bool(column) for column in columns):
            return np.flatnonzero(columns).tolist()
        for column in columns:
            if types.is_bool(column) or not (
                column in names or (isinstance(column, Integral) and 0 <= int(column) < len(names))
            ):
                raise InputError(f"{setting} has {column!r}, which is neither a column of X nor the position of one")
        return [names.index(column) if column in names else int(column) for column in columns]

    def extended(self, lenders: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> Any:
        """The table, and then its rows `lenders` with the columns `numbers` taken from `values`."""
        new = repeated(self.frame, lenders)
        for place in numbers.tolist():
            real = self.frame.iloc[:, place]
            made = pd.Series(values[:, place])
            if types.is_integer_dtype(real.convert_dtypes() if real.dtype == object else real):
                made = made.round().astype("UInt64" if types.is_unsigned_integer_dtype(real) else "Int64")
                made = made.astype(object).where(made.notna(), None) if real.dtype == object else made
            new.isetitem(place, pd.concat([real, made.astype(real.dtype)]).array)
        if isinstance(self.original, pd.DataFrame):
            return new
        if isinstance(self.original, list):
            return [*self.original, *new.iloc[len(self.frame) :].astype(object).to_numpy().tolist()]
        return new.to_numpy(self.original.dtype)


def repeated(rows: Any, places: np.ndarray) -> Any:
    """`rows`, and then those at `places` again, in the same container. As in imbalanced-learn, an index starts anew."""
    order = np.r_[np.arange(len(rows)), places]
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows.iloc[order].reset_index(drop=True)
    if isinstance(rows, list):
        return [rows[place] for place in order]
    return rows[order] if isinstance(rows, pd.Categorical) else np.asarray(rows)[order]


def _codes(column: pd.Series) -> np.ndarray:
    try:
        return pd.factorize(column)[0]
    except TypeError as error:
        raise InputError(f"column {column.name!r} holds no single values ({error}): drop it, or make it text") from None


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        return types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float")
    return types.is_any_real_numeric_dtype(column)
