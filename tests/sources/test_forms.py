"""Files whose columns are not simply named in a header, and the formats beside CSV."""

import gzip
import json
import zipfile
from datetime import UTC, date, datetime, time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleetrisk.config.sources import ClaimPart, Part, PingPart, RegionalPart
from fleetrisk.errors import InputError
from fleetrisk.sources import find_files, survey
from fleetrisk.sources.formats import json_lines
from loading import CLEAN, ROWS, column, load

HEADER, BODY = CLEAN.split("\n", 1)
POSITIONS = {"vehicle_id": 1, "time": 2, "lat": 3, "lon": 4}
RECORDS = [
    {"device": {"id": "007"}, "time": "2023-05-13T09:00:00", "at": {"coordinates": [-97.5, 35.25]}, "tags": ["a"]},
    {"device": {"id": "B 2"}, "time": "2023-05-14T10:30:15+08:00", "at": {"coordinates": [-97.125, 35.5]}},
]
NESTED = {"vehicle_id": "device.id", "lat": "at.coordinates.2", "lon": "at.coordinates.1"}


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("separator", ["^", "~", "\x01", "\x1f", "¦"])
def test_rare_separators(tmp_path, separator):
    assert load(tmp_path, CLEAN.replace(",", separator)) == (ROWS, [])


def test_a_separator_at_the_end_of_the_header_or_of_the_rows_alone(tmp_path):
    for content in (f"{HEADER},\n{BODY}", f"{HEADER}\n{BODY.replace(chr(10), ',' + chr(10))}"):
        assert load(tmp_path, content) == (ROWS, [])
        assert [row["lat"] for row in load(tmp_path, content, part=Part)[0]] == [35.25, 35.5]


def test_no_header(tmp_path):
    assert load(tmp_path, BODY, header_rows=0, columns=POSITIONS) == (ROWS, [])
    assert load(tmp_path, "1 2.5\n3 4.5\n", part=Part, header_rows=0, columns={"n": 1})[0] == [
        {"n": 1, "column_2": 2.5},
        {"n": 3, "column_2": 4.5},
    ]
    assert load(tmp_path, "Body type\nvan\nbox van\nbus\n", part=Part)[0][1] == {"body_type": "box van"}


@pytest.mark.parametrize("content", [BODY, "1,2,3\n4,5,6\n", "male,dry,x\nfemale,dry,y\nmale,wet,z\n"])
def test_a_first_row_of_values_is_not_taken_for_a_header(tmp_path, content):
    with pytest.raises(InputError, match=r"file.csv: its first row.*`header_rows: 0`"):
        load(tmp_path, content, part=Part)
    assert len(load(tmp_path, content, part=Part, header_rows=1)[0]) == content.count("\n") - 1
    assert load(tmp_path, "county,2019,2020\na,1,2\n", part=Part)[0] == [{"county": "a", "2019": 1, "2020": 2}]


def test_names_that_differ_only_in_their_marks(tmp_path):
    content = "Share %,Share #,%\n0.5,7,x\n"
    with pytest.raises(InputError, match=r"2 columns are named 'share'.*position \(1 and 2\)"):
        load(tmp_path, content, part=Part)
    for given in ("Share #", 2):
        rows, _ = load(tmp_path, content, part=Part, columns={"count": given, "sign": "%"})
        assert rows == [{"share": 0.5, "count": 7, "sign": "x"}]


def test_a_mistyped_name_in_a_studys_table(tmp_path):
    for settings in ({"text": ["cod"]}, {"columns": {"kind": "cod"}}):
        with pytest.raises(InputError, match=r"file.csv.* no column 'cod'.*did you mean 'code'"):
            load(tmp_path, "code,n\n1,2\n", part=Part, **settings)


def test_a_category_named_total_is_no_row_of_totals(tmp_path):
    assert len(load(tmp_path, "loss,n\ntotal,1\npartial,2\ntotal,3\n", part=Part)[0]) == 3


def test_columns_in_the_path(tmp_path):
    rest = "time,lat,lon\n2023-05-13 09:00:00,35.25,-97.5\n,,\n"
    assert load(tmp_path, rest, "Truck_007_may.csv", from_path="truck_{vehicle_id}_*.csv") == (ROWS[:1], [])
    with pytest.raises(InputError, match=r"does not end like 'van_\{vehicle_id\}.csv'"):
        load(tmp_path, rest, "007.csv", from_path="van_{vehicle_id}.csv")
    zipped(tmp_path / "a.zip", {"007.csv": rest})
    assert load(tmp_path, name="a.zip", from_path="{vehicle_id}.csv")[0] == ROWS[:1]
    pq.write_to_dataset(pa.Table.from_pylist(ROWS), tmp_path / "hive", ["vehicle_id"])
    assert load(tmp_path, name="hive")[0] == ROWS
    assert load(tmp_path, "n\n1\n", "wa2011.csv", Part, from_path="wa{year}.csv")[0] == [{"n": 1, "year": 2011}]


@pytest.mark.parametrize(
    "pieces",
    [
        ("2023-05-13", "21:30"),
        ("13/05/2023", "9:30:00 PM"),
        ("20230513", "213000"),
        ("2023-05-13 00:00:00", "2130"),
        ("45059", "0.8958333333"),
        ("2023", "5", "13", "21", "30"),
        (date(2023, 5, 13), time(21, 30)),
        (datetime(2023, 5, 13), time(21, 30)),
    ],
)
def test_date_and_time_apart(tmp_path, pieces):
    table = pd.DataFrame([{"vehicle_id": "A", "lat": 1, "lon": 1} | {f"p{at}": one for at, one in enumerate(pieces)}])
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    for name in ("a.csv", "a.xlsx", "a.parquet"):
        [row], _ = load(tmp_path, name=name, columns={"time": list(table.columns[3:])})
        assert row["time"] == datetime(2023, 5, 14, 2, 30, tzinfo=UTC), name


def test_a_position_in_one_cell(tmp_path):
    content = 'vehicle_id,time,where\n007,2023-05-13 09:00:00,"35.25, -97.5"\n'
    assert load(tmp_path, content, columns={"lat": "where", "lon": "where"})[0] == ROWS[:1]


def test_a_few_odd_cells_change_no_other(tmp_path):
    times = column(tmp_path, "time", ["25/04/2023 09:00", "3/4/2023 9:00", "31/02/2023 09:00", "2023-04-03 09:00"])
    assert [(one.month, one.day, one.hour) for one in times] == [(4, 25, 14), (4, 3, 14), (4, 3, 14)]
    assert column(tmp_path, "number", ["1.5", "-999.00", "inf", "2"], missing=[-999]) == [1.5, None, 2]


def test_a_download_from_the_census_bureau(tmp_path):
    content = (
        '\ufeff"GEO_ID","NAME","S1_E","S1_M",\n"Geography","Geographic Area Name","Estimate!!Median","Margin",\n'
        '"0500000US01001","A, B","250,000+","***",\n"0500000US01003","C","2,500-","(X)",\n'
        '"0500000US01005","D","-","1.5",\n'
    )
    rows, _ = load(tmp_path, content, part=RegionalPart, columns={"region": "GEO_ID"})
    assert [(row["s1_e"], row["s1_m"]) for row in rows] == [(250_000, None), (2_500, None), (None, 1.5)]


def test_json(tmp_path):
    assert load(tmp_path, lines_of(RECORDS), "a.jsonl", columns=NESTED) == (ROWS, [])
    assert (
        load(tmp_path, gzip.compress(lines_of(RECORDS * 900).encode()), "a.ndjson.gz", columns=NESTED)[0] == ROWS * 900
    )
    assert load(tmp_path, json.dumps(RECORDS, indent=1), "a.json", columns=NESTED) == (ROWS, [])
    rows, [reject] = load(tmp_path, "{oops\n" + lines_of(RECORDS), "a.jsonl", columns=NESTED)
    assert (rows, reject["row"], reject["value"]) == (ROWS, 1, "{oops\n".strip())
    with pytest.raises(InputError, match="is no JSON record"):
        load(tmp_path, json.dumps(RECORDS[0], indent=1), "a.json")


def test_json_fields_that_come_late_or_change_type(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "_HEAD_BYTES", 50)
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", 50)
    ping = {"vehicle_id": 7, "time": 1684031400, "lat": 1, "lon": 1}
    changes = [{}, {}, {"lat": 1.5}, {"speed": 9}, {"vehicle_id": 2**64 + 1}, {"vehicle_id": "A", "speed": "8.5"}]
    rows, _ = load(tmp_path, content := lines_of(ping | change for change in changes), "a.jsonl")
    assert [row["vehicle_id"] for row in rows] == ["7", "7", "7", "7", str(2**64 + 1), "A"]
    assert [row.get("speed") for row in rows] == [None, None, None, 9, None, 8.5]
    assert load(tmp_path, content, "a.jsonl", units={"speed": "m/s"})[0][3]["speed"] == 32.4
    assert load(tmp_path, content, "a.jsonl", Part)[0][-1]["speed"] == 8.5


def test_nested_parquet(tmp_path):
    rows = [
        {"vehicle_id": row["vehicle_id"], "time": row["time"], "at": {"lat": row["lat"], "lon": row["lon"]}}
        for row in ROWS
    ]
    pq.write_table(pa.Table.from_pylist([row | {"tags": ["a"]} for row in rows]), tmp_path / "a.parquet")
    assert load(tmp_path, name="a.parquet", columns={"lat": "at.lat", "lon": "at.lon"})[0] == ROWS
    assert load(tmp_path, name="a.parquet", part=Part)[0][0]["at_lat"] == 35.25


def test_zips_and_workbooks_of_several_tables(tmp_path):
    first, second = BODY.splitlines()
    turned = "lon,lat,time,vehicle_id\n" + ",".join(reversed(second.split(","))) + "\n"
    zipped(
        tmp_path / "a.zip",
        {"d/1.csv": f"{HEADER}\n{first}\n", "d/2.csv.gz": gzip.compress(turned.encode()), "README.txt": "Hi"},
    )
    assert load(tmp_path, name="a.zip") == (ROWS, [])
    zipped(tmp_path / "a.zip", {"d/pings.csv": CLEAN, "d/claims.csv": "claim_id\n1\n"})
    with pytest.raises(InputError, match=r"different tables \(d/claims.csv, d/pings.csv\): set `member`"):
        load(tmp_path, name="a.zip")
    with pytest.raises(InputError, match=r"did you mean 'd/pings.csv'"):
        load(tmp_path, name="a.zip", member="ping.csv")
    assert load(tmp_path, name="a.zip", member="PING*")[0] == ROWS
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for year, row in enumerate(ROWS, start=2022):
            pd.DataFrame([row]).astype(str).to_excel(book, sheet_name=str(year))
    assert load(tmp_path, name="a.xlsx", sheet="20*")[0] == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + "A,2023-05-13 2", "cut short by the end of the file.*a.csv, row 4: copy the file again"),
        ("a.csv", "vehicle_id,lat,lon,time\n" + "A,1,1,2023-05-13 09:00\n" * 9 + "A,1,1,2023-05-", "cut short"),
        ("a.csv", CLEAN + 'A,2023-05-13 09:00,1,"1', "quote is opened and not closed at row 4.*cut short"),
        ("a.jsonl", lines_of([{"vehicle_id": 1, "time": 1684031400, "lat": 1, "lon": 1}] * 9)[:-9], "cut short"),
        ("a.csv", CLEAN.replace("B 2", "Müller").encode("cp1252"), "column 'vehicle_id', row 3: 'M.ller'.*`encoding`"),
        ("a.csv", HEADER + "\nA,2023-05-13 09:00,-75.5,40.25" * 20, r"look swapped.*-75.5.*\{lat: lon, lon: lat\}"),
        ("a.sas7bdat", CLEAN, "a.sas7bdat: cannot be read"),
        ("a.csv", gzip.compress(CLEAN.encode(), mtime=0), "end its name in .gz"),
        ("a.zip", CLEAN, "a.zip: cannot be read"),
    ],
)
def test_what_stops_the_reading_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


def test_quotes_as_plain_characters_and_cells_that_hold_rows(tmp_path):
    assert load(tmp_path, CLEAN.replace("B 2", '"B'), quoted=False)[0][1]["vehicle_id"] == '"B'
    content = 'n,note\n1,"a\n2,b"\n'
    with pytest.raises(InputError, match=r"`quoted`.*to true"):
        load(tmp_path, content, part=Part)
    assert load(tmp_path, content, part=Part, quoted=True)[0] == [{"n": 1, "note": "a\n2,b"}]


def test_a_survey_tells_what_it_found_and_every_doubt(tmp_path):
    content = "Claims\nNr;Kfz;Datum;Betrag;Ort\n1;007;03/04/2023;1.250;Köln\n2;12;05/04/2023;900;Bonn\n"
    (tmp_path / "a.csv").write_bytes(content.encode("cp1252"))
    part = {"path": "a.csv", "columns": {"claim_id": "Nr", "vehicle_id": "Kfz", "date": "Datum", "amount": "Betrag"}}
    found = survey(*find_files(tmp_path, "claims", [ClaimPart(**part)]))
    doubts = [(problem.setting, problem.column) for problem in found.problems]
    assert doubts == [("encoding", "Ort"), ("decimal", "Betrag"), ("day_first", "Datum")]
    found = survey(*find_files(tmp_path, "claims", [ClaimPart(**part, encoding="cp1252", decimal=",", day_first=True)]))
    assert (found.format, found.separator, found.header_row, found.problems) == ("delimited text", ";", 2, [])
    readings = ["text", "text", "date, day first", "number, decimal comma", "not read"]
    assert [one.reading for one in found.columns] == readings and found.columns[-1].samples == ["Köln", "Bonn"]
    assert found.sample.to_pylist()[0] == {
        "claim_id": "1",
        "vehicle_id": "007",
        "date": date(2023, 4, 3),
        "amount": 1250,
    }


def test_a_survey_of_a_file_that_nothing_is_known_of(tmp_path):
    (tmp_path / "a.csv").write_text(BODY)
    found = survey(*find_files(tmp_path, "pings", [PingPart(path="a.csv")]))
    assert found.headerless and [problem.setting for problem in found.problems] == ["header_rows", "columns"]
    assert [one.kind for one in found.columns] == ["id", "time", "number", "number"]
    (tmp_path / "a.xlsx").write_text(BODY)
    assert "cannot be read" in survey(*find_files(tmp_path, "x", [Part(path="a.xlsx")])).problems[0].text
