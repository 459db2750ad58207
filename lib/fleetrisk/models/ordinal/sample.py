"""The rows of a fit: checked, coded, and sorted by group."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.design import Columns, Design, as_frame, blocks, learn_features
from fleetrisk.models.ordinal.labels import factorize, one_per_row, read_outcome, read_weights, require_same_order, some
from fleetrisk.models.ordinal.problems import Problem

MOST_LEVELS = 200
_KEPT_CELLS = 8_000_000
_ALIASED_VARIANCE = 1e-9


@dataclass
class Sample:
    design: Design
    columns: Columns
    levels: list[Any]
    present: np.ndarray
    """The places in `levels` that have rows. `level` counts these alone."""
    level: np.ndarray
    given_rows: int
    order: np.ndarray | slice
    """Where each row stood in the user's table."""
    weights: np.ndarray | None = None
    group: np.ndarray | None = None
    group_labels: list[Any] = field(default_factory=list)
    _blocks: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def read(cls, X: Any, y: Any, levels: Sequence[Any] | None, groups: Any, sample_weight: Any) -> Sample:
        frame = as_frame(X)
        rows = len(frame)
        if rows == 0:
            raise InputError("X has no rows, so there is nothing to fit.")
        level, ordered = read_outcome(y, levels, rows)
        require_same_order(X, y=y, groups=groups, sample_weight=sample_weight)
        weights = None if sample_weight is None else read_weights(sample_weight, rows)
        if weights is not None and not weights.all():  # a row without weight must not bring a category of its own
            frame = frame.iloc[np.where(weights > 0, np.arange(rows), weights.argmax())]
        features, columns = learn_features(frame)
        order: Any = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
        group = None
        labels: list[Any] = []
        if groups is not None:
            group, labels = factorize(one_per_row(groups, "groups", rows).iloc[order])
            if (np.diff(group) < 0).any():
                by_group = np.argsort(group, kind="stable")
                order, group = np.arange(rows)[order][by_group], group[by_group]
        for column in columns if isinstance(order, np.ndarray) else []:
            column[: len(order)] = column[order]  # in place, so that a large table is never held twice
        level, weights = level[order], None if weights is None else weights[order].copy()
        columns = [column[: len(level)] for column in columns]
        present = np.flatnonzero(np.bincount(level))
        if len(present) < 2:
            raise InputError(f"y has one class only, {ordered[present[0]]!r}. An ordinal model needs two or more.")
        if len(present) > MOST_LEVELS:
            raise InputError(f"y has {len(present)} levels, and the most is {MOST_LEVELS}. Merge neighbouring ones.")
        level = np.searchsorted(present, level).astype(np.int16)
        design = Design.learn(features, columns, weights)
        return cls(design, columns, ordered, present, level, rows, order, weights, group, labels)

    def __len__(self) -> int:
        return len(self.level)

    @property
    def cuts(self) -> int:
        return len(self.present) - 1

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def is_small(self) -> bool:
        """Whether expanded blocks are worth keeping between passes."""
        return len(self) * (len(self.design.terms) + 2 * self.cuts) <= _KEPT_CELLS

    @cached_property
    def starts(self) -> np.ndarray:
        """Each group's first row, and last the number of rows. Without groups, each row is its own."""
        if self.group is None:
            return np.arange(len(self) + 1)
        return np.searchsorted(self.group, np.arange(len(self.group_labels) + 1))

    def weight(self, rows: slice) -> np.ndarray:
        return np.ones(rows.stop - rows.start) if self.weights is None else self.weights[rows]

    def block(self, rows: slice) -> np.ndarray:
        """Standardised predictors. The caller must not change them."""
        kept = self._blocks.get(rows.start)
        if kept is None or kept.shape[1] != rows.stop - rows.start:
            kept = self.design.block(self.columns, rows)
            if self.is_small:
                self._blocks[rows.start] = kept
        return kept

    def thinned(self, step: int) -> Sample:
        """Every `step`-th row, without groups."""
        columns, weights = [column[::step] for column in self.columns], self.weights
        weights = None if weights is None else weights[::step]
        return replace(self, columns=columns, level=self.level[::step], weights=weights, group=None, _blocks={})

    def forget_blocks(self) -> None:
        self._blocks.clear()

    def coded(self, values: Any, name: str) -> tuple[np.ndarray, list[Any]]:
        """Codes and labels of something given for each row of the user's table, in this sample's order."""
        return factorize(one_per_row(values, name, self.given_rows).iloc[self.order])

    @cached_property
    def spread(self) -> np.ndarray:
        """The range of each standardised design column."""
        ranges: list[float] = []
        for feature, column in zip(self.design.features, self.columns, strict=True):
            if feature.categories is None:
                ranges.append(float(column.max()) - float(column.min()))
            else:
                counts = np.bincount(column, minlength=len(feature.categories))[1:]
                ranges.extend((counts > 0) & (counts < len(self)))
        return np.array(ranges, dtype=float) / self.design.scale

    def usable_columns(self, allow_collinear: bool) -> tuple[tuple[int, ...], list[Problem]]:
        """Design columns that vary and, unless allowed, that earlier columns do not add up to."""
        varying = np.flatnonzero(self.spread > 0).tolist()
        if allow_collinear:
            return tuple(varying), []
        left = np.zeros((len(self.spread), len(self.spread)))
        for rows in blocks(0, len(self)):
            x = self.block(rows) if self.weights is None else self.block(rows) * np.sqrt(self.weights[rows])
            left += x @ x.T / self.total_weight
        kept = []
        for column in varying:
            if left[column, column] > _ALIASED_VARIANCE:
                kept.append(column)
                left -= np.outer(left[column], left[column]) / left[column, column]
        dropped = [term for column, term in enumerate(self.design.terms) if column not in kept]
        message = (
            f"Left out {some(dropped)}: constant, or a linear combination of earlier columns. "
            "The other slopes are relative to them."
        )
        return tuple(kept), [Problem("collinearity", message)] if dropped else []

    def empty_levels(self) -> list[Problem]:
        empty = [level for place, level in enumerate(self.levels) if place not in self.present]
        message = f"No row has the level {some(empty)}, so it is left out of the fit and predicted with probability 0."
        return [Problem("empty_level", message)] if empty else []


def cut_names(levels: list[Any], present: np.ndarray) -> list[str]:
    return [f"{levels[low]}|{levels[high]}" for low, high in pairwise(present)]
