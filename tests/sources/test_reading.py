"""A file as users really save it gives the clean file's rows, or a message that names the cause."""

import bz2
import gzip
import zipfile
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.config.sources import ClaimPart, Part, RegionalPart
from fleetrisk.errors import InputError
from fleetrisk.sources import Reason, find_files
from fleetrisk.sources.listing import listing
from loading import CLEAN, ROWS, column, load

FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n , , , \n"),
    "a title": "Fleet export; May, 2023\nmade by,dispatch,,\n\n" + CLEAN,
    "header case and spacing": CLEAN.replace("vehicle_id,time", " Vehicle ID ,TIME"),
    "padded cells": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "a note of two lines": CLEAN.replace("lon\n", "lon,note\n").replace("5\n", '5,"a\nb"\n'),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_a_csv_file(tmp_path, form):
    assert load(tmp_path, FORMS[form]) == (ROWS, [])


def test_formats_and_encodings(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ZIP", "w") as archive:
        archive.writestr("inner.csv", CLEAN)
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "a.parquet", row_group_size=1)
    pq.write_table(
        pa.Table.from_pylist(ROWS), tmp_path / "hive.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    sheet = pd.DataFrame(ROWS).assign(time=lambda rows: rows.time.dt.tz_convert("America/Chicago").dt.tz_localize(None))
    sheet.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    for name in ("a.ZIP", "a.parquet", "hive.parquet", "a.xlsx"):
        assert load(tmp_path, name=name)[0] == ROWS, name
    assert load(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz")[0] == ROWS
    assert load(tmp_path, pa.compress(CLEAN.encode(), "zstd", asbytes=True), "a.csv.zst")[0] == ROWS
    assert load(tmp_path, bz2.compress(CLEAN.encode()), "a.csv.bz2")[0] == ROWS
    assert load(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16")[0] == ROWS
    chinese = CLEAN.replace("vehicle_id", "车牌").encode("gbk")
    assert load(tmp_path, chinese, encoding="GBK", columns={"vehicle_id": "车牌"})[0] == ROWS


@pytest.mark.parametrize("content", ["", "\n", "vehicle_id,time,lat,lon", "vehicle_id,time,lat,lon\n\n"])
def test_a_quiet_days_file(tmp_path, content):
    assert load(tmp_path, content) == ([], [])


@pytest.mark.parametrize(
    "spelling",
    [
        "2023-05-13T21:30:00",
        "2023-05-13 21:30",
        "2023-05-14T02:30:00Z",
        "2023-05-14 02:30:00.000000000 UTC",
        "2023-05-14 10:30:00 +0800",
        "2023-05-13T21:30:00-05:00",
        "2023/05/13 21:30:00",
        "13/05/2023 21:30",
        "13.05.2023, 21:30:00",
        "5/13/23 9:30 PM",
        "13-May-2023 21:30",
        "May 13, 2023 9:30:00 pm",
        "1684031400",
        "1684031400000",
        "1684031400000000",
        "45059.895833333336",
        "20230513213000",
        "202305132130",
    ],
)
def test_spellings_of_a_time(tmp_path, spelling):
    expected = datetime(2023, 5, 14, 2, 30, tzinfo=UTC)
    assert column(tmp_path, "time", [spelling]) == [expected]
    assert column(tmp_path, "time", ["2023-05-13 21:30:00", spelling, "soon", ""]) == [expected, expected, None]
    assert column(tmp_path, "date", [spelling]) == [date(2023, 5, 13)]


@pytest.mark.parametrize(
    "spelling", ["2023-02-30", "2023-05", "2023", "May 2023", "13/13/2023", "2023-05-13 25:00", "2023-05-13 09:00 CEST"]
)
def test_what_is_no_time_is_refused(tmp_path, spelling):
    assert column(tmp_path, "date", ["9999-12-31", spelling]) == [date(9999, 12, 31)]


def test_day_or_month_first_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"file.csv: column 'x': '03/04/2023' .* set `day_first`"):
        column(tmp_path, "date", ["03/04/2023"])
    assert column(tmp_path, "date", ["03/04/2023"], day_first=False) == [date(2023, 3, 4)]
    assert column(tmp_path, "date", ["03/04/2023", "25/04/2023"])[0] == date(2023, 4, 3)
    assert column(tmp_path, "date", ["23-04-03"], time_format="%y-%m-%d") == [date(2023, 4, 3)]
    claims = "claim_id,vehicle_id,date,report_date\n1,A,03/04/2023,03/20/2023\n"
    assert load(tmp_path, claims, part=ClaimPart)[0][0]["date"] == date(2023, 3, 4)


def test_a_short_year_could_come_first(tmp_path):
    with pytest.raises(InputError, match="may start with the year"):
        column(tmp_path, "date", ["23/04/05", "23/11/28"])
    assert column(tmp_path, "date", ["23/04/05"], day_first=True) == [date(2005, 4, 23)]


def test_times_in_utc_without_an_offset(tmp_path):
    content = CLEAN.replace("09:00", "14:00").replace("13 21:30", "14 02:30")
    assert load(tmp_path, content, timezone="UTC")[0] == ROWS
    assert load(tmp_path, content.replace("time", "Time (UTC)"), columns={"time": "time_utc"})[0] == ROWS
    assert load(tmp_path, content.replace(",35", "Z,35"), time_format="%Y-%m-%d %H:%M:%SZ")[0] == ROWS


def test_dates_at_midnight_utc_open_ended_and_in_the_future(tmp_path):
    assert column(tmp_path, "date", ["2023-05-02T00:00:00.000Z"]) == [date(2023, 5, 2)]
    assert column(tmp_path, "date", ["20230502", "99991231"])[1].year > 2100
    assert column(tmp_path, "date", ["31/12/9999"], time_format="%d/%m/%Y") == [date(9999, 12, 31)]
    assert column(tmp_path, "date", ["1900-01-01"], missing=["1900-01-01"]) == [None]
    claims = "claim_id,vehicle_id,date\n1,99,2023-05-02\n2,A,2132-05-02\n"
    rows, rejects = load(tmp_path, claims, part=ClaimPart, missing=[99])
    assert ([row["vehicle_id"] for row in rows], rejects[0]["reason"]) == (["99"], "date in the future")


def test_an_amount_is_never_off_by_a_thousand(tmp_path):
    header = ["claim_id", "vehicle_id", "date", "vehicle_damage", "bodily_injury"]
    german = "\t".join(header) + "\n1\tA\t2023-05-02\t12.500\t1.234,56\n"
    assert load(tmp_path, german, part=ClaimPart)[0][0]["vehicle_damage"] == 12_500
    with pytest.raises(InputError, match="set `decimal`"):
        load(tmp_path, ",".join(header) + "\n1,A,2023-05-02,12.500 €,0\n", part=ClaimPart)
    pd.DataFrame([[1, "A", "2023-05-02", 12.345, 0]], columns=header).to_excel(tmp_path / "a.xlsx", index=False)
    for decimal in (None, ","):
        assert load(tmp_path, name="a.xlsx", part=ClaimPart, decimal=decimal)[0][0]["vehicle_damage"] == 12.345


def test_what_would_lose_or_repeat_rows_unseen_is_refused(tmp_path):
    sheet = pd.DataFrame(ROWS).astype(str)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        sheet.to_excel(book, sheet_name="2022")
        sheet.assign(speed=1).to_excel(book, sheet_name="2023")
    with pytest.raises(InputError, match="sheets 2022, 2023: set `sheet`"):
        load(tmp_path, name="a.xlsx")
    with pytest.raises(InputError, match="a spreadsheet has rounded"):
        load(tmp_path, CLEAN.replace("007", "8.60E+14"))
    write_deltalake(tmp_path / "table", pa.Table.from_pylist(ROWS))
    with pytest.raises(InputError, match="is a Delta table"):
        load(tmp_path, name="table/*.parquet")


def test_a_title_with_commas_is_no_header(tmp_path):
    assert load(tmp_path, "Crashes by region, 2023, provisional\na,b,c,d\n1,2,3,4\n", part=Part)[0] == [
        {"a": 1, "b": 2, "c": 3, "d": 4}
    ]


def test_a_wall_clock_time_that_names_no_one_instant_is_refused(tmp_path):
    times = ["2023-11-05 00:30", "2023-11-05 01:30", "2023-11-05 01:30-06:00", "2023-03-12 02:30"]
    assert [time.hour for time in column(tmp_path, "time", times)] == [5, 7]


@pytest.mark.parametrize(
    ("values", "separator"),
    [
        (["1,234.5", "2,000"], "|"),
        (["1.234,5", "2.000"], ";"),
        (["$1,234.50", " 2000 "], "|"),
        (["1 234,50 €", "2e3"], ";"),
    ],
)
def test_spellings_of_a_number(tmp_path, values, separator):
    assert column(tmp_path, "number", values, separator) == [1234.5, 2000]


def test_negatives_and_full_width_digits(tmp_path):
    written = ["(12.5)", "12.5-", "-$12.50", "\N{MINUS SIGN}\uff11\uff12.5", "n/a", "1$2"]
    assert column(tmp_path, "number", written) == [-12.5] * 4 + [None]


@pytest.mark.parametrize(("value", "separator"), [("1,234", "|"), ("1.234", ";")])
def test_a_mark_that_could_be_either_is_never_guessed(tmp_path, value, separator):
    with pytest.raises(InputError, match="set `decimal`"):
        column(tmp_path, "number", [value], separator)
    assert column(tmp_path, "number", [value], separator, decimal=value[1]) == [1.234]


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5), st.booleans())
def test_any_amount_survives_either_convention(tmp_path_factory, cents, continental):
    written = [f"{amount / 100:,.2f}" for amount in cents]
    written = [text.translate(str.maketrans(",.", ".,")) for text in written] if continental else written
    assert column(tmp_path_factory.mktemp("n"), "number", written) == [amount / 100 for amount in cents]


def test_units_and_missing_codes(tmp_path):
    content = (
        "vehicle_id,time,lat,lon,v,load\nA,2023-05-13 09:00,35000000,-97000000,10,-9\nA,2023-05-13 09:01,1,1,?,2\n"
    )
    units = {"lat": "micro-degrees", "lon": "micro-degrees", "speed": "MPH", "load": "tonnes"}
    rows, _ = load(tmp_path, content, columns={"speed": "V"}, units=units, missing=["?", -9])
    assert [(row["speed"], row["load"]) for row in rows] == [(16.09344, None), (None, 2000)]
    assert rows[0]["lat"] == 35


def test_refused_rows_say_why(tmp_path):
    bad = "A,soon,1,1\nA,2023-05-13 09:00,north,1\n,2023-05-13 09:00,1,1\nA,2023-05-13 09:00,,1\nA,2023-05-13 09:00\n"
    rows, rejects = load(tmp_path, CLEAN + bad + CLEAN.split("\n", 1)[1] * 3)
    assert rows == ROWS * 4
    assert {(row["reason"], row["column"], row["value"]) for row in rejects} == {
        (Reason.TIME.text, "time", "soon"),
        (Reason.NUMBER.text, "lat", "north"),
        (Reason.MISSING.text, "vehicle_id", None),
        (Reason.NO_FIX.text, "lat", None),
        (Reason.MALFORMED.text, None, "A,2023-05-13 09:00"),
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.replace("lat", "latitude"), "a.csv: there is no column 'lat'.*did you mean 'latitude'"),
        ("a.csv", CLEAN.replace("lon", "LAT"), "2 columns are named 'lat'"),
        ("a.csv", CLEAN.replace("B 2", "Müller").encode("cp1252"), "set `encoding`"),
        ("a.csv", CLEAN.encode("utf-16"), "set `encoding`"),
        ("a.csv", CLEAN.replace("007", '"007'), "quote is opened and not closed"),
        ("a.csv", CLEAN.replace("\n", ",x\n").replace("5,x", '5,"x', 1), "quote is opened and not closed"),
        (
            "a.csv",
            CLEAN + "A,soon,1,1\n" * 30,
            "30 of 32 rows are refused.*'soon' in a.csv, column 'time'.*time_format",
        ),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "a.csv.gz: cannot be read"),
        ("a.parquet", CLEAN, "a.parquet: cannot be read"),
        ("a.xlsx", CLEAN, "a.xlsx: cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


def test_other_columns_are_typed_by_all_their_values(tmp_path):
    content = (
        "Region,Income ($),Share,Code,Index,Name\n01001,52000,0.5,007,201706E012894,None\n2,NA,1,12,2017010001708,x\n"
    )
    assert load(tmp_path, content, part=RegionalPart)[0][0] == {
        "region": "01001",
        "income": 52000,
        "share": 0.5,
        "code": "007",
        "index": "201706E012894",
        "name": "None",
    }


def test_a_number_column_with_a_few_words_does_not_turn_to_text_unasked(tmp_path):
    content = "region,income\n" + "".join(f"{at},{at * 100}\n" for at in range(1, 20)) + "20,(X)\n"
    with pytest.raises(InputError, match=r"'income' \('\(X\)'\).*`missing`"):
        load(tmp_path, content, part=RegionalPart)
    assert load(tmp_path, content, part=RegionalPart, missing=["(X)"])[0][-1]["income"] is None
    assert load(tmp_path, content, part=RegionalPart, text=["Income"])[0][0]["income"] == "100"


def test_finding_files(tmp_path):
    folder = tmp_path / "fleet [2023]"
    (folder / "pings/_temporary").mkdir(parents=True)
    for name in ("a.csv", "b[1].csv", "_SUCCESS", ".a.csv.crc", "~$b.xlsx", "_temporary/c.csv"):
        (folder / "pings" / name).touch()
    for pattern in ("pings", "pings/*", "pings/**/*.csv"):
        assert [file.path.name for file in listing(folder, pattern)] == ["a.csv", "b[1].csv"]
    assert [file.path.name for file in listing(folder, "pings/b[1].csv")] == ["b[1].csv"]
    with pytest.raises(InputError, match="no file matches"):
        find_files(folder, "pings", [Part(path="*.parquet")])
    with pytest.raises(InputError, match="two parts match"):
        find_files(folder, "pings", [Part(path="pings/a*"), Part(path="pings")])
