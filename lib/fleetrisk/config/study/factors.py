"""The keys of a `factors` study."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fleetrisk.config.search import Search
from fleetrisk.config.study.common import ColumnName, EachOnce, Validated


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
        if taken := {*self.reserved.values(), self.stratum} & set(grouped):
            raise ValueError(f"factors cannot hold {min(map(str, taken))}, the target, group, weights or stratum")
        if self.stratum and self.stratum in (*self.reserved.values(), *self.exclude):
            raise ValueError("stratum must differ from target, group and weights, and cannot be in exclude")
        stratum = [self.stratum] if self.stratum else []
        if grouped and self.features not in (None, grouped + stratum):
            raise ValueError("factors already lists the features: remove features")
        # The stratum is read as a feature is, and the model of all strata uses it as one.
        if listed := grouped or self.features:
            vars(self)["features"] = list(dict.fromkeys(listed + stratum))
        vars(self)["categorical"] = list(dict.fromkeys(self.categorical + stratum))
        return self
