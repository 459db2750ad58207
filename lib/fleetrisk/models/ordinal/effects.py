"""Average marginal effects on each level's probability: derivatives for numbers, changes for categories.

An estimator supplies cumulative probabilities in several versions at once: posterior draws, or a value with its
derivatives in the parameters. Averages and differences are linear, so the same steps serve both.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.design import blocks
from fleetrisk.models.ordinal.links import per_level
from fleetrisk.models.ordinal.sample import Sample

type Average = np.ndarray | csr_array
_DENSE_SETS = 16
"""Up to this many, a dense product is many times faster."""


class Surface(Protocol):
    """`average` has a row of weights over the block's rows for each set of rows that is averaged."""

    def cumulative(self, x: np.ndarray, rows: slice, average: Average) -> np.ndarray:
        """Averages of P(y <= level), by set, version and cut."""

    def slopes(self, x: np.ndarray, rows: slice, average: Average, columns: list[int]) -> np.ndarray:
        """Averages of its derivative in standardised columns, by column, set, version and cut."""


def sets_of(sample: Sample, by: Any) -> tuple[np.ndarray, list[Any]] | None:
    """The rows that are averaged together: all, those of each group, or those of each label."""
    if not isinstance(by, str):
        return None if by is None else sample.coded(by, "by")
    if by != "group" or sample.group is None:
        raise InputError("by must be 'group', for a model fitted with groups, or a label for each row of the fit.")
    return sample.group, sample.group_labels


def average_effects(
    sample: Sample,
    surface: Surface,
    usable: Sequence[int],
    features: Sequence[Any] | None,
    sets: tuple[np.ndarray, list[Any]] | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """A table with a row per set, term and level, and the versions of each row's effect."""
    design = sample.design
    wanted = sorted(usable if features is None else set(usable) & set(design.columns_of(features, "features")))
    owner = {column: feature for feature in design.features for column in design.spans[feature.name]}
    numbers = [column for column in wanted if owner[column].categories is None and not owner[column].binary]
    codes, labels = sets or (np.zeros(len(sample), dtype=np.int8), [None])
    set_weight = np.bincount(codes, sample.weights)
    totals: dict[int, np.ndarray] = {}
    for rows in blocks(0, len(sample)):
        x = sample.design.block(sample.columns, rows)
        seen, code = np.unique(codes[rows], return_inverse=True)
        average = csr_array((sample.weight(rows) / set_weight[codes[rows]], (code, np.arange(len(code)))))
        average = average.toarray() if len(seen) <= _DENSE_SETS else average
        parts = {}
        if numbers:
            slopes = surface.slopes(x, rows, average, numbers)
            parts = {column: slope / design.scale[column] for column, slope in zip(numbers, slopes, strict=True)}
        for span in design.spans.values():
            changed = [column for column in span if column in wanted and column not in numbers]
            if changed:
                switched = x.copy()
                switched[span] = off = (-design.centre / design.scale)[span, None]
                reference = surface.cumulative(switched, rows, average)
                for column in changed:
                    switched[column] += 1 / design.scale[column]
                    parts[column] = surface.cumulative(switched, rows, average) - reference
                    switched[span] = off
        for column, part in parts.items():
            if column not in totals:
                totals[column] = np.zeros((len(labels), *part.shape[1:]))
            totals[column][seen] += part
    if not totals:
        raise InputError("There is no predictor in the fit to give a marginal effect for.")
    table = pd.DataFrame(
        [
            (label, design.terms[column], owner[column].name, "derivative" if column in numbers else "change", level)
            for label in labels
            for column in wanted
            for level in (sample.levels[place] for place in sample.present)
        ],
        columns=["group", "term", "feature", "kind", "level"],
    )
    effects = per_level(np.stack([totals[column] for column in wanted], axis=1), total=0.0, axis=-1)
    return table if sets else table.drop(columns="group"), effects.swapaxes(2, 3).reshape(len(table), -1)
