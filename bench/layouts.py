"""The build's rate on pings that are filed, spread or sampled in other ways, beside its rate on daily files.

python bench/layouts.py [--pings 100e6] [--seed 7] [--only "by hour" ...]
"""

import argparse
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

import fleets
from engines import Timed, contend, decoding_engine, fleetrisk_engine
from harness import hardware, measure, print_table

FILED = {
    "Parquet by day": None,
    "by hour": fleets.by_hour,
    "by vehicle": fleets.by_vehicle,
    "20,000 small files": fleets.small_files,
    "one Parquet file": fleets.one_parquet,
    "CSV by day": fleets.daily_csv,
    "one CSV file": fleets.one_csv,
}
SAMPLED = {"a ping a second": 1, "a ping in 5 minutes": 300}
SKEWED = "one vehicle with a third"


def _renamed(days: Iterator[pa.Table], folder: Path) -> None:
    fleets.write_files((day.set_column(0, "vehicle_id", pa.repeat("busy", len(day))) for day in days), folder)


def prepared(name: str, pings: float, seed: int) -> tuple[Path, int, int]:
    """The folder, its pings and its true trips."""
    if name == SKEWED:
        parts = fleets.fleet(pings / 3, seed, seconds=0.1, vehicles=1), fleets.fleet(pings * 2 / 3, seed)
        folder = fleets.relaid(parts[0], _renamed)
        shutil.copytree(parts[1] / "pings", folder / "pings", dirs_exist_ok=True)
    else:
        parts = (fleets.fleet(pings, seed, SAMPLED.get(name, fleets.PING_SECONDS)),)
        folder = fleets.relaid(parts[0], FILED.get(name))
    return folder, sum(map(fleets.count, parts)), sum(map(fleets.true_trips, parts))


def main() -> None:
    names = [*FILED, SKEWED, *SAMPLED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pings", type=float, default=100e6)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    rows, headline = [], {}
    for name in options.only:
        folder, pings, trips = prepared(name, options.pings, options.seed)
        files = len(list((folder / "pings").iterdir()))
        run = measure(contend, fleetrisk_engine, fleets.warm_up_fleet(), [folder], 1)
        [decoding] = measure(contend, decoding_engine, fleets.warm_up_fleet(), [folder], 1).result[1]
        timed: Timed = run.result[1][0]
        if timed.answer.trips != trips:
            raise SystemExit(f"{name}: {timed.answer.trips:,} trips, where {trips:,} were driven")
        rate = pings / timed.seconds
        share = rate / headline.setdefault("CSV" in name, rate)
        figures = (f"{timed.seconds:.1f} s", f"{rate / 1e6:.1f}", f"{share:.2f}", f"{run.peak_worker_mb:,.0f} MB")
        rows.append((name, f"{files:,}", f"{pings / 1e6:.0f}", f"{trips:,}", *figures, f"{decoding.seconds:.1f} s"))
        print(*rows[-1], sep="; ", file=sys.stderr)
    print(f"Single warm runs; {hardware()}.\n")
    header = ("Files", "Million pings", "Trips", "Time", "Million a second", "Of the rate by day", "Largest task")
    print_table(("", *header, "Arrow alone"), rows)


if __name__ == "__main__":
    main()
