"""Proposes one candidate's settings on one fold, in fixed rounds, so that no result depends on who finishes first."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from fleetrisk.config.search import Range, Search, Space
from fleetrisk.evaluate.fitting import Candidate
from fleetrisk.evaluate.journal import Entry
from fleetrisk.models.learner import Settings
from fleetrisk.models.spaces import SPACES

DEFAULT_TRIALS = 9
ROUND = 3
"""Trials asked at once. Folds, models and treatments run beside each other, and they fill a cluster."""
TRIALS_PER_FINALIST = 6
_GRID_POINTS = 3


@dataclass
class Trial:
    settings: Settings
    outcome: Entry = field(default_factory=dict)

    @property
    def loss(self) -> float:
        return self.outcome.get("loss", np.inf)


class Tuning:
    """A Bayesian search first tries the model's own defaults. Settings that the candidate fixes are not searched."""

    def __init__(self, candidate: Candidate, search: Search | None, seed: int) -> None:
        space = search.spaces.get(candidate.model, SPACES.get(candidate.model, {})) if search else {}
        space = {name: values for name, values in space.items() if name not in candidate.settings}
        self.candidate, self.trials, self._space = candidate, list[Trial](), space
        self._prunes = bool(search and search.prune)
        self._planned: list[Settings] = [{}]
        self._budget, self._study = 1, None
        self._asked: list[Any] = []
        if search and space and search.method == "grid":
            self._planned = _grid(space, search.trials, seed)
            self._budget = len(self._planned)
        elif search and space:
            self._budget = search.trials or DEFAULT_TRIALS
            self._study, self._distributions = _bayesian(space, self._budget, seed)

    def ask(self) -> list[Candidate]:
        """The next round. There is none when the budget is spent, or nothing is to be chosen."""
        if self._budget == 1 or len(self.trials) == self._budget:
            return []
        proposed = self._planned[len(self.trials) :]
        if self._study:
            count = min(ROUND, self._budget - len(self.trials)) - len(proposed)
            self._asked = [self._study.ask(self._distributions) for _ in range(count)]
            proposed += [trial.params for trial in self._asked]
        self.trials += [Trial(settings) for settings in proposed]
        return [self.with_settings(settings) for settings in proposed]

    def tell(self, outcomes: list[Entry]) -> None:
        for trial, outcome in zip(self.trials[len(self.trials) - len(outcomes) :], outcomes, strict=True):
            trial.outcome = outcome
        if self._study:
            for asked, trial in zip(reversed(self._asked), reversed(self.trials), strict=False):
                self._study.tell(asked, trial.loss)
            if len(self.trials) == len(outcomes):
                self._tell_defaults(self.trials[0])
            self._asked = []

    def _tell_defaults(self, trial: Trial) -> None:
        """The defaults guide the search too, as far as they lie in its space."""
        from optuna.trial import create_trial

        used = trial.outcome.get("settings", {})
        within = {
            name: used[name] for name, values in self._space.items() if name in used and _holds(values, used[name])
        }
        if self._study and within:
            distributions = {name: self._distributions[name] for name in within}
            self._study.add_trial(create_trial(params=within, distributions=distributions, value=trial.loss))

    def finalists(self) -> list[Trial]:
        """Those that go on to be fitted in full."""
        count = max(1, len(self.trials) // TRIALS_PER_FINALIST) if self._prunes else 1
        return sorted(self.trials, key=lambda trial: trial.loss)[:count] or [Trial(self._planned[0])]

    def with_settings(self, settings: Settings) -> Candidate:
        return replace(self.candidate, settings=self.candidate.settings | settings)


def _is_whole(values: Range) -> bool:
    return isinstance(values.low, int) and isinstance(values.high, int)


def _holds(values: Range | list[Any], value: Any) -> bool:
    if isinstance(values, list):
        return value in values
    return isinstance(value, int if _is_whole(values) else int | float) and values.low <= value <= values.high


def _grid(space: Space, budget: int | None, seed: int) -> list[Settings]:
    """A range gives its ends and its middle."""

    def points(values: Range) -> list[Any]:
        spaced = (np.geomspace if values.log else np.linspace)(values.low, values.high, _GRID_POINTS)
        return np.unique(spaced.round().astype(int) if _is_whole(values) else spaced).tolist()

    choices = {name: points(values) if isinstance(values, Range) else values for name, values in space.items()}
    grid = ParameterGrid(choices)
    return list(ParameterSampler(choices, budget, random_state=seed) if budget and budget < len(grid) else grid)


def _bayesian(space: Space, budget: int, seed: int) -> tuple[Any, dict[str, Any]]:
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def distribution(values: Range | list[Any]) -> Any:
        if isinstance(values, list):
            return CategoricalDistribution(values)
        if _is_whole(values):
            return IntDistribution(int(values.low), int(values.high), values.log)
        return FloatDistribution(values.low, values.high, values.log)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # Only the first round, which also holds the defaults, is drawn at random.
    # On a few trials, the best of many candidates is merely the one farthest from the bad trials.
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=ROUND - 1, n_ei_candidates=min(24, max(4, budget // 2)), seed=seed
    )
    return optuna.create_study(sampler=sampler), {name: distribution(values) for name, values in space.items()}
