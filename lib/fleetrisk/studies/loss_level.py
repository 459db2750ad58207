"""How costly a crash is, given that one happens: a model to score with, and effects to explain with."""

from fleetrisk import progress
from fleetrisk.config.study import LossLevel
from fleetrisk.evaluate.comparison import compare
from fleetrisk.evaluate.loop import Candidate, Experiment
from fleetrisk.models.catalogue import GUESS
from fleetrisk.parallel import Map
from fleetrisk.studies.effects import estimate_effects
from fleetrisk.studies.findings import about_effects, about_events, about_models
from fleetrisk.studies.leaks import without_leaks
from fleetrisk.studies.outcome import Outcome, Selected
from fleetrisk.studies.sample import Sample
from fleetrisk.studies.splits import folds_of


def run(sample: Sample, study: LossLevel, spread: Map) -> Outcome:
    sample, leaks = without_leaks(sample, study, spread)
    data = sample.scoring
    folds = folds_of(data, study)
    experiment = Experiment.prepare(data, folds, study.seed, spread)
    results = experiment.cross_validate([Candidate(model) for model in (*study.models, GUESS)])
    comparison = compare(results, data.levels, study.seed, spread)
    predictor = experiment.final_fit(comparison.selected)
    with progress.step("Estimating effects"):
        effects = next(spread(estimate_effects, [sample.explaining], study.vif_limit))

    findings = leaks + about_models(comparison, sample) + about_events(sample) + about_effects(effects, sample)
    tables = sample.tables | comparison.tables | {"effects": effects.table, "omitted_terms": effects.omitted}
    return Outcome(findings, tables, Selected(predictor, comparison.selection))
