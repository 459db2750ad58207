"""The keys of a `loss_level` study."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fleetrisk.config.study.common import ColumnName, EachOnce, Validated
from fleetrisk.config.wgan import Wgan


class LossLevel(Validated):
    kind: Literal["loss_level"] = "loss_level"
    models: Annotated[list[Literal["ordered_logit", "lightgbm"]], EachOnce] = Field(
        ["ordered_logit", "lightgbm"], min_length=1
    )
    treatments: Annotated[list[Literal["none", "class_weights", "smote", "wgan"]], EachOnce] = Field(
        ["none", "class_weights", "smote", "wgan"], min_length=1
    )
    wgan: Wgan = Wgan()
    sweep: list[Annotated[float, Field(gt=0, le=10)]] | None = Field(None, min_length=1, max_length=50)
    """The rows at each level that the WGAN fills up to, in multiples of the commonest level's."""

    state: ColumnName | None = "pre_collision_state"
    """Its values are the groups of the random-effects model."""
    reference_state: str | None = None
    """By default straight driving, or else the commonest."""
    slopes: Literal["parallel", "partial", "free"] = "partial"
    vif_limit: float = Field(10, gt=1, le=1000)
    significance: float = Field(0.05, gt=0, lt=1)
    resamples: int | None = Field(None, ge=10, le=10_000)
    """For the selection frequencies. By default fewer, the larger the table."""

    @model_validator(mode="after")
    def _state_is_a_feature(self) -> Self:
        if self.state and self.features and "state" in self.model_fields_set and self.state not in self.features:
            raise ValueError(f"state is {self.state}, so list it among the features")
        return self
