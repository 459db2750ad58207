"""A proposed config is judged by what it loads as, against files whose meaning is known."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import fleetrisk
from fleetrisk.cli import main
from fleetrisk.config.yaml_text import read_yaml
from fleetrisk.errors import InputError
from fleetrisk.intake.patterns import globs, sort_out
from fleetrisk.intake.proposal import Setting, yaml_lines
from fleetrisk.sources.listing import listing
from loading import load
from traces import ZONE, Trace, write_bands

PINGS = Trace().drive(60, 70).drive(30, 40).pings
CLAIMS = pd.DataFrame({"Claim No": ["c1", "c2"], "Plate": "A", "Paid (EUR)": [10, 2000]})
CLAIMS["Date of loss"] = ["2023-06-01", "2023-12-01"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def proposed(*files, **options):
    return yaml.safe_load(fleetrisk.init(files or ".", timezone=ZONE, **options).text)


def test_a_folder_becomes_a_config_that_checks(capsys):
    Path("gps").mkdir()
    for day in ("02", "03"):
        pings = Trace(start=f"2023-05-{day} 09:00").drive(60, 70).pings.assign(speed=lambda rows: rows.speed / 3.6)
        pings.set_axis(["Plate", "gpsTime", "Latitude", "LNG", "Speed"], axis=1).to_csv(
            f"gps/2023-05-{day}.csv", sep=";"
        )
    with pd.ExcelWriter("book.xlsx") as book:
        CLAIMS.to_excel(book, sheet_name="Losses", index=False)
        pd.DataFrame({"Reg No": ["A"], "Payload (t)": 3, "FIPS": "01001"}).to_excel(
            book, sheet_name="Vans", index=False
        )
    pd.DataFrame({"GEO_ID": ["0500000US01001"], "income": 5}).to_csv("acs.csv", index=False)
    write_bands(Path("areas.json"), [(-1, 100, {"STATEFP": "01", "GEOID": "01001", "NAME": "a"})])
    Path("README.txt").write_text("no table")

    assert main(["init", ".", "--timezone", ZONE, "--to", "conf/fleet.yaml"]) == 0
    config = fleetrisk.load_config("conf/fleet.yaml")
    [pings], [claims], [vehicles] = config.sources.pings, config.sources.claims, config.sources.vehicles
    assert (pings.path, pings.units) == ("../gps/*.csv", {"speed": "m/s"})
    assert pings.columns == {"vehicle_id": "Plate", "time": "gpsTime", "lat": "Latitude", "lon": "LNG"}
    assert (claims.sheet, claims.currency, claims.columns["amount"]) == ("Losses", "EUR", "Paid (EUR)")
    assert (vehicles.sheet, vehicles.units, vehicles.columns["region"]) == ("Vans", {"capacity": "tonnes"}, "FIPS")
    assert config.sources.census[0].columns == {"region": "GEO_ID"}
    assert config.sources.regions[0].levels == {"province": "STATEFP", "county": "GEOID"}
    assert config.scores_a_fleet
    assert main(["check", "conf/fleet.yaml"]) == 0
    assert "number in m/s" in capsys.readouterr().out


@pytest.mark.parametrize(("unit", "kmh"), {"km/h": 1, "mph": 1.609344, "knots": 1.852, "m/s": 3.6}.items())
def test_positions_tell_the_unit_of_speed(unit, kmh):
    PINGS.assign(speed=PINGS.speed / kmh).to_csv("a.csv")
    assert proposed()["sources"]["pings"]["units"] == {"speed": unit}


def test_what_the_files_do_not_tell_is_asked_and_the_config_waits_for_it(capsys):
    rows = PINGS.rename(columns={"speed": "Speed (mph)"}).assign(cargo=900, plate="x", vin="y", load_state="half")
    rows.drop(columns="vehicle_id").assign(time=PINGS.time.dt.strftime("%d/%m/%Y %H:%M")).to_csv("a.csv")
    asked = fleetrisk.init("a.csv").questions
    own = ("columns.vehicle_id", "units.speed", "units.load", "day_first")
    assert asked.keys() >= {"timezone", "sources.pings.load_states.empty", *(f"sources.pings.{key}" for key in own)}
    assert main(["init", "a.csv"]) == 0
    Path("fleet.yaml").write_text(capsys.readouterr().out)
    assert main(["check", "fleet.yaml"]) == 2
    said = capsys.readouterr().err
    assert all(name in said for name in asked)


def test_a_header_that_the_positions_contradict_is_not_believed():
    PINGS.rename(columns={"speed": "speed_mph"}).to_csv("a.csv")
    assert "show km/h" in fleetrisk.init("a.csv").questions["sources.pings.units.speed"]


def test_one_file_settles_the_order_of_day_and_month_for_the_others():
    for day in ("02", "13"):
        PINGS.assign(Date=f"{day}/05/2023", time=PINGS.time.dt.strftime("%H:%M:%S")).to_csv(f"{day}.csv")
    pings = proposed()["sources"]["pings"]
    assert (pings["day_first"], pings["columns"]) == (True, {"time": ["Date", "time"]})


def test_files_without_a_header_or_a_vehicle():
    for cab in ("ab", "ac"):
        rows = PINGS.assign(time=PINGS.time.dt.as_unit("s").astype("int64"))[["lon", "lat", "time"]]
        rows.to_csv(f"cab_{cab}.txt", sep=" ", header=False, index=False, float_format="%.5f")
    assert proposed()["sources"]["pings"] == {
        "path": "cab_*.txt",
        "header_rows": 0,
        "from_path": "cab_{vehicle_id}.txt",
        "columns": {"time": "column_3", "lat": "column_2", "lon": "column_1"},
    }
    rows.assign(lon=8.5).to_csv("either.txt", sep=" ", header=False, index=False, float_format="%.5f")
    assert "sources.pings.columns.lat" in fleetrisk.init("either.txt").questions


def test_an_encoding_is_asked_for_and_then_used():
    PINGS.set_axis(["车牌号", "定位时间", "纬度", "经度", "速度"], axis=1).to_csv("a.csv", encoding="gbk", index=False)
    assert any(name.endswith(".encoding") for name in fleetrisk.init("a.csv").questions)
    pings = proposed(encoding="gbk")["sources"]["pings"]
    assert (pings["encoding"], pings["columns"]["lon"], pings["units"]) == ("gbk", "经度", {"speed": "km/h"})


def test_a_vendor_s_trips_in_metres():
    trip = {"deviceId": 7, "deviceName": "van", "startTime": "2023-05-02T09:00:00Z", "endTime": "2023-05-02T10:00:00Z"}
    Path("report.json").write_text(json.dumps([trip | {"distance": 51234.5, "startLat": 35.1, "startLon": -97.2}]))
    trips = proposed()["sources"]["trips"]
    assert (trips["units"], trips["columns"]["vehicle_id"]) == ({"distance": "m"}, "deviceId")


def test_words_for_severity_are_put_in_order_and_codes_are_not():
    people = pd.DataFrame({"Crash ID": [1, 1, 2], "Injury": ["Serious", "No injury", "Fatal"], "age": [1, 2, 3]})
    people.to_csv("2020 people.csv", index=False)
    study = proposed()["study"]
    assert (study["levels"], study["group"]) == (["No injury", "Serious", "Fatal"], "crash_id")
    assert study["query"] == "SELECT * FROM `2020_people`"
    people.assign(Injury=[1, 2, 3]).to_csv("2020 people.csv", index=False)
    assert list(fleetrisk.init(".").questions) == ["study.levels"]


def test_a_file_that_is_not_recognised_is_named_and_can_be_told():
    PINGS.to_csv("a.csv")
    CLAIMS.set_axis(["Nr", "Kennzeichen", "Betrag", "Tag"], axis=1).to_csv("b.csv", index=False)
    [left_out] = fleetrisk.init(".").left_out
    assert left_out.startswith("b.csv")
    assert "Kennzeichen" in fleetrisk.init([".", "claims=b.csv"]).questions["sources.claims.columns.vehicle_id"]


def test_no_config_is_overwritten_and_bad_arguments_are_named():
    PINGS.to_csv("a.csv")
    Path("fleet.yaml").write_text("mine")
    Path("empty.csv").touch()
    assert main(["init", "a.csv", "--to", "fleet.yaml"]) == 2
    assert Path("fleet.yaml").read_text() == "mine"
    for file, zone, message in (("b.csv", None, "no file"), ("a.csv", "Chicago", "zone"), ("empty.csv", None, "none")):
        with pytest.raises(InputError, match=message):
            fleetrisk.init(file, timezone=zone)


@given(st.text() | st.sampled_from(["no", "1e5", "007", "*a", "a: b", "~", "null", "a #b", "\u2028b: 1", "\x85"]))
def test_any_text_stays_text_as_a_key_a_value_and_a_comment(tmp_path_factory, text):
    block = {"a": Setting([{f"{text[:20]}k": Setting(text, text * 9)}, {"b": Setting([text], text)}], text)}
    (path := tmp_path_factory.getbasetemp() / "any.yaml").write_text("\n".join(yaml_lines(block)), encoding="utf-8")
    assert read_yaml(path) == yaml.safe_load(path.read_bytes()) == {"a": [{f"{text[:20]}k": text}, {"b": [text]}]}


@given(
    st.dictionaries(st.from_regex(r"([ab]/)?[ab12\[*][ab12_-]{0,3}\.csv", fullmatch=True), st.booleans(), min_size=1)
)
def test_globs_match_the_chosen_files_and_no_other(tmp_path_factory, files):
    folder, chosen = tmp_path_factory.mktemp("globs"), sorted(name for name in files if files[name])
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    matched = [file.path for pattern in (globs(folder, chosen) if chosen else ()) for file in listing(folder, pattern)]
    assert sorted(matched) == sorted(folder / name for name in chosen)


def test_the_day_on_which_a_feed_changed_is_found_by_opening_few_files():
    days, opened = [f"{day:05}" for day in range(20_000)], []
    groups = sort_out(days, lambda day: opened.append(day) or day < "12345")
    assert (groups[True], groups[False]) == (days[:12345], days[12345:])
    assert len(opened) < 40


@pytest.mark.parametrize(
    ("folder", "units"),
    [
        ("us-long-haul-trucks", ["mph"]),
        ("austin-buses", ["mph", "m/s"]),
        ("sf-cabs", [None]),
        ("jersey-*/*.gz", [None]),
    ],
)
def test_real_fleets_need_only_their_time_zone(shared, folder, units):
    fleetrisk.init(shared / "data/telematics" / folder, "fleet.yaml", ZONE)
    config = fleetrisk.load_config("fleet.yaml")
    assert [part.units.get("speed") for part in config.sources.pings] == units
    assert fleetrisk.check(config).problems == []


@pytest.mark.parametrize("name", ["trips.csv", "trips.parquet"])
def test_trips_whose_lengths_carry_their_unit(name):
    starts = pd.date_range("2023-05-02 09:00", periods=3, freq="D")
    trips = pd.DataFrame({"Plate": "A", "Start": starts, "End": starts + pd.Timedelta(hours=2), "Distance (mi)": 50})
    trips["Driving time"] = pd.Timedelta(minutes=90)
    (trips.to_csv if name.endswith("csv") else trips.to_parquet)(name, index=False)
    assert not fleetrisk.init(name, "fleet.yaml", ZONE).questions
    checked = fleetrisk.check(fleetrisk.load_config("fleet.yaml"))
    spans = {column.name: column.span for column in checked.parts[0].columns}
    assert not checked.problems and spans["driving_time"] == (5400, 5400) and round(spans["distance"][0]) == 80


def test_a_sheet_for_each_year_and_a_column_of_geometries():
    PINGS.assign(geometry=b"\x01\x01\xff\xc0").to_parquet("pings.parquet")
    with pd.ExcelWriter("book.xlsx") as book:
        for year in ("2022", "2023"):
            # Taken alone, the first sheet would be all immature.
            claims = CLAIMS.assign(**{"Claim No": CLAIMS["Claim No"] + year, "Date of loss": f"{year}-06-01"})
            claims.to_excel(book, sheet_name=year, index=False)
        pd.DataFrame({"Reg No": ["A"], "Payload (t)": 3}).to_excel(book, sheet_name="Vans", index=False)
    fleetrisk.init(".", "fleet.yaml", ZONE)
    config = fleetrisk.load_config("fleet.yaml")
    [claims] = config.sources.claims
    assert claims.sheet == ["2022", "2023"] and not fleetrisk.check(config).problems
    rows, _ = load(Path(), name="book.xlsx", part=type(claims), sheet=claims.sheet, columns=claims.columns)
    assert [row["claim_id"] for row in rows] == ["c12022", "c22022", "c12023", "c22023"]
