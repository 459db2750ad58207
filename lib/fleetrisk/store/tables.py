"""A lake's Delta tables, opened without a JVM."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa
from deltalake import DeltaTable, PostCommitHookProperties, QueryBuilder, write_deltalake
from deltalake.exceptions import TableNotFoundError

from fleetrisk.config.places import delta_options, on_s3
from fleetrisk.store.lock import confirm_lock, locked

KEEP_LOG = PostCommitHookProperties(cleanup_expired_logs=False)
"""A version that a run names may be older than the 30 days for which Delta keeps its log."""


@dataclass(frozen=True)
class Lake:
    root: Path

    def path(self, table: str) -> str:
        return str(self.root / table)

    def version(self, table: str) -> int | None:
        """The newest version, published or not. None where there is no such table."""
        if not on_s3(self.root) and not (self.root / table / "_delta_log").is_dir():
            return None
        try:
            return self.open(table).version()
        except TableNotFoundError:  # also where a job was killed in the table's first commit
            return None

    def open(self, table: str, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.path(table), version=version, storage_options=self._options)

    def data_files(self, table: str, version: int) -> set[str]:
        return set(self.open(table, version).file_uris())

    def query(self, sql: str, versions: Mapping[str, int | None]) -> pa.Table:
        """Runs DataFusion SQL over the named tables. Row order is not promised without an ORDER BY."""
        return self.stream(sql, versions).read_all()

    def stream(self, sql: str, versions: Mapping[str, int | None]) -> pa.RecordBatchReader:
        """The same, a batch at a time."""
        builder = QueryBuilder()
        for table, version in versions.items():
            builder.register(Path(table).name, self.open(table, version))
        result = pa.RecordBatchReader.from_stream(builder.execute(sql))
        plain = [field.with_type(pa.string()) if field.type == pa.string_view() else field for field in result.schema]
        return result.cast(pa.schema(plain))

    def read(self, table: str, version: int | None = None) -> pa.Table:
        return self.query(f'SELECT * FROM "{Path(table).name}"', {table: version})

    def write(self, table: str, rows: pa.Table, mode: Literal["append", "overwrite"]) -> int:
        """Commits a small table and returns its new version."""
        confirm_lock(self.root)
        write_deltalake(
            self.path(table),
            rows,
            mode=mode,
            schema_mode="overwrite" if mode == "overwrite" else None,
            storage_options=self._options,
            post_commithook_properties=KEEP_LOG,
        )
        return self.open(table).version()

    def locked(self) -> AbstractContextManager[None]:
        """One writer at a time. A dead holder does not keep it."""
        return locked(self.root)

    @property
    def _options(self) -> dict[str, str] | None:
        return delta_options(self.root)
