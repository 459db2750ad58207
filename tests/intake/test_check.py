"""What `check` foretells is compared with what the trip kernel then makes."""

import re
import subprocess
import sys

import pandas as pd
import pytest

import fleetrisk
from fleetrisk.cli import main
from fleetrisk.sources import Piece, Tally, find_files, read
from fleetrisk.telematics.catalogue import CONDITIONS, UNFAMILIAR
from fleetrisk.telematics.regions import find_layers
from fleetrisk.telematics.screening import screen
from traces import Trace, configure, make_trips, write_bands

PINGS = Trace().drive(60, 70).pings
CLAIM = {"claim_id": "c1", "vehicle_id": "A", "date": "2023-06-01", "amount": 10}


def checked(folder, tables, settings=None, **parts):
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    sources = {name: {"path": f"{name}.csv"} | parts.get(name, {}) for name in tables | parts}
    return fleetrisk.check(configure(folder, sources, **settings or {}))


@pytest.mark.parametrize(
    ("fields", "part", "rules", "levels"),
    [
        ({}, {}, {}, ()),
        ({"load": 500, "road_class": "lane"}, {}, {"road_limits_kmh": {"lane": 50}}, ("province",)),
        ({"load": 500, "speed_limit": 50}, {}, {"capacity_kg": 900}, ("county",)),
        ({"load_state": "empty", "road_class": "highway"}, {}, {"speed_limit_kmh": 50}, ("province", "city", "county")),
        ({"load_state": "a", "speed_limit": None}, {"load_states": {"overload": ["a"]}}, {}, ("city",)),
    ],
)
def test_the_null_ratios_are_those_that_the_kernel_leaves_null(tmp_path, fields, part, rules, levels):
    write_bands(tmp_path / "bands.json", [(-1, 30, {"name": "south"}), (30, 100, {"name": "north"})])
    regions = {"regions": {"path": "bands.json", "levels": dict.fromkeys(levels, "name")}} if levels else {}
    pings = PINGS.assign(**fields)
    result = checked(tmp_path, {"pings": pings}, {"rules": rules}, pings=part, **regions)
    layers = find_layers(tmp_path, fleetrisk.load_config(tmp_path / "fleet.yaml").sources.regions)
    trips, *_ = make_trips(tmp_path, pings.dropna(axis=1), layers=layers, part=part, **rules)
    null = {condition for condition in CONDITIONS if trips[f"{condition}_m"].isna().all()}
    null |= {UNFAMILIAR} if trips[["highway_m", "start_county"]].dropna().empty else set()
    assert {name for row in result.null_ratios for name in row["ratios"].split(", ")} == null
    assert result.problems == []


def test_each_column_is_shown_as_it_will_be_read(tmp_path):
    pings = PINGS.assign(speed=PINGS.speed / 3.6, note="x").rename(columns={"speed": "v"})
    [part] = checked(tmp_path, {"pings": pings}, pings={"columns": {"speed": "v"}, "units": {"speed": "m/s"}}).parts
    columns = {column.header: column for column in part.columns}
    assert (columns["v"].name, columns["v"].span) == ("speed", pytest.approx((0, 70)))
    assert (columns["note"].name, columns["vehicle_id"].distinct, part.sampled_rows) == (None, 1, 61)


def test_all_problems_come_at_once(tmp_path):
    tables = {
        "pings": PINGS.assign(speed=PINGS.speed / 3.6),
        "vehicles": [{"vehicle_id": "a", "age": 1}, {"vehicle_id": "a", "age": 2}],
        "claims": [CLAIM, CLAIM],
        "census": [{"region": "1", "income": 2}],
        "weather": [{"county": "1", "rain": 2}],
    }
    problems = "\n".join(checked(tmp_path, tables, regions={"levels": {"county": "name"}}).problems)
    for expected in (
        "`units: {speed: m/s}`",
        "vehicle_id 'a' has several rows",
        "claim_id 'c1' has 2 rows",
        "claims has 'A', vehicles has 'a'",
        "census joins on the vehicles' `region`",
        "no column 'region'",
        "sources.regions.path: no file matches",
    ):
        assert expected in problems
    assert "holds no rows" in checked(tmp_path, {"claims": pd.DataFrame(columns=list(CLAIM))}).problems[0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"lat": PINGS.lon, "lon": PINGS.lat}, "swapped"),
        ({"lat": 0, "lon": 0}, "no position fix"),
        ({"time": "2001-01-01 00:00"}, "`earliest`"),
        ({"time": "02/03/2023 10:00"}, "`day_first`"),
        ({"load_state": "half"}, "`load_states`"),
        ({"load": 9000}, "different units"),
    ],
)
def test_pings_that_would_stop_a_build(tmp_path, change, expected):
    tables = {"pings": PINGS.assign(**change), "vehicles": [{"vehicle_id": "A", "capacity": 10}]}
    assert expected in " ".join(checked(tmp_path, tables).problems)


def test_a_few_bad_rows_are_only_a_caution(tmp_path):
    result = checked(tmp_path, {"pings": PINGS.assign(lat=PINGS.lat.where(PINGS.index > 1, 99))})
    assert result.problems == []
    assert result.cautions[0].startswith("2 of 61 sampled rows are refused as position out of range")


@pytest.mark.parametrize(("first", "problems", "cautions"), [("2023-03-03", 0, 1), ("2023-03-04", 1, 0)])
def test_claims_that_are_too_recent_to_study(tmp_path, first, problems, cautions):
    claims = [CLAIM, CLAIM | {"claim_id": "c2", "date": first}]  # 90 and 89 days before
    result = checked(tmp_path, {"claims": claims}, {"study": {"kind": "loss_level"}})
    assert (len(result.problems), len(result.cautions)) == (problems, cautions)
    assert "immature_days" in (result.problems + result.cautions)[0]


def test_vehicles_in_other_zones_need_times_with_an_offset(tmp_path):
    vehicles = [{"vehicle_id": "A", "timezone": "america/denver"}]
    assert checked(tmp_path, {"pings": PINGS, "vehicles": vehicles}).problems == []
    [problem] = checked(
        tmp_path, {"pings": PINGS.assign(time=PINGS.time.dt.tz_localize(None)), "vehicles": vehicles}
    ).problems
    assert "timezone" in problem


def test_a_study_of_a_whole_table_is_checked_and_a_query_is_said_not_to_be(tmp_path):
    study = {"kind": "classifiers", "query": "select * from people", "target": "hurt", "levels": [0, 1]}
    people = {"people": {"Hurt": [0, 1, 9], "age": [1, 2, 3]}}
    missing, level = checked(tmp_path, people, {"study": study | {"exclude": ["aeg"]}}).problems
    assert "did you mean 'age'?" in missing
    assert level.startswith("hurt holds 9")
    result = checked(tmp_path, people, {"study": study | {"query": "select * from people where hurt < 9"}})
    assert (result.problems, result.cautions[0][:24]) == ([], "Not checked: study.query")


def test_a_catalogue_s_table_is_said_not_to_be_checked(tmp_path):
    result = fleetrisk.check(configure(tmp_path, {"pings": {"table": "fleet.pings"}}))
    assert (result.problems, result.null_ratios, result.cautions[0][:12]) == ([], None, "Not checked:")


def test_a_header_cannot_steer_the_terminal(tmp_path, capsys):
    checked(tmp_path, {"pings": PINGS.assign(**{"[red]\x1b[2J": 1})})
    assert main(["check", str(tmp_path / "fleet.yaml")]) == 0
    assert "[red]\\x1b[2J" in capsys.readouterr().out


def test_it_starts_no_engine_and_writes_nothing(tmp_path):
    checked(tmp_path, {"pings": PINGS, "claims": [CLAIM]})
    before = set(tmp_path.iterdir())
    script = (
        "import sys\nfrom fleetrisk.cli import main\nassert main(['check', 'fleet.yaml']) == 0\nprint(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"pyspark", "ray", "sklearn", "matplotlib"} & set(done.stdout.split())
    assert set(tmp_path.iterdir()) == before


def test_it_refuses_the_pings_that_a_build_refuses(tmp_path):
    pings, now = PINGS.assign(load_state="Empty"), pd.Timestamp.now("UTC")
    faults = [{"lat": 0, "lon": 0}, {"lat": 91}, {"lon": -181}, {"load_state": "odd"}]
    faults += [{"time": now + pd.Timedelta(days=days)} for days in (-7168, -7160, 1, 4)]
    result = checked(tmp_path, {"pings": pd.concat([pings, *(pings[:1].assign(**fault) for fault in faults)])})
    config, tally = fleetrisk.load_config(tmp_path / "fleet.yaml"), Tally()
    [file] = find_files(tmp_path, "pings", config.sources.pings)
    for batch in read(Piece(file, 0), file.part.declared, config.timezone):
        screen(batch, config.rules, now.to_pydatetime())
        tally.count(batch)
    foretold = (re.match(r"(\d+) of .* refused as (.*?), such", text).groups() for text in result.cautions)
    assert {text: int(rows) for rows, text in foretold} == {why.text: rows for why, rows in tally.refused.items()}
    assert tally.refused.total() == 6
