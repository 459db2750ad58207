"""The time to score a million vehicles with statuses and reasons, beside that of the bare models.

    python bench/score.py [--vehicles N] [--spark]

The bare side encodes the same features and calls the same fits' own predictions. With --spark both read the features
from Delta and write Delta; ours also stages the features, ranks the fleet, joins the run before and measures drift.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.pricing import Scoring
from fleetrisk.evaluate.loop import Candidate, Dataset, Experiment
from fleetrisk.models.frequency import LevelCosts, RateModel
from fleetrisk.prepare.history import Shrinkage
from fleetrisk.registry import Bundle
from fleetrisk.registry.fleet import Pricing
from fleetrisk.registry.scoring import Scorer, for_a_fleet
from fleetrisk.store import Lake
from fleetrisk.telematics.catalogue import RATIOS
from harness import hardware, measure, print_table

RULES, BATCH, YESTERDAY = Scoring(), 10_000, date(2025, 1, 1)
FEATURES = [*RATIOS, "age", "tonnage", "body_type"]
PAIRS = {"ordered logit, Poisson GLM": ("ordered_logit", "glm"), "LightGBM for both": ("lightgbm", "lightgbm")}


def fleet(count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.random((len(RATIOS), count)).T ** 2, columns=RATIOS).assign(
        vehicle_id=pd.RangeIndex(count).astype(str),
        km_per_day=rng.gamma(6, 35, count),
        age=rng.integers(15, size=count).astype(float),
        tonnage=rng.uniform(1, 20, count).round(1),
        body_type=np.array(["box", "flatbed", "tanker", "tipper"], object)[rng.integers(4, size=count)],
        trips=rng.integers(5, 700, count),
        history_days=365,
        idle_days=1,
        in_filter=True,
    )


def trained(severity: str, frequency: str) -> Bundle:
    """On 10,000 claims for severity, and 50,000 vehicle-years for frequency."""
    past, rng = fleet(50_000, 0), np.random.default_rng(2)
    ratios, shrinkage = past[list(RATIOS)].to_numpy(), Shrinkage.fit(past.drop(columns="km_per_day"), RULES)
    level = np.searchsorted([2, 3.3], ratios[:, :6].sum(axis=1) + rng.logistic(size=len(past)))[:10_000]
    data = Dataset(shrinkage.apply(past)[FEATURES].head(10_000), level, list(LOSS_LEVELS), np.arange(10_000))
    bundle = Bundle(data.levels, "", Experiment.prepare(data, [], 0).final_fit(Candidate(severity)))
    claims = rng.poisson(past["km_per_day"] / 2000 * np.exp(0.6 * ratios[:, 20:24].sum(axis=1)))
    rates = RateModel.fit(past, claims, np.ones(len(past)), model=frequency, features=[*FEATURES, "km_per_day"])
    return for_a_fleet(bundle, shrinkage, Pricing(rates, LevelCosts(1e5, 1.1, [500, 4000, 20_000])), past.head(20_000))


def bare(bundle: Bundle, frame: pd.DataFrame) -> np.ndarray:
    assert bundle.fleet and bundle.fleet.pricing
    pricing, chances = bundle.fleet.pricing, bundle.severity.predict_proba(bundle.fleet.shrinkage.apply(frame))
    return pricing.frequency.predict(frame) * (chances @ pricing.costs.means)


def in_memory(stored: bytes, count: int, ours: bool) -> tuple[float, np.ndarray]:
    frame, bundle = fleet(count, 1), Bundle.from_bytes(stored)
    with threadpool_limits(1):
        started = time.process_time()
        if ours:
            losses = Scorer(bundle, RULES, 0.3)(frame)["expected_loss"].to_numpy()
        else:
            losses = np.concatenate([bare(bundle, frame.iloc[at : at + BATCH]) for at in range(0, count, BATCH)])
        return time.process_time() - started, losses


def write_lake(lake: Lake, count: int) -> None:
    frame = fleet(count, 1)
    before = frame[["vehicle_id"]].assign(
        as_of=YESTERDAY, run_id="", rank=np.arange(count, dtype=np.int32), expected_loss=frame["km_per_day"]
    )
    for name, rows in ("features", frame), ("issued_scores", before):
        lake.write(name, pa.Table.from_pandas(rows), "overwrite")


def in_spark(stored: bytes, folder: Path, ours: bool) -> tuple[float, np.ndarray]:
    from pyspark import cloudpickle

    from fleetrisk.lake import delta, score_rows
    from fleetrisk.lake.commits import commit
    from fleetrisk.lake.score_tasks import SCORES, Issued, ScoreJob
    from fleetrisk.lake.session import session
    from fleetrisk.lake.staging import Staged, Staging

    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this script

    def predict(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        own = Bundle.from_bytes(stored)
        with threadpool_limits(1):
            for batch in batches:
                yield pa.record_batch(
                    {"vehicle_id": batch["vehicle_id"], "expected_loss": bare(own, batch.to_pandas())}
                )

    spark, lake, bundle = session(), Lake(folder), Bundle.from_bytes(stored)
    features = delta.read(spark, lake, "features", 0).selectExpr(
        "*", "current_date() AS as_of", "'' AS run_id", "0D AS km", "0D AS ping_interval_s", "0D AS unobserved_share"
    )
    for rows in features.limit(1000), features:  # the first warms Spark up
        started = time.perf_counter()
        if ours:
            job = ScoreJob(Staging(folder / uuid4().hex), stored, 1, RULES, 0.3)
            score_rows.stage_scores(rows, job)
            score_rows.rank_scores(spark, job, Issued(lake, 0, YESTERDAY, ""), ["scores"])
            commit(spark, lake, job.staging, "scores", Staged("scores", SCORES), None, append=False)
        else:
            needed = ["vehicle_id", "trips", "history_days", *bundle.fleet_features]
            scores = rows.select(needed).mapInArrow(predict, "vehicle_id string, expected_loss double")
            scores = scores.selectExpr("*", "current_date() AS as_of")
            commit(spark, lake, Staging(folder / uuid4().hex), "scores", scores, None, append=False)
    seconds = time.perf_counter() - started
    return seconds, lake.query("SELECT expected_loss FROM scores ORDER BY vehicle_id", {"scores": None})[0].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--vehicles", type=int, default=1_000_000)
    parser.add_argument("--spark", action="store_true")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        if options.spark:
            write_lake(Lake(Path(folder)), options.vehicles)
        run, source = (in_spark, Path(folder)) if options.spark else (in_memory, options.vehicles)
        for title, pair in PAIRS.items():
            stored = trained(*pair).to_bytes()
            theirs, ours = (measure(run, stored, source, side) for side in (False, True))
            np.testing.assert_allclose(ours.result[1], theirs.result[1], rtol=1e-9)
            sides = [f"{side.result[0]:.1f} s, {side.peak_mb:,.0f} MB" for side in (theirs, ours)]
            rows.append([title, *sides, f"{ours.result[0] / theirs.result[0]:.1f}"])
    print(f"{options.vehicles:,} vehicles; {hardware()}.\n")
    print_table(["Models", "Bare", "With reasons", "Ratio"], rows)


if __name__ == "__main__":
    main()
