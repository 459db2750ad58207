"""Pings to ratios: fleetrisk's whole build beside Spark SQL and DuckDB running the window query in baseline.sql.

python bench/trips.py [--pings 100e6] [--seed 7] [--rounds 1] [--sources Parquet CSV Delta]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import fleets
from engines import contend, decoding_engine, duckdb_engine, fleetrisk_engine, spark_engine, write_config
from harness import hardware, measure, print_table

LAYOUTS = {"Parquet": None, "CSV": fleets.daily_csv, "Delta": fleets.delta_table}
ENGINES = {
    "fleetrisk": fleetrisk_engine,
    "Spark SQL": spark_engine,
    "DuckDB": duckdb_engine,
    "decoding alone": decoding_engine,
}


def whole_command(folder: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        command = [sys.executable, "-m", "fleetrisk", "build", write_config(folder, scratch)]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started


def compared(source: str, small: Path, large: Path, rounds: int) -> Iterator[tuple[str, ...]]:
    # DuckDB reads Delta only through an extension that it would download.
    engines = {name: start for name, start in ENGINES.items() if (source, name) != ("Delta", "DuckDB")}
    runs = {name: measure(contend, start, small, [large], rounds) for name, start in engines.items()}
    _, [ours] = runs["fleetrisk"].result
    command = whole_command(large)
    for name, run in runs.items():
        start_up, [(seconds, answer)] = run.result
        whole = command if name == "fleetrisk" else seconds + start_up
        if name != "decoding alone":
            ours.answer.require_equal(answer, name)
        ratios = (f"{seconds / ours.seconds:.2f}x", f"{whole:.1f} s", f"{whole / command:.2f}x")
        yield source, name, f"{seconds:.1f} s", *ratios, f"{run.peak_mb:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"pings": 100e6, "seed": 7, "rounds": 1}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--sources", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    options = parser.parse_args()
    folders, rows = (fleets.warm_up_fleet(), fleets.fleet(options.pings, options.seed)), []
    for source in options.sources:
        small, large = (fleets.relaid(folder, LAYOUTS[source]) for folder in folders)
        rows += compared(source, small, large, options.rounds)
        print(*rows[-4:], sep="\n", file=sys.stderr)
    print(f"{fleets.count(folders[1]):,} pings and {fleets.true_trips(folders[1]):,} trips; {hardware()}.\n")
    print_table(("From", "", "Warm", "Over ours", "With start-up", "Over ours", "Peak memory"), rows)


if __name__ == "__main__":
    main()
