"""Parquet, a page at a time, so that a row group of any size takes little memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, NamedTuple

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
from fleetrisk.sources.memory import Last

_BUFFER_BYTES = 1 << 20
_SMALL_BYTES = 4 << 20
"""A file up to this size is fetched in one go."""


class _Columns(NamedTuple):
    names: list[str]
    is_nested: bool
    instants: set[str]
    """Spark and Hive write instants as INT96, which Arrow takes for wall-clock times."""
    texts: set[str]


_last_columns: Last[_Columns] = Last()
_last_words: list[str] = []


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
        return for_arrow(blob.path) if held is None else nullcontext(pa.BufferReader(held))

    with opened() as source:
        first_opening, guess = _guessing_words(source)
        metadata = first_opening.metadata
        names, is_nested, instants, texts = _last_columns.get((metadata.schema,), lambda: _columns(first_opening))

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
        _last_words[:] = words
        with opened() as source:
            is_ready = held is not None and guess == words
            file = first_opening if is_ready else _reader(source, metadata=metadata, read_dictionary=words)
            for whole in file.iter_batches(most, groups, columns, use_threads=False):
                first, row = max(row, start), row + len(whole)
                if first < row:
                    skipped, count = len(whole) - (row - first), min(row, stop) - first
                    batch = whole if count == len(whole) else whole.slice(skipped, count)
                    batch = flattened(pa.table(batch)).to_batches()[0] if is_nested else batch
                    arrays = {at: batch[names[at]] for at in wanted}
                    arrays |= {at: arrays[at].cast(pa.timestamp("us", "UTC")) for at in wanted if names[at] in instants}
                    yield Chunk(arrays, counted_from(first + 1))
                if row >= stop:
                    return

    return Cells(names, chunks, "Parquet")


def _guessing_words(source: Path | IO[bytes]) -> tuple[pyarrow.parquet.ParquetFile, list[str]]:
    """The columns to read as dictionaries must be named on opening, and are most likely those of the last file."""
    words = _last_words.copy()
    try:
        return _reader(source, read_dictionary=words), words
    except KeyError:
        return _reader(source), []


def _columns(file: pyarrow.parquet.ParquetFile) -> _Columns:
    schema, leaves = file.schema_arrow, list(file.schema)
    is_nested = any(map(pa.types.is_struct, schema.types))
    flat = flattened(schema.empty_table()).schema if is_nested else schema
    return _Columns(
        [name for name, kind in zip(flat.names, flat.types, strict=True) if not pa.types.is_nested(kind)],
        is_nested,
        {leaf.path for leaf in leaves if leaf.physical_type == "INT96"},
        {leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"},
    )


def _reader(source: Path | IO[bytes], **options: Any) -> pyarrow.parquet.ParquetFile:
    buffer_size = 0 if isinstance(source, pa.BufferReader) else _BUFFER_BYTES
    return pyarrow.parquet.ParquetFile(
        source, buffer_size=buffer_size, pre_buffer=False, coerce_int96_timestamp_unit="us", **options
    )


def _sizes(metadata: pyarrow.parquet.FileMetaData) -> list[int]:
    return [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
