"""A Delta table on an S3 server on loopback, as a source."""

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from fleetrisk.config.places import delta_options, locate
from fleetrisk.config.sources import VehiclePart
from fleetrisk.sources import Piece, find_files, read


def test_only_its_live_rows_are_read(bucket, tmp_path):
    address = f"s3://{bucket}/our vehicles"
    options = delta_options(locate(tmp_path, address))
    rows = pa.table({"vehicle_id": ["a", "b", "c"], "region": ["x y/%", "x y/%", "z"]})
    write_deltalake(address, rows, partition_by=["region"], storage_options=options)
    DeltaTable(address, storage_options=options).delete("vehicle_id = 'b'")
    files = find_files(tmp_path, "vehicles", [VehiclePart(path=address)])
    batches = [batch for file in files for batch in read(Piece(file, 0), VehiclePart.declared, "UTC")]
    found = sorted(tuple(row.values()) for batch in batches for row in pa.table(batch.columns).to_pylist())
    assert found == [("a", "x y/%"), ("c", "z")]
