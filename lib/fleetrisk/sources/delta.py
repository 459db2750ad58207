"""A user's Delta table as its live Parquet files, where they hold exactly its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from fleetrisk.config.places import delta_options, locate
from fleetrisk.errors import InputError

if TYPE_CHECKING:
    from fleetrisk.sources.formats.cells import Cells, Chunk, Wanted

PIECE = "fleetrisk_piece"
"""What the lake's copy of a table is partitioned by."""
_PLAIN_FEATURES = {
    *("timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("deletionVectors", "columnMapping", "variantType"),  # while they are not in use
}
"""Reader features under which a file's cells are the table's."""


class NeedsSpark(InputError):
    """Only Spark reads this table rightly. `version` is that of its log, where that is known."""

    def __init__(self, message: str, version: str | None = None) -> None:
        super().__init__(message)
        self.version = version


@dataclass(frozen=True)
class TableFile:
    """What its table says of a Parquet file."""

    schema: pa.Schema
    partition: dict[str, Any]

    def cells(self, stored: Cells) -> Cells:
        """With the partition's values, and nulls in the columns that the table has gained since."""
        places = {name.lower(): at for at, name in enumerate(stored.header) if name not in self.partition}
        inside = {at: places[name.lower()] for at, name in enumerate(self.schema.names) if name.lower() in places}

        def chunks(wanted: Wanted) -> Iterator[Chunk]:
            # Some column must be read, to tell the number of rows.
            for chunk in stored.chunks({inside[at]: kind for at, kind in wanted.items() if at in inside} or {0: None}):
                rows = len(next(iter(chunk.arrays.values())))
                arrays = {at: self._column(at, chunk.arrays.get(inside.get(at, -1)), rows) for at in wanted}
                yield replace(chunk, arrays=arrays)

        return replace(stored, header=self.schema.names, chunks=chunks, format="Delta", constants={})

    def _column(self, at: int, cells: pa.Array | None, rows: int) -> pa.Array:
        field = self.schema[at]
        if cells is None:
            return pa.repeat(pa.scalar(self.partition.get(field.name), field.type), rows)
        # Not every writer marks an instant as one in the file.
        return cells.cast(field.type, safe=False) if pa.types.is_timestamp(field.type) else cells


class LiveFile(NamedTuple):
    path: Path
    size: int
    modified_ns: int
    table: TableFile


def is_delta_table(folder: Path) -> bool:
    try:
        return (folder / "_delta_log").is_dir()
    except PermissionError:  # a role may list only its own prefix
        return False


def live_files(root: Path) -> list[LiveFile]:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(str(root), storage_options=delta_options(root))
        version = f"{table.metadata().id}/{table.version()}"
        schema, added = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions())
    except DeltaError as error:
        raise NeedsSpark(f"the Delta table {root} cannot be opened without Spark ({error})") from None
    unread = sorted(set(table.protocol().reader_features or ()) - _PLAIN_FEATURES)
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        unread.append("column mapping")
    if "deletion_vector" in added.column_names and added["deletion_vector"].null_count < len(added):
        unread.append("deletion vectors")
    if unread:
        raise NeedsSpark(f"the Delta table {root} has {' and '.join(unread)}, so only Spark reads it", version)
    while any(map(pa.types.is_struct, schema.types)):  # as the files' cells are
        schema = schema.empty_table().flatten().schema
    names = [name for name in ("path", "size_bytes", "modification_time", "partition") if name in added.column_names]
    return [
        LiveFile(
            locate(root, local_or_s3(unquote(file["path"]))),
            file["size_bytes"],
            file["modification_time"] * 10**6,
            TableFile(schema, file.get("partition") or {}),
        )
        for file in added.select(names).sort_by("path").to_pylist()
    ]


def local_or_s3(address: str) -> str:
    """From Hadoop's spelling, as in a catalogue or in the log of a shallow clone."""
    return address.removeprefix("file://").removeprefix("file:").replace("s3a://", "s3://", 1)
