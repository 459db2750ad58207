"""The classes of `y`, and imbalanced-learn's `sampling_strategy` for an over-sampler."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.errors import InputError

STRATEGIES = ("auto", "not majority", "minority", "not minority", "all")


class Target:
    def __init__(self, y: Any) -> None:
        self.original = y
        labels = np.asarray(y)
        if labels.ndim == 2 and labels.shape[1] > 1:
            if not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
                raise InputError("Multilabel and multioutput targets are not supported. Give y one class for each row")
            labels = labels.argmax(axis=1)
        elif labels.ndim not in (1, 2):
            raise InputError("y must hold a class for each row of X")
        labels = labels.ravel()
        if unknown := pd.isna(labels).sum():
            raise InputError(f"y has no class in {unknown} rows: drop them, or give them one")
        if labels.dtype.kind == "f" and (labels != labels.round()).any():
            raise InputError("Unknown label type: continuous. y must hold classes, such as loss levels")
        column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y
        ranked = isinstance(dtype := getattr(column, "dtype", None), pd.CategoricalDtype) and bool(dtype.ordered)
        self.codes, classes = pd.factorize(column if ranked else labels, sort=True)
        self.classes: list[Any] = classes.tolist()
        self.ordered = ranked or labels.dtype.kind in "iuf"
        if len(self.classes) < 2:
            raise InputError(f"balancing needs at least two classes, and y has {len(self.classes)}")

    def wanted(self, strategy: Any) -> dict[int, int]:
        """How many rows to add, by place in `classes`, for the classes that the strategy names."""
        counts = np.bincount(self.codes)
        most, fewest = int(counts.argmax()), int(counts.argmin())
        strategy = strategy(self.original) if callable(strategy) else strategy
        if isinstance(strategy, str) and strategy in STRATEGIES:
            spared = {"all": None, "not minority": fewest}.get(strategy, most)
            chosen = [fewest] if strategy == "minority" else [k for k in range(len(counts)) if k != spared]
            totals = dict.fromkeys(chosen, counts[most])
        elif isinstance(strategy, Real) and 0 < float(strategy) <= 1:
            if len(counts) > 2:
                raise InputError(f"sampling_strategy can be a ratio for two classes, not {len(counts)}: give a dict")
            totals = {1 - most: int(counts[most] * float(strategy))}
        elif isinstance(strategy, Mapping) and all(isinstance(total, Integral) for total in strategy.values()):
            if absent := [label for label in strategy if label not in self.classes]:
                raise InputError(f"sampling_strategy names {absent[0]!r}, but the classes are {self.classes}")
            totals = {self.classes.index(label): total for label, total in strategy.items()}
        else:
            raise InputError(
                f"sampling_strategy is {strategy!r}: use {', '.join(map(repr, STRATEGIES))}, a ratio in (0, 1], "
                "a dict of each class's whole number of rows, or a function that returns one"
            )
        for k, total in totals.items():
            if total < counts[k]:
                raise InputError(
                    f"sampling_strategy asks for {total} rows of class {self.classes[k]!r}, which has {counts[k]}: "
                    "a sampler can only add rows"
                )
        return {k: int(totals[k] - counts[k]) for k in sorted(totals)}
