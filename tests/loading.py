"""Files through the reading layer, without Spark."""

from datetime import UTC, datetime

import pyarrow as pa

from fleetrisk.config.columns import Column
from fleetrisk.config.sources import Part, PingPart
from fleetrisk.sources import Tally, checked_tallies, find_files, group_pieces, read, table_columns

CLEAN = "vehicle_id,time,lat,lon\n007,2023-05-13 09:00:00,35.25,-97.5\nB 2,2023-05-13 21:30:15,35.5,-97.125\n"
ROWS = [
    {"vehicle_id": "007", "time": datetime(2023, 5, 13, 14, tzinfo=UTC), "lat": 35.25, "lon": -97.5},
    {"vehicle_id": "B 2", "time": datetime(2023, 5, 14, 2, 30, 15, tzinfo=UTC), "lat": 35.5, "lon": -97.125},
]


def load(folder, content=None, name="file.csv", part=PingPart, columns_read=None, most_rows=10**6, **settings):
    """The accepted rows and the rejects, after the check on how many were refused."""
    if content is not None:
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    files = find_files(folder, "source", [part(path=name, **settings)])
    columns, rows, rejects, tally = columns_read or table_columns(files), [], [], Tally()
    for piece in (piece for group in group_pieces(files, most_rows) for piece in group):
        for batch in read(piece, columns, "America/Chicago"):
            tally.count(batch)
            rows += pa.table(batch.columns).filter(batch.kept).to_pylist() if batch.columns else []
            rejects += [row for refusal in batch.refusals for row in refusal.rejects.to_pylist()]
    assert tally.rows == len(rows) + len(rejects)
    checked_tallies(files, [{files[0].id: tally}])
    return rows, rejects


def column(folder, kind, values, separator="|", **settings):
    content = f"n{separator}x\n" + "".join(f"1{separator}{value}\n" for value in values)
    columns = [Column("n", "id"), Column("x", kind)]
    return [row["x"] for row in load(folder, content, part=Part, columns_read=columns, **settings)[0]]
