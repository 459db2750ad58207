"""The Spark side of a scoring run: the fleet's features, and the tasks that stage them with their scores."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import MapType, StringType

from fleetrisk import registry
from fleetrisk.config.columns import SOURCE_COLUMNS
from fleetrisk.errors import InputError
from fleetrisk.lake.claims import with_vehicle_filter
from fleetrisk.lake.features import DRIVING_COLUMNS, VEHICLE_COLUMNS, Inputs, features
from fleetrisk.lake.score_tasks import REGIONAL, Issued, ScoreJob, kept_features
from fleetrisk.sources import ARROW_TYPES


def fleet_features(inputs: Inputs, as_of: date, vehicle_filter: str | None) -> DataFrame:
    """Of every vehicle that had pinged by then, or is in `vehicles`."""
    known = inputs.vehicle_days.where(f"day <= DATE'{as_of}'").select("vehicle_id")
    if inputs.vehicles is not None:
        known = known.union(inputs.vehicles.select("vehicle_id"))
    pairs = known.selectExpr("vehicle_id", f"DATE'{as_of}' AS as_of")
    return with_vehicle_filter(features(pairs, inputs.for_dates(as_of, as_of)), vehicle_filter)


def feature_rows(fleet: DataFrame, bundle: registry.Bundle, run_id: str) -> DataFrame:
    """Users' regional figures are kept in one map of text, so that their names and types may change from run to run."""
    if lacking := [name for name in bundle.fleet_features if name not in fleet.columns]:
        raise InputError(
            f"the model needs {', '.join(lacking)}, which the last build lacks: restore them, or train again"
        )
    ours = (*DRIVING_COLUMNS, *VEHICLE_COLUMNS)
    # The table has the same columns before a fleet lists its vehicles as after.
    unlisted = [column for column in SOURCE_COLUMNS["vehicles"] if column.name in set(ours) - set(fleet.columns)]
    fleet = fleet.withColumns({one.name: sf.lit(None).cast(from_arrow_type(ARROW_TYPES[one.kind])) for one in unlisted})
    regional = {name: sf.col(f"`{name}`") for name in bundle.fleet_features if name not in ours}
    pairs = [part for name, column in regional.items() for part in (sf.lit(name), column.cast("string"))]
    return fleet.select(
        "vehicle_id",
        "as_of",
        sf.lit(run_id).alias("run_id"),
        "in_filter",
        *ours,
        sf.create_map(*pairs).cast(MapType(StringType(), StringType())).alias("regional"),
        *(column.alias(REGIONAL + name) for name, column in regional.items()),
    )


def stage_scores(rows: DataFrame, job: ScoreJob) -> pa.Schema:
    """Of the rows that `feature_rows` makes. Returns the schema of the features to keep."""
    schema = pa.schema({field.name: field.type for field in to_arrow_schema(rows.schema, timezone="UTC")})

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        job.score(str(context.partitionId()), batches, schema)
        yield from ()

    rows.mapInArrow(score, "nothing boolean").collect()
    return kept_features(schema)


def rank_scores(spark: SparkSession, job: ScoreJob, previous: Issued | None, tables: list[str]) -> dict[str, Any]:
    [found] = spark.sparkContext.parallelize([previous], 1).map(partial(job.finish, tables=tables)).collect()
    return found
