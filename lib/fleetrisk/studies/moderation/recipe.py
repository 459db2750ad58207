"""The path model, classifiers on its scores, and SHAP on the best of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fleetrisk.config.study import Moderation
from fleetrisk.errors import InputError
from fleetrisk.evaluate.audit import balance_first
from fleetrisk.evaluate.comparison import Comparison, compare
from fleetrisk.evaluate.loop import Experiment, OutOfFold
from fleetrisk.extras import require
from fleetrisk.models.pls.bootstrap import FEWEST_GROUPS
from fleetrisk.parallel import Map
from fleetrisk.studies.classifiers import SEARCH_LIBRARIES, candidates_of, model_to_store
from fleetrisk.studies.classifiers_findings import about_audit
from fleetrisk.studies.findings import about_events, about_models
from fleetrisk.studies.leaks import without_leaks
from fleetrisk.studies.moderation import words
from fleetrisk.studies.moderation.baselines import EXPOSURE, LATENT, Best, averages_table, best_by_inputs, inputs_table
from fleetrisk.studies.moderation.explaining import Explanation, explain
from fleetrisk.studies.moderation.paths import FirstStage, first_stage, on_latent_scores
from fleetrisk.studies.moderation.verdicts import judge
from fleetrisk.studies.outcome import Finding, Outcome, Selected
from fleetrisk.studies.roles import EXPLAINS, UNUSED
from fleetrisk.studies.sample import Sample
from fleetrisk.studies.splits import folds_of

_PLOTTED_COLUMNS, _PLOTTED_PAIRS = 12, 4
_FLATTERY = 0.02
"""A rise in AUC that is worth a finding."""


def run(sample: Sample, study: Moderation, spread: Map) -> Outcome:
    require(*SEARCH_LIBRARIES)
    candidates = candidates_of(study)
    _require_numbers(sample)
    sample, about_leaks = without_leaks(replace(sample, unit="segments") if study.roads else sample, study, spread)
    data = sample.explaining
    folds = folds_of(data, study)
    tested = np.concatenate([fold.test for fold in folds])
    if (count := len(np.unique(data.groups[tested]))) < FEWEST_GROUPS:
        raise InputError(
            f"the folds test {count} values of {sample.group or 'the rows'}, and a moderation needs at least "
            f"{FEWEST_GROUPS}: set study.group to smaller regions, or study.split to folds"
        )
    first = first_stage(data, _regions(sample), study, spread)

    raw = Experiment.prepare(data, folds, study.seed, spread)
    experiment, latents = on_latent_scores(raw, first, study)
    results = experiment.cross_validate(candidates, study.search)
    comparison = compare(results, data.levels, study.seed, spread)
    best = best_by_inputs(raw, results, comparison.selected, study)
    explanation = explain(experiment, latents, data.frame, results, comparison.selected, study)
    moderations = judge(data, first, explanation.interactions, len(folds), study)
    selected, about_storing = _stored(sample, first, experiment, results, comparison, study)
    audit = balance_first(experiment, results, study.folds)

    tables = sample.tables | first.tables | comparison.tables | _shap_tables(explanation, first.scores, moderations)
    tables |= {
        "moderations": moderations,
        "simple_slopes": _with_verdicts(first.tables["simple_slopes"], moderations),
        "paths": _with_verdicts_on_paths(first.tables["paths"], moderations),
        "inputs": inputs_table(best, results, comparison),
        "averages": averages_table(results, data.levels),
        "tuned_settings": results.settings_table(),
        "leak_audit": audit,
        "ranked": _ranked(sample, tested, best, study),
    }
    findings = [
        *words.about_moderations(tables, sample, study),
        *words.about_paths(tables, study),
        *about_models(comparison, sample),
        *words.about_inputs(tables["inputs"]),
        *words.about_majority(tables["averages"], sample),
        *words.about_ranking(tables, sample),
        *about_leaks,
        *about_events(sample),
        *words.about_measures(tables, sample),
        *(Finding(problem, "warning") for problem in first.problems),
        *about_audit(audit if audit.empty else audit.query("optimistic_auc > honest_auc + @_FLATTERY")),
        *about_storing,
    ]
    return Outcome(findings, tables, selected)


def _require_numbers(sample: Sample) -> None:
    frame, roles = sample.explaining.frame, sample.tables["features"]
    faults = [f"{role.feature} ({role.reason})" for role in roles[roles["use"] == UNUSED].itertuples()]
    faults += [f"{name} (text, or one value and gaps)" for name in frame.select_dtypes("category")]
    if faults:
        raise InputError(
            f"study.constructs and study.exposure take numbers that vary, and not {', '.join(faults)}: "
            "remove such a column there, or recode it in study.query, with a column of 0 and 1 for each category"
        )


def _regions(sample: Sample) -> np.ndarray | None:
    """By name, for messages. A row without one is a region by itself."""
    if sample.group is None:
        return None
    assert sample.identities is not None
    names = sample.identities[sample.group]
    return np.where(names.isna(), [f"unknown {group}" for group in sample.explaining.groups], names.astype(str))


def _stored(
    sample: Sample,
    first: FirstStage,
    experiment: Experiment,
    results: OutOfFold,
    comparison: Comparison,
    study: Moderation,
) -> tuple[Selected | None, list[Finding]]:
    roles = sample.tables["features"]
    if len(barred := roles[roles["use"] == EXPLAINS]):
        reasons = "; ".join(barred["feature"] + ": " + barred["reason"])
        return None, [Finding(f"No model is stored, as some of its columns may only explain ({reasons}).")]
    selected, findings = model_to_store(experiment, results, comparison, study)
    return selected and selected._replace(predictor=replace(selected.predictor, latent=first.latent)), findings


def _with_verdicts(slopes: pd.DataFrame, moderations: pd.DataFrame) -> pd.DataFrame:
    verdicts = moderations.set_index(["construct", "moderator"])[["p_value", "linear"]]
    return slopes.join(verdicts.rename(columns={"p_value": "interaction_p"}), on=["source", "moderator"])


def _with_verdicts_on_paths(paths: pd.DataFrame, moderations: pd.DataFrame) -> pd.DataFrame:
    found = moderations[moderations["linear"]]
    return paths.assign(moderates=paths["source"].isin(found["construct"] + "*" + found["moderator"]))


def _shap_tables(explanation: Explanation, scores: pd.DataFrame, moderations: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Points are placed by the whole sample's scores, since each fold's have a scale of their own."""
    sizes = explanation.values.abs().mean().sort_values(ascending=False, kind="stable")
    shown = scores.iloc[explanation.values.index]
    values = [
        pd.DataFrame({"column": name, "score": shown[name], "shap": explanation.values[name]})
        for name in sizes.index[:_PLOTTED_COLUMNS]
    ]
    clearest = moderations.sort_values(["non_linear", "linear", "mean_abs_shap"], ascending=False, kind="stable")
    found = (clearest["non_linear"] | clearest["linear"]).sum()
    pairs = [
        pd.DataFrame(
            {
                "construct": pair.construct,
                "moderator": pair.moderator,
                "found": pair.linear or pair.non_linear,
                "construct_score": shown[pair.construct],
                "moderator_score": shown[pair.moderator],
                "shap": explanation.interactions[f"{pair.construct}*{pair.moderator}"][shown.index],
            }
        )
        for pair in clearest.head(max(_PLOTTED_PAIRS, found)).itertuples()
    ]
    return {
        "shap_importance": sizes.rename_axis("column").reset_index(name="mean_abs_shap"),
        "shap_values": pd.concat(values).round(4),
        "shap_interactions": pd.concat(pairs).round(4),
    }


def _ranked(sample: Sample, tested: np.ndarray, best: dict[str, Best], study: Moderation) -> pd.DataFrame:
    """By the chance of the highest level, from the fold that did not learn from the row or its region."""
    assert sample.identities is not None
    data = sample.explaining
    table = sample.identities.iloc[tested].reset_index(drop=True)
    added = {
        "observed": np.array(data.levels)[data.target[tested]],
        "chance": best[LATENT].predictions.probabilities[:, -1],
    }
    if EXPOSURE in best:
        added["chance_from_exposure"] = best[EXPOSURE].predictions.probabilities[:, -1]
    table = table.rename(columns={name: f"own_{name}" for name in (*added, "rank")}).assign(**added)
    top = table.nlargest(study.ranked, "chance").reset_index(drop=True)
    top.insert(0, "rank", top.index + 1)
    return top
