"""The tables and settings from which a given build makes features."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from fleetrisk.config.columns import REGIONAL_SOURCES
from fleetrisk.config.rules import FeatureSettings, Rules
from fleetrisk.lake.delta import read
from fleetrisk.lake.features import Inputs
from fleetrisk.lake.history import History
from fleetrisk.lake.zones import zones_of
from fleetrisk.store import Lake, Run
from fleetrisk.telematics.tables import VEHICLE_DAYS


def feature_inputs(spark: SparkSession, lake: Lake, build: Run, with_vehicles: bool = True) -> Inputs:
    given, settings = build.facts["features"]["tables"], build.facts["features"]["settings"]

    def table(name: str) -> DataFrame:
        return read(spark, lake, name, build.versions[name])

    has_driving = "pings" in given or "trips" in given
    trips = History.stored(lake, build.versions["trips"]) if has_driving else History()
    days = table("vehicle_days") if has_driving else spark.createDataFrame([], from_arrow_schema(VEHICLE_DAYS)).limit(0)
    with_vehicles &= "vehicles" in given
    vehicles = table("vehicles") if with_vehicles else None
    return Inputs(
        trips,
        days,
        vehicles,
        [table(name) for name in REGIONAL_SOURCES if name in given and with_vehicles],
        settings["timezone"],
        Rules(**settings["rules"]),
        FeatureSettings(**settings["features"]),
        zones_of(vehicles, settings["timezone"]) if vehicles is not None and "zones" in build.facts else None,
    )
