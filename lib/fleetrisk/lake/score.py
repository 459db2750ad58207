"""Scores the whole fleet with the promoted model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyspark.sql import DataFrame

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.errors import InputError
from fleetrisk.lake import delta
from fleetrisk.lake.claims import too_much_missing, with_vehicle_filter
from fleetrisk.lake.features import features
from fleetrisk.lake.inputs import feature_inputs
from fleetrisk.lake.session import session, watched
from fleetrisk.store import Lake, Run, last_build, record
from fleetrisk.telematics.catalogue import FEED_MEASURES

_CONTEXT = ("km", "trips", *FEED_MEASURES)


@dataclass(frozen=True)
class Scored:
    as_of: date
    model: registry.ModelRecord
    statuses: dict[str, int]
    """Vehicles by status."""


def score(config: Config, as_of: date | None = None) -> Scored:
    if config.study is None or not config.scores_a_fleet:
        raise InputError("scoring a fleet needs pings, and a `loss_level` study on claims rather than on a query")
    lake = Lake(config.lake)
    with lake.locked():
        build = last_build(lake)
        if (model := registry.promoted(lake, config.study.name)) is None:
            raise InputError(f"study {config.study.name} has no model yet: run `fleetrisk train` first")
        if model.fingerprint != build.facts["features"]["fingerprint"]:
            raise InputError(
                f"model {model.version} has features or loss levels defined differently: run `fleetrisk train`"
            )
        as_of = as_of or _day_after_last_trip(lake, build)
        run, spark = Run("score", versions=dict(build.versions)), session()
        with watched(spark, "Scoring the fleet"):
            inputs = feature_inputs(spark, lake, build)
            known = inputs.vehicle_days.where(f"day <= DATE'{as_of}'").select("vehicle_id")
            if inputs.vehicles is not None:
                known = known.union(inputs.vehicles.select("vehicle_id"))
            fleet = features(known.selectExpr("vehicle_id", f"DATE'{as_of}' AS as_of"), inputs)
            bundle = registry.load(lake, model)
            fleet = with_vehicle_filter(fleet, build.facts["features"]["settings"]["vehicle_filter"])
            scores = _apply(_with_status(fleet, bundle, inputs.settings.max_missing_share), bundle).selectExpr(
                "vehicle_id",
                "as_of",
                *(f"if(status = 'ok', p_{level}, NULL) AS p_{level}" for level in LOSS_LEVELS),
                "double(NULL) AS claim_rate",
                "double(NULL) AS expected_loss",
                "status",
                f"bigint({model.version}) AS model_version",
                *_CONTEXT,
                f"'{run.run_id}' AS run_id",
            )
            run.versions["scores"] = delta.replace(lake, "scores", scores, f"as_of = DATE'{as_of}'")
        counts = lake.query(
            f"SELECT status, count(*) AS n FROM scores WHERE as_of = '{as_of}' GROUP BY status ORDER BY n DESC",
            {"scores": run.versions["scores"]},
        )
        statuses = {row["status"]: row["n"] for row in counts.to_pylist()}
        run.facts = {"study": model.study, "as_of": str(as_of), "model_version": model.version, "statuses": statuses}
        record(lake, run)
    return Scored(as_of, model, statuses)


def _day_after_last_trip(lake: Lake, build: Run) -> date:
    last = lake.query("SELECT max(end_time) FROM trips", {"trips": build.versions["trips"]})[0][0].as_py()
    if last is None:
        raise InputError(f"{lake.root} has no trips to score")
    return last.astimezone(ZoneInfo(build.facts["features"]["settings"]["timezone"])).date() + timedelta(days=1)


def _with_status(fleet: DataFrame, bundle: registry.Bundle, max_missing_share: float) -> DataFrame:
    """A vehicle whose claims the fit would have left out gets no number from it."""
    if lacking := [name for name in bundle.features if name not in fleet.columns]:
        raise InputError(
            f"the model needs {', '.join(lacking)}, which the last build lacks: restore them, or train again"
        )
    return fleet.selectExpr(
        "*",
        f"""CASE WHEN trips = 0 THEN 'no_driving' WHEN NOT in_filter THEN 'outside_filter'
        WHEN {too_much_missing(bundle.features, max_missing_share)} THEN 'missing_features' ELSE 'ok' END AS status""",
    )


def _apply(fleet: DataFrame, bundle: registry.Bundle) -> DataFrame:
    stored, kept = bundle.to_bytes(), ["vehicle_id", "as_of", "status", *_CONTEXT]

    def predict(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = registry.Bundle.from_bytes(stored)
        for batch in batches:
            chances = model.predict_proba(batch.select(model.features).to_pandas())
            yield pa.record_batch([*batch.select(kept).columns, *chances.T], [*kept, *(f"p_{x}" for x in model.levels)])

    schema = fleet.select(kept).selectExpr("*", *(f"double(NULL) AS p_{level}" for level in bundle.levels)).schema
    return fleet.select(*dict.fromkeys([*kept, *bundle.features])).mapInArrow(predict, schema)
