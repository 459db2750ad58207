"""A lake's Delta tables, opened without a JVM."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa
from deltalake import (
    ColumnProperties,
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    QueryBuilder,
    Transaction,
    WriterProperties,
    write_deltalake,
)
from deltalake.exceptions import TableNotFoundError

from fleetrisk.config.places import delta_options, on_s3
from fleetrisk.store.lock import confirm_lock, locked

KEEP_LOG = PostCommitHookProperties(cleanup_expired_logs=False)
"""A version that a run names may be older than the 30 days for which Delta keeps its log."""
PROPERTIES = {
    "enableExpiredLogCleanup": "false",
    "dataSkippingNumIndexedCols": "4",  # the leading id and time columns are all that file skipping uses
}
CONFIGURATION = {f"delta.{name}": value for name, value in PROPERTIES.items()}
FILE_BYTES = 16 << 20
"""Small enough that a late ping rewrites little besides its own days."""
# Sums seldom repeat, so dictionaries would double the time to write them, and save nothing.
_WRITER = WriterProperties(compression="SNAPPY", default_column_properties=ColumnProperties(dictionary_enabled=False))
_LAST_WRITE = 1 << 62


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if kind == pa.string_view() else kind


@dataclass(frozen=True)
class Lake:
    root: Path

    def path(self, table: str) -> str:
        return str(self.root / table)

    def version(self, table: str) -> int | None:
        """The newest version, published or not. None where there is no such table."""
        newest = self._newest(table)
        return None if newest is None else newest.version()

    def _newest(self, table: str) -> DeltaTable | None:
        if not on_s3(self.root) and not (self.root / table / "_delta_log").is_dir():
            return None
        try:
            return self.open(table)
        except TableNotFoundError:  # also where a job was killed in the table's first commit
            return None

    def for_commit(self, table: str) -> DeltaTable | None:
        """Opened before the lock is confirmed, so that its commit conflicts with any later takeover."""
        newest = self._newest(table)
        confirm_lock(self.root)
        return newest

    def open(self, table: str, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.path(table), version=version, storage_options=self._options)

    def data_files(self, table: str, version: int) -> set[str]:
        return set(self.open(table, version).file_uris())

    def operation(self, table: str, version: int) -> str | None:
        """Of a commit. `DeltaTable.history` finds none where the path holds `#` or `?`, or on S3 a colon."""
        with (self.root / table / "_delta_log" / f"{version:020}.json").open("rb") as entry:
            infos = (json.loads(action).get("commitInfo") for action in entry)
            return next((info.get("operation") for info in infos if info), None)

    def query(self, sql: str, versions: Mapping[str, int | None]) -> pa.Table:
        """Runs DataFusion SQL over the named tables. Row order is not promised without an ORDER BY."""
        return self.stream(sql, versions).read_all()

    def stream(self, sql: str, versions: Mapping[str, int | None]) -> pa.RecordBatchReader:
        """The same, a batch at a time."""
        builder = QueryBuilder()
        for table, version in versions.items():
            builder.register(Path(table).name, self.open(table, version))
        result = pa.RecordBatchReader.from_stream(builder.execute(sql))
        plain = [field.with_type(_plain(field.type)) for field in result.schema]
        return result.cast(pa.schema(plain))

    def read(self, table: str, version: int | None = None) -> pa.Table:
        return self.query(f'SELECT * FROM "{Path(table).name}"', {table: version})

    def write(
        self,
        table: str,
        rows: pa.Table | pa.RecordBatchReader,
        mode: Literal["append", "overwrite"],
        where: str | None = None,
    ) -> int:
        """`where` limits an overwrite to the rows that meet that SQL condition. Returns the new version."""
        stored = self.for_commit(table)
        write_deltalake(  # type: ignore[call-overload, misc]
            stored or self.path(table),
            rows,
            mode=mode,
            predicate=where,
            schema_mode="overwrite" if mode == "overwrite" and not where else "merge",
            configuration=None if stored else CONFIGURATION,
            target_file_size=FILE_BYTES,
            writer_properties=_WRITER,
            storage_options=self._options,
            post_commithook_properties=KEEP_LOG,
        )
        return self.open(table).version()

    def locked(self) -> AbstractContextManager[None]:
        """One writer at a time. A dead holder does not keep it."""
        return locked(self.root, self.shut_out)

    def shut_out(self, holders: list[str]) -> None:
        """A change of metadata fails each write under way, and a used-up transaction number voids those to come."""
        used_up = CommitProperties(app_transactions=[Transaction(holder, _LAST_WRITE) for holder in holders])
        for table in self._tables_in(self.root):
            if newest := self.for_commit(table):
                newest.alter.set_table_properties(
                    {"fleetrisk.ousted": holders[-1]},
                    raise_if_not_exists=False,
                    commit_properties=used_up,
                    post_commithook_properties=KEEP_LOG,
                )

    def _tables_in(self, folder: Path) -> Iterator[str]:
        for child in folder.iterdir():
            if (child / "_delta_log").is_dir():
                yield str(child).removeprefix(str(self.root)).lstrip("/")
            elif not child.name.startswith("_") and child.is_dir():
                yield from self._tables_in(child)

    @property
    def _options(self) -> dict[str, str] | None:
        return delta_options(self.root)
