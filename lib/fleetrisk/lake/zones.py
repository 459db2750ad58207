"""Vehicles' own time zones. A vehicle has one, and without it takes the fleet's."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

from fleetrisk.config.base import known_zone
from fleetrisk.errors import InputError
from fleetrisk.lake.workspace import Workspace

_MOST_SPELLINGS = 2000


def with_checked_zones(work: Workspace, vehicles: DataFrame) -> DataFrame:
    """Puts each vehicle's zone, properly spelt, in all its rows. Notes in the run those that are not the fleet's."""
    work.run.facts.pop("zones", None)
    if not any("timezone" in file["columns"] for file in work.files if file["source"] == "vehicles"):
        return vehicles
    examples = vehicles.where("timezone IS NOT NULL").groupBy("timezone").agg(sf.min("vehicle_id"))
    proper = {}
    for spelling, vehicle in examples.orderBy("timezone").take(_MOST_SPELLINGS):
        try:
            proper[spelling] = known_zone(spelling)
        except ValueError as error:
            raise InputError(
                f"sources.vehicles: vehicle {vehicle!r} has the {error} Write names such as America/Denver, or set "
                "`columns: {timezone: null}` to give every vehicle the fleet's."
            ) from None
    if not proper:
        return vehicles
    spelt = sf.create_map(*(sf.lit(text) for pair in proper.items() for text in pair))[sf.col("timezone")]
    own = Window.partitionBy("vehicle_id")
    vehicles = vehicles.withColumns({"timezone": sf.min(spelt).over(own), "other": sf.max(spelt).over(own)})
    if torn := vehicles.where("timezone != other").first():
        raise InputError(
            f"sources.vehicles: vehicle {torn.vehicle_id!r} is in {torn.timezone} and in {torn.other}: "
            "give each vehicle one `timezone`"
        )
    if others := sorted(set(proper.values()) - {work.config.timezone}):
        work.run.facts["zones"] = others
    return vehicles.drop("other")


def zones_of(vehicles: DataFrame, fleet: str) -> DataFrame:
    """The vehicles that are not in the fleet's zone, with theirs."""
    return vehicles.where(sf.col("timezone") != fleet).select("vehicle_id", "timezone").distinct()


def with_zone(rows: DataFrame, zones: DataFrame | None, fleet: str) -> DataFrame:
    if zones is None:
        return rows.withColumn("timezone", sf.lit(fleet))
    return rows.join(zones, "vehicle_id", "left").fillna(fleet, "timezone")


def with_local_dates(work: Workspace, claims: DataFrame, vehicles: DataFrame | None) -> DataFrame:
    """An accident that is given as an instant falls on its vehicle's day, or its own trip could count as before it."""
    columns = [name for name in claims.columns if name != "date_instant"]
    if work.spans_zones:
        zones = zones_of(work.table("vehicles") if vehicles is None else vehicles, work.config.timezone)
        local = sf.expr("coalesce(date(from_utc_timestamp(date_instant, timezone)), date)")
        claims = with_zone(claims, zones, work.config.timezone).withColumn("date", local)
    return claims.select(columns)
