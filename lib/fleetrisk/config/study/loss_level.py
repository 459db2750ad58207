"""The keys of a `loss_level` study."""

from typing import Annotated, Literal

from pydantic import Field

from fleetrisk.config.study.common import EachOnce, Validated


class LossLevel(Validated):
    kind: Literal["loss_level"] = "loss_level"
    models: Annotated[list[Literal["ordered_logit", "lightgbm"]], EachOnce] = Field(
        ["ordered_logit", "lightgbm"], min_length=1
    )
    vif_limit: float = Field(10, gt=1, le=1000)
