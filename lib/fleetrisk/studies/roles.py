"""Which columns may score a vehicle, which may only explain, and which must stay out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from fleetrisk.config.base import nearest
from fleetrisk.config.columns import DAMAGES
from fleetrisk.config.study import Factors, Moderation, Study, Validated
from fleetrisk.errors import InputError
from fleetrisk.telematics.catalogue import FEED_MEASURES

SCORES, EXPLAINS, UNUSED = "scores and explains", "explains only", "left out"
STATE = "pre_collision_state"

_BARRED = dict.fromkeys(("claim_id", "vehicle_id"), "an identifier") | dict.fromkeys(
    ("loss_level", "incurred", *DAMAGES, "amount", "reserve", "status", "suspicious", "exclusion"),
    "part of the claim's outcome",
)
_ON_REQUEST = (
    dict.fromkeys(FEED_MEASURES, "describes the receiver, not the driving")
    | dict.fromkeys(("km", "driving_hours", "trips", "history_days"), "grows with the length of a vehicle's history")
    | {"idle_days": "tells how fresh the history is"}
)


class Role(NamedTuple):
    feature: str
    use: str
    reason: str | None = None


def is_of_claims(schema: pa.Schema, study: Study) -> bool:
    """A query may well select from the claims, and then their rules hold for it too."""
    return study.target == "loss_level" or "claim_id" in schema.names


def is_number(kind: pa.DataType) -> bool:
    return any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def assign_roles(schema: pa.Schema, study: Study, group: str | None, built: Mapping[str, Any]) -> list[Role]:
    """`built` is what the build says of its features: the lists `ratios`, `vehicle`, `census` and `undated`."""
    _require_columns(schema.names, study)
    of_claims = is_of_claims(schema, study)
    barred = (_BARRED if of_claims else {}) | {
        field.name: f"of type {field.type}: derive a number or a category from it in a query"
        for field in schema
        if not (is_number(field.type) or field.type in (pa.string(), pa.large_string(), pa.bool_()))
    }
    if refused := [f"{name} is {barred[name]}" for name in study.features or [] if name in barred]:
        raise InputError(f"study.features: {'; '.join(refused)}")
    left_out = barred | dict.fromkeys(study.exclude, "in study.exclude")
    if of_claims and study.features is None:
        left_out = _ON_REQUEST | left_out

    census = [name for name in built.get("census", []) if name not in study.scoring_census]
    explaining = (
        dict.fromkeys((STATE, "peril"), "unknown before a crash")
        | dict.fromkeys(built.get("undated", []), "undated, so it may already reflect the claim")
        | dict.fromkeys(census, "not in study.scoring_census")
    )

    def role(name: str) -> Role:
        if name in left_out:
            return Role(name, UNUSED, left_out[name])
        return Role(name, EXPLAINS, explaining[name]) if name in explaining else Role(name, SCORES)

    built_features = [name for kind in ("ratios", "vehicle", "census") for name in built.get(kind, [])]
    offered = study.features or (schema.names if study.query else [*built_features, STATE])
    return [role(name) for name in offered if name in schema.names and name not in (*study.reserved.values(), group)]


def _require_columns(columns: Sequence[str], study: Study) -> None:
    named = {key: [name] for key, name in study.reserved.items()} | {
        key: getattr(study, key) or [] for key in ("features", "exclude", "categorical", "scoring_census")
    }
    if isinstance(study, Validated) and study.time:
        named["time"] = [study.time]
    if isinstance(study, Moderation):
        named |= {"features": [], "constructs": study.indicators, "exposure": study.exposure}
        named["identify"] = study.identify or []
    if isinstance(study, Factors):  # whose features are made of these
        named["stratum"] = [study.stratum] if study.stratum else []
        named["factors" if study.factors else "features"] = named.pop("features")
        for key in named.keys() - {"stratum"}:
            named[key] = [name for name in named[key] if name != study.stratum]
    mistakes = [
        f"study.{key}: the table has no column {name!r}; {nearest(name, columns)}"
        for key, names in named.items()
        for name in names
        if name not in columns
    ]
    if mistakes:
        raise InputError("\n".join(mistakes))
