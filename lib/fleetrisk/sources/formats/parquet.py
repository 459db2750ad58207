"""Parquet, a page at a time, so that a row group of any size takes little memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from fleetrisk.config.places import for_arrow
from fleetrisk.sources.formats.cells import (
    BATCH_CELLS,
    BATCH_ROWS,
    DICTIONARY,
    Cells,
    Chunk,
    Span,
    Wanted,
    counted_from,
    flattened,
)
from fleetrisk.sources.formats.streams import Blob

_BUFFER_BYTES = 1 << 20
_SMALL_BYTES = 4 << 20
"""A file up to this size is fetched in one go."""


def row_groups(path: Path) -> list[int]:
    """The rows in each part of the file that can be read alone."""
    with for_arrow(path) as file:
        return _sizes(pyarrow.parquet.read_metadata(file))


def parquet(blob: Blob, size: int, span: Span | None) -> Cells:
    held = None
    if size <= _SMALL_BYTES or not blob.is_plain:
        with blob.open() as stream:
            held = pa.py_buffer(stream.read())

    def opened() -> AbstractContextManager[Path | IO[bytes]]:
        return for_arrow(blob.path) if held is None else pa.BufferReader(held)

    with opened() as source, _reader(source) as file:
        metadata, schema = file.metadata, file.schema_arrow
    is_nested = any(map(pa.types.is_struct, schema.types))
    flat = flattened(schema.empty_table()).schema if is_nested else schema
    names = [name for name, kind in zip(flat.names, flat.types, strict=True) if not pa.types.is_nested(kind)]
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    # Spark and Hive write instants as INT96, which Arrow takes for wall-clock times.
    instants = {leaf.path for leaf in leaves if leaf.physical_type == "INT96"}
    texts = {leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"}

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        edges = [0, *accumulate(_sizes(metadata))]
        start, stop = span or (0, edges[-1])
        groups = [group for group in range(len(edges) - 1) if edges[group] < stop and edges[group + 1] > start]
        if not groups:
            return
        columns = list(dict.fromkeys(names[at] for at in wanted))
        words = [
            names[at] for at, kind in wanted.items() if kind == DICTIONARY and names[at] in texts and not is_nested
        ]
        row, most = edges[groups[0]], max(1, min(BATCH_ROWS, BATCH_CELLS // max(1, len(columns))))
        with opened() as source, _reader(source, metadata=metadata, read_dictionary=words) as file:
            for whole in file.iter_batches(most, groups, columns, use_threads=False):
                first, row = max(row, start), row + len(whole)
                if first < row:
                    batch = whole.slice(len(whole) - (row - first), min(row, stop) - first)
                    batch = flattened(pa.table(batch)).to_batches()[0] if is_nested else batch
                    arrays = {at: batch[names[at]] for at in wanted}
                    arrays |= {at: arrays[at].cast(pa.timestamp("us", "UTC")) for at in wanted if names[at] in instants}
                    yield Chunk(arrays, counted_from(first + 1))
                if row >= stop:
                    return

    return Cells(names, chunks, "Parquet")


def _reader(source: Path | IO[bytes], **options: Any) -> pyarrow.parquet.ParquetFile:
    buffer_size = 0 if isinstance(source, pa.BufferReader) else _BUFFER_BYTES
    return pyarrow.parquet.ParquetFile(
        source, buffer_size=buffer_size, pre_buffer=False, coerce_int96_timestamp_unit="us", **options
    )


def _sizes(metadata: pyarrow.parquet.FileMetaData) -> list[int]:
    return [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
