"""The `vehicle_months` table: each month of cover, with the features as of its first covered day.

It holds no claims, so a new claim, or a day that starts no month's cover, leaves it as it is.
"""

from datetime import date, timedelta

from pyspark.sql import DataFrame

from fleetrisk.config.columns import REGIONAL_SOURCES
from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.lake import delta
from fleetrisk.lake.claims import with_vehicle_filter
from fleetrisk.lake.features import Inputs, features
from fleetrisk.lake.inputs import feature_inputs
from fleetrisk.lake.workspace import Workspace

TABLE = "vehicle_months"


def months_of_cover(vehicles: DataFrame, first: date, last: date) -> DataFrame:
    """`cover_mask` has a bit for each covered day, from the lowest, so that overlapping periods count once."""
    return vehicles.sparkSession.sql(
        f"""
        WITH months AS (
          SELECT explode(sequence(DATE'{first.replace(day=1)}', DATE'{last}', INTERVAL 1 MONTH)) AS month
        ), spans AS (
          SELECT /*+ BROADCAST(months) */ vehicle_id, month,
            greatest(cover_start, month) AS opens, least(cover_end, last_day(month)) AS closes
          FROM {{vehicles}} CROSS JOIN months WHERE cover_start IS NOT NULL
        )
        SELECT vehicle_id, min(opens) AS as_of, month,
          bit_or(shiftleft(1L, day(closes)) - shiftleft(1L, day(opens) - 1)) AS cover_mask
        FROM spans WHERE opens <= closes GROUP BY vehicle_id, month HAVING as_of <= DATE'{last}'
        """,
        vehicles=vehicles,
    ).selectExpr("*", "bit_count(cover_mask) AS covered_days")


def vehicle_months(cover: DataFrame, inputs: Inputs, vehicle_filter: str | None) -> DataFrame:
    known = with_vehicle_filter(features(cover, inputs).drop("covered"), vehicle_filter)
    return cover.join(known, ["vehicle_id", "as_of"], "inner")


def commit_vehicle_months(work: Workspace, since: date | None) -> None:
    """`since` is the first UTC day whose trips this build rewrote, if it rewrote any."""
    [span] = work.query("SELECT min(end_time) AS first, max(end_time) AS last FROM trips", "trips")
    first, last = (span[end].date() if span[end] else date(1970, 1, 1) for end in ("first", "last"))
    defined, stamps = work.run.facts["features"], work.run.facts["built_from"]
    regional = [stamps[name] for name in REGIONAL_SOURCES if name in defined["tables"]]
    whole = fingerprint(defined["fingerprint"], defined["settings"], regional, first.replace(day=1))
    driven = {name: stamps[name] for name in (work.config.sources.feed, "vehicles")}
    work.run.facts[TABLE] = {"whole": whole, "last": str(last)} | driven

    with work.step("Making features for each month of cover"):
        inputs = feature_inputs(work.spark, work.lake, work.run)
        assert inputs.vehicles is not None
        cover, where = months_of_cover(inputs.vehicles, first, last), None
        if (stale := _first_stale_day(work, inputs.vehicles, since, last)) > first:
            where = f"as_of >= DATE'{stale}'"
            cover = months_of_cover(inputs.vehicles, min(stale, last), last).where(where)
            if not work.query(f"SELECT 1 FROM {TABLE} WHERE as_of >= '{stale}' LIMIT 1", TABLE) and cover.isEmpty():
                return
            inputs = inputs.for_dates(stale)
        work.commit(TABLE, vehicle_months(cover, inputs, defined["settings"]["vehicle_filter"]), where)


def _first_stale_day(work: Workspace, vehicles: DataFrame, since: date | None, last: date) -> date:
    now, then = work.run.facts[TABLE], work.published.facts.get(TABLE)
    # A build whose config had no claims may have moved the trips on without this table.
    if TABLE not in work.run.versions or not then or then["whole"] != now["whole"]:
        return date.min
    stamps = work.published.facts["built_from"]
    if any(then[name] != stamps.get(name) for name in (work.config.sources.feed, "vehicles")):
        return date.min
    days = [min(last, date.fromisoformat(then["last"])) + timedelta(1)]
    if since:
        days.append(max(since, date(1970, 1, 1)) - timedelta(1))  # no local day begins earlier
    if then["vehicles"] != now["vehicles"]:
        old = delta.read(work.spark, work.lake, "vehicles", work.published.versions["vehicles"])
        changed = old.exceptAll(vehicles).union(vehicles.exceptAll(old))
        [(earliest,)] = changed.selectExpr("min(coalesce(trunc(cover_start, 'MM'), DATE'1970-01-01'))").collect()
        days += [earliest] if earliest else []
    return min(days)
