"""From a frame to the matrices that learners take. Fitted on training rows only, and stored with the model."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fleetrisk.errors import InputError

MIN_ROWS = 5
"""That a category, or a column's gaps, must cover to get a term."""
MAX_CATEGORIES = 50


def as_categories(column: pd.Series) -> pd.Categorical:
    """Sorted text categories. The codes 7, 7.0 and "7" are one, since a null turns whole numbers into floats."""
    codes, distinct = pd.factorize(column)
    spelled = pd.Categorical([_spell(value) for value in distinct])
    return pd.Categorical.from_codes(np.append(spelled.codes, -1)[codes], spelled.categories)


def _spell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def as_numbers(column: pd.Series) -> np.ndarray:
    try:
        numbers = pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {column.name} must hold numbers, as it did in training: {error}") from None
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_groups(labels: pd.Series) -> np.ndarray:
    """Counted from 0. A row without a label is a group by itself."""
    codes = pd.factorize(labels)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes


def require_columns(frame: pd.DataFrame, names: list[str]) -> None:
    if absent := [name for name in names if name not in frame]:
        raise InputError(f"the model needs columns that the table lacks: {', '.join(absent)}")


@dataclass(frozen=True)
class Term:
    """One column of the linear design."""

    feature: str
    category: str | None = None
    gap: bool = False
    """Marks the rows whose value is missing, or a rare category."""

    @property
    def name(self) -> str:
        if self.gap:
            return f"{self.feature} missing or rare"
        return self.feature if self.category is None else f"{self.feature} = {self.category}"


@dataclass(frozen=True)
class Number:
    name: str
    mean: float
    scale: float
    low: float
    high: float
    gaps: bool
    width: ClassVar[int] = 1

    @classmethod
    def fit(cls, column: pd.Series) -> Self | None:
        numbers = as_numbers(column)
        known = numbers[~np.isnan(numbers)]
        # A share that is always 1 may still differ in its last digits.
        if len(known) < 2 or known.std() <= 1e-13 * np.abs(known).max():
            return None
        mean, scale, low, high = (float(statistic(known)) for statistic in (np.mean, np.std, np.min, np.max))
        return cls(str(column.name), mean, scale, low, high, gaps=len(numbers) - len(known) >= MIN_ROWS)

    @property
    def terms(self) -> list[Term]:
        return [Term(self.name)]

    def encode(self, column: pd.Series) -> np.ndarray:
        # Held to the range seen in training, so that a linear model cannot extrapolate to certainty.
        return (as_numbers(column).clip(self.low, self.high) - self.mean) / self.scale

    def expand(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values)[:, None]


@dataclass(frozen=True)
class Category:
    name: str
    categories: list[str]
    """Commonest first."""
    gaps: bool

    @classmethod
    def fit(cls, column: pd.Series) -> Self | None:
        values = as_categories(column)
        counts = np.bincount(values.codes.astype(np.intp) + 1, minlength=1)[1:]
        common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= MIN_ROWS), MAX_CATEGORIES)]
        gaps = bool(len(column) - counts[common].sum() >= MIN_ROWS)
        return cls(str(column.name), list(values.categories[common]), gaps) if len(common) + gaps >= 2 else None

    @property
    def width(self) -> int:
        return len(self.categories)

    @property
    def terms(self) -> list[Term]:
        return [Term(self.name, category) for category in self.categories]

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(column)
        places = {category: place for place, category in enumerate(self.categories)}
        return np.array([*(places.get(_spell(value), np.nan) for value in distinct), np.nan])[codes]

    def expand(self, values: np.ndarray) -> np.ndarray:
        return (values == np.arange(self.width, dtype=values.dtype)[:, None]).T


@dataclass(frozen=True)
class Inputs:
    values: np.ndarray
    """For trees: a column per feature, of z-scores or category codes, NaN where unknown."""
    encoding: Encoding

    @cached_property
    def design(self) -> np.ndarray:
        """For linear models: a column per term, with unknown numbers at their mean."""
        columns = self.encoding.columns
        ends = np.cumsum([0, *(column.width + column.gaps for column in columns)])
        design = np.empty((len(self), ends[-1]), np.float32, order="F")
        for column, values, start in zip(columns, self.values.T, ends, strict=False):
            design[:, start : start + column.width] = column.expand(values)
            if column.gaps:
                design[:, start + column.width] = np.isnan(values)
        return design

    @property
    def categorical(self) -> list[int]:
        """The columns of `values` that hold codes."""
        return [place for place, column in enumerate(self.encoding.columns) if isinstance(column, Category)]

    def only(self, places: list[int]) -> Inputs:
        """With just the features at these places."""
        return Inputs(self.values[:, places], Encoding([self.encoding.columns[place] for place in places]))

    def __reduce__(self) -> tuple[Any, ...]:
        """The design is several times as large and quickly made, so it does not travel."""
        return Inputs, (self.values, self.encoding)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> Inputs:
        return Inputs(self.values[rows], self.encoding)


@dataclass(frozen=True)
class Encoding:
    columns: list[Number | Category]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Number columns are numbers and all others categories. Those that do not vary are left out."""
        fitted = (
            Number.fit(column) if pd.api.types.is_numeric_dtype(column) else Category.fit(column)
            for _, column in frame.items()
        )
        return cls([column for column in fitted if column is not None])

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def terms(self) -> list[Term]:
        return [term for column in self.columns for term in column.terms + [Term(column.name, gap=True)] * column.gaps]

    @property
    def owners(self) -> np.ndarray:
        """For each term, the place of its feature."""
        return np.array([at for at, column in enumerate(self.columns) for _ in range(column.width + column.gaps)])

    def transform(self, frame: pd.DataFrame) -> Inputs:
        require_columns(frame, self.features)
        values = np.empty((len(frame), len(self.columns)), np.float32, order="F")
        for index, column in enumerate(self.columns):
            values[:, index] = column.encode(frame[column.name])
        return self.expand(values)

    def expand(self, values: np.ndarray) -> Inputs:
        return Inputs(values, self)

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [asdict(column) for column in self.columns]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls([Category(**column) if "categories" in column else Number(**column) for column in stored["columns"]])
