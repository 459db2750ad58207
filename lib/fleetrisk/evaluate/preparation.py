"""A fold's rows, screened, imputed and encoded once for all the models that will be fitted on them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import Fold, inner_holdout, seed_for
from fleetrisk.evaluate.journal import digest
from fleetrisk.models.learner import Rows
from fleetrisk.prepare.encoding import Encoding, Inputs
from fleetrisk.prepare.imputation import TreeImputer
from fleetrisk.prepare.screening import Screening


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    target: np.ndarray
    """Each row's place in `levels`."""
    levels: list[str]
    groups: np.ndarray
    """Each row's group, counted from 0."""
    times: np.ndarray | None = None
    """Numbers in the order of the rows' times, where folds run forward."""
    weights: np.ndarray | None = None
    """Positive. A study's frequency weights have become rows, which folds can part, and so leave none here."""
    survey: bool = False
    """The weights are a survey's, whose scale means nothing, and `groups` are its sampling units."""
    subgroups: np.ndarray | None = None
    """The groups within those units. The inner hold-out draws them, as a fifth of a few units would mislead it."""

    def rows(self, chosen: np.ndarray) -> Dataset:
        """By a mask or by places. Groups are counted anew."""
        optional = self.times, self.weights, self.subgroups
        times, weights, subgroups = (None if values is None else values[chosen] for values in optional)
        return replace(
            self,
            frame=self.frame.iloc[chosen].reset_index(drop=True),
            target=self.target[chosen],
            groups=np.unique(self.groups[chosen], return_inverse=True)[1],
            times=times,
            weights=weights,
            subgroups=subgroups,
        )

    @property
    def shares(self) -> np.ndarray:
        """Of the weight, where there are weights."""
        totals = np.bincount(self.target, self.weights, len(self.levels))
        return totals / totals.sum()

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.target, minlength=len(self.levels))

    @property
    def groups_per_level(self) -> list[int]:
        return [len(np.unique(self.groups[self.target == level])) for level in range(len(self.levels))]

    @property
    def everything(self) -> Fold:
        """Trains on every row, and tests none."""
        return Fold(-1, np.arange(len(self.target)), np.arange(0))


@dataclass(frozen=True)
class Preparation:
    """What is learnt before encoding."""

    screening: Screening | None = None
    impute: bool = False


@dataclass(frozen=True)
class PreparedFold:
    number: int
    encoding: Encoding
    train: Rows
    """The real training rows."""
    holdout_start: int
    """The inner hold-out comes last among the training rows, so that both parts are views."""
    test: Inputs
    identity: str
    """Changes with anything that could change a fit."""
    imputer: TreeImputer | None = None
    balanced: tuple[Rows, Rows] | None = None
    """What models learn from in place of the real rows: without the hold-out, and with it."""

    @property
    def inner(self) -> Rows:
        return self.balanced[0] if self.balanced else self.train[: self.holdout_start]

    @property
    def whole(self) -> Rows:
        return self.balanced[1] if self.balanced else self.train

    @property
    def holdout(self) -> Rows:
        return replace(self.train[self.holdout_start :], other_shares=self.balanced is not None)


def prepare_fold(fold: Fold, data: Dataset, seed: int, preparation: Preparation | None = None) -> PreparedFold:
    preparation, n_levels, seed = preparation or Preparation(), len(data.levels), seed_for(seed, fold.number)
    times, weights = (None if values is None else values[fold.train] for values in (data.times, data.weights))
    groups = data.groups if data.subgroups is None else data.subgroups
    held = inner_holdout(data.target[fold.train], groups[fold.train], n_levels, seed, times, weights)
    order = np.r_[fold.train[~held], fold.train[held]]
    training, testing = data.frame.iloc[order], data.frame.iloc[fold.test]
    if preparation.screening:
        review = preparation.screening.review(training)
        if not review["kept"].any():
            reasons = "; ".join((review["feature"] + ": " + review["reason"]).head(8))
            raise InputError(f"screening leaves no column ({reasons}): set study.screening to none, or add features")
        training = training[review["feature"][review["kept"]]]
    imputer = TreeImputer.fit(training, seed) if preparation.impute else None
    if imputer and imputer.trees:
        training, testing = imputer.transform(training), imputer.transform(testing)
    else:
        imputer = None
    encoding = Encoding.fit(training)
    if not encoding.features:
        raise InputError("no feature varies enough within a training fold: add features, or supply more rows")
    weights = None if data.weights is None else data.weights[order] / data.weights[order].mean()
    train, test = Rows(encoding.transform(training), data.target[order], n_levels, weights), encoding.transform(testing)
    start = int((~held).sum())
    identity = digest(fold.number, start, encoding, train.inputs.values, train.target, weights, test.values)
    return PreparedFold(fold.number, encoding, train, start, test, identity, imputer)
