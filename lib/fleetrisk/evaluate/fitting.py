"""One candidate on one fold. Settings, calibration and labels are learnt here, where the test rows play no part."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.evaluate.preparation import PreparedFold
from fleetrisk.models.catalogue import GUESS, fit_learner
from fleetrisk.models.learner import Learner, Rows, Settings
from fleetrisk.models.spaces import PILOTS, Pilot

REFIT_BELOW_ROWS = 20_000
"""Above this, taking the hold-out back adds too little to be worth a second fit."""
PILOT_SHARE = 0.2
"""A trial that may be pruned sees this share of the training rows, unless that is too few."""
_AMPLE_HOLDOUT = 500


@dataclass(frozen=True)
class Candidate:
    """One row of a leaderboard."""

    model: str
    treatment: str = "none"
    settings: Settings = field(default_factory=dict)
    labels: Literal["g_mean", "likeliest"] = "g_mean"


@dataclass(frozen=True)
class Predictions:
    probabilities: np.ndarray
    labels: np.ndarray
    raw_labels: np.ndarray | None = None
    """The model's own first choice, before calibration and the decision rule."""


@dataclass(frozen=True)
class _Tuned:
    learner: Learner
    calibration: Calibration
    held_out: np.ndarray
    """The hold-out's calibrated probabilities."""
    loss: float


def _checked(probabilities: np.ndarray) -> np.ndarray:
    if not np.isfinite(probabilities).all():
        raise FleetriskError("its probabilities are not numbers")
    return probabilities


def _tune(model: str, settings: Settings, rows: Rows, fold: PreparedFold, seed: int) -> _Tuned:
    holdout = fold.holdout
    learner = fit_learner(model, rows, settings, seed, holdout)
    raw = _checked(learner.predict_proba(holdout.inputs))
    trained_on = rows.shares if fold.balanced else None
    calibration = Calibration.fit(raw, holdout.target, fold.train.shares, trained_on, holdout.weights)
    calibrated = calibration.apply(raw)
    return _Tuned(learner, calibration, calibrated, fold.train[fold.holdout_start :].loss(calibrated))


def _seed(candidate: Candidate, fold: PreparedFold, seed: int) -> int:
    """The same for each of a candidate's trials, so that they differ in their settings alone."""
    return seed_for(seed, fold.number, candidate.model, candidate.treatment)


def _fit(candidate: Candidate, fold: PreparedFold, seed: int) -> tuple[Predictor, float]:
    seed, train = _seed(candidate, fold, seed), fold.train
    rule = DecisionRule.likeliest(train.n_levels)
    if candidate.model == GUESS:
        guess = fit_learner(GUESS, train, {}, seed)
        return Predictor(fold.encoding, GUESS, guess, Calibration.identity(train.n_levels), rule, fold.imputer), 0

    tuned = _tune(candidate.model, candidate.settings, fold.inner, fold, seed)
    learner, chances = tuned.learner, tuned.held_out
    membership, weights = np.eye(train.n_levels)[fold.holdout.target], fold.holdout.weights
    if len(train) < REFIT_BELOW_ROWS:
        learner = fit_learner(candidate.model, fold.whole, learner.settings, seed)
        if len(chances) < _AMPLE_HOLDOUT:
            chances, weights = tuned.calibration.apply(learner.predict_proba(train.inputs)), train.weights
        # Few rows hold few events, so the rule trusts the calibrated probabilities instead of counting hits.
        membership = chances
    if candidate.labels == "g_mean":
        rule = DecisionRule.for_g_mean(chances, membership if weights is None else membership * weights[:, None])
    return Predictor(fold.encoding, candidate.model, learner, tuned.calibration, rule, fold.imputer), tuned.loss


def fit_candidate(candidate: Candidate, fold: PreparedFold, seed: int) -> Predictor:
    """`fold` has had the candidate's treatment."""
    return _fit(candidate, fold, seed)[0]


def run_trial(candidate: Candidate, fold: PreparedFold, seed: int) -> Entry:
    return {"loss": _tune(candidate.model, candidate.settings, fold.inner, fold, _seed(candidate, fold, seed)).loss}


def run_pilot(candidate: Candidate, fold: PreparedFold, seed: int) -> Entry:
    """A cheap trial."""
    seed, pilot = _seed(candidate, fold, seed), PILOTS.get(candidate.model, Pilot())
    rows = fold.inner.at_most(max(pilot.least_rows, int(PILOT_SHARE * len(fold.inner))), seed)
    return {"loss": _tune(candidate.model, pilot.cheapened(candidate.settings), rows, fold, seed).loss}


def run_test(candidate: Candidate, fold: PreparedFold, seed: int) -> Entry:
    predictor, loss = _fit(candidate, fold, seed)
    raw = _checked(predictor.learner.predict_proba(fold.test))
    probabilities = predictor.calibration.apply(raw)
    return {
        "loss": loss,
        "settings": predictor.learner.settings,
        "probabilities": probabilities,
        "labels": predictor.rule.apply(probabilities),
        "raw_labels": raw.argmax(axis=1),
    }
