"""From a user's table to standardised design columns.

A table is held as its own columns, categories as codes, and is expanded a block of rows at a time. So memory
follows the data's size, whatever its types.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.sparse import issparse

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.labels import factorize, recode, some

MOST_CATEGORIES = 1000
BLOCK_ROWS = 4096
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")

Columns = list[np.ndarray]


@dataclass(frozen=True)
class Feature:
    """A column of the user's table. Its first category, if it has any, is the reference."""

    name: str
    categories: list[Any] | None = None
    binary: bool = False

    @property
    def terms(self) -> list[str]:
        return [self.name] if self.categories is None else [f"{self.name}[{label}]" for label in self.categories[1:]]


def as_frame(X: Any) -> pd.DataFrame:
    if hasattr(X, "__dataframe__") and not isinstance(X, pd.DataFrame):
        raise InputError("X is a table of another library, whose column names would be lost. Pass X.to_pandas().")
    if issparse(X):
        raise InputError("X is a sparse matrix. Pass a dense one, or a data frame with the categories uncoded.")
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise InputError(f"X must be a table of rows and columns, but has shape {np.shape(X)}. Reshape your data.")
        X = pd.DataFrame(X if isinstance(X, list) else np.asarray(X), copy=False)
        return X.set_axis([f"x{index}" for index in range(X.shape[1])], axis=1)
    names = [str(name) for name in X.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"X has more than one column named {some(repeated)}. Rename or drop the repeats.")
    return X.set_axis(names, axis=1)


def learn_features(frame: pd.DataFrame) -> tuple[list[Feature], Columns]:
    """What each column is, and a copy of its values."""
    features, columns = [], []
    for name, values in _in_columns(frame).items():
        if _holds_numbers(values):
            column = _numbers(values)
            column.flags.writeable = True  # the copy is ours alone
            binary = all(((part == 0) | (part == 1)).all() for part in (column[:64], column))
            features.append(Feature(name, binary=binary))
        else:
            codes, categories = factorize(_labels(values))
            if len(categories) > MOST_CATEGORIES:
                raise InputError(
                    f"Column {name!r} has {len(categories)} categories, and each would need a slope. "
                    "Drop it, merge its categories, or pass it as groups."
                )
            column = codes.astype(np.min_scalar_type(-len(categories)))
            features.append(Feature(name, categories))
        columns.append(column)
    return features, columns


def _in_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy with contiguous columns. Turning a row-major array in blocks is several times faster than at once."""
    if frame.dtypes.nunique() != 1 or frame.dtypes.iloc[0] not in (np.float64, np.float32):
        return frame.copy()
    values = frame.to_numpy()
    turned = np.empty(values.shape, values.dtype, order="F")
    for start in range(0, len(values), 1024):
        turned[start : start + 1024] = values[start : start + 1024]
    return pd.DataFrame(turned, columns=frame.columns, copy=False)


def _holds_numbers(values: pd.Series) -> bool:
    return infer_dtype(values) in _NUMBERS


def _numbers(values: pd.Series) -> np.ndarray:
    native = isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
    column = values.to_numpy() if native else values.to_numpy(float, copy=True, na_value=np.nan)
    if not np.isfinite(column).all():
        bad = int((~np.isfinite(column)).sum())
        raise InputError(f"Column {values.name!r} is NaN or infinite in {bad} rows. Impute it, or leave them out.")
    return column


def _labels(values: pd.Series) -> pd.Series:
    if missing := int(values.isna().sum()):
        raise InputError(
            f"Column {values.name!r} is missing in {missing} rows. Give them a category, or leave them out."
        )
    if (kind := infer_dtype(values)) not in ("string", "categorical", *_NUMBERS):
        raise InputError(f"Column {values.name!r} holds {kind} values. Make it all numbers, or all categories.")
    return values


@dataclass(frozen=True)
class Design:
    features: list[Feature]
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, features: list[Feature], columns: Columns, weights: np.ndarray | None) -> Design:
        centre, variance = [], []
        for feature, column in zip(features, columns, strict=True):
            if feature.categories is None:
                constant = column.min() == column.max()
                values = column.astype(float, copy=False)
                mean = float(values[0] if constant else np.average(values, weights=weights))
                centre.append(mean)
                variance.append(np.average(np.square(values - mean), weights=weights))
            else:
                counts = np.bincount(column, weights, len(feature.categories))
                shares = counts[1:] / counts.sum()
                centre.extend(shares)
                variance.extend(shares * (1 - shares))
        return cls(features, np.array(centre), np.sqrt([value or 1.0 for value in variance]))

    @cached_property
    def terms(self) -> list[str]:
        return [term for feature in self.features for term in feature.terms]

    @cached_property
    def spans(self) -> dict[str, list[int]]:
        """The design columns of each feature."""
        ends = np.cumsum([len(feature.terms) for feature in self.features], dtype=int)
        return {f.name: list(range(end - len(f.terms), end)) for f, end in zip(self.features, ends, strict=True)}

    def columns_of(self, names: Sequence[Any], option: str) -> list[int]:
        """The design columns of features given by name or position, or of single categories such as `light[dark]`."""
        names = [names] if isinstance(names, str) else list(names)
        if any(isinstance(name, bool | np.bool_) for name in names):
            raise InputError(f"{option} takes names or positions, and not a mask. Pass X.columns[mask].")
        names = [str(name) if str(name) in self.spans else name for name in names]  # a column may be named 1
        known: dict[Any, list[int]] = {term: [column] for column, term in enumerate(self.terms)}
        known |= dict(enumerate(self.spans.values())) | self.spans
        if strangers := [name for name in names if name not in known]:
            raise InputError(f"{option} names {some(strangers)}, but X has the columns {some(list(self.spans), 30)}.")
        return sorted({column for name in names for column in known[name]})

    def read(self, X: Any, unseen: str) -> tuple[Columns, int]:
        """A new table's columns, by name from a data frame and by position from an array, and its length."""
        frame, names = as_frame(X), list(self.spans)
        fitted_on_array = bool(names) and names == [f"x{index}" for index in range(len(names))]
        if not isinstance(X, pd.DataFrame) or (fitted_on_array and set(names).isdisjoint(frame.columns)):
            if frame.shape[1] != len(names):
                raise InputError(f"X has {frame.shape[1]} features, but the model was fitted on {len(names)}.")
            frame = frame.set_axis(names, axis=1)
        if absent := [name for name in names if name not in frame]:
            raise InputError(f"X lacks the columns {some(absent)}, on which the model was fitted.")
        if frame.empty and names:
            return [np.empty(0) for _ in names], 0
        return [_read_column(feature, frame[feature.name], unseen) for feature in self.features], len(frame)

    def block(self, columns: Columns, rows: slice) -> np.ndarray:
        """Standardised values, with a row per design column. An unseen category sits at the average."""
        block = np.empty((len(self.terms), rows.stop - rows.start))
        for feature, column, span in zip(self.features, columns, self.spans.values(), strict=True):
            values = column[rows]
            if feature.categories is None:
                block[span[0]] = values
            else:
                dummies = values == np.arange(1, len(feature.categories))[:, None]
                block[span] = np.where(values < 0, self.centre[span, None], dummies)
        block -= self.centre[:, None]
        block *= 1 / self.scale[:, None]
        return block

    def to_dict(self) -> dict[str, Any]:
        features = [asdict(feature) for feature in self.features]
        return {"features": features, "centre": self.centre.tolist(), "scale": self.scale.tolist()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Design:
        features = [Feature(**feature) for feature in stored["features"]]
        return cls(features, np.array(stored["centre"]), np.array(stored["scale"]))


def _read_column(feature: Feature, values: pd.Series, unseen: str) -> np.ndarray:
    if feature.categories is None:
        if not _holds_numbers(values) and values.notna().any():
            raise InputError(f"Column {feature.name!r} held numbers in the fit, but holds {infer_dtype(values)} now.")
        return _numbers(values)
    codes, strangers = recode(_labels(values), feature.categories)
    if strangers and unseen == "error":
        raise InputError(
            f"Column {feature.name!r} has {some(strangers)}, which the fit never saw (it saw "
            f"{some(feature.categories)}). Recode them, or set unseen='average'."
        )
    return codes


def blocks(start: int, stop: int, size: int = BLOCK_ROWS) -> list[slice]:
    """Runs of rows short enough for their arithmetic to stay in the processor's cache."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
