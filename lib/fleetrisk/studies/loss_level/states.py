"""What the vehicle was doing when it crashed: the groups of the random-effects model."""

from dataclasses import replace

import pandas as pd

from fleetrisk.config.study import LossLevel
from fleetrisk.errors import InputError
from fleetrisk.evaluate.loop import Dataset
from fleetrisk.prepare.encoding import as_categories
from fleetrisk.studies.sample import Sample

MOST_STATES = 12
OTHER, UNKNOWN = "other states", "unknown"


def with_states(sample: Sample, study: LossLevel) -> tuple[Dataset, str | None]:
    """The explaining rows, each with one of a few states, and the column of those. It is None without states."""
    data, name = sample.explaining, study.state
    if name is None or name not in data.frame:
        if name and "state" in study.model_fields_set:
            reasons = sample.tables["features"].set_index("feature")["reason"]
            why = reasons.get(name, "not among the table's features")
            raise InputError(f"study.state: {name} cannot be used ({why}): name a column of a few categories, or null")
        return data, None
    column = data.frame[name]
    if pd.api.types.is_float_dtype(column) and column.nunique() > MOST_STATES and (column % 1 > 0).any():
        raise InputError(f"study.state: {name} is a measurement, not a few categories: band it in study.query")
    states = pd.Series(as_categories(column)).astype(object).fillna(UNKNOWN)
    common = commonest_first(states)
    if len(common) > MOST_STATES:
        states = states.where(states.isin(common[: MOST_STATES - 1]), OTHER)
    if study.reference_state not in (None, *states.unique()):
        known = ", ".join(commonest_first(states))
        raise InputError(f"study.reference_state: {name} never is {study.reference_state!r}, but {known}")
    return replace(data, frame=data.frame.assign(**{name: pd.Categorical(states)})), name


def commonest_first(states: pd.Series) -> list[str]:
    return list(states.value_counts().sort_index().sort_values(ascending=False, kind="stable").index)


def reference_of(states: pd.Series, study: LossLevel) -> str:
    ordered = commonest_first(states)
    return study.reference_state or next((name for name in ordered if "straight" in name.lower()), ordered[0])


def flows(data: Dataset, state: str) -> pd.DataFrame:
    """Rows from each state to each level. Shares are weighted."""
    cells = pd.DataFrame(
        {
            "state": pd.Categorical(data.frame[state], commonest_first(data.frame[state])),
            "level": pd.Categorical.from_codes(data.target, data.levels),
            "weight": 1.0 if data.weights is None else data.weights,
        }
    )
    table = cells.groupby(["state", "level"], observed=False)["weight"].agg(rows="size", weight="sum").reset_index()
    of_state = table.groupby("state", observed=False)["weight"].transform("sum")
    table = table.assign(share=table["weight"] / table["weight"].sum(), share_of_state=table["weight"] / of_state)
    return table.drop(columns="weight").astype({"state": str, "level": str})
