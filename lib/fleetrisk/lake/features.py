"""Ratios as sums of trips, and the one function that makes a model's features."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.config.rules import FeatureSettings, Rules
from fleetrisk.lake.regions import with_regional
from fleetrisk.lake.zones import with_zone
from fleetrisk.telematics.catalogue import FAMILIES, FEED_MEASURES, MEASURES, RATIOS, UNFAMILIAR, ratio_name
from fleetrisk.telematics.regions import LEVELS

VEHICLE_COLUMNS = ("capacity", "tonnage", "age", "ncd", "body_type", "region")
_SUMS = ("km", "driving_hours", "trips", *RATIOS, *FEED_MEASURES)
DRIVING_COLUMNS = (*_SUMS, "km_per_day", "history_days", "idle_days")


@dataclass(frozen=True)
class Inputs:
    trips: DataFrame
    vehicle_days: DataFrame
    vehicles: DataFrame | None
    regional: list[DataFrame]
    """Census and weather, a row for each region."""
    timezone: str
    rules: Rules
    settings: FeatureSettings
    zones: DataFrame | None = None
    """The vehicles that are not in `timezone`, with theirs."""


def vehicle_years(inputs: Inputs) -> DataFrame:
    return _ratios(_history(inputs), "year", inputs.rules.highway_km, None, {}).where("trips > 0")


def features(pairs: DataFrame, inputs: Inputs) -> DataFrame:
    """For each distinct (vehicle_id, as_of date), what was known at the start of that local day.

    `covered` says whether a cover period holds the day. `history_days` run from the window's first trip, so that a
    vehicle that joined last week has the kilometres a day of a week, and `idle_days` from its last.
    """
    pairs = pairs.select("vehicle_id", "as_of").distinct()
    return with_context(pairs, driving_before(pairs, inputs), inputs)


def driving_before(pairs: DataFrame, inputs: Inputs) -> DataFrame:
    """The DRIVING_COLUMNS of those distinct pairs that have any. They depend on the pings alone."""
    zone = sf.col("timezone")
    windows = with_zone(pairs, inputs.zones, inputs.timezone).withColumns(
        {
            "opens": sf.to_utc_timestamp(sf.date_sub("as_of", inputs.settings.window_days), zone),
            "closes": sf.to_utc_timestamp("as_of", zone),
        }
    )
    # Until its standstill has passed, later driving could still lengthen a trip, and so move it out of the window.
    over = f"end_time + INTERVAL {round(inputs.rules.standstill_minutes * 60)} SECONDS <= closes"
    before = windows.join(_history(inputs), "vehicle_id", "inner").where(f"end_time >= opens AND {over}")
    ends = {"history_days": "min(start_time)", "idle_days": "max(if(distance_m IS NULL, NULL, end_time))"}
    spans = {name: f"datediff(as_of, from_utc_timestamp({end}, min(timezone)))" for name, end in ends.items()}
    driving = _ratios(before, "as_of", inputs.rules.highway_km, inputs.settings.recent_highway_trips, spans)
    return driving.selectExpr("*", "try_divide(km, history_days) AS km_per_day")


def with_context(pairs: DataFrame, driving: DataFrame, inputs: Inputs) -> DataFrame:
    """Each distinct pair with its driving, its vehicle and its region's figures."""
    joined = _with_vehicles(pairs, inputs.vehicles).join(driving, ["vehicle_id", "as_of"], "left")
    joined = with_regional(joined, inputs.regional)
    others = [name for name in joined.columns if name not in (*pairs.columns, *DRIVING_COLUMNS)]
    joined = joined.withColumn("driving_hours", sf.expr("if(trips IS NULL, 0, driving_hours)"))
    return joined.fillna(0, ["km", "trips"]).select(*pairs.columns, *DRIVING_COLUMNS, *others)


def _history(inputs: Inputs) -> DataFrame:
    """Trips, and each UTC day's unobserved distance as if it were a row that ends with the day."""
    silences = inputs.vehicle_days.where("unobserved_m > 0").selectExpr(
        "vehicle_id", "year(day) AS year", "timestamp(day) + INTERVAL 86399.999 SECONDS AS end_time", "unobserved_m"
    )
    return inputs.trips.unionByName(silences, allowMissingColumns=True)


def _ratios(
    rows: DataFrame, period: str, highway_km: float, recent_trips: int | None, more: dict[str, str]
) -> DataFrame:
    """`more` has further aggregates."""
    sums = {"km": "coalesce(sum(distance_m), 0) / 1000", "trips": "count(distance_m)"}
    sums["driving_hours"] = "if(count(distance_m) = 0, 0, sum(driving_ms)) / 3600000"
    for family in FAMILIES:
        for condition in family.conditions:
            for measure, unit in MEASURES.items():
                whole = f"count({condition}_count)" if unit == "count" else f"sum(double({family.name}_known_{unit}))"
                # Doubles hold these whole numbers exactly, and Spark adds them faster, with no test for overflow.
                sums[ratio_name(condition, measure)] = f"try_divide(sum(double({condition}_{unit})), {whole})"
    sums["ping_interval_s"] = "try_divide(sum(driving_ms), sum(segments)) / 1000"
    unobserved = "if(count(segments) = 0, NULL, coalesce(sum(unobserved_m), 0))"  # a vendor's trips have no segments
    sums["unobserved_share"] = f"try_divide({unobserved}, sum(distance_m) + {unobserved})"
    # Counties of one name lie in many provinces.
    route = ", ".join(f"{end}_{level}" for end in ("start", "end") for level in LEVELS)
    recent = f"WHERE recency <= {recent_trips}" if recent_trips else ""
    return rows.sparkSession.sql(
        f"""
        WITH sums AS (
          SELECT vehicle_id, {period}, {", ".join(f"{sql} AS {name}" for name, sql in (sums | more).items())}
          FROM {{rows}} GROUP BY vehicle_id, {period}
        ), on_highways AS (
          SELECT vehicle_id, {period}, struct({route}) AS route,
            row_number() OVER (PARTITION BY vehicle_id, {period} ORDER BY end_time DESC) AS recency
          FROM {{rows}} WHERE highway_m >= {highway_km * 1000!r} AND start_county IS NOT NULL AND end_county IS NOT NULL
        ), routes AS (
          SELECT vehicle_id, {period}, count(DISTINCT route) / count(*) AS {UNFAMILIAR}
          FROM on_highways {recent} GROUP BY vehicle_id, {period}
        )
        SELECT vehicle_id, {period}, {", ".join((*_SUMS, *more))}
        FROM sums LEFT JOIN routes USING (vehicle_id, {period})
        """,
        rows=rows,
    )


def _with_vehicles(pairs: DataFrame, vehicles: DataFrame | None) -> DataFrame:
    """The newest row that covers the day; failing that, the newest that had begun. Never one from the future."""
    if vehicles is None:
        return pairs.selectExpr("*", "true AS covered")
    return pairs.sparkSession.sql(
        f"""
        WITH begun AS (
          SELECT pair.vehicle_id, as_of, {", ".join(VEHICLE_COLUMNS)}, cover_start,
            vehicle.vehicle_id IS NOT NULL AND coalesce(cover_end >= as_of, true) AS covered
          FROM {{pairs}} pair LEFT JOIN {{vehicles}} vehicle
            ON pair.vehicle_id = vehicle.vehicle_id AND coalesce(cover_start <= as_of, true)
        ), ranked AS (
          SELECT *, row_number() OVER (
            PARTITION BY vehicle_id, as_of ORDER BY covered DESC, cover_start DESC NULLS LAST
          ) AS preference FROM begun
        )
        SELECT * EXCEPT (cover_start, preference) FROM ranked WHERE preference = 1
        """,
        pairs=pairs,
        vehicles=vehicles,
    )
