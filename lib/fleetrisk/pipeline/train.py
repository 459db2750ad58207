"""The train job: runs the study on the last build, registers its model and writes its report. It needs no JVM."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fleetrisk import progress, registry
from fleetrisk.cluster import ray_map
from fleetrisk.config import Config
from fleetrisk.config.fingerprint import study_input_settings
from fleetrisk.config.study import Study
from fleetrisk.errors import InputError
from fleetrisk.evaluate.journal import kept_in
from fleetrisk.pipeline.models import feature_fingerprint, study_of
from fleetrisk.pipeline.reporting import draw_report
from fleetrisk.registry.results import Records, records_of, save_results
from fleetrisk.store import Lake, Run, last_build, record
from fleetrisk.studies import RECIPES, draw_sample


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
            sample = draw_sample(lake.read(table, run.versions[table]), study, build.facts.get("features", {}))
        with ray_map() as spread, kept_in(lake.root / "_unfinished" / study.name) as journal:
            outcome = RECIPES[study.kind](sample, study, spread)

        results = save_results(lake, {"findings": pd.DataFrame(outcome.findings)} | outcome.tables)
        run.facts = {"study": study.name, "kind": study.kind, "results": results}
        findings, model = [finding.text for finding in outcome.findings], None
        if journal.resumed:
            findings.insert(0, f"Resumed from {journal.resumed:,} fits that an earlier run had finished.")
        if outcome.selected:
            predictor, evidence = outcome.selected
            model = registry.register(
                lake,
                study.name,
                registry.Bundle(study.levels, feature_fingerprint(build), predictor),
                beats_guess=evidence["beats_guess"],
                metrics=evidence,
                provenance={"versions": run.versions, "config": study.model_dump(mode="json"), "results": results},
            )
            run.facts["model_version"] = model.version
            findings.append(_standing(lake, model))
        report = draw_report(config, run)
        record(lake, run)
    return Trained({name: records_of(table) for name, table in outcome.tables.items()}, model, report, findings)


def _input_of(study: Study, build: Run) -> str:
    table = f"study_input/{study.name}" if study.query else "claim_features"
    if table not in build.versions:
        remedy = "run" if study.query else "add sources.claims, or a study.query, and run"
        raise InputError(f"the last build made no {table} table: {remedy} `fleetrisk build`")
    return table


def _standing(lake: Lake, model: registry.ModelRecord) -> str:
    in_use = registry.promoted(lake, model.study)
    if in_use is None or model.promoted:
        return f"Model {model.version} is in use."
    return (
        f"Model {model.version} is registered, and model {in_use.version} stays in use. "
        f"To switch, run `fleetrisk models CONFIG promote {model.version}`."
    )
