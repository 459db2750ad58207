"""The train job: runs the study on the last build, registers its model and writes its report. It needs no JVM."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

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
from fleetrisk.parallel import Map
from fleetrisk.pipeline.fleet import Fleet
from fleetrisk.pipeline.models import standing, study_of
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
        run = Run("train", versions={table: build.versions[table]})
        with progress.step(f"Reading {table}"):
            rows = lake.read(table, run.versions[table])
            fleet = Fleet.of(config, lake, build, rows)
            paths = [part.path for parts in config.sources.study_tables.values() for part in parts]
            sample = fleet.sample() if fleet else draw_sample(rows, study, build.facts.get("features", {}), paths)
        with ray_map() as spread, kept_in(lake.root / "_unfinished" / study.name) as journal:
            outcome, contest = RECIPES[study.kind](sample, study, spread), None
            bundle = _bundle_of(outcome, study, build) if outcome.selected else None
            if bundle and isinstance(study, LossLevel):
                outcome, bundle, contest = _for_promotion(outcome, sample, study, rows, lake, build, fleet, spread)
        run.versions |= fleet.versions if fleet else {}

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


def _bundle_of(outcome: Outcome, study: Study, build: Run) -> registry.Bundle:
    assert outcome.selected is not None
    fingerprint = build.facts.get("features", {}).get("fingerprint", "")  # a query on other tables has none
    return registry.Bundle(study.levels, fingerprint, outcome.selected.predictor)


def _for_promotion(
    outcome: Outcome,
    sample: Sample,
    study: LossLevel,
    rows: pa.Table,
    lake: Lake,
    build: Run,
    fleet: Fleet | None,
    spread: Map,
) -> tuple[Outcome, registry.Bundle, dict[str, Any] | None]:
    """A model of loss levels may fall back, gains a fleet's prices, and is set against the one in use."""
    outcome = _with_fallback(outcome, sample, study)
    assert outcome.selected is not None
    bundle = _bundle_of(outcome, study, build)
    recipe = severity_recipe(bundle, outcome.selected.evidence, study, fleet.shrinkage if fleet else None)
    if fleet:
        bundle = fleet.completed(bundle, recipe, spread)
        outcome = fleet.added_to(outcome)
    return outcome, bundle, challenge(lake, bundle, recipe, rows, build.facts.get("features", {}), fleet, spread)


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
