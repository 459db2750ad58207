"""From a vendor's files to `trips`. Each file is read once, and the lake keeps its rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf
from pyspark.sql.pandas.types import from_arrow_schema

from fleetrisk.config.columns import SOURCE_COLUMNS
from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.errors import InputError
from fleetrisk.lake import quality
from fleetrisk.lake.capacities import capacities
from fleetrisk.lake.cross_checks import cross_check
from fleetrisk.lake.deliveries import Deliveries
from fleetrisk.lake.inventory import identities, identity_of, new_records
from fleetrisk.lake.plan import Plan
from fleetrisk.lake.staging import Staged, Staging
from fleetrisk.lake.workspace import DELIVERED, Workspace
from fleetrisk.lake.years import commit_vehicle_years
from fleetrisk.lake.zones import with_zone, zones_of
from fleetrisk.sources import REJECTS, Piece, Tally, checked_tallies, group_pieces, read
from fleetrisk.telematics.records import FATES
from fleetrisk.telematics.regions import Layer, load_layer
from fleetrisk.telematics.tables import TRIPS
from fleetrisk.telematics.vendor import named_levels, vendor_trip_table
from fleetrisk.telematics.vendor_rows import DELIVERED_TRIPS, screen_trips

TABLE = f"{DELIVERED}trips"
_ROWS_PER_TASK = 1_000_000
_EPOCH = date(1970, 1, 1)


def commit_vendor_trips(
    work: Workspace, plan: Plan, found: Deliveries, vehicles: DataFrame | None, outdated: list[int]
) -> date | None:
    """Redoes the trips that start on or after the first UTC day that has changed, and returns that day."""
    for layer in plan.layers:
        load_layer(layer)
    if vehicles is None and work.config.sources.vehicles:
        vehicles = work.table("vehicles")
    days = outdated + _deliver(work, found)
    levels = named_levels({name for file in work.files if file["source"] == "trips" for name in file["columns"]})
    work.note("vendor", "levels", levels)
    if plan.all_days or levels != work.published.facts.get("vendor", {}).get("levels"):
        days = [0]
    if not days:
        quality.commit_ping_years(work, [])  # it may have been deleted
        return None
    since = _EPOCH + timedelta(min(days))
    cross_check(work, found.present, plan.layers, vehicles)
    with work.step("Writing trips"):
        rows, recent = _ranked(work.table(TABLE)), f"start_time >= TIMESTAMP'{since}'"
        counts = _by_day(rows.where(recent))
        trips = _with_driving_since_rest(work, rows.where("place = 1")).where(recent)
        work.commit("trips", _as_trips(work, trips, vehicles, plan.layers, levels), recent if min(days) else None)
        work.commit("vehicle_days", counts, f"day >= DATE'{since}'" if min(days) else None)
    last = max(days + [day for file in work.files if file["source"] == "trips" for day in file["days"][-1:]])
    years = range((since - timedelta(1)).year, (_EPOCH + timedelta(last + 1)).year + 1) if min(days) else None
    commit_vehicle_years(work, years)
    quality.commit_ping_years(work, years)
    return since


def _deliver(work: Workspace, found: Deliveries) -> list[int]:
    """Brings the kept rows up to date. Returns the days on which the trips that came or went start."""
    records = {file["file_id"]: file for file in work.files if file["source"] == "trips"}
    work.note("vendor", "reading", reading := fingerprint(work.zone_of_plain_times))
    holds = TABLE in work.run.versions and not work.full
    holds &= work.published.facts.get("vendor", {}).get("reading") == reading
    now = identities(found.present)
    staying = {key for key, record in records.items() if holds and now.get(key) == identity_of(record)}
    staying |= {file.id for file, _ in found.expired}
    files = [file for file in found.present if file.id not in staying]
    withdrawn = [record for key, record in records.items() if key not in staying]
    if not files and not withdrawn:
        return []
    with work.step("Reading trips"):
        stage = partial(_stage, work.staging, work.zone_of_plain_times, work.run.started_at)
        shares = work.map(stage, group_pieces(files, _ROWS_PER_TASK, work.spark.sparkContext.defaultParallelism))
        new = new_records(checked_tallies(files, shares), work.run.started_at)
        work.files = [file for file in work.files if file["source"] != "trips" or file["file_id"] in staying] + new
        if not any(file["rows"] for file in work.files if file["source"] == "trips"):
            raise InputError(f"sources.trips: {found.files[0].name} holds no rows; did its export fail?")
        work.replace_rejects(withdrawn, new)
        rows, ids = Staged("sources/trips", DELIVERED_TRIPS), [repr(file["file_id"]) for file in (*withdrawn, *new)]
        where = f"file_id IN ({', '.join(ids)})" if staying and withdrawn else None
        work.commit(TABLE, rows, where, append=bool(staying) and not withdrawn)
    return [day for file in (*withdrawn, *new) for day in file["days"]]


def _stage(staging: Staging, zone: str | None, now: datetime, task: str, pieces: Sequence[Piece]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    with (
        staging.writer("sources/trips", task, DELIVERED_TRIPS) as rows,
        staging.writer("rejects", f"trips-{task}", REJECTS) as rejects,
    ):
        for batch in (batch for piece in pieces for batch in read(piece, SOURCE_COLUMNS["trips"], zone)):
            if batch.columns:
                trips, days = screen_trips(batch, now)
                rows.add(trips)
                tallies[batch.file.id].days.update(days)
            tallies[batch.file.id].count(batch)
            for refusal in batch.refusals:
                rejects.add(refusal.rejects)
    return dict(tallies)


def _ranked(rows: DataFrame) -> DataFrame:
    """Of a vehicle's trips with one start, the longest comes first: a report cuts a trip off where its period ends."""
    others = [name for name in DELIVERED_TRIPS.names if name not in ("file_id", "vehicle_id", "start_time")]
    order = f"PARTITION BY vehicle_id, start_time ORDER BY {', '.join(f'{name} DESC' for name in others)}"
    return rows.selectExpr("*", f"row_number() OVER ({order}) AS place", f"rank() OVER ({order}) AS kind")


def _by_day(ranked: DataFrame) -> DataFrame:
    """The `vehicle_days` table, with trips for pings."""
    tests = {"kept": "place = 1", "repeat": "place > kind", "same_time": "place = kind AND place > 1"}
    counts = [sf.expr(f"count_if({tests.get(fate, 'false')})").alias(fate) for fate in FATES]
    days = ranked.groupBy("vehicle_id", sf.to_date("start_time").alias("day"))
    return days.agg(*counts, sf.lit(0).cast("long").alias("unobserved_m"))


def _with_driving_since_rest(work: Workspace, trips: DataFrame) -> DataFrame:
    """Only where no rest can hide inside a trip."""
    if all(part.times != "driving" for part in work.config.sources.trips):
        return trips.selectExpr("*", "double(NULL) AS driven_ms")
    earlier = "ORDER BY start_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    pause = f"unix_millis(start_time) - unix_millis(max(end_time) OVER (PARTITION BY vehicle_id {earlier}))"
    driven = f"sum(round(driving_time * 1000)) OVER (PARTITION BY vehicle_id, spell {earlier})"
    return (
        trips.selectExpr("*", f"{pause} >= {round(work.config.rules.rest_minutes * 60_000)} AS rested")
        .selectExpr("*", "count_if(rested) OVER (PARTITION BY vehicle_id ORDER BY start_time) AS spell")
        .selectExpr("*", f"if(times = 'driving', coalesce({driven}, 0), NULL) AS driven_ms")
    )


def _as_trips(
    work: Workspace, rows: DataFrame, vehicles: DataFrame | None, layers: Sequence[Layer], levels: list[str]
) -> DataFrame:
    rules, fleet = work.config.rules, work.config.timezone
    rows = rows.where(f"round(distance * 1000) >= {rules.trip_km * 1000!r}")
    if vehicles is None:
        rows = with_zone(rows, None, fleet).selectExpr("*", "double(NULL) AS kg")
    else:
        order = "OVER (PARTITION BY vehicle_id ORDER BY since)"
        periods = capacities(work, vehicles).selectExpr(
            "vehicle_id AS id",
            "kg",
            f"lag(since) {order} IS NULL AS is_first",
            "since",
            f"lead(since) {order} AS until",
        )
        began = "unix_millis(start_time)"
        holds = sf.expr(f"vehicle_id = id AND (is_first OR since <= {began}) AND coalesce({began} < until, true)")
        zones = zones_of(vehicles, fleet) if work.spans_zones else None
        rows = with_zone(rows, zones, fleet).join(periods, holds, "left")

    def convert(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield from vendor_trip_table(pa.table(batch), rules, layers, levels).to_batches()

    rows = rows.select(*DELIVERED_TRIPS.names[1:], "timezone", "kg", "driven_ms")
    return rows.mapInArrow(convert, from_arrow_schema(TRIPS))
