"""Which classifier predicts severity best, and whether balancing and fewer columns help it."""

from dataclasses import replace

import pandas as pd

from fleetrisk.config.study import Classifiers, Moderation
from fleetrisk.errors import InputError
from fleetrisk.evaluate.audit import balance_first
from fleetrisk.evaluate.comparison import Comparison, compare
from fleetrisk.evaluate.importance import permutation_importance
from fleetrisk.evaluate.loop import Candidate, Experiment, OutOfFold, Preparation
from fleetrisk.evaluate.treatments import TREATMENTS
from fleetrisk.extras import require
from fleetrisk.models.catalogue import GUESS, is_own, takes_weights, title_of
from fleetrisk.parallel import Map
from fleetrisk.prepare.screening import PRESETS
from fleetrisk.prepare.stored import UnstorableError
from fleetrisk.studies.classifiers_findings import (
    about_audit,
    about_balancing,
    about_columns,
    about_rivals,
    balancing_table,
)
from fleetrisk.studies.findings import about_events, about_models
from fleetrisk.studies.leaks import without_leaks
from fleetrisk.studies.outcome import Finding, Outcome, Selected
from fleetrisk.studies.sample import Sample
from fleetrisk.studies.splits import folds_of

SEARCH_LIBRARIES = ("imblearn", "optuna", "skops")


def run(sample: Sample, study: Classifiers, spread: Map) -> Outcome:
    require(*SEARCH_LIBRARIES)
    candidates = candidates_of(study)
    sample, about_leaks = without_leaks(sample, study, spread)
    data, screening = sample.scoring, PRESETS.get(study.screening)
    treatments = {name: replace(way, keep=way.keep and study.keep) for name, way in TREATMENTS.items()}
    preparation = Preparation(screening, study.impute)
    experiment = Experiment.prepare(data, folds_of(data, study), study.seed, spread, preparation, treatments)
    results = experiment.cross_validate(candidates, study.search)
    comparison = compare(results, data.levels, study.seed, spread)
    selected, about_storing = model_to_store(experiment, results, comparison, study)

    tables = sample.tables | comparison.tables
    tables["screening"] = screening.review(data.frame) if screening else pd.DataFrame()
    tables["balancing"] = balancing_table(results)
    tables["leak_audit"] = balance_first(experiment, results, study.folds)
    tables["importance"] = _importance(experiment, results, comparison.selected, study.keep)
    tables["tuned_settings"] = results.settings_table()
    findings = [
        *about_models(comparison, sample),
        *about_leaks,
        *about_events(sample),
        *about_rivals(comparison),
        *about_balancing(tables["balancing"], comparison),
        *about_audit(tables["leak_audit"]),
        *about_columns(tables["importance"], tables["screening"], comparison),
        *about_storing,
    ]
    return Outcome(findings, tables, selected)


def candidates_of(study: Classifiers | Moderation) -> list[Candidate]:
    """A model that takes no weights has no row for them."""
    pairs = [
        (model, treatment)
        for model in study.models
        for weighted in [takes_weights(model, study.settings.get(model, {}))]
        for treatment in study.treatments
        if weighted or not TREATMENTS[treatment].weights
    ]
    if not pairs:
        raise InputError("none of study.models takes class weights: add another treatment")
    candidates = [Candidate(model, way, study.settings.get(model, {}), study.labels) for model, way in pairs]
    return [*candidates, Candidate(GUESS)]


def model_to_store(
    experiment: Experiment, results: OutOfFold, comparison: Comparison, study: Classifiers | Moderation
) -> tuple[Selected | None, list[Finding]]:
    """The best that can be stored without pickle, which a user's own class cannot."""
    best, findings = comparison.selected, list[Finding]()
    while True:
        predictor = experiment.final_fit(best, study.search)
        try:
            if is_own(best.model):
                predictor.to_dict()
            return Selected(predictor, comparison.selection), findings
        except UnstorableError as error:
            text = f"{title_of(best.model)} cannot be stored ({error}), so predictions come from the next best, if any."
            findings.append(Finding(text, "warning"))
        results = replace(results, predictions=[pair for pair in results.predictions if pair[0].model != best.model])
        if all(candidate.model == GUESS for candidate, _ in results.predictions):
            return None, findings
        comparison = compare(results, experiment.data.levels, study.seed, experiment.spread)
        best = comparison.selected


def _importance(experiment: Experiment, results: OutOfFold, best: Candidate, keep: int) -> pd.DataFrame:
    by_fold = pd.DataFrame([dict(zip(r["features"], r["shares"], strict=True)) for r in experiment.rankings()])
    in_top = by_fold.rank(axis=1, ascending=False, method="first") <= keep
    forest = pd.DataFrame({"gain_ratio": by_fold.fillna(0).mean(), "kept_in_folds": in_top.mean()})
    shuffled = permutation_importance(experiment, results, best).set_index("feature")
    table = forest.join(shuffled).fillna({"loss_rise": 0}).rename_axis("feature").reset_index()
    table["stands_out"] = table["stands_out"].eq(True)
    return table.sort_values(["loss_rise", "gain_ratio"], ascending=False, kind="stable", ignore_index=True)
