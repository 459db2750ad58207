"""What the evaluation loop asks of a classifier."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from fleetrisk.prepare.encoding import Inputs

Settings = dict[str, Any]
_RESCALINGS = 10


def effective_rows(weights: np.ndarray) -> float:
    """Kish's: so many rows of equal weight would tell as much."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def factors_for(shares: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """By which to multiply each level's odds, so that the probabilities average the shares."""
    factors = np.ones(len(shares))
    for _ in range(_RESCALINGS):
        factors = shares / ((1 if weights is None else weights) / (probabilities @ factors) @ probabilities)
    return factors / factors.max()


@dataclass(frozen=True)
class Rows:
    inputs: Inputs
    target: np.ndarray
    """Each row's level, counted from 0."""
    n_levels: int
    weights: np.ndarray | None = None
    """Of mean about 1. A learner that takes none is given `resampled` rows."""
    other_shares: bool = False
    """Marks a hold-out whose training rows were balanced."""

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: slice | np.ndarray) -> Rows:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, inputs=self.inputs[rows], target=self.target[rows], weights=weights)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.target, minlength=self.n_levels)

    @property
    def shares(self) -> np.ndarray:
        """Of the weight, where there are weights."""
        totals = np.bincount(self.target, self.weights, self.n_levels)
        return totals / totals.sum()

    @property
    def effective(self) -> float:
        return len(self) if self.weights is None else effective_rows(self.weights)

    def weighted_to(self, shares: np.ndarray) -> Rows:
        """With weights, of mean 1, that give the levels these shares. Within a level, rows keep their proportions."""
        weights = shares[self.target] / self.shares[self.target] * (1 if self.weights is None else self.weights)
        return replace(self, weights=weights / weights.mean())

    def resampled(self, seed: int) -> Rows:
        """About as many rows, without weights: each occurs as often as it weighs, rounded up or down by chance."""
        if self.weights is None:
            return self
        rng, drawn = np.random.default_rng(seed), []
        for level in np.flatnonzero(self.counts):
            rows, count = np.flatnonzero(self.target == level), max(1, round(self.shares[level] * len(self)))
            ends = self.weights[rows].cumsum()
            drawn.append(rows[ends[:-1].searchsorted((rng.random() + np.arange(count)) * ends[-1] / count)])
        return replace(self[np.sort(np.concatenate(drawn))], weights=None)

    def sample(self, counts: np.ndarray, seed: int) -> Rows:
        """At most so many rows of each level, in their own order."""
        rng = np.random.default_rng(seed)
        drawn = [rng.permutation(np.flatnonzero(self.target == level))[:count] for level, count in enumerate(counts)]
        return self[np.sort(np.concatenate(drawn))]

    def at_most(self, size: int, seed: int) -> Rows:
        """A sample with the same shares, and at least one row of each level."""
        return self if len(self) <= size else self.sample(np.ceil(self.counts * size / len(self)).astype(int), seed)

    def loss(self, probabilities: np.ndarray) -> float:
        """The mean log loss. A shift of shares that balancing caused, and calibration will undo, does not count."""
        if self.other_shares:
            probabilities = probabilities.astype(float).clip(1e-12)
            factors = factors_for(self.shares, probabilities, self.weights)
            probabilities = probabilities * factors / (probabilities @ factors)[:, None]
        actual = probabilities[np.arange(len(self)), self.target]
        return float(np.average(-np.log(actual.clip(1e-12)), weights=self.weights))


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


@runtime_checkable
class Ensemble(Protocol):
    """A learner that averages independent members. Those fitted without the hold-out are kept, and not fitted again."""

    @classmethod
    def first_part(cls, settings: Settings) -> Settings:
        """For the members that the hold-out calibrates."""

    def completed(self, rows: Rows, settings: Settings) -> Learner:
        """With the other members, fitted on `rows`. The first part is used up."""
