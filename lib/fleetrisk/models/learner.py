"""What the evaluation loop asks of a classifier."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from fleetrisk.prepare.encoding import Inputs

Settings = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    inputs: Inputs
    target: np.ndarray
    """Each row's level, counted from 0."""
    n_levels: int

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(self.inputs[rows], self.target[rows], self.n_levels)

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.target, minlength=self.n_levels) / len(self)


class Learner(Protocol):
    """A fitted classifier. It uses one thread, so that its answer is the same wherever it runs."""

    @property
    def settings(self) -> Settings:
        """Those it was given and those it chose: enough to fit it again without a hold-out."""

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        """`rows` hold every level. What `settings` leave open is chosen on `holdout`."""

    def predict_proba(self, inputs: Inputs) -> np.ndarray: ...

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self: ...
