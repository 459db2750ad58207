"""Pings to trips: fleetrisk's whole build beside Spark SQL and DuckDB running the window query in baseline.sql.

    python bench/trips.py [--vehicles 2000] [--days 20] [--rounds 3]

Every engine starts, warms up on a small fleet, and is then timed on the same Parquet files.
"""

import argparse
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from harness import DATA, hardware, measure, print_table

PING_SECONDS = 19
CONFIG = """
lake: {lake}
timezone: America/Chicago
sources:
  pings: {{path: pings/*.parquet}}
  regions: {{path: regions.geojson, levels: {{province: province, city: city, county: county}}}}
rules: {{capacity_kg: 1000}}
"""
BANDS = " + ".join(f"{band}_km" for band in ("late_night", "morning", "daytime", "dusk", "early_night"))
KM_TOLERANCE = 0.002


class Answer(NamedTuple):
    trips: int
    km: float
    to_trips: float | None = None
    """Seconds until `trips` was committed, where the engine goes on to other tables."""


Engine = Callable[[Path], Answer]


def totals_query() -> str:
    """Adds up every column of the baseline's trips, so that no engine can skip one."""
    baseline = (DATA / "baseline.sql").read_text()
    every = ", ".join(f"sum({column})" for column in re.findall(r"AS (\w+_(?:km|secs))\b", baseline))
    return f"SELECT count(*), sum({BANDS}), {every} FROM (\n{baseline}\n) WHERE {BANDS} >= 1"


def fleetrisk_engine() -> Engine:
    import fleetrisk
    from fleetrisk import progress

    def run(folder: Path) -> Answer:
        finished, started = {}, time.perf_counter()

        @contextmanager
        def clocked(title: str) -> Iterator[progress.Update]:
            yield lambda _done, _total: None
            finished[title] = time.perf_counter() - started

        config = folder / "bench.yaml"
        config.write_text(CONFIG.format(lake=tempfile.mkdtemp(dir=folder)))
        with progress.shown_on(clocked):
            built = fleetrisk.build(fleetrisk.load_config(config))
        driving = {row["measure"]: row["value"] for row in built.run.facts["quality"]["driving"]}
        return Answer(driving["trips"], driving["kilometres"], finished["Writing trips"])

    return run


def spark_engine() -> Engine:
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings: dict[str, Any] = {
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:+UseTransparentHugePages",
        "spark.sql.shuffle.partitions": "32",  # so that its sorts fit in memory
        "spark.shuffle.compress": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()

    def run(folder: Path) -> Answer:
        pings = spark.read.parquet(str(folder / "pings"))
        pings.selectExpr("*", "unix_seconds(time) AS s").createOrReplaceTempView("pings")
        return Answer(*spark.sql(totals_query()).collect()[0][:2])

    return run


def duckdb_engine() -> Engine:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})

    def run(folder: Path) -> Answer:
        pings = database.read_parquet(str(folder / "pings/*.parquet"))
        pings.select("*, epoch_ms(time) // 1000 AS s").create_view("pings")
        return Answer(*database.sql(totals_query()).fetchall()[0][:2])

    return run


def contend(start: Callable[[], Engine], small: Path, large: Path, rounds: int) -> tuple[float, float, Answer]:
    """Start-up seconds, the median round's seconds, and that round's answer."""
    started = time.perf_counter()
    engine = start()
    engine(small)
    start_up, timings = time.perf_counter() - started, []
    for _ in range(rounds):
        started = time.perf_counter()
        answer = engine(large)
        timings.append((time.perf_counter() - started, answer))
    return start_up, *statistics.median_high(timings)


def main() -> None:
    from fleetrisk.simulate import simulate

    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"vehicles": 2000, "days": 20, "seed": 1, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    engines = {"fleetrisk": fleetrisk_engine, "Spark SQL": spark_engine, "DuckDB": duckdb_engine}
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        clean = {"ping_seconds": PING_SECONDS, "dirty": False, "parked_pings": False}
        simulate(small, 50, 4, options.seed + 1, **clean)
        fleet = simulate(large, options.vehicles, options.days, options.seed, **clean)
        runs = {name: measure(contend, start, small, large, options.rounds) for name, start in engines.items()}

    _, whole, ours = runs["fleetrisk"].result
    rows = []
    for name, run in runs.items():
        start_up, seconds, answer = run.result
        if answer.trips != ours.trips or abs(answer.km / ours.km - 1) > KM_TOLERANCE:
            raise SystemExit(f"{name} disagrees: {answer} against {ours}")
        shown = (f"{start_up:.1f} s", f"{run.peak_mb:,.0f} MB", f"{answer.trips:,}", f"{answer.km:,.0f}")
        if answer.to_trips:
            rows.append(("fleetrisk, to committed `trips`", f"{answer.to_trips:.1f} s", "", "", *shown))
            rows.append(("fleetrisk, whole build", f"{seconds:.1f} s", "", "", *shown))
        else:
            rows.append(
                (name, f"{seconds:.1f} s", f"{seconds / ours.to_trips:.1f}x", f"{seconds / whole:.1f}x", *shown)
            )
    print(f"{fleet.pings:,} pings, {fleet.trips:,} true trips; median of {options.rounds}; {hardware()}\n")
    print_table(
        ("", "Time", "Over ours to trips", "Over our whole build", "Start-up", "Peak memory", "Trips", "km"), rows
    )


if __name__ == "__main__":
    main()
