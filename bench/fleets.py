"""Simulated fleets for the benchmarks, and the same pings laid out in files in other ways."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from fleetrisk.simulate import simulate

KEPT = Path(__file__).parents[1] / "out" / "bench"
"""Simulated fleets stay here for the next benchmark."""
DAYS, PING_SECONDS = 20, 19
_DRIVEN_SECONDS_A_DAY = 14_100


def fleet(pings: float, seed: int, seconds: float = PING_SECONDS, vehicles: int | None = None) -> Path:
    """About so many clean pings in daily Parquet files: of 20 days, or of as many as the given vehicles need."""
    folder = KEPT / f"{pings:.0f}-{seed}-{seconds:g}-{vehicles}"
    if not (folder / "fleet.yaml").exists():
        vehicle_days = pings * seconds / _DRIVEN_SECONDS_A_DAY
        size = (vehicles, round(vehicle_days / vehicles)) if vehicles else (max(1, round(vehicle_days / DAYS)), DAYS)
        simulate(folder, *size, seed, ping_seconds=seconds, dirty=False, parked_pings=False)
    return folder


def warm_up_fleet() -> Path:
    return fleet(150_000, seed=0)


def count(folder: Path) -> int:
    return sum(pq.read_metadata(file).num_rows for file in (folder / "pings").iterdir())


def true_trips(folder: Path) -> int:
    return pq.read_metadata(folder / "truth" / "trips.parquet").num_rows


Layout = Callable[[Iterator[pa.Table], Path], None]


def relaid(source: Path, layout: Layout | None) -> Path:
    if layout is None:
        return source
    if not (folder := KEPT / f"{source.name}-{layout.__name__}").joinpath("regions.geojson").exists():
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "pings").mkdir(parents=True)
        layout((pq.read_table(day) for day in sorted((source / "pings").iterdir())), folder / "pings")
        shutil.copy(source / "regions.geojson", folder)
    return folder


def write_files(tables: Iterable[pa.Table], folder: Path) -> None:
    for number, table in enumerate(tables):
        pq.write_table(table, folder / f"{number:05}.parquet", use_dictionary=_few_values(table.schema))


def by_hour(days: Iterator[pa.Table], folder: Path) -> None:
    write_files((hour for day in days for hour in _split(day, pc.hour(day["time"]).to_numpy())), folder)


def by_vehicle(days: Iterator[pa.Table], folder: Path) -> None:
    pings = pa.concat_tables(days).combine_chunks()
    write_files(_split(pings, pings["vehicle_id"].chunk(0).dictionary_encode().indices.to_numpy()), folder)


def small_files(days: Iterator[pa.Table], folder: Path, files: int = 20_000) -> None:
    write_files(
        (part for day in days for part in _split(day, np.arange(len(day)) * (files // DAYS) // len(day))), folder
    )


def one_parquet(days: Iterator[pa.Table], folder: Path) -> None:
    first = next(days)
    with pq.ParquetWriter(folder / "all.parquet", first.schema, use_dictionary=_few_values(first.schema)) as file:
        for day in (first, *days):
            file.write_table(day)


def daily_csv(days: Iterator[pa.Table], folder: Path) -> None:
    for number, day in enumerate(days):
        _write_csv([day], folder / f"{number:05}.csv")


def one_csv(days: Iterator[pa.Table], folder: Path) -> None:
    _write_csv(days, folder / "all.csv")


def delta_table(days: Iterator[pa.Table], folder: Path) -> None:
    from deltalake import write_deltalake

    for day in days:
        write_deltalake(folder, day, mode="append")


def _write_csv(days: Iterable[pa.Table], path: Path) -> None:
    with path.open("wb") as file:
        for day in days:
            options = pyarrow.csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
            rounded = {name: pc.round(day[name], 7) for name in ("lat", "lon")}
            pyarrow.csv.write_csv(pa.table({name: day[name] for name in day.column_names} | rounded), file, options)


def _split(table: pa.Table, keys: np.ndarray) -> Iterator[pa.Table]:
    table, order = table.combine_chunks(), np.argsort(keys.astype(np.uint16), kind="stable")
    return (table.take(rows) for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1))


def _few_values(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if name not in ("time", "lat", "lon")]
