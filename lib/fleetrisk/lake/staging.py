"""Where tasks leave their rows, as Parquet, until the checks have passed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from fleetrisk.config.places import drafted, for_arrow

TIME_COLUMNS = {"trips": "end_time", "vehicle_days": "day"} | dict.fromkeys(
    ("vehicle_months", "score_features", "issued_scores", "scores"), "as_of"
)
"""In this order each file holds a short span, and a later build opens and rewrites only those of its days."""
HELD_BYTES = 100 << 20
_SPAN, _LEAST_SPAN_BYTES = timedelta(days=8), 5 << 20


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
        return pa.Table.from_batches((batch.cast(schema) for batch in self.batches(table)), schema)

    def batches(self, table: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        for path in self.files(table):
            with for_arrow(path) as file:
                yield from pyarrow.parquet.ParquetFile(file, pre_buffer=False).iter_batches(columns=columns)

    @contextmanager
    def writer(self, name: str, task: str, schema: pa.Schema, table: str | None = None) -> Iterator[Rows]:
        """A retried task replaces its first attempt's files. `table` is the one they are for, if not that name."""
        rows = Rows(self.folder / name, task, schema, TIME_COLUMNS.get(table or name))
        yield rows
        rows.flush()
        # Rows that came in another order may have filled more files.
        while (stale := rows.next_file()).exists():
            stale.unlink()


class Rows:
    """Writes files that a table can take as they are."""

    def __init__(self, folder: Path, task: str, schema: pa.Schema, time: str | None) -> None:
        self._files = (folder / f"{task}.{number:06}.parquet" for number in count())
        self._schema, self._time = schema, time
        self._held: list[pa.Table] = []
        self._bytes = 0

    def next_file(self) -> Path:
        return next(self._files)

    def add(self, rows: pa.Table) -> None:
        if len(rows):
            self._held.append(rows)
            self._bytes += rows.nbytes
        if self._bytes >= HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._held:
            return
        text = [field.name for field in self._schema if field.type == pa.string()]
        times = [field.name for field in self._schema if pa.types.is_temporal(field.type) or field.name == "year"]
        for rows in self._spans(pa.concat_tables(self._held).cast(self._schema)):
            with drafted(self.next_file()) as draft:
                pyarrow.parquet.write_table(
                    rows, draft, use_dictionary=text, write_statistics=times if self._time else False
                )
        self._held, self._bytes = [], 0

    def _spans(self, rows: pa.Table) -> list[pa.Table]:
        if not self._time:
            return [rows]
        first, last = pc.min_max(rows[self._time]).as_py().values()
        if (spans := min(math.ceil((last - first) / _SPAN), self._bytes // _LEAST_SPAN_BYTES)) < 2:
            return [rows]
        rows, size = rows.sort_by(self._time), math.ceil(len(rows) / spans)
        return [rows.slice(start, size) for start in range(0, len(rows), size)]
