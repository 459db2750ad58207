"""Files are read back by other libraries than those that wrote them."""

import csv
import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import fleetrisk
from fleetrisk.cli import main
from fleetrisk.errors import InputError
from fleetrisk.output import formats
from fleetrisk.output.destination import Destination
from fleetrisk.store import Lake, Run, record
from traces import configure

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\r=1", " =1", "\N{FULLWIDTH EQUALS SIGN}1", "-1\n=2"]
HARMLESS = ["007", "201706E012894", "-4.5", "{=1}", "<r><t>x</t></r>", "http://a.example", 'a,"b"\nc', "粤B 123"]


@pytest.fixture
def config(tmp_path):
    return configure(tmp_path, {"pings": {"path": "pings/*.csv"}, "claims": {"path": "claims.csv"}})


def publish(config, job="build", **tables):
    lake = Lake(config.lake)
    versions = {name: lake.write(name, pa.table(rows), "overwrite") for name, rows in tables.items()}
    record(lake, Run(job, versions=versions))


def exported(config, table, suffix):
    path = fleetrisk.export(config, table, config.folder / f"out.{suffix}").path
    if suffix == "xlsx":
        return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_text_stays_text_and_numbers_stay_numbers(config):
    texts = FORMULAS + HARMLESS
    publish(config, notes={"=note": texts, "change": [-1.5] * len(texts)})
    expected = [[f"'{text}", "-1.5"] for text in FORMULAS] + [[text, "-1.5"] for text in HARMLESS]
    assert exported(config, "notes", "csv") == [["'=note", "change"], *expected]
    assert exported(config, "notes", "xlsx") == [["=note", "change"], *([text, -1.5] for text in texts)]
    sheet = openpyxl.load_workbook(config.folder / "out.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert not any(cell.hyperlink for cell in sheet["A"])
    fleetrisk.export(config, "notes", config.folder / "out.parquet")
    assert pq.read_table(config.folder / "out.parquet")["=note"].to_pylist() == texts


@given(st.lists(st.text("=+-@\t\r\n '\",1.eA(é", min_size=1), min_size=1, max_size=5))
def test_no_csv_cell_runs_and_none_is_lost(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    formats.write_csv(pa.table({"text": texts}).to_reader(), path, "UTC")
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [row[0] for row in csv.reader(file)][1:]
    for cell, text in zip(cells, texts, strict=True):
        assert cell in (text, f"'{text}")
        if re.match(r"[-=+@\t\r]", cell):
            float(cell)


def test_only_a_file_that_needs_the_byte_order_mark_has_one(config):
    publish(config, plain={"id": ["A"]}, accented={"id": ["É"]})
    for table, start in (("plain", b'"id"'), ("accented", b'\xef\xbb\xbf"id"')):
        assert fleetrisk.export(config, table, config.folder / "out.csv").path.read_bytes().startswith(start)


def test_each_type_of_cell(config):
    rows = {
        "time": [datetime(2023, 7, 1, 3, tzinfo=UTC), datetime(2023, 1, 1, 12, 0, 0, 250_000, tzinfo=UTC)],
        "when": [date(2023, 7, 1), date(1899, 12, 30)],
        "count": [12345678901234567, None],
        "share": [float("nan"), float("inf")],
        "flag": [True, False],
        "money": [Decimal("1.50"), None],
        "map": pa.array([[("a", "=1")], None], pa.map_(pa.string(), pa.string())),
    }
    publish(config, mixed=rows)
    assert exported(config, "mixed", "csv")[1:] == [
        ["2023-06-30 22:00:00-05:00", "2023-07-01", "12345678901234567", "", "true", "1.50", '{"a": "=1"}'],
        ["2023-01-01 06:00:00.250-06:00", "1899-12-30", "", "inf", "false", "", ""],
    ]
    assert exported(config, "mixed", "xlsx")[1:] == [
        [datetime(2023, 6, 30, 22), date(2023, 7, 1), "12345678901234567", "", True, 1.5, '{"a": "=1"}'],
        [datetime(2023, 1, 1, 6, 0, 0, 250_000), "1899-12-30", "", "inf", False, "", ""],
    ]


def test_it_is_the_published_version_in_order(config, capsys):
    publish(config, vehicle_years={"vehicle_id": ["old"], "year": [2020]})
    publish(config, "score", scores={"vehicle_id": ["a", "b"], "rank": [2, 1]}, vehicle_years={"vehicle_id": ["x"]})
    publish(config, vehicle_years={"vehicle_id": ["b", "a", "a"], "year": [2020, 2021, 2020]})
    Lake(config.lake).write("vehicle_years", pa.table({"vehicle_id": ["of a killed build"]}), "overwrite")
    assert exported(config, "vehicle_years", "csv")[1:] == [["a", "2020"], ["a", "2021"], ["b", "2020"]]
    assert exported(config, "scores", "csv")[1:] == [["b", "1"], ["a", "2"]]
    command = ["export", str(config.folder / "fleet.yaml"), "vehicle_year", "--to", str(config.folder / "a.csv")]
    assert main(command) == 2
    assert "did you mean 'vehicle_years'?" in capsys.readouterr().err


def test_a_table_of_the_report_and_an_empty_one(config):
    publish(config, rejects=pa.schema({"file": pa.string(), "at": pa.timestamp("us", "UTC")}).empty_table())
    (config.reports / "fleet").mkdir(parents=True)
    leaderboard = [{"model": "a", "rows": 3, "value": 1}, {"model": "b", "rows": None, "value": "none"}]
    (config.reports / "fleet/results.json").write_text(json.dumps({"leaderboard": leaderboard}))
    assert exported(config, "leaderboard", "csv")[1:] == [["a", "3", "1"], ["b", "", "none"]]
    assert exported(config, "rejects", "csv") == exported(config, "rejects", "xlsx") == [["file", "at"]]


def test_what_a_spreadsheet_cannot_hold_is_refused_and_the_old_file_stays(config):
    publish(config, long={"n": pa.repeat(1, 2**20)}, wordy={"text": ["x" * 32_768]})
    (old := config.folder / "kept/out.xlsx").parent.mkdir()
    old.write_text("old")
    for table, message in (("long", "1,048,576 rows"), ("wordy", "32,767 characters")):
        with pytest.raises(InputError, match=message):
            fleetrisk.export(config, table, old)
    assert [(path.name, path.read_text()) for path in old.parent.iterdir()] == [("out.xlsx", "old")]
    assert len(exported(config, "long", "csv")) == 2**20 + 1


@pytest.mark.parametrize("name", ["claims.csv", "pings/../claims.csv", "pings/trips.csv", "lake/trips/a.parquet"])
def test_no_input_is_overwritten_or_added_to(config, name):
    with pytest.raises(InputError, match=r"is read from|inside the lake"):
        Destination(config, config.folder / name)
    Destination(config, config.folder / "pings/trips.xlsx")
