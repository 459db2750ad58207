"""The whole `score` job, from trips to committed tables, on ever larger copies of one simulated fleet.

    python bench/score_fleet.py [--vehicles N...] [--days D]

Each vehicle has the trips of the last D days. The second date is timed, so Spark is warm and there are earlier ranks.
"""

import argparse
import resource
import shutil
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.compute as pc

import fleetrisk
from fleetrisk.config import Config
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake, Run, last_build, record
from harness import hardware, measure, print_table

VEHICLES, DAYS = 100, 92
QUICK = {"treatments": ["none"], "slopes": "parallel", "resamples": 10, "state": None, "models": ["ordered_logit"]}


def trained(folder: Path) -> Config:
    config = fleetrisk.load_config(simulate(folder, VEHICLES, DAYS, 2, ping_seconds=300, claims_per_year=20).config)
    assert config.study
    config = config.model_copy(update={"study": config.study.model_copy(update=QUICK)})
    fleetrisk.build(config)
    fleetrisk.train(config)
    return config


def enlarged(config: Config, folder: Path, vehicles: int, days: int) -> tuple[Config, int]:
    """Returns the count of trips too. As in a lake, rows lie in the order of their days."""
    lake = Lake(shutil.copytree(config.lake, folder))
    build, copies = last_build(lake), pa.array([str(copy) for copy in range(vehicles // VEHICLES)])
    since = pc.max(lake.read("vehicle_days")["day"]).as_py() - timedelta(days)
    recent = {
        "trips": f"WHERE end_time > '{since}' ORDER BY end_time",
        "vehicle_days": f"WHERE day > '{since}' ORDER BY day",
    }

    def copied(rows: pa.RecordBatch) -> pa.RecordBatch:
        many = rows.take(pa.array(range(len(rows))).to_numpy().repeat(len(copies)))
        ids = pc.binary_join_element_wise(many["vehicle_id"], pa.concat_arrays([copies] * len(rows)), "-")
        return many.set_column(many.column_names.index("vehicle_id"), "vehicle_id", ids)

    for table in "trips", "vehicle_days", "vehicles":
        rows = lake.query(f"SELECT * FROM {table} {recent.get(table, '')}", {table: None})
        batches = map(copied, rows.to_batches(100_000 // len(copies) + 1))
        build.versions[table] = lake.write(table, pa.RecordBatchReader.from_batches(rows.schema, batches), "overwrite")
    record(lake, Run("build", versions=build.versions, facts=build.facts))
    trips = lake.query("SELECT count(*) FROM trips", {"trips": None})[0][0].as_py()
    return config.model_copy(update={"lake": lake.root}), trips


def cpu_seconds() -> float:
    ours = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (ours, *ours.children(recursive=True)))


def scoring(config: Config) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the most MB that the driver's Python held."""
    first = fleetrisk.score(config)
    started, used = time.perf_counter(), cpu_seconds()
    fleetrisk.score(config, first.as_of + timedelta(1))
    fleetrisk.write_report(config)
    return (
        time.perf_counter() - started,
        cpu_seconds() - used,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--vehicles", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--days", type=int, default=5)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        small = measure(trained, Path(folder, "small")).result
        for vehicles in options.vehicles:
            config, trips = measure(enlarged, small, Path(folder, str(vehicles)), vehicles, options.days).result
            seconds, cpu, driver = (measured := measure(scoring, config)).result
            rows.append([f"{number:,.0f}" for number in (vehicles, trips, seconds, cpu, driver, measured.peak_mb)])
    print(f"Single warm runs; {hardware()}.\n")
    print_table(["Vehicles", "Trips", "Seconds", "CPU seconds", "Driver's Python, MB", "All processes, MB"], rows)


if __name__ == "__main__":
    main()
