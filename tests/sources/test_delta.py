"""A Delta table's live files hold what the table does, whatever has been done to it."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetrisk.config.columns import Column
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources import Piece, find_files, read
from fleetrisk.sources.delta import NeedsSpark
from fleetrisk.store import Lake

COLUMNS = [Column("n", "integer"), Column("depot", "id"), Column("time", "time"), Column("added", "number")]
DEPOTS = ["007", "a b/c%20=é", None]
STEPS = ["append", "widen", "overwrite", "delete", "update", "optimize", "vacuum"]


def rows_of(folder):
    files = find_files(folder, "t", [Part(path="my table")], may_be_empty=True)
    batches = [batch for file in files for batch in read(Piece(file, 0), COLUMNS, "Asia/Tokyo")]
    return sorted((row for batch in batches for row in pa.table(batch.columns).to_pylist()), key=lambda row: row["n"])


@settings(max_examples=8)
@given(st.lists(st.sampled_from(STEPS), min_size=3, max_size=6), st.sampled_from([[], ["depot"], ["time", "depot"]]))
def test_any_history(tmp_path_factory, steps, partitions):
    path = tmp_path_factory.mktemp("delta") / "my table"
    for at, step in enumerate(["append", *steps]):
        time = pa.array([datetime(2023, 5, 2, at, tzinfo=UTC)] * 3, pa.timestamp("us", "UTC"))
        rows = {"n": range(3 * at, 3 * at + 3), "depot": DEPOTS, "time": time}
        if step in STEPS[:3]:
            rows |= {"added": [0.5] * 3} if step == "widen" else {}
            mode = "overwrite" if step == "overwrite" else "append"
            write_deltalake(path, pa.table(rows), mode=mode, schema_mode="merge", partition_by=partitions or None)
        elif step == "delete":
            DeltaTable(path).delete("n % 2 = 0")
        elif step == "update":
            DeltaTable(path).update({"depot": "'moved'"}, predicate="n % 3 = 0")
        elif step == "optimize":
            DeltaTable(path).optimize.compact()
        else:
            DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert rows_of(path.parent) == Lake(path.parent).read(path.name).sort_by("n").to_pylist()


def test_some_of_a_table_s_files_and_a_catalogue_are_not_read_as_files(tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"n": [1]}))
    with pytest.raises(InputError, match=r"is a Delta table.*give that as `path`"):
        find_files(tmp_path, "t", [Part(path="t/*.parquet")])
    with pytest.raises(NeedsSpark):
        find_files(tmp_path, "t", [Part(table="t")])
