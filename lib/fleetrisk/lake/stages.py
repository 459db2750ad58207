"""The Spark side of a build, in order: read and check everything, then commit table by table."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date, timedelta

import pyarrow as pa
from pandas.util import hash_pandas_object
from pyspark.sql import DataFrame

from fleetrisk.lake import months, quality, records, strays
from fleetrisk.lake.capacities import capacities, outdated_days
from fleetrisk.lake.claim_features import commit_claim_features
from fleetrisk.lake.cross_checks import cross_check
from fleetrisk.lake.forgetting import Cut, still_counted
from fleetrisk.lake.inventory import Changes, Record, new_records
from fleetrisk.lake.plan import Plan
from fleetrisk.lake.session import will_start_here
from fleetrisk.lake.staging import Staged
from fleetrisk.lake.study_input import commit_study_input
from fleetrisk.lake.trips import TripPass
from fleetrisk.lake.vendor import commit_vendor_trips
from fleetrisk.lake.workspace import Workspace
from fleetrisk.lake.years import commit_vehicle_years
from fleetrisk.sources import REJECTS
from fleetrisk.telematics.ratios import VEHICLE_YEARS
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.regions import load_layer
from fleetrisk.telematics.rehearsal import rehearsing
from fleetrisk.telematics.tables import TRIPS, VEHICLE_DAYS

_MOST_TERMS = 100
"""Terms joined by OR let files be skipped, but the hundreds that a broken clock gives crash `deltalake`."""

_MOST_COMPARED_SPANS = 30
"""Beyond this, comparing them costs more than taking them all for changed."""


def make_tables(work: Workspace, plan: Plan) -> None:
    may_need_compiling = plan.pings and "trips" not in work.published.versions
    with rehearsing() if may_need_compiling and will_start_here() else nullcontext():
        _make_tables(work, plan)


def _make_tables(work: Workspace, plan: Plan) -> None:
    read = records.read_sources(work, plan.sources)
    own = {name: rows for name, rows in read.items() if name not in work.config.sources.study_tables}
    vehicles, since = own.get("vehicles"), None
    if work.config.sources.has_driving:
        outdated = [] if plan.all_days else outdated_days(work, vehicles)
        if plan.pings:
            since = _commit_pings(work, plan, plan.pings, vehicles, outdated)
        elif plan.vendor_trips:
            since = commit_vendor_trips(work, plan, plan.vendor_trips, vehicles, outdated)
    if own:
        with work.step("Writing " + ", ".join(own)):
            for name, rows in own.items():
                work.commit(name, rows)
    _commit_rejects(work)
    if work.config.sources.has_driving:
        work.run.facts["capacities"] = work.run.versions["vehicles"] if work.config.sources.vehicles else None
        quality.describe_pings(work)
    if work.config.sources.has_driving or work.config.sources.claims:
        quality.describe_features(work)
    if plan.claim_features:
        commit_claim_features(work, since)
    if plan.vehicle_months:
        months.commit_vehicle_months(work, since)
    if plan.study_input:
        commit_study_input(work, {name: rows for name, rows in read.items() if name not in own})


def _commit_pings(
    work: Workspace, plan: Plan, changes: Changes, vehicles: DataFrame | None, outdated: list[int]
) -> date | None:
    """Returns the first UTC day on which the driving may have changed."""
    withdrawn, cut = changes.withdrawn, None
    if not plan.all_days:
        changes, cut = Cut.split_from(changes, work.config.rules)
    if cut:
        work.files = cut.applied_to(work.files)
        work.replace_rejects(cut.records, [])
        work.commit("trips", Staged("no trips", TRIPS), cut.condition)
        commit_vehicle_years(work, _years(Scope(read=cut.days)))
    scope = _stage_trips(work, plan, changes, vehicles, outdated)
    _commit_strays(work, withdrawn)
    days = [*outdated, *(cut.days if cut else ())]  # a new zone moves a window's edges even where it changes no trip
    if scope:
        work.files = still_counted(work.files, scope.rewritten)
        days += _commit_trips(work, scope).rewritten or [0]
    quality.commit_ping_years(work, [] if scope is None else _years(scope))
    return _date(min(days)) if days else None


def _stage_trips(
    work: Workspace, plan: Plan, changes: Changes, vehicles: DataFrame | None, dirty: list[int]
) -> Scope | None:
    all_days, layers = plan.all_days, plan.layers
    if not (all_days or changes.new or changes.withdrawn or dirty):
        return None
    for layer in layers:
        load_layer(layer)  # a bad boundary file should stop the build before the pings are read
    if vehicles is None and work.config.sources.vehicles:
        vehicles = work.table("vehicles")
    cross_check(work, changes.new or [file for file, _ in changes.unchanged], layers, vehicles)
    trip_pass = TripPass(work, changes, layers, None if vehicles is None else capacities(work, vehicles))
    scope = trip_pass.stage(dirty, all_days)
    others = [file for file in work.files if file["source"] != "pings"]
    new = new_records(trip_pass.tallies, work.run.started_at)
    work.files = others + changes.standing + new
    work.replace_rejects(changes.withdrawn, new)
    return scope if scope.rewritten != () else None


def _commit_strays(work: Workspace, withdrawn: Sequence[Record]) -> None:
    new = Staged(strays.TABLE, strays.STRAYS)
    if withdrawn and strays.TABLE in work.run.versions:
        files = work.query(f"SELECT DISTINCT file_id FROM {strays.TABLE}", strays.TABLE)
        if stale := {file["file_id"] for file in files} & {file["file_id"] for file in withdrawn}:
            work.commit(strays.TABLE, Staged("no strays", strays.STRAYS), f"file_id IN ({', '.join(map(repr, stale))})")
    if work.staging.files(strays.TABLE):
        work.commit(strays.TABLE, new, append=True)


def _conditions(days: Sequence[tuple[int, int]]) -> tuple[str, str]:
    """For the rows of `trips` and of `vehicle_days` in these spans."""
    spans = [[_date(day) for day in span] for span in days]
    return _touching(spans, "TIMESTAMP", "start_time", "end_time"), _touching(spans, "DATE", "day", "day")


def _touching(spans: Sequence[Sequence[date]], kind: str, start: str, end: str) -> str:
    edges = [[f"{kind}'{day}'" for day in span] for span in spans]
    if len(edges) <= _MOST_TERMS:
        return " OR ".join(f"{end} >= {first} AND {start} < {after}" for first, after in edges)
    last_begun = " ".join(f"WHEN {end} >= {first} THEN {after}" for first, after in reversed(edges))
    return f"{end} >= {edges[0][0]} AND {start} < CASE {last_begun} END"


def _commit_trips(work: Workspace, scope: Scope) -> Scope:
    """Returns the part of the scope in which the driving may have changed."""
    touching, within = _conditions(scope.spans())
    with work.step("Writing trips"):
        work.commit("trips", Staged("trips", TRIPS), touching or None)
        work.commit("vehicle_days", Staged("vehicle_days", VEHICLE_DAYS), within or None)
        if scope.read is None:
            work.commit("vehicle_years", Staged("vehicle_years", VEHICLE_YEARS))
            return scope
    scope = _changed(work, scope)
    commit_vehicle_years(work, _years(scope))
    return scope


def _changed(work: Workspace, scope: Scope) -> Scope:
    """Old days are mostly rewritten for a stray ping that changes no trip, and then no feature since is stale."""
    lake, before, after = work.lake, work.published.versions, work.run.versions

    def driving(versions: dict[str, int], span: tuple[int, int]) -> list[int]:
        touching, within = _conditions([span])
        silences = f"SELECT vehicle_id, day, unobserved_m FROM vehicle_days WHERE {within} AND unobserved_m > 0"
        queries = {"trips": f"SELECT * FROM trips WHERE {touching}", "vehicle_days": silences}
        return [_checksum(lake.stream(sql, {name: versions[name]})) for name, sql in queries.items()]

    *earlier, last = scope.spans()
    if len(earlier) > _MOST_COMPARED_SPANS:
        return scope
    if earlier:
        earlier = work.spare_the_driver(lambda: [one for one in earlier if driving(before, one) != driving(after, one)])
    rewritten = [day for span in (*earlier, last) for day in range(*span)]
    runs = (range(*span) for span in Scope(scope.read).spans())
    return Scope(tuple(rewritten), tuple(day for run in runs if not set(run).isdisjoint(rewritten) for day in run))


def _checksum(rows: pa.RecordBatchReader) -> int:
    """Of rows in any order, a batch at a time. As floats, numbers hash alike in batches with and without nulls."""
    fields = [field.with_type(pa.float64()) if pa.types.is_integer(field.type) else field for field in rows.schema]
    hashes = (hash_pandas_object(batch.cast(pa.schema(fields)).to_pandas(), index=False) for batch in rows)
    return sum(int(of_batch.to_numpy().sum()) for of_batch in hashes) % 2**64


def _years(scope: Scope) -> list[int] | None:
    """Every rewritten trip starts on a day that was read, and no local date is two days from UTC's. None is all."""
    if scope.read is None:
        return None
    return sorted({_date(day + shift).year for day in scope.read for shift in (-1, 1)})


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def _commit_rejects(work: Workspace) -> None:
    if "rejects" not in work.run.versions and not work.rejecting_files:
        work.commit("rejects", REJECTS.empty_table())
    elif work.rejecting_files:
        with work.step("Writing rejects"):
            rows = Staged("rejects", REJECTS)
            if work.has_stale_rejects:
                work.commit("rejects", rows, f"file_id IN ({', '.join(map(repr, sorted(work.rejecting_files)))})")
            else:
                work.commit("rejects", rows, append=True)
