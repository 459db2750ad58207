"""The rows that a scoring run writes: the features that it saw, and the scores that it made of them."""

from collections.abc import Iterable, Iterator
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf
from pyspark.sql.types import MapType, StringType

from fleetrisk import registry
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import InputError
from fleetrisk.lake.claims import with_vehicle_filter
from fleetrisk.lake.features import DRIVING_COLUMNS, VEHICLE_COLUMNS, Inputs, features
from fleetrisk.prepare.history import HISTORY
from fleetrisk.registry.scoring import Scorer
from fleetrisk.telematics.catalogue import FEED_MEASURES

_KEYS = ("vehicle_id", "as_of", "run_id")
_CONTEXT = ("km", "trips", *FEED_MEASURES)
_NUMBERS = (*(f"p_{level}" for level in LOSS_LEVELS), "claim_rate", "expected_loss")


def fleet_features(inputs: Inputs, as_of: date, vehicle_filter: str | None) -> DataFrame:
    """Of every vehicle that had pinged by then, or is in `vehicles`."""
    known = inputs.vehicle_days.where(f"day <= DATE'{as_of}'").select("vehicle_id")
    if inputs.vehicles is not None:
        known = known.union(inputs.vehicles.select("vehicle_id"))
    return with_vehicle_filter(
        features(known.selectExpr("vehicle_id", f"DATE'{as_of}' AS as_of"), inputs), vehicle_filter
    )


def feature_rows(fleet: DataFrame, bundle: registry.Bundle, run_id: str) -> DataFrame:
    """Users' regional figures go into one map of text, so that their names and types may change from run to run."""
    if lacking := [name for name in bundle.fleet_features if name not in fleet.columns]:
        raise InputError(
            f"the model needs {', '.join(lacking)}, which the last build lacks: restore them, or train again"
        )
    pairs = [part for name in _regional(bundle) for part in (sf.lit(name), sf.col(f"`{name}`").cast("string"))]
    return fleet.select(
        "vehicle_id",
        "as_of",
        sf.lit(run_id).alias("run_id"),
        "in_filter",
        *DRIVING_COLUMNS,
        *(name for name in VEHICLE_COLUMNS if name in fleet.columns),
        sf.create_map(*pairs).cast(MapType(StringType(), StringType())).alias("regional"),
    )


def _regional(bundle: registry.Bundle) -> list[str]:
    return [name for name in bundle.fleet_features if name not in (*DRIVING_COLUMNS, *VEHICLE_COLUMNS)]


def restored(stored: DataFrame, bundle: registry.Bundle, like: DataFrame) -> DataFrame:
    """From `feature_rows` back to a column for each feature, of its type in `like`."""
    kinds = {name: like.schema[name].dataType for name in _regional(bundle)}
    return stored.withColumns({name: sf.col("regional")[name].cast(kind) for name, kind in kinds.items()})


def score_rows(fleet: DataFrame, bundle: registry.Bundle, rules: Scoring, max_missing_share: float) -> DataFrame:
    stored, kept = bundle.to_bytes(), [*_KEYS, *_CONTEXT]
    needed = list(dict.fromkeys([*bundle.fleet_features, *HISTORY, "in_filter"]))
    made = dict.fromkeys((*_NUMBERS, "credibility"), "double") | dict.fromkeys(("status", "reasons"), "string")

    def predict(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        scorer = Scorer(registry.Bundle.from_bytes(stored), rules, max_missing_share)
        for batch in batches:
            scores = scorer(batch.select(needed).to_pandas())
            yield from pa.table(
                [*batch.select(kept).columns, *scores.select(list(made)).columns], [*kept, *made]
            ).to_batches()

    schema = fleet.select(kept).selectExpr("*", *(f"{kind}(NULL) AS {name}" for name, kind in made.items())).schema
    return fleet.select(*dict.fromkeys([*kept, *needed])).mapInArrow(predict, schema)


def ranked(scores: DataFrame, previous: DataFrame | None, model_version: int) -> DataFrame:
    """Rank 1 has the highest expected loss or, failing that, chance of major. A rise in risk is a positive change."""
    none = scores.sparkSession.sql("SELECT string(NULL) vehicle_id, date(NULL) as_of, 0D expected_loss LIMIT 0")
    before = none if previous is None else previous
    rank = "rank" if "rank" in before.columns else "int(NULL)"  # scores that an earlier release issued have none
    return scores.sparkSession.sql(
        f"""
        WITH now AS (
          SELECT *, if(status = 'ok', rank() OVER (ORDER BY coalesce(expected_loss, p_major) DESC), NULL) AS rank
          FROM {{scores}}
        ), before AS (
          SELECT vehicle_id, as_of AS previous_as_of, {rank} AS previous_rank, expected_loss AS previous_loss
          FROM {{before}}
        )
        SELECT {", ".join((*_KEYS, *_NUMBERS))}, status, bigint({model_version}) AS model_version, rank,
          previous_rank - rank AS rank_change, expected_loss - previous_loss AS expected_loss_change, previous_as_of,
          reasons, credibility, {", ".join(_CONTEXT)}
        FROM now LEFT JOIN before USING (vehicle_id)
        """,
        scores=scores,
        before=before,
    )
