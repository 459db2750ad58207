"""A study's weights. Frequencies become rows, so that folds, learners and resamples all count cases."""

import numpy as np
import pyarrow as pa

from fleetrisk.config.study.common import Weights
from fleetrisk.errors import InputError
from fleetrisk.studies.roles import is_number

MOST_CASES = 10_000_000
"""That frequency weights may add to a table."""


def weights_in(table: pa.Table, name: str) -> np.ndarray:
    if not is_number(table[name].type):
        raise InputError(f"study.weights.column: {name} must hold numbers: cast it in study.query")
    weights = table[name].cast(pa.float64(), safe=False).to_numpy()
    if wrong := np.count_nonzero(~np.isfinite(weights) | (weights < 0)):
        raise InputError(
            f"study.weights.column: {name} is missing, negative or infinite in {wrong:,} rows: "
            "mend them, or leave them out, in study.query"
        )
    return weights


def apply_weights(table: pa.Table, declared: Weights) -> tuple[pa.Table, dict[str, int]]:
    """The rows that count, each as often as its frequency says, and what that adds to the funnel."""
    weights, name = weights_in(table, declared.column), declared.column
    copies = np.sign(weights) if declared.type == "survey" else weights
    if (copies != copies.round()).any():
        raise InputError(
            f"study.weights: {name} has fractions, so it counts no cases: for sampling weights, set type: survey"
        )
    if (added := copies.sum() - np.count_nonzero(copies)) > MOST_CASES:
        raise InputError(
            f"study.weights: {name} adds {added:,.0f} cases to the table, and the most is {MOST_CASES:,}: "
            "narrow study.query, or, for sampling weights, set type: survey"
        )
    steps = {f"left out: {name} is 0": int((copies == 0).sum()), f"added: repeats by {name}": int(added)}
    table = table.take(np.repeat(np.arange(len(table)), copies.astype(np.intp)))
    return table, {step: rows for step, rows in steps.items() if rows}


def require_nested(table: pa.Table, group: str | None, unit: str) -> None:
    """Keeping sampling units whole must keep groups whole too."""
    if missing := table[unit].to_pandas().isna().sum():
        raise InputError(f"study.weights.unit: {missing:,} rows have no {unit}: fill it in study.query")
    if group and group != unit:
        units = table.select([group, unit]).to_pandas().groupby(group)[unit].nunique()
        if (units > 1).any():
            raise InputError(
                f"study.weights.unit: {group} {units.idxmax()} lies in {units.max()} values of {unit}, but must lie "
                f"in one: if each {unit} numbers its own, join the two columns in study.query"
            )
