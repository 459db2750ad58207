"""The columns that a tree takes, and its conditions on them in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from fleetrisk.errors import InputError
from fleetrisk.models.cart.tree import ABOVE, BELOW, MISSING, UNSEEN, Tree
from fleetrisk.prepare.encoding import as_categories, as_numbers


@dataclass(frozen=True)
class Column:
    name: str
    categories: list[str] | None
    """None for a number."""

    @classmethod
    def fit(cls, column: pd.Series, declared_categorical: bool) -> Self:
        if column.dtype.kind in "mMc":
            raise InputError(f"Column {column.name} is of type {column.dtype}. Derive a number or a category from it.")
        column = column.infer_objects()
        if declared_categorical or is_bool_dtype(column) or not is_numeric_dtype(column):
            return cls(str(column.name), sorted(as_categories(column).categories, key=reading_order))
        return cls(str(column.name), None)

    def encode(self, column: pd.Series) -> np.ndarray:
        if self.categories is None:
            return as_numbers(column)
        values = as_categories(column)
        codes = pd.Index(self.categories, dtype=object).get_indexer(values.categories)
        return np.append(np.where(codes < 0, UNSEEN, codes), np.nan)[values.codes]


def reading_order(category: str) -> tuple[float, str]:
    """Those that start with a number come first, by that number: "5 to 9" before "10 to 14"."""
    digits = category[: len(category) - len(category.lstrip("0123456789"))]
    return float(digits or "inf"), category


@dataclass(frozen=True)
class Condition:
    """The values of one column that lead down a branch."""

    column: Column
    keys: frozenset[int]
    """Codes of categories, or BELOW for the numbers from `low` to under `high`; and perhaps MISSING."""
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def leading_to(cls, tree: Tree, node: int, columns: Sequence[Column]) -> Self:
        parent = tree.parent[node]
        own = slice(*tree.starts[parent : parent + 2])
        keys = frozenset(tree.keys[own][tree.sides[own] == node - tree.left[parent]].tolist())
        column, cut = columns[tree.feature[parent]], float(tree.cut[parent])
        if np.isnan(cut):
            return cls(column, keys)
        return cls(column, keys - {ABOVE} | {BELOW}, low=cut) if ABOVE in keys else cls(column, keys, high=cut)

    def within(self, earlier: Condition) -> Condition:
        return Condition(
            self.column, self.keys & earlier.keys, max(self.low, earlier.low), min(self.high, earlier.high)
        )

    def __str__(self) -> str:
        known = sorted(self.keys - {MISSING})
        if self.column.categories is not None:
            options = [self.column.categories[code] for code in known]
        else:
            bounds = [f"at least {self.low:.10g}"] * (self.low > -np.inf)
            bounds += [f"under {self.high:.10g}"] * (self.high < np.inf)
            options = [" but ".join(bounds) or "known"] * len(known)
        *first, last = options + ["missing"] * (MISSING in self.keys)
        return f"{self.column.name} is {', '.join(first)}{' or ' * bool(first)}{last}"


def describe(tree: Tree, columns: Sequence[Column]) -> list[dict[str, Any]]:
    """Each node depth first, with the branch that leads to it and its whole rule, which names a column once."""
    described = []
    stack: list[tuple[int, int, str, dict[str, Condition]]] = [(0, 0, "all rows", {})]
    while stack:
        node, depth, branch, rule = stack.pop()
        whole = "; and ".join(map(str, rule.values())) or branch
        described.append({"node": node, "parent": tree.parent[node], "depth": depth, "branch": branch, "rule": whole})
        for child in (tree.left[node] + 1, tree.left[node]) if tree.left[node] > node else ():
            step = Condition.leading_to(tree, child, columns)
            merged = step.within(rule.get(step.column.name, step))
            stack.append((child, depth + 1, str(step), rule | {step.column.name: merged}))
    return described
