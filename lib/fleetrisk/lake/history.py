"""Brings each vehicle's stored trips together, for sums over them.

As Spark rows, trips of some ninety columns cost three times as much as in Arrow. So, as with pings, tasks read the
table's files themselves and Spark shuffles blocks.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import DataFrame, GroupedData
from pyspark.sql import functions as sf
from pyspark.sql.pandas.types import from_arrow_schema

from fleetrisk.config.places import for_arrow
from fleetrisk.errors import FleetriskError
from fleetrisk.store import Lake
from fleetrisk.telematics.tables import TRIPS

_SUMMED = pa.schema(field for field in TRIPS if not field.name.endswith(("_lat", "_lon")))
_BLOCKS = pa.schema({"bucket": pa.int32(), "trips": pa.binary(), "size": pa.int64()})
"""`trips` is a record batch without its schema, compressed as a whole from `size` bytes."""
_CODEC = "lz4"
_TRIPS_AT_ONCE, _TASKS_PER_CORE = 200_000, 16


class TripFile(NamedTuple):
    path: Path
    trips: int
    first: date
    last: date
    """The UTC days that its trips touch."""


@dataclass(frozen=True)
class History:
    files: Sequence[TripFile] = ()

    @classmethod
    def stored(cls, lake: Lake, version: int) -> History:
        table = lake.open("trips", version)
        if table.protocol().min_reader_version > 1 or table.metadata().partition_columns:
            raise FleetriskError(
                f"another tool has given {lake.path('trips')} partitions, deletion vectors or column mapping: "
                "delete that folder, and build again"
            )
        files = []
        for file in pa.table(table.get_add_actions(flatten=True)).to_pylist():
            first, last = file.get("min.start_time"), file.get("max.end_time")
            days = (first.date() if first else date.min, last.date() if last else date.max)
            files.append(TripFile(lake.root / "trips" / unquote(file["path"]), file["num_records"] or 0, *days))
        return cls(files)

    def within(self, first: date, last: date) -> History:
        """At least the trips that touch these UTC days."""
        return History([file for file in self.files if file.last >= first and file.first <= last])

    def by_vehicle(
        self, others: DataFrame, function: Callable[[pa.Table, pa.Table], pa.Table], schema: pa.Schema
    ) -> DataFrame:
        """Calls the function on some vehicles at a time, with all their trips and all their rows of `others`."""
        spark, trips = others.sparkSession, sum(file.trips for file in self.files)
        cores = spark.sparkContext.defaultParallelism
        buckets = cores * math.ceil(max(1, trips) / (_TRIPS_AT_ONCE * cores))
        readers = max(1, min(buckets, len(self.files)))
        paths = spark.sparkContext.broadcast([file.path for file in self.files])

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for task in [task for batch in batches for task in batch["id"].to_pylist()]:
                yield from _blocks(paths.value[task::readers], buckets)

        def call(blocks: pa.Table, rows: pa.Table) -> pa.Table:
            return function(_opened(blocks), rows)

        def grouped(rows: DataFrame) -> GroupedData:
            return rows.repartitionById(min(buckets, cores * _TASKS_PER_CORE), "bucket").groupBy("bucket")

        blocks = spark.range(readers, numPartitions=readers).mapInArrow(read, from_arrow_schema(_BLOCKS))
        others = others.withColumn("bucket", (sf.crc32(sf.col("vehicle_id").cast("binary")) % buckets).cast("int"))
        return grouped(blocks).cogroup(grouped(others)).applyInArrow(call, from_arrow_schema(schema))


def _blocks(paths: Sequence[Path], buckets: int) -> Iterator[pa.RecordBatch]:
    held, rows = [], 0
    for path in paths:
        with for_arrow(path) as file:
            for batch in pyarrow.parquet.ParquetFile(file).iter_batches(columns=_SUMMED.names):
                held.append(batch.cast(_SUMMED))
                if (rows := rows + len(batch)) >= _TRIPS_AT_ONCE:
                    yield _dealt(pa.concat_batches(held), buckets)
                    held, rows = [], 0
    if rows:
        yield _dealt(pa.concat_batches(held), buckets)


def _dealt(trips: pa.RecordBatch, buckets: int) -> pa.RecordBatch:
    """A large fleet has thousands of buckets and few trips in a block, so nothing is done per block and column."""
    vehicles = trips["vehicle_id"].dictionary_encode()
    hashes = np.array([zlib.crc32(name) for name in vehicles.dictionary.cast(pa.binary()).to_pylist()])
    bucket = (hashes % buckets)[vehicles.indices.to_numpy()]
    present, counts = np.unique(bucket, return_counts=True)
    trips = trips.take(np.argsort(bucket, kind="stable"))
    plain = (trips.slice(end - count, count).serialize() for end, count in zip(np.cumsum(counts), counts, strict=True))
    blocks, sizes = zip(*((pa.compress(block, _CODEC, asbytes=True), block.size) for block in plain), strict=True)
    return pa.record_batch([present, blocks, sizes], schema=_BLOCKS)


def _opened(blocks: pa.Table) -> pa.Table:
    pairs = zip(blocks["trips"], blocks["size"].to_pylist(), strict=True)
    parts = (pa.ipc.read_record_batch(pa.decompress(block.as_buffer(), size, _CODEC), _SUMMED) for block, size in pairs)
    return pa.Table.from_batches(parts, _SUMMED).combine_chunks()
