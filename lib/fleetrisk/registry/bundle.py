"""A stored model: one JSON document, with boosters in their native text. Loading it runs no stored code."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.prepare.encoding import require_columns
from fleetrisk.registry.fleet import FleetParts

FORMAT_VERSION = 2
"""2 added `fleet`."""


def _canonical(document: dict[str, Any]) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


@dataclass(frozen=True)
class Bundle:
    levels: list[str]
    fingerprint: str
    """Of the definitions of the features that it was trained on."""
    severity: Predictor
    fleet: FleetParts | None = None

    @property
    def features(self) -> list[str]:
        """The columns that `predict_proba` needs."""
        return list(dict.fromkeys([*self.severity.features, *(self.fleet.shrinkage.credible if self.fleet else [])]))

    @property
    def fleet_features(self) -> list[str]:
        """Those of the severity and frequency models."""
        return [feature.name for feature in self.fleet.profile] if self.fleet else self.features

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        """A row for each row of `frame` and a column for each level, computed on one thread."""
        require_columns(frame, self.features)
        with threadpool_limits(1):
            return self.severity.predict_proba(self.shrunk(frame))

    def shrunk(self, frame: pd.DataFrame) -> pd.DataFrame:
        """As the model sees it: a fleet's thin histories are drawn toward its mean."""
        return self.fleet.shrinkage.apply(frame) if self.fleet else frame

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's level by the tuned decision rule, which need not be its likeliest."""
        return np.array(self.levels)[self.severity.rule.apply(self.predict_proba(frame))]

    def to_bytes(self) -> bytes:
        content = {"levels": self.levels, "fingerprint": self.fingerprint, "severity": self.severity.to_dict()}
        content |= {"fleet": self.fleet.to_dict()} if self.fleet else {}
        checksum = sha256(_canonical(content)).hexdigest()
        return _canonical({"format_version": FORMAT_VERSION, "sha256": checksum, "content": content})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        try:
            document = json.loads(stored)
            if (found := document["format_version"]) > FORMAT_VERSION:
                raise FleetriskError(f"the model has format {found}, and this release reads {FORMAT_VERSION}: upgrade")
            content = document["content"]
            intact = sha256(_canonical(content)).hexdigest() == document["sha256"]
        except ValueError, KeyError, TypeError:
            intact = False
        if not intact:
            raise FleetriskError(
                "the stored model is damaged, as its content and hash differ: restore it, or train again"
            )
        fleet = FleetParts.from_dict(content["fleet"]) if "fleet" in content else None
        return cls(content["levels"], content["fingerprint"], Predictor.from_dict(content["severity"]), fleet)
