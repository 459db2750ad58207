"""Whether a new severity model, with its frequency model if it has one, may replace the model in use."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from fleetrisk import progress, registry
from fleetrisk.config.study import LossLevel
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.loop import Candidate
from fleetrisk.models.catalogue import GUESS
from fleetrisk.parallel import Map
from fleetrisk.pipeline.fleet import Fleet
from fleetrisk.prepare.history import Shrinkage
from fleetrisk.registry.fleet import Pricing
from fleetrisk.store import Lake
from fleetrisk.studies.pricing.forecasts import Plan
from fleetrisk.studies.pricing.promotion import Score, frequency_score, same_frequency, same_severity, severity_score
from fleetrisk.studies.pricing.severity import DatedClaims, SeverityRecipe


def severity_recipe(
    bundle: registry.Bundle, evidence: Mapping[str, Any], study: LossLevel, shrinkage: Shrinkage | None
) -> SeverityRecipe:
    model = bundle.severity.model
    candidate = Candidate(model, "none" if model == GUESS else evidence.get("treatment", "none"))
    return SeverityRecipe(candidate, bundle.severity.features, shrinkage or Shrinkage({}, {}), study)


def challenge(
    lake: Lake,
    bundle: registry.Bundle,
    recipe: SeverityRecipe,
    table: pa.Table,
    built: Mapping[str, Any],
    fleet: Fleet | None,
    spread: Map,
) -> dict[str, Any] | None:
    """As `ModelRecord.challenge`. None where no model in use can score today's features."""
    record = registry.promoted(lake, recipe.study.name)
    if record is None or record.fingerprint != bundle.fingerprint:
        return None
    rival, unusable = f"model {record.version}", {"cannot_score": True}

    def verdict(no_worse: bool, reason: str, scores: list[Score] | None = None) -> dict[str, Any]:
        return {"against": record.version, "no_worse": no_worse, "reason": reason, "scores": scores or []}

    if (config := record.provenance["config"])["kind"] != "loss_level":
        return verdict(False, f"{rival} is of another kind of study")
    try:
        current = registry.load(lake, record)
    except FleetriskError as error:
        return verdict(False, f"{rival} cannot be read: {error}")
    if lacking := [name for name in current.fleet_features if name not in table.column_names]:
        return verdict(True, f"{rival} needs {', '.join(lacking)}, which the build no longer has") | unusable
    if not record.fits_filter(built.get("settings", {}).get("vehicle_filter")):
        return verdict(True, f"{rival} was trained under another vehicle_filter") | unusable
    if current.levels != bundle.levels or config["target"] != recipe.study.target:
        return verdict(False, f"{rival} predicts other levels")
    pricing = current.fleet.pricing if current.fleet else None
    if pricing and not (fleet and fleet.priced):
        return verdict(False, f"it has no claim frequency, and {rival} has")

    scores, shrinkage = [], current.fleet.shrinkage if current.fleet else None
    balancing = LossLevel.model_validate({key: config[key] for key in ("wgan", "sweep") if key in config})
    old = severity_recipe(current, record.metrics, balancing, shrinkage)
    try:
        with progress.step(f"Comparing with the recipe of {rival}"):
            if not same_severity(old, recipe):
                if (time := recipe.study.time or "date") not in table.column_names:
                    raise FleetriskError("the rows have no date: set study.time")
                claims = DatedClaims.of(table, recipe.study, built, [*recipe.features, *old.features], time)
                scores.append(severity_score(claims, old, recipe, spread))
            if pricing and fleet and fleet.test and fleet.priced:
                plans = [_plan(own, fleet) for own in (pricing, fleet.priced.pricing)]
                if not same_frequency(*plans):
                    scores.append(frequency_score(fleet.test, *plans))
    except FleetriskError as error:
        return verdict(False, f"its recipe could not be compared with that of {rival} on forward folds ({error})")
    if not scores:
        return verdict(True, f"it has the recipe of {rival}")
    no_worse = all(score["no_worse"] for score in scores)
    shown = "; ".join("{part} {measure} {new:.4f} against {in_use:.4f}".format(**score) for score in scores)
    return verdict(no_worse, f"its recipe is {'no ' * no_worse}worse than that of {rival} ({shown})", scores)


def _plan(pricing: Pricing, fleet: Fleet) -> Plan:
    stored, rules = pricing.frequency.shrinkage.credible, fleet.config.scoring
    credible = {
        "credible_trips": stored.get("trips", rules.credible_trips),
        "credible_days": stored.get("history_days", rules.credible_days),
    }
    return Plan(pricing.frequency.model, tuple(pricing.frequency.features), rules.model_copy(update=credible))
