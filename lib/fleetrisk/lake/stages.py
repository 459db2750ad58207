"""The Spark side of a build, in order: read and check everything, then commit table by table."""

from dataclasses import replace
from datetime import date, timedelta

from pyspark.sql import DataFrame

from fleetrisk.lake import claims, delta, quality, records
from fleetrisk.lake.features import vehicle_years
from fleetrisk.lake.inputs import feature_inputs
from fleetrisk.lake.inventory import Changes, new_records
from fleetrisk.lake.plan import Plan
from fleetrisk.lake.study_input import commit_study_input
from fleetrisk.lake.trips import TripPass
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import REJECTS
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.regions import load_layer
from fleetrisk.telematics.tables import TRIPS, VEHICLE_DAYS


def make_tables(work: Workspace, plan: Plan) -> None:
    read = records.read_sources(work, plan.sources)
    own = {name: rows for name, rows in read.items() if name not in work.config.sources.study_tables}
    scope = _stage_trips(work, plan, plan.pings, own.get("vehicles")) if plan.pings else None

    if own:
        with work.step("Writing " + ", ".join(own)):
            for name, rows in own.items():
                work.commit(name, rows)
    if scope is not None:
        _commit_trips(work, scope)
    _commit_rejects(work)
    if plan.pings:
        work.run.facts["capacities"] = work.run.versions["vehicles"] if work.config.sources.vehicles else None
        quality.describe_pings(work)
    if plan.pings or work.config.sources.claims:
        quality.describe_features(work)
    if plan.claim_features:
        _commit_claim_features(work)
    if plan.study_input:
        commit_study_input(work, {name: rows for name, rows in read.items() if name not in own})


def _stage_trips(work: Workspace, plan: Plan, changes: Changes, new_vehicles: DataFrame | None) -> Scope | None:
    all_days, layers, vehicles, dirty = plan.all_days, plan.layers, new_vehicles, []
    if new_vehicles is None and work.config.sources.vehicles:
        vehicles = work.table("vehicles")
    # The version of `vehicles` whose capacities the stored trips were made with.
    used = work.published.facts.get("capacities")
    as_before = new_vehicles is None and used == (None if vehicles is None else work.run.versions["vehicles"])
    if not as_before and not all_days and any("load" in file["columns"] for file in changes.standing):
        with work.step("Comparing capacities"):
            old = None if used is None else delta.read(work.spark, work.lake, "vehicles", used)
            dirty = records.days_with_new_capacity(old, vehicles, work.table("vehicle_days"))
    if not (all_days or changes.new or changes.withdrawn or dirty):
        return None
    for layer in layers:
        load_layer(layer)  # a bad boundary file should stop the build before the pings are read
    capacities = None if vehicles is None else records.capacities(vehicles, work.config.timezone)
    trip_pass = TripPass(work, changes, layers, capacities)
    scope = trip_pass.stage(dirty, all_days)
    others = [file for file in work.files if file["source"] != "pings"]
    work.files = others + changes.standing + new_records(trip_pass.tallies, work.run.started_at)
    if scope.rewritten is None:
        work.stale_rejects.append("source = 'pings'")
    elif changes.withdrawn or any(tally.refused for _, tally in trip_pass.tallies):
        replaced = {file.id for file in changes.new} | {file["file_id"] for file in changes.withdrawn}
        work.stale_rejects.append(f"file_id IN ({', '.join(map(repr, sorted(replaced)))})")
    return scope if scope.rewritten != () else None


def _commit_trips(work: Workspace, scope: Scope) -> None:
    spans = [[date(1970, 1, 1) + timedelta(day) for day in span] for span in scope.spans()]
    touching = " OR ".join(f"end_time >= TIMESTAMP'{first}' AND start_time < TIMESTAMP'{end}'" for first, end in spans)
    within = " OR ".join(f"day >= DATE'{first}' AND day < DATE'{end}'" for first, end in spans)
    with work.step("Writing trips"):
        work.commit("trips", work.staged("trips", TRIPS), touching or None)
        work.commit("vehicle_days", work.staged("vehicle_days", VEHICLE_DAYS), within or None)
    with work.step("Summing trips into vehicle years"):
        inputs, years = feature_inputs(work.spark, work.lake, work.run, with_vehicles=False), None
        if scope.read:
            # Every rewritten trip starts on a day that was read, and no local date is two days from UTC's.
            touched = {(date(1970, 1, 1) + timedelta(day + shift)).year for day in scope.read for shift in (-1, 1)}
            years = f"year IN ({', '.join(map(str, sorted(touched)))})"
            inputs = replace(inputs, trips=inputs.trips.where(years))
        rows = vehicle_years(inputs)
        work.commit("vehicle_years", rows.where(years or "true"), years)


def _commit_rejects(work: Workspace) -> None:
    if "rejects" not in work.run.versions and not work.staging.files("rejects"):
        work.commit("rejects", REJECTS.empty_table())
    elif work.stale_rejects:
        with work.step("Writing rejects"):
            work.commit("rejects", work.staged("rejects", REJECTS), " OR ".join(work.stale_rejects))


def _commit_claim_features(work: Workspace) -> None:
    with work.step("Joining claims to the driving before them"):
        graded = work.table("claims")
        joined = claims.with_features(graded, feature_inputs(work.spark, work.lake, work.run)).cache()
        try:
            terms, most_missing = work.config.sources.claim_terms(), work.config.features.max_missing_share
            work.commit("claim_features", claims.with_exclusions(joined, graded, terms, most_missing))
        finally:
            joined.unpersist()
    quality.describe_claims(work)
