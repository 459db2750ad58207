"""How the build grows with the pings, gains from a second core, and what a cluster's shuffle would carry.

python bench/scaling.py [--pings 30e6] [--seed 7]
"""

import argparse
import os
from contextlib import nullcontext
from pathlib import Path

import fleets
from engines import Engine, contend, fleetrisk_engine
from harness import hardware, measure, print_table


def one_core() -> Engine:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    return fleetrisk_engine()


def as_on_a_cluster() -> Engine:
    """Blocks go through Spark's shuffle. The answer is its bytes."""
    from fleetrisk.lake import trips
    from fleetrisk.lake.depot import Depot
    from fleetrisk.lake.session import session

    trips.depot_for = lambda *_: nullcontext(Depot(None))
    build = fleetrisk_engine()

    def shuffled() -> int:
        context = session().sparkContext._jsc.sc()
        context.listenerBus().waitUntilEmpty()
        return context.statusStore().executorSummary("driver").totalShuffleWrite()

    def run(folder: Path) -> tuple[int, int]:
        before = shuffled()
        return build(folder).trips, shuffled() - before

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pings", type=float, default=30e6)
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    base, large = (fleets.fleet(options.pings * times, options.seed) for times in (1, 10))
    cases = {
        "as it is": (fleetrisk_engine, base),
        "ten times the pings": (fleetrisk_engine, large),
        "on one core": (one_core, base),
        "blocks through Spark's shuffle, as on a cluster": (as_on_a_cluster, base),
    }
    rows, first = [], None
    for name, (start, folder) in cases.items():
        run = measure(contend, start, fleets.warm_up_fleet(), [folder], 5)
        [(seconds, (trips, more))], pings = run.result[1], fleets.count(folder)
        if trips != fleets.true_trips(folder):
            raise SystemExit(f"{name}: {trips:,} trips, where {fleets.true_trips(folder):,} were driven")
        first = first or seconds
        shuffled = f"{more / pings:.1f}" if start is as_on_a_cluster else ""
        memory = (f"{megabytes:,.0f} MB" for megabytes in (run.peak_worker_mb, run.peak_mb))
        rows.append((name, f"{pings / 1e6:.0f}", f"{seconds:.1f} s", f"{seconds / first:.2f}x", *memory, shuffled))
    print(f"Warm; medians of five runs; {hardware()}.\n")
    print_table(("", "Million pings", "Time", "Ratio", "Largest task", "All processes", "Bytes shuffled a ping"), rows)


if __name__ == "__main__":
    main()
