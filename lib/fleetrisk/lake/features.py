"""Ratios in Spark, and the one function that makes a model's features."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.config.rules import FeatureSettings, Rules
from fleetrisk.lake.history import History
from fleetrisk.lake.regions import with_regional
from fleetrisk.lake.zones import with_zone
from fleetrisk.telematics.ratios import ENDS, SUMS, VEHICLE_YEARS, window_table, year_table

VEHICLE_COLUMNS = ("capacity", "tonnage", "age", "ncd", "body_type", "region")
DRIVING_COLUMNS = (*SUMS.names, "km_per_day", "history_days", "idle_days")


@dataclass(frozen=True)
class Inputs:
    trips: History
    vehicle_days: DataFrame
    vehicles: DataFrame | None
    regional: list[DataFrame]
    """Census and weather, a row for each region."""
    timezone: str
    rules: Rules
    settings: FeatureSettings
    zones: DataFrame | None = None
    """The vehicles that are not in `timezone`, with theirs."""

    def within(self, first: date, last: date = date.max) -> Inputs:
        """With the driving of these UTC days, and maybe more. The files of other days stay unread."""
        days = self.vehicle_days.where(f"day BETWEEN DATE'{first}' AND DATE'{last}'")
        return replace(self, trips=self.trips.within(first, last), vehicle_days=days)

    def for_dates(self, first: date, last: date = date.max) -> Inputs:
        """With enough for features as of these dates, in any time zone."""
        opens = first - timedelta(self.settings.window_days + 2)
        return self.within(opens, last if last == date.max else last + timedelta(1))


def vehicle_years(inputs: Inputs) -> DataFrame:
    rules = inputs.rules
    return inputs.trips.by_vehicle(_silences(inputs), lambda trips, days: year_table(trips, days, rules), VEHICLE_YEARS)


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
    rules, recent_trips = inputs.rules, inputs.settings.recent_highway_trips
    schema = pa.schema([("vehicle_id", pa.string()), ("as_of", pa.date32()), ("timezone", pa.string()), *SUMS, *ENDS])

    def summed(trips: pa.Table, others: pa.Table) -> pa.Table:
        windows = others.filter(others["closes"].is_valid())
        return window_table(windows, trips, others, rules, recent_trips).select(schema.names)

    others = windows.unionByName(_silences(inputs), allowMissingColumns=True)
    spans = {
        name: sf.datediff("as_of", sf.from_utc_timestamp(end, zone))
        for name, end in zip(("history_days", "idle_days"), ENDS.names, strict=True)
    }
    driving = inputs.trips.by_vehicle(others, summed, schema).withColumns(spans)
    return driving.drop("timezone", *ENDS.names).selectExpr("*", "try_divide(km, history_days) AS km_per_day")


def with_context(pairs: DataFrame, driving: DataFrame, inputs: Inputs) -> DataFrame:
    """Each distinct pair with its driving, its vehicle and its region's figures."""
    joined = _with_vehicles(pairs, inputs.vehicles).join(driving, ["vehicle_id", "as_of"], "left")
    joined = with_regional(joined, inputs.regional)
    others = [name for name in joined.columns if name not in (*pairs.columns, *DRIVING_COLUMNS)]
    joined = joined.withColumn("driving_hours", sf.expr("if(trips IS NULL, 0, driving_hours)"))
    return joined.fillna(0, ["km", "trips"]).select(*pairs.columns, *DRIVING_COLUMNS, *others)


def _silences(inputs: Inputs) -> DataFrame:
    return inputs.vehicle_days.where("unobserved_m > 0").select("vehicle_id", "day", "unobserved_m")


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
