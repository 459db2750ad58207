"""The `study` section."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from fleetrisk.config.base import Section
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.names import column_name

ColumnName = Annotated[str, AfterValidator(column_name)]


class Study(Section):
    kind: Literal["loss_level"]
    name: str = ""
    """Keys the study's input, report and models. By default the kind."""
    query: str | None = Field(None, min_length=1)

    target: ColumnName = "loss_level"
    levels: list[str] = Field(list(LOSS_LEVELS), min_length=2)
    """From least to most severe."""
    group: ColumnName | None = None
    """Rows that share it stay in one fold. By default `vehicle_id`, where the table has it."""
    features: list[ColumnName] | None = Field(None, min_length=1)
    exclude: list[ColumnName] = Field([])
    categorical: list[ColumnName] = Field([])
    scoring_census: list[ColumnName] = Field([])
    """The census and weather columns that may enter the scoring model. The rest only explain."""

    models: list[Literal["ordered_logit", "lightgbm"]] = Field(["ordered_logit", "lightgbm"], min_length=1)
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0)
    vif_limit: float = Field(10, gt=1, le=1000)

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
            raise ValueError("it names a folder: use up to 64 lower-case letters, digits, _ and -")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        object.__setattr__(self, "name", self.name or self.kind)
        lists: dict[str, Sequence[str]] = {
            "levels": self.levels,
            "features": self.features or [],
            "models": self.models,
        }
        mistakes = [f"{key} holds a name twice" for key, names in lists.items() if len(set(names)) < len(names)]
        mistakes += [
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
