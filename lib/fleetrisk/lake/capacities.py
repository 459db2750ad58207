"""What trips take from `vehicles`, capacity and time zone, and the days that a change in those outdates."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

from fleetrisk.lake import delta
from fleetrisk.lake.workspace import Workspace
from fleetrisk.lake.zones import zones_of


def capacities(work: Workspace, vehicles: DataFrame) -> DataFrame:
    """Each capacity holds from its period's start until the next one's; the first, for all earlier time too.

    `timezone` is null for the fleet's. A vehicle with a zone and no capacity has one row, without `kg`.
    """
    fleet, kg = sf.lit(work.config.timezone), sf.when(sf.col("capacity") > 0, sf.col("capacity"))
    zone = sf.nullif(sf.col("timezone"), fleet) if work.spans_zones else sf.lit(None).cast("string")
    since = sf.when(kg.isNotNull(), sf.unix_millis(sf.to_utc_timestamp("cover_start", sf.coalesce(zone, fleet))))
    rows = vehicles.select(
        "vehicle_id", sf.coalesce(since, sf.lit(0)).alias("since"), kg.alias("kg"), zone.alias("timezone")
    )
    if not work.spans_zones:
        return rows.where("kg IS NOT NULL")
    rows = rows.withColumn("known", sf.count("kg").over(Window.partitionBy("vehicle_id")))
    return rows.where("kg IS NOT NULL OR known = 0 AND timezone IS NOT NULL").drop("known").distinct()


def outdated_days(work: Workspace, new_vehicles: DataFrame | None) -> list[int]:
    """The UTC days on which vehicles were heard whose zone, or whose capacity if it matters, has changed."""
    # The version of `vehicles` that the stored trips were made with.
    used, given = work.published.facts.get("capacities"), bool(work.config.sources.vehicles)
    if new_vehicles is None and used == (work.run.versions["vehicles"] if given else None):
        return []
    has_loads = any("load" in file["columns"] for file in work.files if file["source"] == work.config.sources.feed)
    had_zones = used is not None and "zones" in work.published.facts
    if not (has_loads or had_zones or work.spans_zones) or "vehicle_days" not in work.run.versions:
        return []
    with work.step("Comparing vehicles"):
        days = work.table("vehicle_days")
        none = days.selectExpr("vehicle_id", "day AS cover_start", "0D AS capacity", "'' AS timezone").limit(0)
        old = none if used is None else delta.read(work.spark, work.lake, "vehicles", used)
        new = new_vehicles if new_vehicles is not None else work.table("vehicles") if given else none
        before, after = (
            _terms(rows if has_loads else none, zones_of(rows if zoned else none, work.config.timezone))
            for rows, zoned in ((old, had_zones), (new, work.spans_zones))
        )
        changed = before.subtract(after).union(after.subtract(before)).selectExpr("vehicle_id AS id", "since")
        heard = days.join(changed, sf.expr("vehicle_id = id AND coalesce(day >= date_sub(since, 1), true)"), "semi")
        return [day for (day,) in heard.select(sf.unix_date("day")).distinct().collect()]


def _terms(vehicles: DataFrame, zones: DataFrame) -> DataFrame:
    """A renewal at the same capacity is no change."""
    steps = """
        SELECT vehicle_id, if(before IS NULL, NULL, cover_start) AS since, capacity FROM (
          SELECT *, lag(capacity) OVER (PARTITION BY vehicle_id ORDER BY cover_start) AS before
          FROM {vehicles} WHERE capacity > 0
        ) WHERE NOT capacity <=> before"""
    return vehicles.sparkSession.sql(steps, vehicles=vehicles).unionByName(zones, allowMissingColumns=True)
