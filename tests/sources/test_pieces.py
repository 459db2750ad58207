"""However a file is cut into blocks and pieces, its rows are those that Python's own reader finds."""

import csv
import io
import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetrisk.config.columns import Column
from fleetrisk.config.sources import Part, PingPart
from fleetrisk.errors import InputError
from fleetrisk.sources import Piece, files, find_files, group_pieces, read
from fleetrisk.sources.formats import json_lines, parsing
from fleetrisk.sources.zones import localised
from loading import CLEAN, ROWS, load

COLUMNS = [Column(name, "id") for name in "abc"]
cells = st.text('x,"\n\ré', max_size=6).map(lambda text: text.strip() or "x")
tables = st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=12)


def in_spans(folder, content, cuts, block, name="a.csv", **part):
    (folder / name).write_bytes(content)
    [file] = find_files(folder, "x", [Part(path=name, **part)])
    edges = [0, *sorted({cut % len(content) for cut in cuts} - {0}), len(content)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "BLOCK_BYTES", block)
        pieces = [Piece(file, 0, span) for span in pairwise(edges)] if cuts else [Piece(file, 0)]
        batches = [batch for piece in pieces for batch in read(piece, COLUMNS, "UTC")]
    assert not any(batch.refusals for batch in batches)
    return [tuple(row.values()) for batch in batches for row in pa.table(batch.columns).to_pylist()]


def written(rows, ending="\r\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n", quoting=quoting).writerows([("a", "b", "c"), *rows])
    return text.getvalue().removesuffix("\r\n") + ending


@settings(max_examples=150)
@given(tables, st.integers(1, 40), st.sampled_from(["", "\n", "\r\n"]), st.sampled_from(["utf-8", "cp1252"]))
def test_blocks_may_end_anywhere(tmp_path_factory, rows, block, ending, encoding):
    content, folder = written(rows, ending).encode(encoding), tmp_path_factory.getbasetemp()
    assert in_spans(folder, content, [], block, quoted=True, encoding=encoding, separator=",") == rows


@settings(max_examples=300)
@given(
    tables, st.lists(st.integers(1, 300), min_size=1, max_size=4), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
)
def test_a_cut_within_quotes_never_gives_other_rows(tmp_path_factory, rows, cuts, quoting):
    content, folder = written(rows, quoting=quoting).encode(), tmp_path_factory.getbasetemp()
    try:
        assert in_spans(folder, content, cuts, 64, separator=",") == rows
    except InputError as error:
        assert "`quoted`" in str(error)
        assert any("\n" in cell for row in rows for cell in row)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_cut_of_a_file_with_notes_and_a_title(tmp_path, ending):
    rows = [("one\ntwo", "1", 'say "x"\n\nthen, stop'), ("x", "2", "y"), ("p\nq", "3", "r\ns"), ('5" pipe', "4", "z")]
    content = ("Export\r\n\r\n" + written(rows)).replace('"5"" pipe"', '5" pipe').replace("\r\n", ending).encode()
    for cut in range(1, len(content)):
        assert in_spans(tmp_path, content, [cut], 1 << 20) == rows, cut


def test_every_cut_of_json_lines(tmp_path):
    rows = [(str(at), "x\ny", "z") for at in range(4)]
    content = "".join(json.dumps(dict(zip("abc", row, strict=True))) + "\n" for row in rows).encode()
    for cut in range(1, len(content), 3):
        assert in_spans(tmp_path, content, [cut], 64, "a.jsonl") == rows


def test_a_huge_file_is_dealt_out_evenly_unless_quotes_may_hold_rows(tmp_path):
    content = CLEAN + CLEAN.split("\n", 1)[1] * 999
    assert load(tmp_path, content, most_rows=100) == (ROWS * 1000, [])
    groups = group_pieces(find_files(tmp_path, "x", [PingPart(path="file.csv")]), 10_000, 2)
    sizes = [sum(piece.span[1] - piece.span[0] for piece in group) for group in groups]
    assert len(groups) > 1 and max(sizes) < 2.1 * min(sizes) and sum(sizes) == len(content)
    assert len(group_pieces(find_files(tmp_path, "x", [PingPart(path="file.csv", quoted=True)]), 100, 2)) == 1


def test_a_piece_learns_the_files_spelling_from_other_pieces(tmp_path):
    days = [day for day in range(1, 15) for _ in range(150)]
    content = "vehicle_id;time;lat;lon\n" + "".join(
        f"A;{day:02}/05/2023 09:00;1.250;{'2' if day < 14 else '2.5'}\n" for day in days
    )
    rows, _ = load(tmp_path, content, most_rows=400)
    assert [(row["time"].month, row["time"].day, row["lat"]) for row in rows] == [(5, day, 1.25) for day in days]


@pytest.mark.parametrize("block", [30, 1 << 20])
def test_rejects_say_which_row(tmp_path, monkeypatch, block):
    monkeypatch.setattr(parsing, "BLOCK_BYTES", block)
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", block)
    good = "A,2023-05-13 09:00,1,1,"
    lines = ["Title", "vehicle_id,time,lat,lon,note", good, "", ",,,,", f'{good}"two', 'lines"', "A,soon,1,1,", "A,1"]
    content = "\r\n".join([*lines, *[good] * 90, "A,2023-05-13 09:00,north,1,", ""])
    assert sorted(row["row"] for row in load(tmp_path, content)[1]) == [8, 9, 100]
    [last] = [row for row in load(tmp_path, content, most_rows=80)[1] if row["value"] == "north"]
    assert last["row"] is None and content[last["byte"] :] == "A,2023-05-13 09:00,north,1,\r\n"

    table = pd.DataFrame(ROWS * 2).astype(str).assign(lat=["1", "1", "north", "1"])
    table.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    table.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    (tmp_path / "a.jsonl").write_text("\n" + table.to_json(orient="records", lines=True))
    for name, row in {"a.xlsx": 6, "a.parquet": 3, "a.jsonl": 4}.items():
        assert [reject["row"] for reject in load(tmp_path, name=name)[1]] == [row], name


@pytest.mark.parametrize("group_rows", [7, 400, 1000])
def test_parquet_is_dealt_out_whatever_its_row_groups(tmp_path, monkeypatch, group_rows):
    monkeypatch.setattr(files, "_SMALL_PARQUET_BYTES", 0)
    pq.write_table(pa.table({"n": range(1000)}), tmp_path / "a.parquet", row_group_size=group_rows)
    groups = group_pieces(find_files(tmp_path, "x", [Part(path="a.parquet")]), 400, 2)
    batches = [batch for group in groups for piece in group for batch in read(piece, [Column("n", "integer")], "UTC")]
    assert len(groups) > 1 and [n for batch in batches for n in batch.columns["n"].to_pylist()] == list(range(1000))


def test_a_huge_row_group_is_not_held_whole(tmp_path):
    table = pa.table({"n": np.random.default_rng(0).random(4_000_000)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=len(table), use_dictionary=False, compression=None)
    [file], before = find_files(tmp_path, "x", [Part(path="a.parquet")]), pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in read(Piece(file, 0), [Column("n", "number")], "UTC")]
    assert max(held) < file.size / 3


def test_the_driver_opens_no_small_file(tmp_path):
    (tmp_path / "a.parquet").write_text("not Parquet")
    assert len(group_pieces(find_files(tmp_path, "x", [PingPart(path="a.parquet")]), 10**6, 2)) == 1


@pytest.mark.parametrize(
    "zone", ["America/Chicago", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kolkata", "Pacific/Apia"]
)
def test_wall_clock_times_in_bulk_equal_pandas(zone):
    wall = pd.Series(pd.date_range("2011-01-01", "2012-05-01", freq="25min", unit="ms")).mask(
        lambda s: s.index % 97 == 0
    )
    instants, unclear = localised(pa.array(wall), zone)
    expected = wall.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").dt.tz_convert("UTC")
    found = (instants if unclear is None else pc.if_else(unclear, None, instants)).to_pandas()
    assert found.equals(expected)


def test_a_small_file_takes_nothing_from_the_one_before(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    (tmp_path / "p").mkdir()
    pq.write_table(table, tmp_path / "p/1.parquet")
    pq.write_table(table, tmp_path / "p/2.parquet")
    pq.write_table(table.select([3, 2, 1, 0]), tmp_path / "p/3.parquet")
    pq.write_table(table.rename_columns(["Vehicle ID", "time", "lat", "lon"]), tmp_path / "p/4.parquet")
    pq.write_table(table, tmp_path / "p/5.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    pq.write_table(table.set_column(0, "vehicle_id", pa.array([7, 2])), tmp_path / "p/6.parquet")
    assert load(tmp_path, name="p")[0] == ROWS * 5 + [ROWS[0] | {"vehicle_id": "7"}, ROWS[1] | {"vehicle_id": "2"}]
