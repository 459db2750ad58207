"""Chooses a model of frequency, prices with it, and sets both beside the usual GLMs on months that none had seen."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.config.pricing import Scoring
from fleetrisk.evaluate.folds import Fold, seed_for
from fleetrisk.evaluate.lift import Judged
from fleetrisk.models.frequency import FLAT, RateModel
from fleetrisk.registry.fleet import Pricing
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.pricing import findings, tables
from fleetrisk.studies.pricing.effects import frequency_effects
from fleetrisk.studies.pricing.experience import NoPricing
from fleetrisk.studies.pricing.forecasts import Backtest, Plan, fit_plan, level_costs
from fleetrisk.studies.pricing.tables import ATTRIBUTES, FLEET, OURS, USUAL


@dataclass(frozen=True)
class Priced:
    pricing: Pricing
    findings: list[Finding]
    tables: dict[str, pd.DataFrame]
    metrics: dict[str, float]


def price(
    test: Backtest,
    features: Sequence[str],
    driving: Collection[str],
    rules: Scoring,
    chances_by_fold: Callable[[], Sequence[np.ndarray]],
) -> Priced:
    """`driving` names the features that take telematics. The chances are of each level, for each fold's tested rows."""
    data, every = test.data, tuple(features)
    attributes = tuple(name for name in features if name not in driving)
    flat = Plan(FLAT, (), rules)
    rivals, plain = ([Plan(model, own, rules) for model in rules.frequency_models] for own in (every, attributes))
    poisson, gamma, plain_gamma = (
        Plan(model, own, rules) for model, own in (("glm", every), ("gamma_glm", every), ("gamma_glm", attributes))
    )
    with progress.step("Testing claim frequency forward in time"):
        made, failures = test.forecasts([*rivals, flat, *plain, poisson, gamma, plain_gamma])
        rivals, plain = ([plan for plan in plans if plan in made] for plans in (rivals, plain))
        if not rivals:
            raise NoPricing(f"every model of frequency failed: {'; '.join(dict.fromkeys(failures.values()))}")
        claims = test.outcomes(data.counts[test.tested])
        named = {plan: plan.model for plan in (*rivals, flat)}
        named |= {plan: f"{plan.model} on {ATTRIBUTES}" for plan in plain if plan not in named}
        judged = Judged.of({name: made[plan] for plan, name in named.items()}, claims, seed_for(test.seed, "claims"))

    def best_of(plans: Sequence[Plan]) -> Plan:
        return min(plans, key=lambda plan: judged.draws(named[plan], "deviance")[0])

    chosen, plain_best = best_of([flat, *rivals]), best_of(plain or [flat])
    earlier = [data.claims_before(fold) for fold in test.folds]
    costs = [level_costs(own, rules) for own in earlier]
    per_claim = np.concatenate([chances @ own.means for chances, own in zip(chances_by_fold(), costs, strict=True)])
    amounts = data.placed["incurred"].to_numpy()
    smoothed = [data.per_row(own.smoothed(amounts))[fold.test] for own, fold in zip(costs, test.folds, strict=True)]
    losses = test.outcomes(np.concatenate(smoothed))
    prices = {OURS: made[chosen] * per_claim}
    for name, (frequency, cost) in {USUAL: (poisson, gamma), ATTRIBUTES: (plain_best, plain_gamma)}.items():
        if frequency in made and cost in made:
            prices[name] = made[frequency] * made[cost]
    prices[FLEET] = made[flat] * test.by_fold([own["incurred"].mean() for own in earlier])

    with progress.step("Fitting claim frequency on all months"):
        final, effects = _final_fits(test, chosen, poisson if poisson in made else None)
        judged_losses = Judged.of(prices, losses, seed_for(test.seed, "losses"))
    pricing = Pricing(final, level_costs(data.claims, rules))
    rates = {OURS: made[chosen], ATTRIBUTES: made[plain_best]}
    results = {
        "frequency_leaderboard": tables.frequency_leaderboard(judged, chosen.model, [p.model for p in rivals]),
        "loss_leaderboard": tables.loss_leaderboard(judged_losses, prices, losses),
        "telematics_gain": tables.telematics_gain((judged, chosen.model, named[plain_best]), judged_losses),
        "claim_lift": tables.lifts(rates, claims, claims.actual.sum()),
        "loss_lift": tables.lifts(prices, losses, claims.actual.sum()),
        "actual_against_expected": tables.by_month(test, made[chosen], prices[OURS], losses),
        "frequency_effects": effects,
        "level_costs": tables.costs_table(data, pricing.costs),
        "exposure": tables.exposure_table(test),
        "pricing_claims": pd.DataFrame(data.steps.items(), columns=["step", "claims"]),
    }
    told = findings.about_pricing(results, {plan.model: reason for plan, reason in failures.items()})
    return Priced(pricing, told, results, _metrics(results))


def _final_fits(test: Backtest, chosen: Plan, explaining: Plan | None) -> tuple[RateModel, pd.DataFrame]:
    everything = Fold(-1, np.arange(len(test.data.frame)), np.arange(0))
    plans = list(dict.fromkeys(filter(None, (chosen, explaining))))
    fits = list(test.spread(fit_plan, [(plan, everything) for plan in plans], test.data, test.seed))
    if not explaining:
        return fits[0], pd.DataFrame()
    return fits[0], next(test.spread(frequency_effects, fits[-1:], test.data, test.seed))


def _metrics(results: Mapping[str, pd.DataFrame]) -> dict[str, float]:
    claims, losses = (results[f"{name}_leaderboard"].query("selected").iloc[0] for name in ("frequency", "loss"))
    metrics = {f"claims_{name}": claims[name] for name in ("deviance", "gini", "actual_to_expected")}
    metrics |= {f"loss_{name}": losses[name] for name in ("gini", "actual_to_expected")}
    return {name: round(float(value), 9) for name, value in metrics.items()}
