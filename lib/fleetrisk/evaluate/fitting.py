"""One candidate on one fold. Settings, calibration and labels are learnt here, where the test rows play no part."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.calibration import Calibration, log_of
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.evaluate.preparation import PreparedFold
from fleetrisk.models.catalogue import GUESS, entry_of, fit_learner, learner_named
from fleetrisk.models.learner import Ensemble, Learner, Rows, Settings, factors_for
from fleetrisk.models.spaces import PILOTS, Pilot

REFIT_BELOW_ROWS = 20_000
"""Above this, taking the hold-out back adds too little to be worth a second fit."""
PILOT_SHARE = 0.2
"""A trial that may be pruned sees this share of the training rows, unless that is too few."""
_AMPLE_HOLDOUT = 500
_TELLING_HOLDOUT = 100
"""From this many rows, a hold-out alone shows how far balancing has moved the class shares."""
_BLENDED_ROWS = 600


@dataclass(frozen=True)
class Candidate:
    """One row of a leaderboard."""

    model: str
    treatment: str = "none"
    settings: Settings = field(default_factory=dict)
    labels: Literal["g_mean", "likeliest"] = "g_mean"

    @property
    def wants_gpu(self) -> bool:
        """LightGBM does where its settings name one."""
        named = self.model == "lightgbm" and self.settings.get("device_type", "cpu") != "cpu"
        return named or entry_of(self.model).gpu


@dataclass(frozen=True)
class Predictions:
    probabilities: np.ndarray
    labels: np.ndarray
    raw_labels: np.ndarray | None = None
    """The model's own first choice, before calibration and the decision rule."""

    def by_first_choice(self) -> Predictions:
        """Labelled as the papers do."""
        assert self.raw_labels is not None
        return Predictions(self.probabilities, self.raw_labels)


@dataclass(frozen=True)
class _Tuned:
    learner: Learner
    calibration: Calibration
    held_out: np.ndarray
    """The hold-out's calibrated probabilities."""
    loss: float

    @property
    def entry(self) -> Entry:
        return {"loss": self.loss, "settings": self.learner.settings}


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


def _aimed_at_shares(calibration: Calibration, learner: Learner, fold: PreparedFold, seed: int) -> Calibration:
    """Finding the mean probabilities takes no outcomes, only rows that the model has not seen.

    Rows that take each column from one of two training rows serve, and their say fades as the hold-out grows.
    """
    rng, train = np.random.default_rng(seed), fold.train
    chance = None if train.weights is None else train.weights / train.weights.sum()
    pairs = train.inputs.values[rng.choice(len(train), (2, _BLENDED_ROWS), p=chance)]
    blended = fold.encoding.expand(np.where(rng.random(pairs[0].shape) < 0.5, pairs[0], pairs[1]))
    factors = factors_for(train.shares, calibration.apply(_checked(learner.predict_proba(blended))), None)
    say = 1 - len(fold.holdout) / _TELLING_HOLDOUT
    return Calibration(calibration.slope, (calibration.offsets + say * log_of(factors)).tolist())


def _fit(candidate: Candidate, fold: PreparedFold, seed: int) -> tuple[Predictor, float]:
    seed, train = _seed(candidate, fold, seed), fold.train
    rule = DecisionRule.likeliest(train.n_levels)
    if candidate.model == GUESS:
        guess = fit_learner(GUESS, train, {}, seed)
        return Predictor(fold.encoding, GUESS, guess, Calibration.identity(train.n_levels), rule, fold.imputer), 0

    kind, refits = learner_named(candidate.model), len(train) < REFIT_BELOW_ROWS
    settings = kind.first_part(candidate.settings) if refits and issubclass(kind, Ensemble) else candidate.settings
    tuned = _tune(candidate.model, settings, fold.inner, fold, seed)
    learner, calibration, chances = tuned.learner, tuned.calibration, tuned.held_out
    membership, weights = np.eye(train.n_levels)[fold.holdout.target], fold.holdout.weights
    if refits:
        if isinstance(learner, Ensemble):
            learner = learner.completed(fold.whole, candidate.settings)
        else:
            learner = fit_learner(candidate.model, fold.whole, learner.settings, seed)
        if fold.balanced and len(chances) < _TELLING_HOLDOUT:
            calibration = _aimed_at_shares(calibration, learner, fold, seed)
        if len(chances) < _AMPLE_HOLDOUT:
            chances, weights = calibration.apply(learner.predict_proba(train.inputs)), train.weights
        # Few rows hold few events, so the rule trusts the calibrated probabilities instead of counting hits.
        membership = chances
    if candidate.labels == "g_mean":
        rule = DecisionRule.for_g_mean(chances, membership if weights is None else membership * weights[:, None])
    return Predictor(fold.encoding, candidate.model, learner, calibration, rule, fold.imputer), tuned.loss


def fit_candidate(candidate: Candidate, fold: PreparedFold, seed: int) -> Predictor:
    """`fold` has had the candidate's treatment."""
    return _fit(candidate, fold, seed)[0]


def run_trial(candidate: Candidate, fold: PreparedFold, seed: int) -> Entry:
    return _tune(candidate.model, candidate.settings, fold.inner, fold, _seed(candidate, fold, seed)).entry


def run_pilot(candidate: Candidate, fold: PreparedFold, seed: int) -> Entry:
    """A cheap trial."""
    seed, pilot = _seed(candidate, fold, seed), PILOTS.get(candidate.model, Pilot())
    rows = fold.inner.at_most(max(pilot.least_rows, int(PILOT_SHARE * len(fold.inner))), seed)
    return _tune(candidate.model, pilot.cheapened(candidate.settings), rows, fold, seed).entry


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
