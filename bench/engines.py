"""The contenders from pings to trips. Each starts, warms up on a small fleet, and is then timed."""

import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from harness import DATA

_CONFIG = """
timezone: America/Chicago
sources:
  pings: {{path: "{folder}/pings"}}
  regions: {{path: "{folder}/regions.geojson", levels: {{province: province, city: city, county: county}}}}
rules: {{capacity_kg: 1000}}
"""
_COLUMNS = {"vehicle_id": "string", "time": "timestamp", "lat": "double", "lon": "double", "speed": "double"}
_COLUMNS |= {"speed_limit": "int", "load": "int", "road_class": "string"}
_BANDS = " + ".join(f"{band}_km" for band in ("late_night", "morning", "daytime", "dusk", "early_night"))
_KM_TOLERANCE = 0.002


class Answer(NamedTuple):
    trips: int
    km: float

    def require_equal(self, other: Answer, name: str) -> None:
        if self.trips != other.trips or abs(other.km / self.km - 1) > _KM_TOLERANCE:
            raise SystemExit(f"{name} disagrees: {other} against {self}")


class Timed(NamedTuple):
    seconds: float
    answer: Any


Engine = Callable[[Path], Any]


def contend(
    start: Callable[[], Engine], small: Path, folders: Sequence[Path], rounds: int
) -> tuple[float, list[Timed]]:
    """The seconds to start and warm up, and each folder's median round."""
    started = time.perf_counter()
    engine = start()
    engine(small)
    start_up = time.perf_counter() - started

    def timed(folder: Path) -> Timed:
        for file in (folder / "pings").glob("*.*"):  # so that no engine waits for the disk
            with file.open("rb") as stream:
                while stream.read(1 << 20):
                    pass
        started = time.perf_counter()
        answer = engine(folder)
        return Timed(time.perf_counter() - started, answer)

    return start_up, [statistics.median_high(timed(folder) for _ in range(rounds)) for folder in folders]


def write_config(folder: Path, scratch: str) -> Path:
    (config := Path(scratch, "bench.yaml")).write_text(_CONFIG.format(folder=folder))
    return config


def fleetrisk_engine() -> Engine:
    import fleetrisk

    def run(folder: Path) -> Answer:
        with tempfile.TemporaryDirectory() as scratch:
            built = fleetrisk.build(fleetrisk.load_config(write_config(folder, scratch)))
        driving = {row["measure"]: row["value"] for row in built.run.facts["quality"]["driving"]}
        return Answer(driving["trips"], driving["kilometres"])

    return run


def spark_engine() -> Engine:
    from pyspark.sql import SparkSession

    from fleetrisk.lake.jars import delta_jars

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings: dict[str, Any] = {
        "spark.driver.memory": "8g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:+UseTransparentHugePages",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, delta_jars())),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.shuffle.partitions": "100",  # so that its sorts fit in memory
        "spark.sql.warehouse.dir": tempfile.gettempdir(),
        "spark.shuffle.compress": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()

    def run(folder: Path) -> Answer:
        reader = spark.read.format(kind := _format(folder))
        if kind == "csv":
            reader = reader.schema(", ".join(map(" ".join, _COLUMNS.items()))).option("header", "true")
        pings = reader.load(str(folder / "pings"))
        pings.selectExpr("*", "unix_seconds(time) AS s").createOrReplaceTempView("pings")
        return Answer(*spark.sql(_totals_query()).collect()[0][:2])

    return run


def duckdb_engine() -> Engine:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": tempfile.mkdtemp()})

    def run(folder: Path) -> Answer:
        files = str(folder / "pings" / f"*.{_format(folder)}")
        is_csv = files.endswith("csv")
        pings = database.read_csv(files, header=True, columns=_COLUMNS) if is_csv else database.read_parquet(files)
        pings.select("*, epoch_ms(time) // 1000 AS s").create_view("pings")
        return Answer(*database.sql(_totals_query()).fetchall()[0][:2])

    return run


def decoding_engine() -> Engine:
    """The limit: Arrow decodes every file, and nothing is done with the rows."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    text = [name for name, kind in _COLUMNS.items() if kind == "string"]
    types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(text, pa.dictionary(pa.int32(), pa.string())))

    def rows(file: Path) -> int:
        if file.suffix == ".csv":
            return sum(map(len, pyarrow.csv.open_csv(file, convert_options=types)))
        return sum(map(len, pyarrow.parquet.ParquetFile(file, read_dictionary=text).iter_batches(use_threads=False)))

    def run(folder: Path) -> int:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return sum(pool.map(rows, (folder / "pings").glob("*.*")))

    return run


def _format(folder: Path) -> str:
    return "delta" if (folder / "pings" / "_delta_log").exists() else next((folder / "pings").iterdir()).suffix[1:]


def _totals_query() -> str:
    """Adds up every column of the baseline's trips, so that no engine can skip one."""
    baseline = (DATA / "baseline.sql").read_text()
    every = ", ".join(f"sum({column})" for column in re.findall(r"AS (\w+_(?:km|secs))\b", baseline))
    return f"SELECT count(*), sum({_BANDS}), {every} FROM (\n{baseline}\n) WHERE {_BANDS} >= 1"
