"""Scores the whole fleet with the promoted model, and keeps every score that it has issued."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import InputError
from fleetrisk.lake.score_feed import check_feed, check_progress
from fleetrisk.registry.runs import runs_of_study
from fleetrisk.store import Lake, Run, last_build, last_run, record, restore

TABLES = ("score_features", "issued_scores", "scores")
_DRIFT_ROWS = 20_000
_MOST_NAMED = 5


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
        raise InputError("scoring a fleet needs pings, and a `loss_level` study on claims rather than on a query")
    lake, rules = Lake(config.lake), config.scoring
    with lake.locked():
        build = last_build(lake)
        if (model := registry.promoted(lake, config.study.name)) is None:
            raise InputError(f"study {config.study.name} has no model yet: run `fleetrisk train` first")
        if model.fingerprint != build.facts["features"]["fingerprint"]:
            raise InputError(
                f"model {model.version} has features or loss levels defined differently: run `fleetrisk train`"
            )
        if not model.fits_filter(build.facts["features"]["settings"]["vehicle_filter"]):
            raise InputError(f"model {model.version} was trained under another vehicle_filter: run `fleetrisk train`")
        run = Run("score", versions=build.versions | _published(lake))
        earlier, newest = runs_of_study(lake, "score", model.study), _day_after_last_trip(lake, build)
        if as_of is None:
            check_progress(earlier, newest, rules)
        as_of = as_of or newest
        _require_own_date(lake, run, model.study, as_of)
        cautions = check_feed(lake, build, as_of, newest, rules)
        if (learnt := model.provenance.get("claims_through", "")) >= str(as_of):
            cautions.append(f"Model {model.version} has seen claims up to {learnt}, so these scores are no forecast.")

        # Of several runs for one date, the newest comes first, and `max` keeps it.
        before = [other for other in earlier if other.facts["as_of"] < str(as_of)]
        previous = max(before, key=lambda other: other.facts["as_of"], default=None)
        inputs = fingerprint(build.run_id, model.version, rules, previous and _issuer(previous))
        same_day = next((other for other in earlier if other.facts["as_of"] == str(as_of)), None)
        if same_day and same_day.facts.get("inputs") == inputs and _stands(lake, run, same_day):
            issued = {name: same_day.facts[name] for name in ("issued_by", "statuses", "drift")}
        else:
            issued = _issue(lake, build, run, model, as_of, previous, rules)
        cautions += _about_drift(issued["drift"], model)
        run.facts = issued | {"study": model.study, "as_of": str(as_of), "model_version": model.version}
        run.facts |= {"build": build.run_id, "inputs": inputs, "newest": str(newest), "cautions": cautions}
        run.facts["settings"] = rules.model_dump(mode="json")
        record(lake, run)
    return Scored(as_of, model, issued["statuses"], issued["issued_by"], issued["drift"], cautions)


def _require_own_date(lake: Lake, run: Run, study: str, as_of: date) -> None:
    """`scores` has one row for each vehicle and date, whichever study made it."""
    others = {record.version: record.study for record in registry.models(lake) if record.study != study}
    if others and "scores" in run.versions:
        sql = f"SELECT DISTINCT model_version FROM scores WHERE as_of = '{as_of}'"
        for version in others.keys() & lake.query(sql, {"scores": run.versions["scores"]})[0].to_pylist():
            raise InputError(
                f"study {others[version]} has scored {as_of} in this lake, and study {study} would replace its scores: "
                "give each scoring study its own `lake`"
            )


def _about_drift(drift: list[dict[str, Any]], model: registry.ModelRecord) -> list[str]:
    if not (moved := [row["feature"] for row in drift if row["drifted"]]):
        return []
    named = ", ".join(moved[:_MOST_NAMED]) + (f" and {len(moved) - _MOST_NAMED} more" if moved[_MOST_NAMED:] else "")
    return [f"The fleet has drifted from the one that model {model.version} learnt from, in {named}."]


def _issuer(run: Run) -> str:
    return run.facts.get("issued_by", run.run_id)


def _published(lake: Lake) -> dict[str, int]:
    """Also takes back what an unfinished run committed."""
    last = last_run(lake, "score")
    versions = {} if last is None else {name: last.versions[name] for name in TABLES if name in last.versions}
    versions = {name: version for name, version in versions.items() if lake.version(name) is not None}
    restore(lake, versions)
    return versions


def _stands(lake: Lake, run: Run, earlier: Run) -> bool:
    """A table may have been deleted."""
    sql = f"SELECT 1 FROM scores WHERE as_of = '{earlier.facts['as_of']}' AND run_id = '{_issuer(earlier)}' LIMIT 1"
    return run.versions.keys() >= set(TABLES) and len(lake.query(sql, {"scores": run.versions["scores"]})) > 0


def _day_after_last_trip(lake: Lake, build: Run) -> date:
    last = lake.query("SELECT max(end_time) FROM trips", {"trips": build.versions["trips"]})[0][0].as_py()
    if last is None:
        raise InputError(f"{lake.root} has no trips to score")
    return last.astimezone(ZoneInfo(build.facts["features"]["settings"]["timezone"])).date() + timedelta(days=1)


def _issue(
    lake: Lake, build: Run, run: Run, model: registry.ModelRecord, as_of: date, previous: Run | None, rules: Scoring
) -> dict[str, Any]:
    """The model reads the features back from their table, so what is kept is what was scored."""
    from pyspark.sql import DataFrame

    from fleetrisk.lake import delta, score_rows
    from fleetrisk.lake.inputs import feature_inputs
    from fleetrisk.lake.session import session, watched

    spark, bundle, day = session(lake), registry.load(lake, model), f"as_of = DATE'{as_of}'"
    own = f"{day} AND run_id = '{run.run_id}'"

    def commit(table: str, rows: DataFrame, where: str) -> DataFrame:
        # A table that no finished run names holds only what a killed one left.
        run.versions[table] = delta.replace(lake, table, rows, where if table in run.versions else None)
        return delta.read(spark, lake, table, run.versions[table]).where(own)

    with watched(spark, "Making today's features"):
        inputs = feature_inputs(spark, lake, build)
        made = score_rows.fleet_features(inputs, as_of, build.facts["features"]["settings"]["vehicle_filter"])
        stored = commit("score_features", score_rows.feature_rows(made, bundle, run.run_id), own)
        fleet = score_rows.restored(stored, bundle, made)
    with watched(spark, "Scoring the fleet"):
        before = None
        if previous and "scores" in run.versions:
            table = delta.read(spark, lake, "scores", run.versions["scores"])
            before = table.where(f"as_of = DATE'{previous.facts['as_of']}'")
        scores = score_rows.score_rows(fleet, bundle, rules, inputs.settings.max_missing_share)
        issued = commit("issued_scores", score_rows.ranked(scores, before, model.version), own)
        sql = f"SELECT status, count(*) AS n FROM issued_scores WHERE run_id = '{run.run_id}' GROUP BY 1"
        counts = lake.query(f"{sql} ORDER BY 2 DESC, 1", {"issued_scores": run.versions["issued_scores"]})
        statuses = {row["status"]: row["n"] for row in counts.to_pylist()}
        drift = []
        if bundle.fleet:
            one_in = statuses.get("ok", 0) // _DRIFT_ROWS + 1
            sampled = issued.where(f"status = 'ok' AND pmod(xxhash64(vehicle_id), {one_in}) = 0")
            rows = fleet.join(sampled, "vehicle_id", "left_semi").select("vehicle_id", *bundle.fleet_features)
            drift = bundle.fleet.drift(rows.toArrow().sort_by("vehicle_id").to_pandas())
        commit("scores", issued, day)  # last, so that readers see nothing of a run that fails
    return {"issued_by": run.run_id, "statuses": statuses, "drift": drift}
