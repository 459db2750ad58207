"""Where tasks leave their rows, as Parquet, until the checks have passed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from fleetrisk.config.places import drafted, for_arrow

_ROW_GROUP = 100_000


@dataclass(frozen=True)
class Staging:
    folder: Path

    def files(self, table: str) -> list[Path]:
        return sorted((self.folder / table).glob("[!.]*.parquet"))

    def read(self, table: str, schema: pa.Schema) -> pa.Table:
        tables = [schema.empty_table()]
        for path in self.files(table):
            with for_arrow(path) as file:
                tables.append(pyarrow.parquet.ParquetFile(file).read().cast(schema))
        return pa.concat_tables(tables)

    @contextmanager
    def writer(self, table: str, task: str, schema: pa.Schema) -> Iterator["Rows"]:
        """A retried task replaces its first attempt's file, and a failed one leaves none."""
        with drafted(self.folder / table / f"{task}.parquet") as draft:
            with pyarrow.parquet.ParquetWriter(draft, schema, write_statistics=False) as file:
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
