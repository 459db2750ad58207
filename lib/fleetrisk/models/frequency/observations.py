"""What a model of counts or amounts learns from."""

from dataclasses import dataclass

import numpy as np

from fleetrisk.prepare.encoding import Inputs


@dataclass(frozen=True)
class Observations:
    inputs: Inputs
    outcome: np.ndarray
    exposure: np.ndarray
    """In years, for counts. All 1, for amounts."""
    groups: np.ndarray
    """Each row's vehicle, counted from 0."""

    def __getitem__(self, rows: np.ndarray) -> Observations:
        return Observations(self.inputs[rows], self.outcome[rows], self.exposure[rows], self.groups[rows])

    @property
    def rate(self) -> float:
        return float(self.outcome.sum() / self.exposure.sum())
