"""The keys of a `moderation` study."""

from collections.abc import Collection
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from fleetrisk.config.base import Section, nearest
from fleetrisk.config.search import ModelName, Search
from fleetrisk.config.study.common import ColumnName, EachOnce, Study, Validated

ROAD_SEGMENTS = "road_segments"
"""The view that `roads` makes for the study's query."""
OUTCOME = "severity"
"""The construct that stands for the target."""
MAX_INTERACTIONS = 100
_Names = Annotated[list[ColumnName], EachOnce]
_ON_ROADS = {
    # As in the paper, a segment is studied if it had a crash.
    "query": f"SELECT * FROM {ROAD_SEGMENTS} WHERE crashes > 0",
    "target": "severity",
    "levels": ["not severe", "severe"],
    "exposure": ["ln_length", "ln_aadt"],
}
_NAMING = ("claim_id", "vehicle_id", "segment_id", "route", "from_milepost", "to_milepost", "crashes", "severe_crashes")


class Roads(Section):
    """A query for each table, which gives it our column names."""

    segments: str = Field(min_length=1)
    crashes: str = Field(min_length=1)
    curves: str | None = None
    grades: str | None = None


class Moderation(Validated):
    kind: Literal["moderation"] = "moderation"
    roads: Roads | None = None
    group: ColumnName | None = "region"
    """Folds and resamples keep its rows together, since moderators vary by it alone."""
    constructs: dict[ColumnName, Annotated[_Names, Field(min_length=1)]] = Field(min_length=2)
    """Each one's indicators. All have a path to severity."""
    moderators: _Names = Field(min_length=1)
    moderated: _Names | None = Field(None, min_length=1)
    """By default, every construct that is no moderator."""
    mode_b: _Names = []
    paths: list[tuple[ColumnName, ColumnName]] = []
    """Further paths, between constructs."""
    exposure: _Names = []
    """The columns of the exposure-only baseline. One that is in no construct becomes a construct by itself."""
    identify: _Names | None = None
    """The columns that name a row in the ranked list. By default the usual ones, or else the indicators."""
    ranked: int = Field(50, ge=1, le=10_000)
    resamples: int = Field(5000, ge=100, le=100_000)
    alpha: float = Field(0.05, gt=0, le=0.5)
    """The chance of reporting any moderation where there is none, both stages together."""
    models: Annotated[list[ModelName], EachOnce] = Field(
        ["neural_network", "xgboost", "random_forest", "svm"], min_length=1
    )
    settings: dict[str, dict[str, JsonValue]] = {}
    search: Search = Search()
    treatments: Annotated[list[Literal["none", "class_weights", "smote"]], EachOnce] = Field(
        ["none", "class_weights"], min_length=1
    )
    labels: Literal["g_mean", "likeliest"] = "g_mean"

    @property
    def indicators(self) -> list[str]:
        return [name for names in self.constructs.values() for name in names]

    @property
    def all_constructs(self) -> dict[str, list[str]]:
        return self.constructs | {name: [name] for name in self.exposure if name not in self.indicators}

    def naming(self, columns: Collection[str], group: str | None) -> list[str]:
        usual = [name for name in _NAMING if name in columns]
        return list(dict.fromkeys((self.identify or usual or self.indicators) + ([group] if group else [])))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each moderated construct with each moderator."""
        moderated = self.moderated or [name for name in self.constructs if name not in self.moderators]
        return list(product(moderated, self.moderators))

    @model_validator(mode="before")
    @classmethod
    def _defaults_on_roads(cls, keys: Any) -> Any:
        return _ON_ROADS | keys if isinstance(keys, dict) and keys.get("roads") else keys

    @model_validator(mode="after")
    def _well_specified(self) -> Self:
        named = {key: getattr(self, key) or [] for key in ("moderators", "moderated", "mode_b")}
        named["paths"] = [name for path in self.paths for name in path]
        mistakes = [
            f"{key}: {name!r} is not among the constructs; {nearest(name, self.constructs)}"
            for key, names in named.items()
            for name in names
            if name not in self.constructs
        ]
        mistakes += [
            f"{key}: {name!r} is not among the study's models; {nearest(name, self.models)}"
            for key, by_model in (("settings", self.settings), ("search.spaces", self.search.spaces))
            for name in by_model
            if name not in self.models
        ]
        features = list(dict.fromkeys(self.indicators + self.exposure))
        if self.weights and self.weights.type == "survey":
            mistakes.append("the path model takes no survey weights: remove weights, or use a classifiers study")
        if clash := (set(self.exposure) - set(self.indicators)) & set(self.constructs):
            mistakes.append(f"exposure: {min(clash)} also names a construct that it is not in: rename the construct")
        if OUTCOME in self.all_constructs:
            mistakes.append(f"constructs: {OUTCOME!r} stands for the target, so give yours another name")
        if twice := sorted({name for name in self.indicators if self.indicators.count(name) > 1}):
            mistakes.append(f"constructs lists {', '.join(twice)} twice: an indicator belongs to one construct")
        if taken := {*self.reserved.values(), *self.exclude, *self.categorical} & set(features):
            mistakes.append(
                f"{min(map(str, taken))} is the target, group or weight, or is in exclude or categorical, "
                "so it cannot be an indicator or exposure"
            )
        if self.roads and (outcomes := {"crashes", "severe_crashes"} & set(features)):
            mistakes.append(f"{min(outcomes)} is part of the outcome, so it cannot be an indicator or exposure")
        if both := set(self.moderators) & set(self.moderated or []):
            mistakes.append(f"{min(both)} cannot be both in moderators and in moderated")
        if not 0 < len(self.pairs) <= MAX_INTERACTIONS:
            mistakes.append(
                f"moderators and moderated make {len(self.pairs)} interactions, and a study takes 1 to "
                f"{MAX_INTERACTIONS}"
            )
        if self.features not in (None, features):
            mistakes.append("constructs and exposure already list the features: remove features")
        if self.roads and not self.query:
            mistakes.append(f"roads needs a query, by default {_ON_ROADS['query']}")
        if mistakes:
            raise ValueError("\n    ".join(mistakes))
        vars(self)["features"] = features
        return self


def roads_of(study: Study) -> Roads | None:
    return study.roads if isinstance(study, Moderation) else None
