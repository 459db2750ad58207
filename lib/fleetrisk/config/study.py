"""The `study` section: the keys that all kinds share, and each kind's own."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from fleetrisk.config.base import Section, nearest
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.names import column_name
from fleetrisk.config.search import ModelName, Search, TreatmentName


def _each_once(names: list[Any]) -> list[Any]:
    if len(set(names)) < len(names):
        raise ValueError("it holds a name twice")
    return names


ColumnName = Annotated[str, AfterValidator(column_name)]
EachOnce = AfterValidator(_each_once)


class Study(Section):
    kind: str
    name: str = Field(default_factory=lambda fields: fields.get("kind", ""))
    """Keys the study's input, report and models."""
    query: str | None = Field(None, min_length=1)

    target: ColumnName = "loss_level"
    levels: Annotated[list[str], EachOnce] = Field(list(LOSS_LEVELS), min_length=2)
    """From least to most severe."""
    group: ColumnName | None = None
    """Rows that share it stay in one fold. By default `vehicle_id`, where the table has it."""
    features: Annotated[list[ColumnName], EachOnce] | None = Field(None, min_length=1)
    exclude: list[ColumnName] = []
    categorical: list[ColumnName] = []
    scoring_census: list[ColumnName] = []
    """The census and weather columns that may enter a scoring model. The rest only explain."""
    seed: int = Field(0, ge=0)

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
            raise ValueError("it names a folder: use up to 64 lower-case letters, digits, _ and -")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        mistakes = [
            f"{name} is the {role}, so it cannot be one of the features"
            for role, name in (("target", self.target), ("group", self.group))
            if name in (self.features or [])
        ]
        if self.group == self.target:
            mistakes.append("group must differ from target")
        if self.target != "loss_level" and "levels" not in self.model_fields_set:
            mistakes.append(f"list the levels of {self.target}, from least to most severe")
        if self.query is None and (self.target, tuple(self.levels)) != ("loss_level", LOSS_LEVELS):
            mistakes.append("another target or other levels need a query")
        if mistakes:
            raise ValueError("; ".join(mistakes))
        return self


class Validated(Study):
    """A study whose models are tested on rows that they have not seen."""

    split: Literal["folds", "holdout"] = "folds"
    folds: int = Field(5, ge=2, le=20)
    test_share: float = Field(0.2, ge=0.01, le=0.9)
    """Of a hold-out split."""
    time: ColumnName | None = None
    """With it, later rows are predicted from earlier ones."""


class LossLevel(Validated):
    kind: Literal["loss_level"] = "loss_level"
    models: Annotated[list[Literal["ordered_logit", "lightgbm"]], EachOnce] = Field(
        ["ordered_logit", "lightgbm"], min_length=1
    )
    vif_limit: float = Field(10, gt=1, le=1000)


class Classifiers(Validated):
    kind: Literal["classifiers"] = "classifiers"
    models: Annotated[list[ModelName], EachOnce] = Field(
        ["random_forest", "knn", "neural_network", "lightgbm", "svm", "logit"], min_length=1
    )
    settings: dict[str, dict[str, JsonValue]] = {}
    """By model. They are fixed, and not searched."""
    search: Search = Search()
    treatments: Annotated[list[TreatmentName], EachOnce] = Field(
        ["none", "class_weights", "smote", "smote_reduced"], min_length=1
    )
    folds: int = Field(10, ge=2, le=20)
    screening: Literal["default", "paper", "none"] = "default"
    impute: bool = True
    keep: int = Field(30, ge=1)
    """Columns, in the reduced treatments."""
    labels: Literal["g_mean", "likeliest"] = "g_mean"

    @model_validator(mode="after")
    def _of_listed_models(self) -> Self:
        for key, by_model in (("settings", self.settings), ("search.spaces", self.search.spaces)):
            for name in by_model.keys() - set(self.models):
                raise ValueError(f"{key}: {name!r} is not among the study's models; {nearest(name, self.models)}")
        return self


class Hierarchical(Study):
    kind: Literal["hierarchical"] = "hierarchical"
    levels: Annotated[list[str], EachOnce] = Field(list(LOSS_LEVELS), min_length=3)
    group: ColumnName
    """The crash."""
    models: Annotated[list[Literal["none", "thresholds", "propensity"]], EachOnce] = Field(
        ["none", "thresholds", "propensity"], min_length=1
    )
    """Where each variant puts the crash effect."""
    threshold_features: list[ColumnName] | None = None
    reference: dict[ColumnName, str] = {}
    """A column's reference category; by default its commonest."""
    priors: Literal["default", "paper"] = "default"
    chains: int = Field(4, ge=2, le=64)
    draws: int = Field(1000, ge=50, le=100_000)
    tune: int = Field(300, ge=50, le=100_000)
    target_accept: float = Field(0.8, gt=0, lt=1)


class Factors(Validated):
    kind: Literal["factors"] = "factors"
    levels: Annotated[list[str], EachOnce] = Field(min_length=2, max_length=2)
    stratum: ColumnName | None = None
    """Each of its values is studied by itself. Rows without one are left out."""
    factors: dict[str, Annotated[list[ColumnName], Field(min_length=1)]] = {}
    """The features, by group. By default they form one group."""
    trees: int = Field(200, ge=10, le=5000)
    importance_cut: float = Field(0.75, gt=0, le=1)
    correlation_limit: float = Field(0.7, gt=0, le=1)
    max_leaves: int = Field(12, ge=2, le=64)
    vif_limit: float = Field(10, gt=1, le=1000)
    search: Search | None = Search()

    @model_validator(mode="after")
    def _factors_are_the_features(self) -> Self:
        grouped = [name for names in self.factors.values() for name in names]
        if twice := sorted({name for name in grouped if grouped.count(name) > 1}):
            raise ValueError(f"factors lists {', '.join(twice)} twice: a column belongs to one group")
        if taken := {self.target, self.group, self.stratum} & set(grouped):
            raise ValueError(f"factors cannot hold {min(map(str, taken))}, which is the target, group or stratum")
        if self.stratum and self.stratum in (self.target, self.group, *self.exclude):
            raise ValueError("stratum must differ from target and group, and cannot be in exclude")
        stratum = [self.stratum] if self.stratum else []
        if grouped and self.features not in (None, grouped + stratum):
            raise ValueError("factors already lists the features: remove features")
        # The stratum is read as a feature is, and the model of all strata uses it as one.
        if listed := grouped or self.features:
            vars(self)["features"] = list(dict.fromkeys(listed + stratum))
        vars(self)["categorical"] = list(dict.fromkeys(self.categorical + stratum))
        return self


AnyStudy = Annotated[LossLevel | Classifiers | Hierarchical | Factors, Field(discriminator="kind")]
