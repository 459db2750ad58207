"""What a bundle needs, beside its severity model, to score a fleet."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd

from fleetrisk.models.frequency import LevelCosts, RateModel
from fleetrisk.prepare.history import Shrinkage
from fleetrisk.registry.profile import Distribution


@dataclass(frozen=True)
class Pricing:
    frequency: RateModel
    costs: LevelCosts


@dataclass(frozen=True)
class FleetParts:
    shrinkage: Shrinkage
    """Of the severity model's features."""
    pricing: Pricing | None
    profile: list[Distribution]
    """Each feature of either model."""
    vehicles: int
    """Behind the profile."""
    typical: dict[str, list[list[float]]]
    """For `severity` and `frequency`, each feature's mean part in each raw score, against which reasons count."""

    def drift(self, frame: pd.DataFrame) -> list[dict[str, Any]]:
        """The features that have moved most come first."""
        rows = [feature.drift(frame[feature.name], self.vehicles) for feature in self.profile if len(frame)]
        return sorted(rows, key=lambda row: -row["psi"])

    def to_dict(self) -> dict[str, Any]:
        pricing = self.pricing and {"frequency": self.pricing.frequency.to_dict(), "costs": asdict(self.pricing.costs)}
        return {
            "shrinkage": asdict(self.shrinkage),
            "pricing": pricing,
            "profile": [asdict(feature) for feature in self.profile],
            "vehicles": self.vehicles,
            "typical": self.typical,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        pricing = stored["pricing"]
        return cls(
            Shrinkage(**stored["shrinkage"]),
            pricing and Pricing(RateModel.from_dict(pricing["frequency"]), LevelCosts(**pricing["costs"])),
            [Distribution(**feature) for feature in stored["profile"]],
            stored["vehicles"],
            stored["typical"],
        )
