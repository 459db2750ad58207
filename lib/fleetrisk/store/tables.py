"""A lake's Delta tables, opened without a JVM."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from filelock import FileLock, Timeout

from fleetrisk.errors import FleetriskError


@dataclass(frozen=True)
class Lake:
    root: Path

    def path(self, table: str) -> str:
        return str(self.root / table)

    def version(self, table: str) -> int | None:
        """The newest version, published or not. None where there is no such table."""
        return self.open(table).version() if (self.root / table / "_delta_log").is_dir() else None

    def open(self, table: str, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.path(table), version=version)

    def data_files(self, table: str, version: int) -> set[str]:
        return set(self.open(table, version).file_uris())

    def query(self, sql: str, versions: Mapping[str, int | None]) -> pa.Table:
        """Runs DataFusion SQL over the named tables. Row order is not promised without an ORDER BY."""
        builder = QueryBuilder()
        for table, version in versions.items():
            builder.register(Path(table).name, self.open(table, version))
        result = pa.table(builder.execute(sql).read_all())
        plain = [field.with_type(pa.string()) if field.type == pa.string_view() else field for field in result.schema]
        return result.cast(pa.schema(plain))

    def read(self, table: str, version: int | None = None) -> pa.Table:
        return self.query(f'SELECT * FROM "{Path(table).name}"', {table: version})

    def write(self, table: str, rows: pa.Table, mode: Literal["append", "overwrite"]) -> int:
        """Commits a small table and returns its new version."""
        write_deltalake(self.path(table), rows, mode=mode)
        return self.open(table).version()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. The system frees the lock when its holder dies."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.root / "_lock").acquire(blocking=False)
        except Timeout:
            raise FleetriskError(f"another job is writing to {self.root}: wait for it to finish") from None
        with held:
            yield
