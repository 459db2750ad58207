"""Applies a study's promoted model to a new table. It needs neither Spark nor Ray."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.names import column_name
from fleetrisk.errors import InputError
from fleetrisk.output.destination import Destination
from fleetrisk.pipeline.models import study_of
from fleetrisk.pipeline.tables import read_table
from fleetrisk.prepare.encoding import Category, Number, as_categories, as_numbers, require_columns
from fleetrisk.store import Lake

_ROWS_PER_BLOCK = 100_000
_STRANGE_SHARE = 0.5
_RANGE_MARGIN = 0.1


@dataclass(frozen=True)
class Predicted:
    table: pd.DataFrame
    """The rows as given, then `p_<level>` for each level, `predicted` and `model_version`."""
    model: registry.ModelRecord
    cautions: list[str]


def predict(config: Config, table: pd.DataFrame | Path | str, to: Path | str | None = None) -> Predicted:
    """`table` is a frame or a file with the columns that the study was given. `to` is a file to write."""
    destination = Destination(config, to) if to else None
    study, lake = study_of(config), Lake(config.lake)
    if (model := registry.promoted(lake, study.name)) is None:
        raise InputError(f"study {study.name} has no model yet: run `fleetrisk train`")
    bundle = registry.load(lake, model)
    columns = bundle.severity.given.columns
    if not isinstance(table, pd.DataFrame):
        if to and Path(to).resolve() == Path(table).resolve():
            raise InputError(f"{to} is the file to predict from: write to another")
        table = read_table(
            Path(table), config, bundle.features, {column.name for column in columns if isinstance(column, Number)}
        )

    named = table.rename(columns=lambda name: column_name(str(name)))
    require_columns(named, bundle.features)
    if twice := sorted(set(named.columns[named.columns.duplicated()]) & set(bundle.features)):
        raise InputError(f"two columns are named {twice[0]!r}: rename one")
    inputs = named[bundle.features].copy()
    cautions = [] if model.beats_guess else ["This model is not shown to beat a guess from class shares."]
    if empty := [name for name in inputs if len(inputs) > 1 and not inputs[name].count()]:
        cautions.append(f"No row has a value for {', '.join(empty)}.")
    seen = bundle.shrunk(inputs)
    cautions += [text for column in columns if isinstance(column, Number) and (text := _beyond(seen, column))]
    for column in columns:
        if isinstance(column, Category):
            inputs[column.name] = values = _as_in_training(inputs[column.name], column)
            known = values.dropna()
            if len(known) and 1 - known.isin(column.categories).mean() >= _STRANGE_SHARE:
                cautions.append(
                    f"The model knows few or none of the values of {column.name}, and takes them as rare. "
                    f"It knows {', '.join(column.categories[:5])}: are they coded as in study.query?"
                )

    starts = range(0, max(len(inputs), 1), _ROWS_PER_BLOCK)
    chances = np.concatenate([bundle.predict_proba(inputs.iloc[at : at + _ROWS_PER_BLOCK]) for at in starts])
    added = {f"p_{level}": chances[:, place] for place, level in enumerate(bundle.levels)} | {
        "predicted": np.array(bundle.levels)[bundle.severity.rule.apply(chances)],
        "model_version": np.full(len(table), model.version),
    }
    if taken := [name for name in added if name in table]:
        raise InputError(f"the table already has a column {taken[0]!r}, which predicting would replace: rename it")
    result = table.assign(**added)
    if destination:
        destination.write_frame(result)
    return Predicted(result, model, cautions)


def _beyond(inputs: pd.DataFrame, column: Number) -> str | None:
    """New rows pass the old extremes now and then, so a value must lie clearly beyond them."""
    numbers, margin = as_numbers(inputs[column.name]), _RANGE_MARGIN * (column.high - column.low)
    outside = numbers[(numbers < column.low - margin) | (numbers > column.high + margin)]
    if not len(outside):
        return None
    return (
        f"In {len(outside):,} of {len(numbers):,} rows, {column.name} lies well outside the range that the model saw, "
        f"{column.low:.6g} to {column.high:.6g}, and is taken as the nearer end. "
        f"One value is {outside[0]:.6g}: are its unit and its codes for missing as in study.query?"
    )


def _as_in_training(values: pd.Series, column: Category) -> pd.Categorical:
    """A file may spell the code 7 as 7.0 or 07, or the code 07 as 7, and a flag as TRUE."""

    def spelled(value: str) -> str:
        number = pd.to_numeric(value, errors="coerce")
        spellings = [value, *([str(int(number))] if float(number).is_integer() else []), value.lower()]
        padded = [known for known in column.categories if known.isdecimal() and int(known) == number]
        spellings += padded if len(padded) == 1 else []
        return next((spelling for spelling in spellings if spelling in column.categories), value)

    categories = as_categories(values)
    return pd.Categorical(np.array([*map(spelled, categories.categories), None], object)[categories.codes])
