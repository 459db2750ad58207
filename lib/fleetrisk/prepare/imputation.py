"""Decision-tree imputation (DMI): a gap takes the commonest category or the mean of its leaf in the column's tree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fleetrisk.prepare.encoding import Category, Encoding, Number
from fleetrisk.prepare.stored import from_stored, to_stored

ROWS_PER_GAP, TREE_ROWS = 20, (500, 20_000)
"""A tree grows on so many rows for each gap that it has to fill, within these limits."""
_TREE = {"max_depth": 8, "min_samples_leaf": 10}
_FLAG = " missing"


def source_of(feature: str) -> str:
    """The column that a feature comes from. A table's own column names hold no space."""
    return feature.removesuffix(_FLAG)


@dataclass(frozen=True)
class TreeImputer:
    """A tree learns from rows where its column is known, since wide tables have few complete rows.

    Each filled column gains a flag: in crash records, that a value is missing often says more than the value.
    """

    encoding: Encoding
    trees: dict[str, Any]

    @classmethod
    def fit(cls, frame: pd.DataFrame, seed: int) -> Self:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        encoding = Encoding.fit(frame)
        inputs, owners, trees = encoding.transform(frame), encoding.owners, {}
        for index, column in enumerate(encoding.columns):
            if (gaps := frame[column.name].isna().sum()) and len(encoding.columns) > 1:
                values, size = inputs.values[:, index], np.clip(ROWS_PER_GAP * gaps, *TREE_ROWS)
                known = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(values)))[:size]
                answers = values[known].astype(int) if isinstance(column, Category) else values[known]
                kind = DecisionTreeClassifier if isinstance(column, Category) else DecisionTreeRegressor
                others = inputs.design[known][:, owners != index]
                trees[column.name] = kind(**_TREE, random_state=seed).fit(others, answers)
        return cls(encoding, trees)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        inputs, owners = self.encoding.transform(frame), self.encoding.owners
        columns: dict[str, Any] = {name: frame[name].array for name in self.encoding.features}
        for index, column in enumerate(self.encoding.columns):
            if column.name not in self.trees:
                continue
            # A rare category is known, though it has no code.
            is_number = isinstance(column, Number)
            gaps = np.isnan(inputs.values[:, index]) if is_number else frame[column.name].isna().to_numpy()
            columns[column.name + _FLAG] = pd.Categorical.from_codes(gaps.astype(int), ["no", "yes"])
            if gaps.any():
                guesses = self.trees[column.name].predict(inputs.design[gaps][:, owners != index])
                columns[column.name] = filled = frame[column.name].to_numpy(object, copy=True)
                if isinstance(column, Number):
                    filled[gaps] = column.mean + column.scale * guesses
                    columns[column.name] = filled.astype(float)
                else:
                    filled[gaps] = np.array(column.categories, object)[guesses]
        return pd.DataFrame(columns, index=frame.index)

    def to_dict(self) -> dict[str, Any]:
        return {"encoding": self.encoding.to_dict(), "trees": to_stored(self.trees)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(Encoding.from_dict(stored["encoding"]), from_stored(stored["trees"]))
