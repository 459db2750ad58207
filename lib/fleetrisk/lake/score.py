"""Scores the whole fleet with the promoted model, and keeps every score that it has issued."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.config.places import remove_folder
from fleetrisk.errors import InputError
from fleetrisk.lake.score_feed import check_feed, check_progress
from fleetrisk.lake.score_tasks import FEATURES, SCORES, Issued, ScoreJob
from fleetrisk.lake.staging import Staged, Staging
from fleetrisk.store import Lake, Run, last_build, last_run, record, restore, runs_of_study
from fleetrisk.store.adoption import adopt

TABLES = ("score_features", "issued_scores", "scores")
_MOST_NAMED = 5
_MOST_HELD = 50_000
"""Rows that the driver reads to commit them. Reasons compress well, so the size of their files is no guide."""


@dataclass(frozen=True)
class Scored:
    as_of: date
    model: registry.ModelRecord
    statuses: dict[str, int]
    """Vehicles by status."""
    run_id: str
    """Of the run that issued the scores: an earlier one, where nothing has changed since."""
    drift: list[dict[str, Any]]
    cautions: list[str]


def score(config: Config, as_of: date | None = None) -> Scored:
    if config.study is None or not config.scores_a_fleet:
        raise InputError(
            "scoring a fleet needs pings or trips, and a `loss_level` study on claims rather than on a query"
        )
    lake, rules = Lake(config.lake), config.scoring
    with lake.locked():
        build = last_build(lake)
        if (model := registry.promoted(lake, config.study.name)) is None:
            raise InputError(f"study {config.study.name} has no model yet: run `fleetrisk train` first")
        model.require_fit(build)
        run = Run("score", versions=build.versions | _published(lake))
        earlier, newest = runs_of_study(lake, "score", model.study), _day_after_last_trip(lake, build)
        if as_of is None:
            check_progress(earlier, newest, rules)
        as_of = as_of or newest
        cautions = check_feed(lake, build, as_of, newest, rules)
        if (learnt := model.provenance.get("claims_through", "")) >= str(as_of):
            cautions.append(f"Model {model.version} has seen claims up to {learnt}, so these scores are no forecast.")

        # Of several runs for one date, the newest comes first, and `max` keeps it.
        before = [other for other in earlier if other.facts["as_of"] < str(as_of)]
        previous = max(before, key=lambda other: other.facts["as_of"], default=None)
        rival, gives_way = _rival(lake, run, model.study, as_of)
        inputs = fingerprint(build.run_id, model.version, rules, previous and previous.facts["issued_by"], gives_way)
        run.facts = {"study": model.study, "as_of": str(as_of), "model_version": model.version, "build": build.run_id}
        run.facts |= {"inputs": inputs, "newest": str(newest), "table": "issued_scores" if gives_way else "scores"}
        same_day = next((other for other in earlier if other.facts["as_of"] == str(as_of)), None)
        if same_day and same_day.facts["inputs"] == inputs and _stands(lake, run, same_day):
            run.facts |= {name: same_day.facts[name] for name in ("issued_by", "statuses", "drift")}
        else:
            _issue(config, build, run, model, as_of, previous)
        issued_by, drift = run.facts["issued_by"], run.facts["drift"]
        if rival:
            kept, moved = (rival, model.study) if gives_way else (model.study, rival)
            cautions.append(
                f"Two studies have scored {as_of}. `scores` holds those of the older one, {kept}; "
                f"those of {moved} are in `issued_scores`."
            )
        cautions += _about_drift(drift, model)
        run.facts |= {"cautions": cautions, "settings": rules.model_dump(mode="json")}
        record(lake, run)
    return Scored(as_of, model, run.facts["statuses"], issued_by, drift, cautions)


def _rival(lake: Lake, run: Run, study: str, as_of: date) -> tuple[str | None, bool]:
    """The other study whose rows `scores` has for the date, and whether it is the older one, and so keeps them."""
    studies = {record.version: record.study for record in registry.models(lake)}
    by_age = list(dict.fromkeys(studies.values()))
    if len(by_age) == 1 or "scores" not in run.versions:
        return None, False
    sql = f"SELECT model_version FROM scores WHERE as_of = '{as_of}' LIMIT 1"
    for version in lake.query(sql, {"scores": run.versions["scores"]})[0].to_pylist():
        if (other := studies.get(version, study)) != study:
            return other, by_age.index(other) < by_age.index(study)
    return None, False


def _about_drift(drift: list[dict[str, Any]], model: registry.ModelRecord) -> list[str]:
    if not (moved := [row["feature"] for row in drift if row["drifted"]]):
        return []
    named = ", ".join(moved[:_MOST_NAMED]) + (f" and {len(moved) - _MOST_NAMED} more" if moved[_MOST_NAMED:] else "")
    return [f"The fleet has drifted from the one that model {model.version} learnt from, in {named}."]


def _published(lake: Lake) -> dict[str, int]:
    """Also takes back what an unfinished run committed."""
    last = last_run(lake, "score")
    versions = {} if last is None else {name: last.versions[name] for name in TABLES if name in last.versions}
    versions = {name: version for name, version in versions.items() if lake.version(name) is not None}
    restore(lake, versions)
    return versions


def _stands(lake: Lake, run: Run, earlier: Run) -> bool:
    """A table may have been deleted."""
    issued = f"as_of = '{run.facts['as_of']}' AND run_id = '{earlier.facts['issued_by']}'"
    return run.versions.keys() >= set(TABLES) and _has(lake, run, run.facts["table"], issued)


def _has(lake: Lake, run: Run, table: str, where: str) -> bool:
    return len(lake.query(f"SELECT 1 FROM {table} WHERE {where} LIMIT 1", {table: run.versions[table]})) > 0


def _day_after_last_trip(lake: Lake, build: Run) -> date:
    last = lake.query("SELECT max(end_time) FROM trips", {"trips": build.versions["trips"]})[0][0].as_py()
    if last is None:
        raise InputError(f"{lake.root} has no trips to score")
    return last.astimezone(ZoneInfo(build.facts["features"]["settings"]["timezone"])).date() + timedelta(days=1)


def _issue(
    config: Config, build: Run, run: Run, model: registry.ModelRecord, as_of: date, previous: Run | None
) -> None:
    from fleetrisk.lake import score_rows
    from fleetrisk.lake.commits import commit
    from fleetrisk.lake.inputs import feature_inputs
    from fleetrisk.lake.session import borrowed_session, watched

    lake, before = Lake(config.lake), None
    bundle, staging = registry.load(lake, model), Staging(lake.root / "_staging" / run.run_id)
    if previous and "issued_scores" in run.versions:
        then = date.fromisoformat(previous.facts["as_of"])
        before = Issued(lake, run.versions["issued_scores"], then, previous.facts["issued_by"])

    # `scores` comes last, so that readers see nothing of a run that fails.
    ranked = list(dict.fromkeys(["issued_scores", run.facts["table"]]))
    remove_folder(staging.folder.parent)  # what killed jobs left
    try:
        with borrowed_session(lake) as spark:
            with watched(spark, "Scoring the fleet"):
                inputs = feature_inputs(spark, lake, build)
                most_missing = inputs.settings.max_missing_share
                job = ScoreJob(staging, bundle.to_bytes(), model.version, config.scoring, most_missing)
                fleet = score_rows.fleet_features(inputs, as_of, build.facts["features"]["settings"]["vehicle_filter"])
                features = score_rows.stage_scores(score_rows.feature_rows(fleet, bundle, run.run_id), job)
                run.facts |= score_rows.rank_scores(spark, job, before, ranked) | {"issued_by": run.run_id}
            with watched(spark, "Writing the scores"):
                for rows in Staged(FEATURES, features), *(Staged(table, SCORES) for table in ranked):
                    table, day = rows.name, f"as_of = DATE'{as_of}'"
                    is_known = table in run.versions  # or else it holds only what a killed run left
                    where = day if is_known and table == "scores" and _has(lake, run, table, day) else None
                    append = is_known and not where
                    if not where and staging.count(table) > _MOST_HELD:
                        run.versions[table] = adopt(lake, table, staging.files(table), rows.schema, append)
                    else:
                        run.versions[table] = commit(spark, lake, staging, table, rows, where, append)
    finally:
        remove_folder(staging.folder)
