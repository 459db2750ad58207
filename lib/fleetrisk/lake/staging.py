"""Where tasks leave their rows, as Parquet, until the checks have passed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet

from fleetrisk.config.places import drafted, for_arrow

_ROW_GROUP = 100_000


class Staged(NamedTuple):
    name: str
    schema: pa.Schema


@dataclass(frozen=True)
class Staging:
    folder: Path

    def files(self, table: str) -> list[Path]:
        return sorted((self.folder / table).glob("[!.]*.parquet"))

    def count(self, table: str) -> int:
        rows = 0
        for path in self.files(table):
            with for_arrow(path) as file:
                rows += pyarrow.parquet.read_metadata(file).num_rows
        return rows

    def read(self, table: str, schema: pa.Schema) -> pa.Table:
        tables = [schema.empty_table()]
        for path in self.files(table):
            with for_arrow(path) as file:
                tables.append(pyarrow.parquet.ParquetFile(file).read().cast(schema))
        return pa.concat_tables(tables)

    def batches(self, table: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        for path in self.files(table):
            with for_arrow(path) as file:
                yield from pyarrow.parquet.ParquetFile(file, pre_buffer=False).iter_batches(columns=columns)

    @contextmanager
    def writer(self, table: str, task: str, schema: pa.Schema) -> Iterator["Rows"]:
        """A retried task replaces its first attempt's file, and a failed one leaves none."""
        text = [field.name for field in schema if field.type == pa.string()]
        with drafted(self.folder / table / f"{task}.parquet") as draft:
            with pyarrow.parquet.ParquetWriter(draft, schema, write_statistics=False, use_dictionary=text) as file:
                rows = Rows(file)
                yield rows
                rows.flush()
            if not rows.count:
                draft.unlink()


class Rows:
    def __init__(self, file: pyarrow.parquet.ParquetWriter) -> None:
        self.count = 0
        self._file, self._flushed = file, 0
        self._held: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        self._held.append(rows)
        self.count += len(rows)
        if self.count - self._flushed >= _ROW_GROUP:
            self.flush()

    def flush(self) -> None:
        if self.count > self._flushed:
            self._file.write_table(pa.concat_tables(self._held))
        self._held, self._flushed = [], self.count
