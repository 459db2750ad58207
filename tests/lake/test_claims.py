"""Loss levels, exclusions, and features as of the day before."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fleetrisk
from fleetrisk.errors import InputError
from traces import Trace, configure

VEHICLES = """Vehicle ID,age,ncd,region,body_type,cover_start,cover_end
A,3,1.0,1001,Van,2022-06-01,2023-05-31
A,4,1.3,1001,Van,2023-06-01,2024-05-31
B,7,0.8,02002,Tipper,2023-01-01,2023-05-20
C,1,1.0,1001,Van,2023-01-01,
D,,,,,2023-01-01,
"""
CENSUS = "region,Median income,age\n01001,52000,41.5\n2002,38000,35\n"
CLAIMS = """claim_id,vehicle_id,date,vehicle_damage,property_damage,bodily_injury,reserve,suspicious,peril
minor,A,2023-05-10,999,999,999,,no,Collision
at 1000,A,2023-05-10,1000,0,0,,no,Collision
at 10000,A,2023-05-31,3333.3,3333.3,3333.4,,no,Collision
major,A,2023-06-01,4000,4000,,2000.01,no,Collision
a year on,A,2024-05-01,50,,,,no,Collision
theft,A,2023-05-10,50,,,,no,Theft
fresh,A,2024-05-03,50,,,,no,Collision
shady,A,2023-05-10,50,,,,YES,Collision
nil,A,2023-05-10,0,0,0,,no,Collision
lapsed,B,2023-05-21,50,,,,no,Collision
stranger,<b>'); --,2023-05-10,50,,,,no,Collision
tipper,B,2023-05-20,50,,,,no,Collision
undriven,C,2023-05-10,50,,,,no,Collision
blank,D,2023-05-10,50,,,,no,Collision
minor,A,2023-05-10,999,999,999,,no,Collision
undated,A,,50,,,,no,Collision
"""
TERMS = {
    "repeats": "duplicates",
    "perils": ["collision"],
    "valued_on": "2024-07-31",
    "vehicle_filter": "body_type IS DISTINCT FROM 'tipper'",
}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    (folder / "pings").mkdir()
    trace = Trace("A", "2023-05-01 09:00").drive(60, 50).at("2023-05-09 22:00").drive(30, 60)
    trace.at("2023-05-09 23:35", km=30).drive(5, 60)  # not over until an hour has passed, which is on the next day
    trace.at("2023-05-10 06:00").drive(60, 70)
    others = [Trace(vehicle).drive(60, 60).pings for vehicle in "BD"]
    pd.concat([trace.pings, *others]).to_csv(folder / "pings/a.csv", index=False)
    for name, text in {"vehicles": VEHICLES, "census": CENSUS, "claims": CLAIMS}.items():
        (folder / f"{name}.csv").write_text(text)
    sources = {name: {"path": f"{name}.csv"} for name in ("vehicles", "census")}
    sources |= {"pings": {"path": "pings"}, "claims": {"path": "claims.csv"} | TERMS}
    config = configure(folder, sources, features={"max_missing_share": 0.15})
    fleetrisk.build(config)
    return config


@pytest.fixture
def claims(config, table):
    return table(config, "claim_features").set_index("claim_id")


def test_levels_at_their_thresholds(claims):
    levels = claims.loss_level[["minor", "at 1000", "at 10000", "major", "nil"]]
    assert list(levels.fillna("none")) == ["minor", "general", "general", "major", "none"]
    assert claims.incurred["major"] == 10_000.01


def test_no_claim_is_lost_or_multiplied_and_each_exclusion_is_counted(config, claims):
    assert claims.exclusion.dropna().to_dict() == {
        "theft": "other peril",
        "fresh": "immature",
        "shady": "suspicious",
        "nil": "no compensable loss",
        "lapsed": "outside cover",
        "stranger": "outside cover",
        "tipper": "outside the vehicle filter",
        "undriven": "no driving before the claim",
        "blank": "too many variables missing",
    }
    funnel = {row["step"]: row["claims"] for row in fleetrisk.build(config).run.facts["quality"]["claim_funnel"]}
    assert [funnel[step] for step in ("rows read", "refused", "repeated rows", "used")] == [16, 1, 1, 5]
    assert claims.vehicle_id["stranger"] == "<b>'); --"


def test_ratios_cover_the_365_local_days_before_the_claim(claims):
    # 2 May 2023 is 365 days before 1 May 2024; 22:00 on 9 May is 10 May by UTC.
    assert list(claims.km[["minor", "at 10000", "a year on"]]) == [80, 155, 105]
    assert claims.early_night_mileage_ratio["minor"] == 30 / 80


def test_vehicle_rows_are_joined_as_of_the_date_and_census_by_region(claims):
    assert list(claims.ncd[["at 10000", "major"]]) == [1.0, 1.3]
    assert list(claims.median_income[["major", "tipper"]]) == [52_000, 38_000]
    assert (claims.age["major"], claims.census_age["major"]) == (4, 41.5)


def test_driving_after_a_claim_cannot_change_its_features(config, claims, table):
    later = Trace("A").at("2023-05-10 00:00", km=35).drive(330, 110).at("2023-05-11 01:00").drive(600, 90)
    later.pings.to_csv(config.folder / "pings/later.csv", index=False)
    fleetrisk.build(config)
    rebuilt = table(config, "claim_features").set_index("claim_id")
    earlier = claims.date <= pd.Timestamp("2023-05-10").date()
    assert_frame_equal(rebuilt[earlier], claims[earlier], check_exact=True)
    assert rebuilt.km["major"] > claims.km["major"] + 1000


REPEATED = (
    "claim_id,vehicle_id,date,amount,valuation_date\n1,A,2022-05-10,900,2022-07-01\n1,A,2022-05-10,600,2022-06-01\n"
)


@pytest.mark.parametrize(
    ("terms", "incurred", "level"),
    [
        ({"repeats": "transactions"}, 1500, "general"),
        ({"repeats": "snapshots", "price_index": {2022: 100, 2024: 110}}, 990, "minor"),
    ],
)
def test_repeated_claim_ids(tmp_path, table, terms, incurred, level):
    (tmp_path / "claims.csv").write_text(REPEATED)
    config = configure(tmp_path, {"claims": {"path": "claims.csv"} | terms})
    fleetrisk.build(config)
    assert table(config, "claim_features")[["incurred", "loss_level"]].to_numpy().tolist() == [[incurred, level]]


@pytest.mark.parametrize(
    ("source", "text", "settings", "message"),
    [
        ("claims", REPEATED, {}, "claim_id '1' has 2 rows: set `repeats`"),
        ("claims", REPEATED, {"repeats": "duplicates"}, "its rows differ"),
        ("claims", REPEATED, {"repeats": "snapshots", "price_index": {2024: 1}}, "price_index lacks 2022"),
        ("claims", REPEATED.replace("amount", "paid"), {}, "there is no amount"),
        ("claims", REPEATED.replace("amount", "vehicle_damage"), {}, "no property_damage or bodily_injury"),
        ("claims", "claim_id,vehicle_id,date,amount,bodily_injury\n1,A,2022-05-10,50000,200\n", {}, "do not add up"),
        ("vehicles", "vehicle_id,age\nA,1\nA,2\n", {}, r"\(a.csv\): vehicle_id 'A' has 2 rows"),
        ("claims", "", {}, "a.csv holds no rows"),
        ("census", "region,x\n01,1\n1,2\n", {}, "region '1' has 2 rows"),
    ],
)
def test_what_would_multiply_or_misvalue_a_claim_stops_the_build(tmp_path, source, text, settings, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fleetrisk.build(configure(tmp_path, {source: {"path": "a.csv"} | settings}))
