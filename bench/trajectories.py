"""Pings to trips beside MovingPandas, on a size that it can bear. It splits tracks at gaps and measures them.

pip install movingpandas && python bench/trajectories.py [--pings 1e6]
"""

import argparse
from datetime import timedelta
from pathlib import Path

import fleets
from engines import Answer, Engine, contend, fleetrisk_engine
from harness import hardware, measure, print_table


def movingpandas_engine() -> Engine:
    import movingpandas
    import pandas as pd

    def run(folder: Path) -> Answer:
        pings = pd.read_parquet(folder / "pings", columns=["vehicle_id", "time", "lat", "lon"])
        pings["time"] = pings.time.dt.tz_localize(None)
        tracks = movingpandas.TrajectoryCollection(pings, "vehicle_id", t="time", x="lon", y="lat")
        trips = movingpandas.ObservationGapSplitter(tracks).split(gap=timedelta(seconds=3599))
        km = [length for trip in trips if (length := trip.get_length() / 1000) >= 1]
        return Answer(len(km), sum(km))

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pings", type=float, default=1e6)
    folder = fleets.fleet(parser.parse_args().pings, seed=7)
    engines = {"fleetrisk": fleetrisk_engine, "MovingPandas": movingpandas_engine}
    runs = {name: measure(contend, start, fleets.warm_up_fleet(), [folder], 1) for name, start in engines.items()}
    [ours], rows = runs["fleetrisk"].result[1], []
    for name, run in runs.items():
        [(seconds, answer)] = run.result[1]
        ours.answer.require_equal(answer, name)
        ratio, memory = f"{seconds / ours.seconds:.1f}x", f"{run.peak_mb:,.0f} MB"
        rows.append((name, f"{seconds:.1f} s", ratio, f"{answer.trips:,}", f"{answer.km:,.0f}", memory))
    print(f"{fleets.count(folder):,} pings; single warm runs; {hardware()}.\n")
    print_table(("", "Time", "Over ours", "Trips", "km", "Peak memory"), rows)


if __name__ == "__main__":
    main()
