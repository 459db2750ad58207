"""What goes with higher levels. It rests on real rows alone: synthetic ones are no evidence."""

from collections.abc import Sequence

import pandas as pd

from fleetrisk import progress
from fleetrisk.config.study import LossLevel
from fleetrisk.evaluate.folds import Fold
from fleetrisk.parallel import Map
from fleetrisk.studies.effects import Effects, effects_of
from fleetrisk.studies.loss_level import inference, words
from fleetrisk.studies.loss_level.forms import Specification, criteria, cross_validate
from fleetrisk.studies.loss_level.stability import selection_frequencies, swapped_in
from fleetrisk.studies.loss_level.states import flows, reference_of
from fleetrisk.studies.loss_level.vif_path import vif_path
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.sample import Sample

Tables = dict[str, pd.DataFrame]


def explain(
    sample: Sample, state: str | None, folds: Sequence[Fold], study: LossLevel, spread: Map
) -> tuple[Tables, list[Finding]]:
    data = sample.explaining
    tables = {"state_flows": flows(data, state)} if state else {}
    with progress.step("Estimating effects"):
        specification = Specification.learn(data, study, state)
        effects = effects_of(specification.main, specification.elimination)
    if effects.table.empty:
        return tables | {"effects": effects.table, "omitted_terms": effects.omitted}, words.about_effects(
            effects, sample
        )

    reference = reference_of(data.frame[state], study) if state else None
    fitting = spread(_from_fits, [specification], reference, study.seed)
    overall, tables["form_accuracy"] = cross_validate(data, folds, study, state, spread)
    tables |= next(fitting)
    tables["forms"] = tables["forms"].merge(overall, on=["form", "terms"])
    tables["vif_path"], tables["feature_importance"] = vif_path(data, specification.elimination, study.seed, spread)
    tables["vif_path"]["vif_limit"] = study.vif_limit
    tables["parallel_test"] = specification.parallel_test

    resamples = study.resamples or (200 if len(data.target) <= 20_000 else 40)
    frequencies = selection_frequencies(specification, resamples, study.seed, spread)
    terms = effects.table["term"]
    tables["effects"] = effects.table.assign(
        significant=terms.isin(specification.significant), selection_frequency=terms.map(frequencies)
    )
    tables["omitted_terms"] = swapped_in(specification, spread)
    effects = Effects(tables["effects"], effects.omitted, effects.problems)
    return tables, [*words.about_effects(effects, sample), *words.about_explanation(tables, sample)]


def _from_fits(specification: Specification, reference: str | None, seed: int) -> Tables:
    return {
        "forms": criteria(specification),
        "coefficients": inference.coefficients(specification),
        **inference.state_tables(specification),
        "marginal_effects": inference.marginal_effects(specification, reference),
        "main_factors": inference.main_factors(specification),
        **inference.residual_tables(specification, seed),
    }
