"""Everything learnt from one set of training rows: preparation, a fit, its calibration and its decision rule."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.latent import Latent
from fleetrisk.models.catalogue import learner_named
from fleetrisk.models.learner import Learner
from fleetrisk.prepare.encoding import Encoding, Inputs
from fleetrisk.prepare.imputation import TreeImputer


@dataclass(frozen=True)
class Predictor:
    encoding: Encoding
    model: str
    learner: Learner
    calibration: Calibration
    rule: DecisionRule
    imputer: TreeImputer | None = None
    latent: Latent | None = None

    @property
    def given(self) -> Encoding:
        """Of a table's own columns, before anything is made of them."""
        return (self.latent or self.imputer or self).encoding

    @property
    def features(self) -> list[str]:
        """The columns that a table must have."""
        return self.given.features

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        if not len(inputs):
            return np.empty((0, len(self.rule.offsets)))
        return self.calibration.apply(self.learner.predict_proba(inputs))

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        frame = self.latent.transform(frame) if self.latent else frame
        return self.probabilities(self.encoding.transform(self.imputer.transform(frame) if self.imputer else frame))

    def to_dict(self) -> dict[str, Any]:
        return {
            "encoding": self.encoding.to_dict(),
            "model": self.model,
            "learner": self.learner.to_dict(),
            "calibration": asdict(self.calibration),
            "rule": asdict(self.rule),
        } | {name: step.to_dict() for name, step in (("imputer", self.imputer), ("latent", self.latent)) if step}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(
            Encoding.from_dict(stored["encoding"]),
            stored["model"],
            learner_named(stored["model"]).from_dict(stored["learner"]),
            Calibration(**stored["calibration"]),
            DecisionRule(**stored["rule"]),
            TreeImputer.from_dict(stored["imputer"]) if "imputer" in stored else None,
            Latent.from_dict(stored["latent"]) if "latent" in stored else None,
        )
