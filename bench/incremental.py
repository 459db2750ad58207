"""What a new day costs: beside a rebuild, and with three years stored beside one.

    python bench/incremental.py [--vehicles 260] [--nights 3] [--fleet FOLDER] [--steps] [--no-check]

Two lakes hold one fleet, with its vehicles, regions and claims: the last year of it, and all three. Each night brings
a file of pings and an export of the claims. Spark is started and warmed first. `--fleet` keeps the simulated files.
At the end the tables are checked against those of one more rebuild.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import yaml

import fleetrisk
from fleetrisk import progress
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake
from harness import hardware, measure, print_table

START, YEAR = date(2020, 12, 15), 365
"""The nights fall in December, when the current year's sums cost the most."""
COMPARED = ("trips", "vehicle_days", "vehicle_years", "vehicle_months", "claim_features")


class Project:
    def __init__(self, fleet: Path, folder: Path, days: list[Path], show_steps: bool) -> None:
        self._folder, self._days, self._show_steps = folder, [], show_steps
        self._claims = pd.read_csv(fleet / "claims.csv", dtype=str, keep_default_na=False)
        (folder / "pings").mkdir(parents=True)
        for file in fleet.glob("*.*"):
            if file.name != "claims.csv":
                (folder / file.name).symlink_to(file)
        self._settings = yaml.safe_load((fleet / "fleet.yaml").read_text())
        self.land(days)

    def land(self, days: list[Path]) -> None:
        self._days += days
        for day in days:
            (self._folder / "pings" / day.name).symlink_to(day)
        so_far = self._claims[self._claims.date.between(self._days[0].stem, self._days[-1].stem)]
        so_far.to_csv(self._folder / "claims.csv", index=False)

    def build(self, lake: str = "lake") -> float:
        @contextmanager
        def clocked(title: str) -> Iterator[progress.Update]:
            began = time.perf_counter()
            yield lambda _done, _total: None
            if self._show_steps:
                print(f"{time.perf_counter() - began:6.1f} s  {title}", flush=True)

        (self._folder / "bench.yaml").write_text(yaml.safe_dump(self._settings | {"lake": lake}))
        started = time.perf_counter()
        with progress.shown_on(clocked), clocked(f"ALL of {self._folder.name}/{lake}\n"):
            fleetrisk.build(fleetrisk.load_config(self._folder / "bench.yaml"))
        return time.perf_counter() - started

    def require_equal(self, lake: str) -> None:
        for table in COMPARED:
            ours, rebuilt = (Lake(self._folder / name).read(table) for name in ("lake", lake))
            order = [(name, "ascending") for name in ours.column_names[:2]]
            if ours.sort_by(order) != rebuilt.sort_by(order):
                raise SystemExit(f"{table} differs from the rebuild's")


def contend(
    fleet: Path, scratch: Path, nights: int, show_steps: bool, check: bool
) -> tuple[float, dict[int, list[float]]]:
    """The rebuild's seconds, and each night's by the years stored. The first night after a first build comes first."""
    days = sorted((fleet / "pings").iterdir())
    stored, new = days[: -nights - 1], days[-nights - 1 :]
    projects = {n: Project(fleet, scratch / f"{n}-years", stored[-n * YEAR :], show_steps) for n in (1, 3)}
    seconds: dict[int, list[float]] = {years: [] for years in projects}
    projects[1].build()  # which also starts and warms Spark
    rebuild = projects[3].build()
    for day in new:
        for years, project in projects.items():
            project.land([day])
            seconds[years].append(project.build())
    if check:
        projects[3].build("rebuilt")
        projects[3].require_equal("rebuilt")
    return rebuild, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"vehicles": 260, "nights": 3, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--fleet", type=Path)
    parser.add_argument("--steps", action="store_true")
    parser.add_argument("--check", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fleet = (options.fleet or Path(scratch, "fleet")).resolve()
        if not fleet.exists():
            days = 3 * YEAR + options.nights + 1
            simulate(fleet, options.vehicles, days, options.seed, claims_per_year=2, start=START)
        pings = sum(pyarrow.parquet.read_metadata(file).num_rows for file in (fleet / "pings").iterdir())
        run = measure(contend, fleet, Path(scratch), options.nights, options.steps, options.check)

    rebuild, seconds = run.result
    usual = {years: statistics.median(nights[1:]) for years, nights in seconds.items()}
    rows = {
        "Rebuild, three years": rebuild,
        "New day, three years stored": usual[3],
        "New day, one year stored": usual[1],
        "First new day after a rebuild, three years": seconds[3][0],
    }
    print(f"{pings:,} pings; median of {options.nights} nights; peak {run.peak_mb:,.0f} MB; {hardware()}\n")
    print_table(
        ("", "Time", "Of the rebuild", "Over one year stored"),
        [
            (name, f"{took:.1f} s", f"{took / rebuild:.2f}", "" if took is rebuild else f"{took / usual[1]:.2f}x")
            for name, took in rows.items()
        ],
    )


if __name__ == "__main__":
    main()
