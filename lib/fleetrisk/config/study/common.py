"""The keys that all kinds of study share."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from fleetrisk.config.base import Section
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.names import column_name


def _each_once(names: list[Any]) -> list[Any]:
    if len(set(names)) < len(names):
        raise ValueError("it holds a name twice")
    return names


ColumnName = Annotated[str, AfterValidator(column_name)]
EachOnce = AfterValidator(_each_once)


class Weights(Section):
    column: ColumnName
    type: Literal["frequency", "survey"]
    """A frequency counts the cases that a row stands for. A survey weight is the inverse of its chance to be drawn."""
    unit: ColumnName | None = None
    """What the survey drew as a whole. It takes the place of `group`, which is the default."""

    @model_validator(mode="after")
    def _unit_of_a_survey(self) -> Self:
        if self.unit and self.type != "survey":
            raise ValueError("only survey weights have a sampling unit: use study.group")
        return self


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
    weights: Weights | None = None
    features: Annotated[list[ColumnName], EachOnce] | None = Field(None, min_length=1)
    exclude: list[ColumnName] = []
    categorical: list[ColumnName] = []
    scoring_census: list[ColumnName] = []
    """The census and weather columns that may enter a scoring model. The rest only explain."""
    seed: int = Field(0, ge=0)

    @property
    def reserved(self) -> dict[str, str]:
        """The columns that are no features, by the key that names them."""
        named = {"target": self.target, "group": self.group}
        if self.weights:
            named |= {"weights.column": self.weights.column, "weights.unit": self.weights.unit}
        return {key: name for key, name in named.items() if name}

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
            for role, name in self.reserved.items()
            if name in (self.features or [])
        ]
        if self.weights and self.weights.column in (self.target, self.group, self.weights.unit):
            mistakes.append("weights.column must differ from target, group and weights.unit")
        if self.weights and self.weights.unit == self.target:
            mistakes.append("weights.unit must differ from target")
        if self.weights and self.weights.type == "survey" and not isinstance(self, Validated):
            mistakes.append(
                f"a {self.kind} study refuses survey weights, as a weighted likelihood gives no valid posterior: "
                "remove weights, and add what the sampling depended on to the features"
            )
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
