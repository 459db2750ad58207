"""Draws the report from the lake as it stands, without refitting anything."""

from importlib.metadata import version
from pathlib import Path

from fleetrisk import progress, registry
from fleetrisk.config import Config
from fleetrisk.registry.results import load_results
from fleetrisk.report import FORMAT_VERSION, Tables, write_page
from fleetrisk.report.fleet import ratio_tables, score_tables
from fleetrisk.report.notices import about_feeds, about_fleet, about_scores, notice
from fleetrisk.store import Lake, Run, last_build, runs_of_study

_MOST_PROMOTIONS = 10


def write_report(config: Config) -> Path:
    """Returns the path of report.html. results.json lies beside it."""
    return draw_report(config, _last_run_of_study(config, "train"))


def draw_report(config: Config, training: Run | None) -> Path:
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
                tone = "neutral" if config.scores_a_fleet else "warning"  # a scored fleet is rebuilt every night
                tables["findings"].append(notice("The data have been rebuilt since this study ran.", tone))
        if trained and config.study and config.study.kind == "loss_level":
            tables |= _promotions(lake, name, trained)
        if scoring := _last_run_of_study(config, "score"):
            tables |= _scores(lake, scoring)
            cautions = [notice(text, "warning") for text in scoring.facts.get("cautions", [])]
            # Today's scores are what a reader comes for.
            tables["findings"][:0] = about_scores(tables, trained) + about_feeds(tables) + cautions
        if "vehicle_years" in build.versions:
            tables |= ratio_tables(lake, build.versions["vehicle_years"])
        tables |= build.facts.get("quality", {}) | build.facts.get(f"study_input/{name}", {})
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
        "frequency": model.frequency,
        "beats_guess": model.beats_guess,
        "in_use": model.promoted,
    }
    told = {"scoring_model": [scored_by], "drift": scoring.facts.get("drift", [])}
    if scoring.facts.get("table") == "issued_scores":
        return told | score_tables(lake, scoring.versions["issued_scores"], as_of, scoring.facts["issued_by"])
    return told | score_tables(lake, scoring.versions["scores"], as_of)


def _promotions(lake: Lake, study: str, trained: int) -> Tables:
    [model] = [record for record in registry.models(lake, study) if record.version == trained]
    made = [
        {"version": event["version"], "when": f"{event['recorded_at']:%Y-%m-%d %H:%M} UTC"}
        | {"by": event["recorded_by"], "reason": event["reason"]}
        for event in registry.history(lake, study)
    ]
    return {"promotions": made[-_MOST_PROMOTIONS:], "promotion": model.challenge["scores"] if model.challenge else []}


def _last_run_of_study(config: Config, job: str) -> Run | None:
    return next(iter(runs_of_study(Lake(config.lake), job, config.study.name)), None) if config.study else None
