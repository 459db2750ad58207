"""What each model, fitted on other vehicles' earlier months, says of the months that a fold tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm.basic import LightGBMError

from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.folds import Fold, seed_for
from fleetrisk.evaluate.lift import Outcomes
from fleetrisk.models.frequency import LevelCosts, RateModel
from fleetrisk.parallel import Map
from fleetrisk.studies.pricing.experience import Experience


class Plan(NamedTuple):
    """One way to fit claims a year, or the cost of a claim."""

    model: str
    features: tuple[str, ...]
    rules: Scoring


def level_costs(claims: pd.DataFrame, rules: Scoring) -> LevelCosts:
    return LevelCosts.fit(claims["incurred"].to_numpy(), claims["level"].to_numpy(), len(LOSS_LEVELS), rules)


def fit_plan(job: tuple[Plan, Fold], data: Experience, seed: int) -> RateModel:
    (model, features, rules), fold = job
    rows, outcome, exposure = fold.train, data.counts[fold.train], data.exposure[fold.train]
    if model == "gamma_glm":
        claims = data.placed[np.isin(data.placed["row"], fold.train)]
        rows, exposure = claims["row"].to_numpy(), np.ones(len(claims))
        outcome = level_costs(data.claims_before(fold), rules).smoothed(claims["incurred"].to_numpy())
    frame = data.frame[list(dict.fromkeys([*features, "trips", "history_days"]))].iloc[rows]
    seed = seed_for(seed, fold.number, model)
    return RateModel.fit(
        frame, outcome, exposure, data.vehicles[rows], model=model, features=features, rules=rules, seed=seed
    )


def _forecast(job: tuple[Plan, Fold], data: Experience, seed: int) -> np.ndarray | str:
    try:
        return fit_plan(job, data, seed).predict(data.frame.iloc[job[1].test])
    except (FleetriskError, LightGBMError) as error:  # one model's failure must not sink the others
        return str(error)


@dataclass(frozen=True)
class Backtest:
    data: Experience
    folds: Sequence[Fold]
    seed: int
    spread: Map

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([fold.test for fold in self.folds])

    def by_fold(self, values: Sequence[float]) -> np.ndarray:
        return np.repeat(values, [len(fold.test) for fold in self.folds])

    def outcomes(self, actual: np.ndarray) -> Outcomes:
        """`actual` is of the tested rows."""
        rows = self.tested
        return Outcomes(
            actual, self.data.exposure[rows], self.data.vehicles[rows], self.by_fold(range(len(self.folds)))
        )

    def forecasts(self, plans: Sequence[Plan]) -> tuple[dict[Plan, np.ndarray], Mapping[Plan, str]]:
        """For the tested rows; and why each other plan failed."""
        plans = list(dict.fromkeys(plans))
        results = self.spread(_forecast, [(plan, fold) for plan in plans for fold in self.folds], self.data, self.seed)
        made, failures = {}, {}
        for plan in plans:
            parts = [next(results) for _ in self.folds]
            if reasons := [part for part in parts if isinstance(part, str)]:
                failures[plan] = reasons[0]
            else:
                made[plan] = np.concatenate(parts)
        return made, failures
