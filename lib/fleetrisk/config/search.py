"""How a study searches for its models' settings."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fleetrisk.config.base import Section, nearest

MODELS = (
    "random_forest",
    "knn",
    "neural_network",
    "svm",
    "lightgbm",
    "xgboost",
    "cart",
    "logit",
    "ordered_logit",
    "generalized_ordered_logit",
)


def _known_model(name: str) -> str:
    if name not in MODELS and not re.fullmatch(r"[\w.]+:\w+", name):
        raise ValueError(f"{name!r} is neither one of our models nor written as module:Class; {nearest(name, MODELS)}")
    return name


ModelName = Annotated[str, AfterValidator(_known_model)]
TreatmentName = Literal["none", "class_weights", "smote", "reduced", "smote_reduced"]
Value = bool | int | float | str | None


class Range(Section):
    """Whole numbers, where both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be under high, and above 0 on a log scale")
        return self


Space = dict[str, Range | list[Value]]
"""Each setting's range, or its choices."""


class Search(Section):
    method: Literal["bayesian", "grid"] = "bayesian"
    trials: int | None = Field(None, ge=1, le=1000)
    """For each model, treatment and fold. By default a few, or the whole grid; a larger grid is sampled."""
    prune: bool = True
    """Trials run on few rows or for few rounds, and only the best are fitted in full."""
    spaces: dict[str, Space] = {}
    """By model, in place of its usual space."""

    @model_validator(mode="after")
    def _has_choices(self) -> Self:
        for model, space in self.spaces.items():
            if empty := [name for name, choices in space.items() if choices == []]:
                raise ValueError(f"spaces.{model}.{empty[0]} lists no choice")
        return self
