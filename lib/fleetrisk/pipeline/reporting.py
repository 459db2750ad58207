"""Draws the report from the lake as it stands, without refitting anything."""

import json
from importlib.metadata import version
from pathlib import Path

from fleetrisk import progress, registry
from fleetrisk.config import Config
from fleetrisk.registry.results import load_results
from fleetrisk.report import FORMAT_VERSION, Tables, write_page
from fleetrisk.report.fleet import ratio_tables, score_tables
from fleetrisk.report.notices import about_feeds, about_fleet, about_scores, notice
from fleetrisk.store import Lake, Run, last_build


def write_report(config: Config) -> Path:
    """Returns the path of report.html. results.json lies beside it."""
    return draw_report(config, _last_run_of_study(config, "train"))


def draw_report(config: Config, training: Run | None) -> Path:
    """`training` may be a run that is not yet recorded."""
    lake = Lake(config.lake)
    build = last_build(lake)
    name = config.study.name if config.study else "fleet"
    trained = training.facts.get("model_version") if training else None
    about = {
        "format_version": FORMAT_VERSION,
        "fleetrisk_version": version("fleetrisk"),
        "name": name,
        "kind": config.study.kind if config.study else None,
        "synthetic": config.synthetic,
        "built_at": build.started_at.isoformat(timespec="seconds"),
        "model_version": trained,
    }
    with progress.step("Writing the report"):
        tables: Tables = {"about": [about], "findings": []}
        if training:
            tables |= load_results(lake, training.facts["results"])
            if any(build.versions.get(table) != used for table, used in training.versions.items()):
                tables["findings"].append(notice("The data have been rebuilt since this study ran.", "warning"))
        if scoring := _last_run_of_study(config, "score"):
            tables |= _scores(lake, scoring)
            tables["findings"] += about_scores(tables, trained) + about_feeds(tables)
        if "vehicle_years" in build.versions:
            tables |= ratio_tables(lake, build.versions["vehicle_years"])
        tables |= build.facts.get("quality", {})
        if not training:
            tables["findings"] += about_fleet(tables)
        return write_page(config.reports / name, tables)


def _scores(lake: Lake, scoring: Run) -> Tables:
    as_of = scoring.facts["as_of"]
    [model] = [record for record in registry.models(lake) if record.version == scoring.facts["model_version"]]
    scored_by = {
        "as_of": as_of,
        "model_version": model.version,
        "model": model.model,
        "beats_guess": model.beats_guess,
        "in_use": model.promoted,
    }
    return {"scoring_model": [scored_by]} | score_tables(lake, scoring.versions["scores"], as_of)


def _last_run_of_study(config: Config, job: str) -> Run | None:
    """Several studies may share a lake."""
    lake = Lake(config.lake)
    if config.study is None or lake.version("runs") is None:
        return None
    runs = lake.query(f"SELECT * FROM runs WHERE job = '{job}' ORDER BY finished_at DESC", {"runs": None})
    for row in runs.to_pylist():
        if (facts := json.loads(row["facts"])).get("study") == config.study.name:
            return Run(job, row["run_id"], row["started_at"], json.loads(row["versions"]), facts)
    return None
