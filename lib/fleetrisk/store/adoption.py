"""Commits Parquet files as they are, by moving them into a table and naming them in its log."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet
from deltalake import Schema
from deltalake.transaction import AddAction, create_table_with_add_actions

from fleetrisk.config.places import delta_options, for_arrow, make_folder
from fleetrisk.store.tables import CONFIGURATION, KEEP_LOG, Lake


def adopt(lake: Lake, table: str, files: Sequence[Path], schema: pa.Schema, append: bool) -> int:
    """The files replace the table's rows, or add to them. Returns the new version."""
    folder, now, actions = lake.root / table, round(time.time() * 1000), []
    make_folder(folder)
    # In order of time, which compaction keeps.
    for statistics, file in sorted(((_statistics(file), file) for file in files), key=lambda pair: _times(pair[0])):
        name, size = f"part-{uuid4()}.snappy.parquet", file.stat().st_size
        file.rename(folder / name)
        actions.append(AddAction(name, size, {}, now, True, json.dumps(statistics, default=lambda at: at.isoformat())))
    if stored := lake.for_commit(table):
        mode = "append" if append else "overwrite"
        stored.create_write_transaction([*actions], mode, schema, post_commithook_properties=KEEP_LOG)
    else:
        create_table_with_add_actions(
            lake.path(table),
            Schema.from_arrow(schema),
            actions,
            configuration=CONFIGURATION,
            storage_options=delta_options(lake.root),
        )
    return lake.open(table).version()


def _statistics(file: Path) -> dict[str, Any]:
    """Of the columns for which the file has them."""
    with for_arrow(file) as source:
        footer = pyarrow.parquet.read_metadata(source)
    found: dict[str, Any] = {"numRecords": footer.num_rows, "minValues": {}, "maxValues": {}, "nullCount": {}}
    for at, name in enumerate(footer.schema.names):
        groups = [footer.row_group(group).column(at).statistics for group in range(footer.num_row_groups)]
        if all(group and group.has_min_max for group in groups):
            found["minValues"][name] = min(group.min for group in groups)
            found["maxValues"][name] = max(group.max for group in groups)
            found["nullCount"][name] = sum(group.null_count for group in groups)
    return found


def _times(statistics: dict[str, Any]) -> list[str]:
    return [str(value) for value in statistics["minValues"].values()]
