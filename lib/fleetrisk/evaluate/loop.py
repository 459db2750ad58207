"""Prepares and treats each fold once, then searches and tests every candidate on it. Each step is tasks of a `Map`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.config.search import Search
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate import journal
from fleetrisk.evaluate.fitting import Candidate, Predictions, fit_candidate, run_pilot, run_test, run_trial
from fleetrisk.evaluate.folds import Fold, seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.metrics import Scorer
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.evaluate.preparation import Dataset, Preparation, PreparedFold, prepare_fold
from fleetrisk.evaluate.search import Tuning
from fleetrisk.evaluate.tasks import GPU_SHARE, Runner, Task
from fleetrisk.evaluate.treatments import TREATMENTS, Treatment, rank_columns, synthesise, treat
from fleetrisk.models.learner import Settings
from fleetrisk.parallel import Map, WithGpu, serial_map

__all__ = ["Candidate", "Dataset", "Experiment", "OutOfFold", "Predictions", "Preparation", "PreparedFold"]


class Choice(NamedTuple):
    """What one fold settled on for one candidate."""

    candidate: Candidate
    """With the settings that won, so that `fit_candidate` repeats the fit."""
    settings: Settings
    """Those, the defaults, and what the model chose for itself."""
    trials: int


@dataclass(frozen=True)
class OutOfFold:
    """Every candidate's predictions for the rows that some fold tests, in one order."""

    target: np.ndarray
    groups: np.ndarray
    fold: np.ndarray
    predictions: list[tuple[Candidate, Predictions]]
    failures: list[tuple[Candidate, str]]
    choices: list[list[Choice]] = field(default_factory=list)
    """For each of `predictions`, by fold."""
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, data: Dataset, folds: Sequence[Fold]) -> Self:
        """The rows that the folds test, as yet without predictions."""
        tested = np.concatenate([fold.test for fold in folds])
        fold_of_row = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        weights = None if data.weights is None else data.weights[tested]
        return cls(data.target[tested], data.groups[tested], fold_of_row, [], [], weights=weights)

    def scorer(self, predictions: Predictions) -> Scorer:
        return Scorer(predictions, self.target, self.fold, self.weights)

    def choices_of(self, candidate: Candidate) -> list[Choice]:
        return self.choices[[own for own, _ in self.predictions].index(candidate)]

    def settings_table(self) -> pd.DataFrame:
        rows = [
            (choice.candidate.model, choice.candidate.treatment, number, choice.trials, json.dumps(choice.settings))
            for choices in self.choices
            for number, choice in enumerate(choices, start=1)
            if choice.settings
        ]
        return pd.DataFrame(rows, columns=["model", "treatment", "fold", "trials", "settings"])


@dataclass(frozen=True)
class Experiment:
    """Prepared folds, on which candidates can be tried in as many rounds as a study needs."""

    data: Dataset
    folds: Sequence[Fold]
    prepared: Sequence[PreparedFold]
    run: Runner
    preparation: Preparation | None = None
    treatments: Mapping[str, Treatment] = field(default_factory=lambda: TREATMENTS)
    _made: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def prepare(
        cls,
        data: Dataset,
        folds: Sequence[Fold],
        seed: int,
        spread: Map = serial_map,
        preparation: Preparation | None = None,
        treatments: Mapping[str, Treatment] = TREATMENTS,
    ) -> Self:
        with progress.step("Preparing folds"):
            prepared = list(spread(prepare_fold, folds, data, seed, preparation))
        return cls(data, folds, prepared, Runner(spread, seed, journal.current()), preparation, treatments)

    @property
    def seed(self) -> int:
        return self.run.seed

    @property
    def spread(self) -> Map:
        return self.run.spread

    @cached_property
    def on_all_rows(self) -> Self:
        return self.prepare(
            self.data, [self.data.everything], self.seed, self.spread, self.preparation, self.treatments
        )

    def rankings(self) -> list[Entry]:
        """Each fold's `features`, most important first, and their `shares` of the importance."""
        return self._once("Ranking columns", rank_columns, None)

    def adopt(self, name: str, treated: Sequence[PreparedFold]) -> None:
        """Takes folds that were treated elsewhere, for candidates that name this treatment."""
        self._made[name] = treated

    def treated(self, name: str) -> Sequence[PreparedFold]:
        """Treatments that share a sampler share its rows."""
        if name in self._made:
            return self._made[name]
        treatment = self.treatments[name]
        if treatment == Treatment():
            return self.prepared
        if treatment not in self._made:
            nothing = [None] * len(self.prepared)
            synthetic = self._once("Balancing", synthesise, treatment.sampler) if treatment.sampler else nothing
            rankings = self.rankings() if treatment.keep else nothing
            running = [
                self.spread(treat, [(treatment, rows, ranking)], fold)
                for fold, rows, ranking in zip(self.prepared, synthetic, rankings, strict=True)
            ]
            self._made[treatment] = [next(result) for result in running]
        return self._made[treatment]

    def _once(self, title: str, task: Task, job: Any) -> list[Entry]:
        if (task, job) not in self._made:
            self._made[task, job] = self.run(title, task, [(job, fold) for fold in self.prepared])
        for fold, entry in zip(self.prepared, self._made[task, job], strict=True):
            if "failure" in entry:
                raise FleetriskError(f"fold {fold.number + 1}: {title.lower()} failed: {entry['failure']}")
        return self._made[task, job]

    def cross_validate(self, candidates: Sequence[Candidate], search: Search | None = None) -> OutOfFold:
        """With a `search`, each fold finds each candidate's open settings for itself, on its own hold-out."""
        ready, failures, predictions, choices = [], [], [], []
        for candidate in candidates:
            try:
                self.treated(candidate.treatment)
                ready.append(candidate)
            except FleetriskError as error:
                failures.append((candidate, str(error)))
        winners = iter(self._contest(ready, search, "Cross-validating models", run_test))
        for candidate in ready:
            own = list(islice(winners, len(self.folds)))
            entries = [entry for _, _, entry in own]
            if failed := [(k, entry["failure"]) for k, entry in enumerate(entries, start=1) if "failure" in entry]:
                failures.append((candidate, "fold {}: {}".format(*failed[0])))
                continue
            parts = (np.concatenate([e[name] for e in entries]) for name in ("probabilities", "labels", "raw_labels"))
            predictions.append((candidate, Predictions(*parts)))
            choices.append([Choice(winner, entry["settings"], trials) for winner, trials, entry in own])
        return replace(OutOfFold.of(self.data, self.folds), predictions=predictions, failures=failures, choices=choices)

    def final_fit(self, candidate: Candidate, search: Search | None = None) -> Predictor:
        """The recipe that was cross-validated, search included, on all rows."""
        whole = self.on_all_rows
        if search:
            [(candidate, _, _)] = whole._contest([candidate], search, "Trying the best settings in full", run_trial)
        [fold] = whole.treated(candidate.treatment)
        fit = WithGpu(fit_candidate, GPU_SHARE) if candidate.wants_gpu else fit_candidate
        with progress.step("Fitting the selected model"):
            return next(self.spread(fit, [candidate], fold, self.seed))

    def _contest(
        self, candidates: Sequence[Candidate], search: Search | None, title: str, finish: Task
    ) -> list[tuple[Candidate, int, Entry]]:
        """For each candidate and fold: the settings of least hold-out loss, the trials made, and what `finish` gave."""
        tunings = [
            (Tuning(candidate, search, seed_for(self.seed, fold.number, candidate.model, "search")), fold)
            for candidate in candidates
            for fold in self.treated(candidate.treatment)
        ]

        def run_all(title: str, task: Task, asked: list[list[Candidate]]) -> list[list[Entry]]:
            jobs = [(trial, fold) for trials, (_, fold) in zip(asked, tunings, strict=True) for trial in trials]
            entries = iter(self.run(title, task, jobs))
            return [list(islice(entries, len(trials))) for trials in asked]

        for number in count(1):
            if not any(asked := [tuning.ask() for tuning, _ in tunings]):
                break
            told = run_all(f"Searching, round {number}", run_pilot if search and search.prune else run_trial, asked)
            for (tuning, _), entries in zip(tunings, told, strict=True):
                tuning.tell(entries)

        finalists = [[tuning.with_settings(trial.settings) for trial in tuning.finalists()] for tuning, _ in tunings]
        winners = []
        for (tuning, _), own, entries in zip(tunings, finalists, run_all(title, finish, finalists), strict=True):
            best = int(np.argmin([entry.get("loss", np.inf) for entry in entries]))
            winners.append((own[best], len(tuning.trials) or 1, entries[best]))
        return winners
