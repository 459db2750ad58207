"""The `scoring` section: how a fleet's expected losses are learnt, and when a vehicle or a day gets no score."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from fleetrisk.config.base import Section
from fleetrisk.config.study.common import EachOnce


class Scoring(Section):
    frequency_models: Annotated[tuple[Literal["glm", "lightgbm"], ...], EachOnce] = Field(
        ("glm", "lightgbm"), min_length=1
    )
    folds: int = Field(3, ge=1, le=12)
    """Periods that are each predicted from all before them."""
    claims_from: date | None = None
    """The first day for which the claims are complete. By default, the first claim's."""
    large_loss_cap: PositiveFloat | None = None
    large_loss_quantile: float = Field(0.99, ge=0.5, le=1)
    """Sets the cap, where no amount does."""

    credible_trips: float = Field(10, ge=0)
    """With so many trips, a vehicle's own ratios and the fleet's weigh the same."""
    credible_days: float = Field(7, ge=0)
    """The same, for its kilometres a day."""
    least_trips: PositiveInt = 5
    stale_days: PositiveInt = 30

    feed_days: PositiveInt = 3
    least_feed_share: float = Field(0.5, ge=0, le=1)
    """Of the usual number of vehicles, that must have been heard in the last `feed_days`. 0 turns the check off."""
