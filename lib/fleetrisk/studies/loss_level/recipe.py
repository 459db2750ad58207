"""The study's two halves: which model scores best, and what goes with higher levels."""

from dataclasses import replace

import pandas as pd

from fleetrisk.config.study import LossLevel
from fleetrisk.evaluate.audit import balance_first, side_by_side
from fleetrisk.evaluate.comparison import compare
from fleetrisk.evaluate.loop import Candidate, Experiment, OutOfFold
from fleetrisk.extras import require
from fleetrisk.models.catalogue import GUESS
from fleetrisk.parallel import Map
from fleetrisk.studies.classifiers_findings import about_audit, about_balancing, balancing_table
from fleetrisk.studies.findings import about_events, about_models
from fleetrisk.studies.leaks import without_leaks
from fleetrisk.studies.loss_level import words
from fleetrisk.studies.loss_level.explanation import explain
from fleetrisk.studies.loss_level.states import with_states
from fleetrisk.studies.loss_level.sweep import adopt_and_describe
from fleetrisk.studies.outcome import Outcome, Selected
from fleetrisk.studies.sample import Sample
from fleetrisk.studies.splits import folds_of

_SAMPLERS = {"smote": "imblearn", "wgan": "torch"}


def run(sample: Sample, study: LossLevel, spread: Map) -> Outcome:
    samplers = [name for name in _SAMPLERS if name in study.treatments]
    require(*(_SAMPLERS[name] for name in samplers), *["optuna"] * ("wgan" in samplers and study.wgan.trials > 1))
    sample, leaks = without_leaks(
        sample, study, spread, named=[study.state] if "state" in study.model_fields_set else []
    )
    explaining, state = with_states(sample, study)
    data = sample.scoring
    folds = folds_of(data, study)
    experiment = Experiment.prepare(data, folds, study.seed, spread)
    tables = sample.tables | (adopt_and_describe(experiment, study) if "wgan" in samplers else {})

    candidates = [Candidate(model, treatment) for model in study.models for treatment in study.treatments]
    results = experiment.cross_validate([*candidates, Candidate(GUESS)])
    comparison = compare(results, data.levels, study.seed, spread)
    predictor = experiment.final_fit(comparison.selected)
    audits = [balance_first(experiment, results, study.folds, sampler) for sampler in samplers]
    tables |= comparison.tables | {
        "balancing": balancing_table(results) if len(study.treatments) > 1 else pd.DataFrame(),
        "leak_audit": pd.concat(audits, ignore_index=True) if audits else pd.DataFrame(),
        "calendar_year": _calendar_year(sample, study, results, spread),
    }
    del experiment  # its balanced folds are the study's largest objects

    explained, about_effects = explain(replace(sample, explaining=explaining), state, folds, study, spread)
    findings = [
        *leaks,
        *about_models(comparison, sample),
        *about_events(sample),
        *about_effects,
        *about_balancing(tables["balancing"], comparison),
        *words.about_wgan(tables, comparison),
        *about_audit(tables["leak_audit"]),
        *words.about_calendar_year(tables["calendar_year"]),
    ]
    return Outcome(findings, tables | explained, Selected(predictor, comparison.selection))


def _calendar_year(sample: Sample, study: LossLevel, results: OutOfFold, spread: Map) -> pd.DataFrame:
    """What the untreated models would claim from ratios that include the driving after the crash."""
    if sample.hindsight is None or "none" not in study.treatments:
        return pd.DataFrame()
    before, whole = sample.scoring, sample.hindsight
    whole = replace(whole, frame=whole.frame[whole.frame.columns.intersection(before.frame.columns)])
    # The same rows, though in another order, which is why they get their own folds.
    experiment = Experiment.prepare(whole, folds_of(whole, study), study.seed, spread)
    claimed = experiment.cross_validate([Candidate(model) for model in study.models])
    return pd.DataFrame(
        {"model": candidate.model}
        | side_by_side(results.scorer(fair).overall(), claimed.scorer(predictions).overall(), ("log_loss", "auc"))
        for candidate, predictions in claimed.predictions
        for own, fair in results.predictions
        if own == candidate
    )
