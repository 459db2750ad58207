"""Files that a default or a library's guess would read wrongly without a word."""

import io
import json
import unicodedata
import uuid
from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fleetrisk.config.sources import ClaimPart, Part, PingPart, TripPart, VehiclePart
from fleetrisk.errors import InputError
from fleetrisk.sources import find_files, survey
from fleetrisk.sources.formats import parsing
from fleetrisk.sources.labels import zone_of
from loading import CLEAN, ROWS, column, load

APRIL = [date(2023, 4, 3), date(2023, 4, 13)]
CLAIM = ["claim_id", "vehicle_id", "date", "amount"]
TRIP = {"vehicle_id": "a", "start_time": datetime(2023, 1, 1, 10), "end_time": datetime(2023, 1, 3), "distance": 50}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_BYTES", 200)


def workbook(*rows):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet, formats = book.add_worksheet(), {date: "dd/mm/yyyy", datetime: "dd/mm/yyyy hh:mm", timedelta: "[h]:mm"}
        for at, row in enumerate(rows):
            for place, cell in enumerate(row):
                sheet.write(at, place, cell, book.add_format({"num_format": formats.get(type(cell), "General")}))
    return file.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def values(loaded, name):
    rows, rejects = loaded
    assert not rejects
    return [row[name] for row in rows]


@pytest.mark.parametrize("form", ["%a %d/%m/%Y", "%A, %d/%m/%Y", "%d/%m/%Y (%a)", "%d.%m.%Y.", "'%d/%m/%Y"])
def test_marks_around_a_date_leave_its_order_alone(tmp_path, form):
    assert column(tmp_path, "date", [day.strftime(form) for day in APRIL]) == APRIL
    assert column(tmp_path, "date", [APRIL[0].strftime(form)], day_first=True) == APRIL[:1]
    assert column(tmp_path, "date", [APRIL[0].strftime(form)], day_first=False) == [date(2023, 3, 4)]


@pytest.mark.parametrize("text", ["Mon 03/04/2023", "030423 10:10:10", "03/04-2023", "lun. 03/04/2023", "2023/13/04"])
def test_no_order_is_guessed(tmp_path, text):
    with pytest.raises(InputError, match=r"day_first|time_format"):
        column(tmp_path, "date", [text])


@pytest.mark.parametrize("text", ["2023年4月3日", "2023/4/3", "2023. 4. 3.", "03APR2023", "Mon, April 3rd, 2023"])
def test_dates_whose_order_is_plain(tmp_path, text):
    assert column(tmp_path, "date", [text]) == APRIL[:1]


@pytest.mark.parametrize("later", ["2023-01-01", ""])
def test_later_rows_with_no_such_date_settle_no_order(tmp_path, small_blocks, later):
    with pytest.raises(InputError, match="may have the day or the month first"):
        column(tmp_path, "date", ["03/04/2023"] * 30 + [later] * 200)


def test_a_spelling_that_changes_late_in_a_file(tmp_path, small_blocks):
    dates = ["13/04/2023"] * 100 + ["04/03/2023"] * 30 + ["04/13/2023"]
    with pytest.raises(InputError, match="'04/13/2023' has the month first"):
        column(tmp_path, "date", dates)
    assert len(column(tmp_path, "date", dates, day_first=True)) == 130
    numbers = ["1.250"] * 100 + ["12,5"]
    with pytest.raises(InputError, match=r"column 'x'.*`decimal`"):
        column(tmp_path, "number", numbers)
    assert column(tmp_path, "number", numbers, decimal=",") == [1250] * 100 + [12.5]


def test_dates_that_a_spreadsheet_has_swapped(tmp_path):
    def dates(*cells, **settings):
        content = workbook(CLAIM, *([at, 1, cell, 5] for at, cell in enumerate(cells)))
        return values(load(tmp_path, content, "a.xlsx", ClaimPart, **settings), "date")

    with pytest.raises(InputError, match=r"column 'date'.*swapped day and month"):
        dates(date(2023, 3, 4), "13/04/2023")
    assert dates(*APRIL, "13/04/2023") == dates(*APRIL, "13/04/2023", time_format="%d/%m/%Y") == [*APRIL, APRIL[1]]


def test_amounts_as_accountants_write_them(tmp_path):
    amounts = [" $-   ", "$1,200.50 ", "1,23,456.00", "12,34,56,789", "R$ 12.50"]
    assert column(tmp_path, "number", amounts) == [0, 1200.5, 123_456, 123_456_789, 12.5]
    with pytest.raises(InputError, match=r"column 'amount': amounts are in \$ and €"):
        load(tmp_path, ",".join(CLAIM) + "\n1,a,2023-01-01,$5\n2,a,2023-01-01,€5\n", part=ClaimPart)


def test_an_id_is_the_same_in_any_unicode_form(tmp_path):
    forms = ["Mü 1", unicodedata.normalize("NFD", "Mü 1"), "\u200bMü 1", "\ufeffMü\u00a01\u00a0"]
    assert column(tmp_path, "id", [*forms, "№²"]) == ["Mü 1"] * 4 + ["№²"]


def test_ids_in_the_types_of_databases(tmp_path):
    def ids(cells):
        return values(load(tmp_path, parquet(vehicle_id=cells), "a.parquet", VehiclePart), "vehicle_id")

    assert ids(pa.array([7, 100]).cast(pa.decimal128(38, 10))) == ids(pa.array([7, 100], pa.float32())) == ["7", "100"]
    assert ids(pa.array([uuid.UUID(int=2**127).bytes], pa.uuid())) == ["80000000-0000-0000-0000-000000000000"]
    assert ids([356938035643809.0]) == ["356938035643809"]
    for rounded in (pa.array([123456789.0], pa.float32()), [89014103211118510720.0]):
        with pytest.raises(InputError, match="export the column as text"):
            ids(rounded)
    with pytest.raises(InputError, match="export the column as text"):
        load(tmp_path, workbook(["vehicle_id"], [4000123412341230.0]), "a.xlsx", VehiclePart)


def test_codes_with_an_e_are_no_numbers(tmp_path):
    assert load(tmp_path, "a,b\n1E5,1E+05\n20,2e3\n", part=Part)[0] == [{"a": "1E5", "b": 1e5}, {"a": "20", "b": 2000}]


def test_a_length_of_time_on_a_clock(tmp_path):
    def seconds(content, name, **settings):
        return values(load(tmp_path, content, name, TripPart, **settings), "driving_time")

    header, lengths = [*TRIP, "driving_time"], [timedelta(hours=1.5), timedelta(hours=26)]
    cells = ["01:30:00", "26:00:00", "1.02:00:00", "90"]
    text = "\n".join(",".join(map(str, row)) for row in (header, *([*TRIP.values(), cell] for cell in cells)))
    assert seconds(text, "a.csv", units={"driving_time": "min"}) == [5400, 93_600, 93_600, 5400]
    assert seconds(workbook(header, *([*TRIP.values(), one] for one in lengths)), "a.xlsx") == [5400, 93_600]
    trips = {name: [value] * 2 for name, value in TRIP.items()}
    assert seconds(parquet(**trips, driving_time=lengths), "a.parquet") == [5400, 93_600]
    assert seconds(parquet(**trips, driving_time=[time(1, 30), None]), "a.parquet") == [5400, None]


def test_a_default_unit_gives_way_to_the_header_and_to_a_like_column(tmp_path):
    content = "vehicle_id,time,lat,lon,Speed (mph),speed_limit\na,2023-05-13 09:00:00,35.25,-97.5,50,60\n"
    columns = {"speed": "Speed (mph)"}
    with pytest.raises(InputError, match=r"units: \{speed: mph\}"):
        load(tmp_path, content, columns=columns)
    with pytest.raises(InputError, match=r"units: \{speed_limit: mph\}"):
        load(tmp_path, content, columns=columns, units={"speed": "mph"})
    [row], _ = load(tmp_path, content, columns=columns, units={"speed": "mph", "speed_limit": "km/h"})
    assert (row["speed"], row["speed_limit"]) == (50 * 1.609344, 60)
    [file] = find_files(tmp_path, "pings", [PingPart(path="file.csv", columns=columns)])
    assert [problem.column for problem in survey(file).problems] == ["Speed (mph)", "speed_limit"]


@pytest.mark.parametrize("header", ["TimestampUTC", "event_utc_time", "UTCTime", "gpstimeutc", "Time (GMT+00:00)"])
def test_a_header_that_says_utc(tmp_path, header):
    rows, _ = load(tmp_path, CLEAN.replace("time", header), columns={"time": header})
    assert rows[0]["time"] == datetime(2023, 5, 13, 9, tzinfo=UTC)


def test_a_header_that_names_an_offset():
    assert zone_of("Time (UTC+8)", "Asia/Shanghai") == zone_of("mgmt_time", "Asia/Shanghai") == "Asia/Shanghai"
    for header in ("Time (UTC+8)", "Time (GMT-05:00)"):
        with pytest.raises(InputError, match="set `timezone`"):
            zone_of(header, "America/Chicago")


def test_files_that_were_joined_with_their_headers(tmp_path):
    assert load(tmp_path, CLEAN + "\ufeff" + CLEAN.replace("\n", "\r\n")) == (ROWS * 2, [])
    assert load(tmp_path, '"a","b"\n1,2\n"a","b"\n3,4\n', part=Part) == ([{"a": 1, "b": 2}, {"a": 3, "b": 4}], [])
    assert [one["row"] for one in load(tmp_path, CLEAN * 2 + "a,b,1,1\n")[1]] == [7]


def test_totals_above_empty_rows(tmp_path):
    rows, [total] = load(tmp_path, "a,b\n1,2\n2,3\nTotal,5\n,\n\n,\n", part=Part)
    assert rows == [{"a": 1, "b": 2}, {"a": 2, "b": 3}] and (total["value"], total["row"]) == ("Total,5", 4)


@pytest.mark.parametrize("indent", [None, 2])
def test_records_within_an_answer(tmp_path, indent):
    def ids(answer):
        return values(load(tmp_path, json.dumps(answer, indent=indent), "a.json", VehiclePart), "vehicle_id")

    assert ids({"data": [{"vehicle_id": "007"}, {"vehicle_id": 8}], "errors": [], "page": {"n": 1}}) == ["007", "8"]
    assert ids({"data": [], "page": 1}) == []


def test_a_record_with_a_list_is_no_answer(tmp_path):
    record = json.dumps({"vehicle_id": "a", "sensors": [{"kind": "fuel"}]})
    assert values(load(tmp_path, record, "a.json", VehiclePart), "vehicle_id") == ["a"]
    with pytest.raises(InputError, match="one record a line"):
        load(tmp_path, '{"data": [{"vehicle_id": 1}]}\n' * 2, "a.json", VehiclePart)


def test_a_trip_with_one_date_may_end_after_midnight(tmp_path):
    content = "vehicle_id,day,from,to,distance\na,2023-03-11,09:00,10:00,5\na,2023-03-11,23:30,04:00,5\n"
    columns = {"start_time": ["day", "from"], "end_time": ["day", "to"]}
    ends = values(load(tmp_path, content, part=TripPart, columns=columns), "end_time")
    # Chicago's clocks go forward that night.
    assert ends == [datetime(2023, 3, 11, 16, tzinfo=UTC), datetime(2023, 3, 12, 9, tzinfo=UTC)]


def test_bytes_in_a_table(tmp_path):
    content = parquet(town=pa.array([b"Bonn"], pa.large_binary()), geometry=[b"\x01\xff"])
    with pytest.raises(InputError, match=r"columns: \{geometry: null\}"):
        load(tmp_path, content, "a.parquet", Part)
    assert load(tmp_path, content, "a.parquet", Part, columns={"geometry": None}) == ([{"town": "Bonn"}], [])


@pytest.mark.parametrize("when", [1_680_000_001, 45_000.4, 20_230_403])
def test_times_that_32_bits_have_rounded_are_refused(tmp_path, when):
    content = parquet(vehicle_id=["a"], time=pa.array([float(when)], pa.float32()), lat=[35.0], lon=[-97.0])
    with pytest.raises(InputError, match="32-bit float"):
        load(tmp_path, content, "a.parquet")
