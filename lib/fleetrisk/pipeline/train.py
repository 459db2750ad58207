"""The train job: runs the study on the last build, registers its model and writes its report. It needs no JVM."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from fleetrisk import progress, registry
from fleetrisk.cluster import ray_map
from fleetrisk.config import Config
from fleetrisk.config.fingerprint import study_input_settings
from fleetrisk.config.study import LossLevel, Study
from fleetrisk.errors import InputError
from fleetrisk.evaluate.fitting import Candidate, fit_candidate
from fleetrisk.evaluate.journal import kept_in
from fleetrisk.evaluate.preparation import prepare_fold
from fleetrisk.models.catalogue import GUESS
from fleetrisk.pipeline.fleet import Fleet
from fleetrisk.pipeline.hindsight import with_hindsight
from fleetrisk.pipeline.models import feature_fingerprint, standing, study_of
from fleetrisk.pipeline.promotion import challenge, severity_recipe
from fleetrisk.pipeline.reporting import draw_report
from fleetrisk.registry.results import Records, records_of, save_results
from fleetrisk.store import Lake, Run, last_build, record
from fleetrisk.studies import RECIPES, Outcome, Sample, draw_sample
from fleetrisk.studies.outcome import Finding


@dataclass(frozen=True)
class Trained:
    tables: dict[str, Records]
    """The study's own tables of the report, such as `leaderboard`."""
    model: registry.ModelRecord | None
    """None from a study that only explains."""
    report: Path
    findings: list[str]
    """In plain words, ending with what became of the model."""


def train(config: Config) -> Trained:
    study, lake = study_of(config), Lake(config.lake)
    with lake.locked():
        build = last_build(lake)
        table = _input_of(study, build)
        built_with = build.facts.get("settings", {}).get(table)
        if built_with and built_with != study_input_settings(config).get(table):
            raise InputError(
                f"the config's sources, rules or query are not those that {table} was built with: run `fleetrisk build`"
            )
        run, built = Run("train", versions={table: build.versions[table]}), build.facts.get("features", {})
        with progress.step(f"Reading {table}"):
            rows, fleet = lake.read(table, run.versions[table]), None
            if config.scores_a_fleet and isinstance(study, LossLevel):
                fleet = Fleet(config, study, lake, build, rows)
            sample = draw_sample(fleet.shrunk_claims() if fleet else rows, study, built)
            sample = with_hindsight(sample, rows, study, lake, build)
        with ray_map() as spread, kept_in(lake.root / "_unfinished" / study.name) as journal:
            outcome, bundle, contest = RECIPES[study.kind](sample, study, spread), None, None
            if outcome.selected and isinstance(study, LossLevel):
                outcome = _with_fallback(outcome, sample, study)
            if outcome.selected:
                bundle = registry.Bundle(study.levels, feature_fingerprint(build), outcome.selected.predictor)
            if outcome.selected and bundle and isinstance(study, LossLevel):
                recipe = severity_recipe(bundle, outcome.selected.evidence, study, fleet.shrinkage if fleet else None)
                if fleet:
                    bundle = fleet.completed(bundle, recipe, spread)
                    outcome, run.versions = fleet.added_to(outcome), run.versions | fleet.versions
                contest = challenge(lake, bundle, recipe, rows, built, fleet, spread)

        results = save_results(lake, {"findings": pd.DataFrame(outcome.findings)} | outcome.tables)
        run.facts = {"study": study.name, "kind": study.kind, "results": results}
        findings, model = [finding.text for finding in outcome.findings], None
        if journal.resumed:
            findings.insert(0, f"Resumed from {journal.resumed:,} fits that an earlier run had finished.")
        if outcome.selected and bundle:
            evidence = outcome.selected.evidence
            provenance = {"versions": run.versions, "config": study.model_dump(mode="json"), "results": results}
            model = registry.register(
                lake,
                study.name,
                bundle,
                beats_guess=evidence["beats_guess"],
                metrics=evidence,
                provenance=provenance | (fleet.provenance if fleet else {}),
                challenge=contest,
            )
            run.facts["model_version"] = model.version
            findings.append(standing(lake, model))
        record(lake, run)  # first, as the model may be in use even if its report cannot be written
        report = draw_report(config, run)
    return Trained({name: records_of(table) for name, table in outcome.tables.items()}, model, report, findings)


def _with_fallback(outcome: Outcome, sample: Sample, study: LossLevel) -> Outcome:
    """Vehicles are not told apart by a model that is not shown to beat the class shares."""
    assert outcome.selected is not None
    if outcome.selected.evidence["beats_guess"]:
        return outcome
    guess = fit_candidate(Candidate(GUESS), prepare_fold(sample.scoring.everything, sample.scoring, study.seed), 0)
    text = "Severity falls back to the class shares: every vehicle gets the same chances of each level."
    findings = [*outcome.findings, Finding(text, "warning")]
    return replace(outcome, findings=findings, selected=outcome.selected._replace(predictor=guess))


def _input_of(study: Study, build: Run) -> str:
    table = f"study_input/{study.name}" if study.query else "claim_features"
    if table not in build.versions:
        remedy = "run" if study.query else "add sources.claims, or a study.query, and run"
        raise InputError(f"the last build made no {table} table: {remedy} `fleetrisk build`")
    return table
