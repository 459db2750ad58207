"""The guess that every model must beat."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fleetrisk.models.learner import Rows, Settings
from fleetrisk.prepare.encoding import Inputs


@dataclass(frozen=True)
class ClassShares:
    shares: list[float]
    settings: Settings = field(default_factory=dict)

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        return cls(rows.shares.tolist())

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        return np.tile(self.shares, (len(inputs), 1))

    def to_dict(self) -> dict[str, Any]:
        return {"shares": self.shares}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["shares"])
