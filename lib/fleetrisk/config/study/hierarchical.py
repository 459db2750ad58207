"""The keys of a `hierarchical` study."""

from typing import Annotated, Literal

from pydantic import Field

from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.study.common import ColumnName, EachOnce, Study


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
