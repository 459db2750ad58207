"""The keys of a `classifiers` study."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from fleetrisk.config.base import nearest
from fleetrisk.config.search import ModelName, Search, TreatmentName
from fleetrisk.config.study.common import EachOnce, Validated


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
