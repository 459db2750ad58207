"""Prepares each fold once, then fits every candidate on every fold. Both steps are tasks of a `Map`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.folds import Fold, inner_holdout, seed_for
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.models.catalogue import GUESS, learner_named
from fleetrisk.models.learner import Rows, Settings
from fleetrisk.parallel import Map, serial_map
from fleetrisk.prepare.encoding import Encoding, Inputs

REFIT_BELOW_ROWS = 20_000
"""Above this, taking the hold-out back adds too little to be worth a second fit."""


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    target: np.ndarray
    """Each row's place in `levels`."""
    levels: list[str]
    groups: np.ndarray
    """Each row's group, counted from 0."""

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.target, minlength=len(self.levels))

    @property
    def groups_per_level(self) -> list[int]:
        return [len(np.unique(self.groups[self.target == level])) for level in range(len(self.levels))]


@dataclass(frozen=True)
class Candidate:
    """One row of a leaderboard."""

    model: str
    treatment: str = "none"
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class PreparedFold:
    number: int
    encoding: Encoding
    train: Rows
    holdout_start: int
    """The inner hold-out comes last among the training rows, so that both parts are views."""
    test: Inputs


@dataclass(frozen=True)
class Predictions:
    probabilities: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class OutOfFold:
    """Every candidate's predictions for the rows that some fold tests, in one order."""

    target: np.ndarray
    groups: np.ndarray
    fold: np.ndarray
    predictions: list[tuple[Candidate, Predictions]]
    failures: list[tuple[Candidate, str]]


def prepare_fold(fold: Fold, data: Dataset, seed: int) -> PreparedFold:
    n_levels = len(data.levels)
    held = inner_holdout(data.target[fold.train], data.groups[fold.train], n_levels, seed_for(seed, fold.number))
    order = np.r_[fold.train[~held], fold.train[held]]
    training = data.frame.iloc[order]
    encoding = Encoding.fit(training)
    train = Rows(encoding.transform(training), data.target[order], n_levels)
    return PreparedFold(
        fold.number, encoding, train, int((~held).sum()), encoding.transform(data.frame.iloc[fold.test])
    )


def fit_candidate(candidate: Candidate, fold: PreparedFold, seed: int) -> Predictor:
    """Settings, calibration and the decision rule are learnt here, where the test rows play no part."""
    seed = seed_for(seed, fold.number, candidate.model, candidate.treatment)
    train, kind = fold.train, learner_named(candidate.model)
    if candidate.model == GUESS:
        untouched = Calibration.identity(train.n_levels), DecisionRule.likeliest(train.n_levels)
        return Predictor(fold.encoding, GUESS, kind.fit(train, {}, seed), *untouched)

    holdout = train[fold.holdout_start :]
    learner = kind.fit(train[: fold.holdout_start], candidate.settings, seed, holdout)
    held_out = learner.predict_proba(holdout.inputs)
    calibration = Calibration.fit(held_out, holdout.target, train.shares)
    if len(train) >= REFIT_BELOW_ROWS:
        rule = DecisionRule.for_g_mean(calibration.apply(held_out), np.eye(train.n_levels)[holdout.target])
    else:
        learner = kind.fit(train, learner.settings, seed)
        # The refit has seen every label, so its rule trusts the calibrated probabilities instead of counting hits.
        expected = calibration.apply(learner.predict_proba(train.inputs))
        rule = DecisionRule.for_g_mean(expected, expected)
    return Predictor(fold.encoding, candidate.model, learner, calibration, rule)


def _test_candidate(job: tuple[Candidate, int], seed: int, *folds: PreparedFold) -> Predictions | str:
    """Gives the reason in place of predictions when the model fails."""
    candidate, fold = job[0], folds[job[1]]
    try:
        predictor = fit_candidate(candidate, fold, seed)
        probabilities = predictor.probabilities(fold.test)
    except Exception as error:  # whatever sinks one model must not sink the others
        return f"fold {fold.number + 1}: {type(error).__name__}: {error}"
    if not np.isfinite(probabilities).all():
        return f"fold {fold.number + 1}: its probabilities are not numbers"
    return Predictions(probabilities, predictor.rule.apply(probabilities))


def _fit_on_all_rows(candidate: Candidate, data: Dataset, seed: int) -> Predictor:
    everything = Fold(-1, np.arange(len(data.target)), np.arange(0))
    return fit_candidate(candidate, prepare_fold(everything, data, seed), seed)


@dataclass(frozen=True)
class Experiment:
    """Prepared folds, on which candidates can be tried in as many rounds as a study needs."""

    data: Dataset
    folds: Sequence[Fold]
    prepared: Sequence[PreparedFold]
    seed: int
    spread: Map

    @classmethod
    def prepare(cls, data: Dataset, folds: Sequence[Fold], seed: int, spread: Map = serial_map) -> Self:
        with progress.step("Preparing folds"):
            return cls(data, folds, list(spread(prepare_fold, folds, data, seed)), seed, spread)

    def cross_validate(self, candidates: Sequence[Candidate]) -> OutOfFold:
        jobs = list(product(candidates, range(len(self.folds))))
        outcomes = []
        with progress.step("Cross-validating models") as update:
            for outcome in self.spread(_test_candidate, jobs, self.seed, *self.prepared):
                outcomes.append(outcome)
                update(len(outcomes), len(jobs))

        predictions, failures = [], []
        for index, candidate in enumerate(candidates):
            own = outcomes[index * len(self.folds) : (index + 1) * len(self.folds)]
            if reasons := [outcome for outcome in own if isinstance(outcome, str)]:
                failures.append((candidate, reasons[0]))
            else:
                parts = [outcome for outcome in own if isinstance(outcome, Predictions)]
                probabilities = np.concatenate([part.probabilities for part in parts])
                predictions.append((candidate, Predictions(probabilities, np.concatenate([p.labels for p in parts]))))
        tested = np.concatenate([fold.test for fold in self.folds])
        fold_of_row = np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])
        return OutOfFold(self.data.target[tested], self.data.groups[tested], fold_of_row, predictions, failures)

    def final_fit(self, candidate: Candidate) -> Predictor:
        """The recipe that was cross-validated, on all rows."""
        with progress.step("Fitting the selected model"):
            return next(self.spread(_fit_on_all_rows, [candidate], self.data, self.seed))
