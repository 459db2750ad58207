"""Sets a new model's recipe against that of the model in use. Both are fitted anew, on the same forward folds.

The stored model itself has seen the older claims, so it would win any test on them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.folds import forward_folds
from fleetrisk.evaluate.lift import deviances
from fleetrisk.models.catalogue import GUESS
from fleetrisk.parallel import Map
from fleetrisk.studies.pricing.forecasts import Backtest, Plan
from fleetrisk.studies.pricing.severity import DatedClaims, SeverityRecipe
from fleetrisk.studies.splits import FIRST_SHARE

Score = dict[str, Any]
"""A row of the `promotion` table."""
_TIE = 1e-9


def same_severity(one: SeverityRecipe, other: SeverityRecipe) -> bool:
    def essence(recipe: SeverityRecipe) -> object:
        budget = (recipe.study.wgan, recipe.study.sweep) if recipe.candidate.treatment == "wgan" else None
        inputs = set(recipe.features), recipe.shrinkage.credible, budget
        return GUESS if recipe.candidate.model == GUESS else (recipe.candidate, inputs)

    return essence(one) == essence(other)


def same_frequency(one: Plan, other: Plan) -> bool:
    def essence(plan: Plan) -> object:
        return plan.model, set(plan.features), plan.features and (plan.rules.credible_trips, plan.rules.credible_days)

    return essence(one) == essence(other)


def severity_score(claims: DatedClaims, current: SeverityRecipe, new: SeverityRecipe, spread: Map) -> Score:
    times = pd.factorize(claims.times, sort=True)[0].astype(float)
    folds = forward_folds(times, claims.data.groups, new.study.folds, FIRST_SHARE)
    claims, losses = replace(claims, data=replace(claims.data, times=times)), []
    for recipe in current, new:
        results = claims.experiment(recipe, folds, new.study.seed, spread).cross_validate([recipe.candidate])
        for candidate, reason in results.failures:
            raise FleetriskError(f"{candidate.model} failed in {reason}")
        losses.append(np.average(results.scorer(results.predictions[0][1]).losses, weights=results.weights))
    return _score("severity", "log loss", len(results.target), *losses)


def frequency_score(test: Backtest, current: Plan, new: Plan) -> Score:
    made, failures = test.forecasts([current, new])
    for plan, reason in failures.items():
        raise FleetriskError(f"{plan.model} failed: {reason}")
    claims, years = test.data.counts[test.tested], test.data.exposure[test.tested]
    losses = [deviances(claims, made[plan] * years).sum() / years.sum() for plan in (current, new)]
    return _score("frequency", "deviance", int(claims.sum()), *losses)


def _score(part: str, measure: str, claims: int, current: float, new: float) -> Score:
    tested = {"part": part, "measure": measure, "claims": claims}
    return tested | {"in_use": float(current), "new": float(new), "no_worse": bool(new <= current + _TIE)}
