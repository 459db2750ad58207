"""From a lake table to the rows and columns that a study works on, in an order that does not depend on the lake's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.study import Moderation, Study, Validated
from fleetrisk.errors import InputError
from fleetrisk.evaluate.loop import Dataset
from fleetrisk.prepare.encoding import MIN_ROWS, Encoding, as_categories, as_groups
from fleetrisk.studies.roles import EXPLAINS, SCORES, UNUSED, Role, assign_roles, is_number, is_of_claims
from fleetrisk.studies.weights import apply_weights, require_nested, weights_in


@dataclass(frozen=True)
class Sample:
    scoring: Dataset
    explaining: Dataset
    """The same rows, with the columns that may not score as well."""
    unit: str
    """What the rows are, in the plural."""
    group: str | None
    tables: dict[str, pd.DataFrame]
    ungrouped: int = 0
    """Rows whose group is missing."""
    hindsight: Dataset | None = None
    """The same claims, with the ratios of their whole calendar year."""
    identities: pd.DataFrame | None = None
    """The columns that name each row, for a study that lists rows."""


def draw_sample(table: pa.Table, study: Study, built: Mapping[str, Any], paths: Sequence[str] = ()) -> Sample:
    """`paths` are those of the study's sources, for messages."""
    group = study.group or ("vehicle_id" if "vehicle_id" in table.column_names else None)
    roles = assign_roles(table.schema, study, group, built)
    time = study.time if isinstance(study, Validated) else None
    if time and time not in (study.features or []):
        roles = [Role(time, UNUSED, "orders the folds") if role.feature == time else role for role in roles]
    unit = "claims" if is_of_claims(table.schema, study) else "rows"
    table, funnel = _usable_rows(table, study, unit)

    weight = study.weights.column if study.weights and study.weights.type == "survey" else None
    subgroup = group
    if study.weights and study.weights.unit:
        require_nested(table, group, study.weights.unit)
        group = study.weights.unit

    wanted = [role.feature for role in roles if role.use != UNUSED]
    naming = study.naming(table.column_names, group) if isinstance(study, Moderation) else []
    selected = dict.fromkeys([group, *wanted, study.target, time, weight, subgroup, *naming])
    table = table.select([name for name in selected if name])
    table = table.sort_by([(name, "ascending") for name in table.column_names])
    frame = pd.DataFrame({name: _typed(table[name], name in study.categorical) for name in wanted})
    data = Dataset(frame, _levels(table[study.target], study, paths), study.levels, _groups(table, group))
    if time:
        data = replace(data, times=_times(table[time], time))
    if weight:
        data = replace(data, weights=weights_in(table, weight), survey=True, subgroups=_groups(table, subgroup))
    _require_every_level(data, study, unit, group)

    varying = Encoding.fit(frame).features
    roles = [
        role
        if role.use == UNUSED or role.feature in varying
        else Role(role.feature, UNUSED, _flat(frame[role.feature]))
        for role in roles
    ]
    scoring = [role.feature for role in roles if role.use == SCORES]
    if not scoring:
        reasons = "; ".join(f"{role.feature}: {role.reason}" for role in roles[:8]) or "add pings or vehicles"
        raise InputError(f"study {study.name} has no feature that varies and may score ({reasons})")
    explaining = [role.feature for role in roles if role.use in (SCORES, EXPLAINS)]
    tables = {
        "sample": pd.DataFrame(funnel.items(), columns=["step", "rows"]),
        "levels": pd.DataFrame({"level": study.levels, "rows": data.counts, "share": data.shares}),
        "features": pd.DataFrame(roles),
    }
    return Sample(
        replace(data, frame=frame[scoring]),
        replace(data, frame=frame[explaining]),
        unit,
        group,
        tables,
        table[group].null_count if group else 0,
        identities=table.select(naming).to_pandas(ignore_metadata=True) if naming else None,
    )


def leaving_out(sample: Sample, features: list[str], reason: str) -> Sample:
    scoring, explaining = (
        replace(data, frame=data.frame.drop(columns=features, errors="ignore"))
        for data in (sample.scoring, sample.explaining)
    )
    roles = sample.tables["features"].copy()
    roles.loc[roles["feature"].isin(features), ["use", "reason"]] = UNUSED, reason
    return replace(sample, scoring=scoring, explaining=explaining, tables=sample.tables | {"features": roles})


def _usable_rows(table: pa.Table, study: Study, unit: str) -> tuple[pa.Table, dict[str, int]]:
    funnel = {"in the table": len(table)}
    if unit == "claims" and "exclusion" in table.column_names:
        reasons = table["exclusion"].to_pandas().value_counts().sort_index()
        funnel |= {f"left out: {reason}": int(count) for reason, count in reasons.items()}
        table = table.filter(pc.is_null(table["exclusion"]))
    if unknown := pc.sum(pc.is_null(table[study.target], nan_is_null=True)).as_py():
        funnel[f"left out: no {study.target}"] = unknown
        table = table.filter(pc.invert(pc.is_null(table[study.target], nan_is_null=True)))
    if study.weights:
        table, steps_by_weight = apply_weights(table, study.weights)
        funnel |= steps_by_weight
    if not len(table):
        steps = "; ".join(f"{count:,} {step}" for step, count in funnel.items())
        remedy = "check study.query" if study.query else "check the claims' dates, amounts and vehicle ids"
        raise InputError(f"study {study.name} has no usable {unit} ({steps}): {remedy}")
    return table, funnel | {"used": len(table)}


def _typed(column: pa.ChunkedArray, categorical: bool) -> np.ndarray | pd.Categorical:
    # A flag written as 1 or nothing says all that it has to say by being missing.
    categorical |= column.null_count >= MIN_ROWS and pc.count_distinct(column).as_py() == 1
    if not categorical and (is_number(column.type) or pa.types.is_boolean(column.type)):
        return column.cast(pa.float64(), safe=False).to_numpy()
    return as_categories(column.to_pandas(integer_object_nulls=True))


def _levels(column: pa.ChunkedArray, study: Study, paths: Sequence[str]) -> np.ndarray:
    values = as_categories(column.to_pandas())
    if strangers := [value for value in values.categories if value not in study.levels]:
        raise InputError(
            f"{study.target} holds {', '.join(map(repr, strangers[:8]))}, but study.levels lists {study.levels}: "
            "add them there, or recode them in the query" + (f" on {', '.join(paths)}" if paths else "")
        )
    return values.set_categories(study.levels).codes.astype(np.intp)


def _groups(table: pa.Table, group: str | None) -> np.ndarray:
    return np.arange(len(table)) if group is None else as_groups(table[group].to_pandas())


def _times(column: pa.ChunkedArray, name: str) -> np.ndarray:
    if not (is_number(column.type) or pa.types.is_temporal(column.type)):
        raise InputError(f"study.time: {name} is text, whose order may not be time's: use to_date in study.query")
    if unknown := pc.sum(pc.is_null(column, nan_is_null=True)).as_py():
        raise InputError(f"study.time: {unknown:,} rows have no {name}: leave them out in study.query")
    return pc.rank(column, tiebreaker="dense").to_numpy().astype(float)


def _require_every_level(data: Dataset, study: Study, unit: str, group: str | None) -> None:
    counts = "; ".join(f"{level}: {count:,}" for level, count in zip(data.levels, data.counts, strict=True))
    remedy = "merge levels in study.query" if study.query else "move minor_below or major_above in sources.claims"
    for level, rows, groups in zip(data.levels, data.counts, data.groups_per_level, strict=True):
        if groups < 2:
            lack = f"has no {unit}" if not rows else f"occurs {f'for one {group} only' if rows > 1 else 'only once'}"
            raise InputError(
                f"level {level} {lack} ({counts}), so no model can be both fitted and tested: "
                f"supply more {unit}, or {remedy}"
            )


def _flat(column: pd.Series) -> str:
    if not column.count():
        return "always missing"
    return "does not vary" if column.nunique() == 1 else f"no two values cover {MIN_ROWS} rows each"
