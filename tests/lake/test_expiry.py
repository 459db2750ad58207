"""Landing folders expire, and old pings keep coming."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import fleetrisk
from fleetrisk.errors import InputError
from traces import Trace, configure

HEADER = "claim_id,vehicle_id,date,amount\n"


@pytest.mark.slow
def test_claims_outlive_their_files_until_they_are_forgotten(tmp_path, table):
    (folder := tmp_path / "claims").mkdir()

    def build(forget=(), **settings):
        config = configure(tmp_path, {"claims": {"path": "claims", "repeats": "transactions"} | settings})
        built = fleetrisk.build(config, forget=forget)
        return built.tables and table(config, "claims")[["claim_id", "incurred", "loss_level"]].to_numpy().tolist()

    (folder / "may.csv").write_text(HEADER + "a,A,2023-05-01,600\nb,A,2023-05-09,7000\nbad,A,2023-05-09,x\n")
    build()
    (folder / "may.csv").unlink()
    assert build() == []
    (folder / "june.csv").write_text(HEADER + "a,A,2023-05-01,500\n")
    assert build(major_above=5000, path="./claims/") == [["a", 1100, "general"], ["b", 7000, "major"]]
    assert build(path="claims/*.csv") == [["a", 1100, "general"], ["b", 7000, "general"]]
    with pytest.raises(InputError, match=r"no longer matches claims/may.csv.*--forget"):
        build(path="claims/june.csv")
    assert list(table(fleetrisk.load_config(tmp_path / "fleet.yaml"), "rejects").value) == ["x"]
    with pytest.raises(InputError, match=r"must read claims/may.csv again"):
        build(day_first=True)

    (folder / "june.csv").unlink()
    (folder / "all.csv").write_text(HEADER + "a,A,2023-05-01,600\na,A,2023-05-01,500\n")
    with pytest.raises(InputError, match=r"(?s)2 transactions .* again.*claims/june.csv, claims/may.csv.*--forget"):
        build()
    assert build(forget=["claims/*"]) == [["a", 1100, "general"]]


def test_a_source_whose_rows_are_not_kept_names_the_file_that_it_needs(tmp_path, table):
    for name in "ab":
        (tmp_path / f"people_{name}.csv").write_text(f"name\n{name}\n")
    config = configure(
        tmp_path, {"people": {"path": "people_*"}}, study={"kind": "loss_level", "query": "TABLE people"}
    )
    fleetrisk.build(config)
    (tmp_path / "people_a.csv").unlink()
    (tmp_path / "people_c.csv").write_text("name\nc\n")
    with pytest.raises(InputError, match=r"must read people_a.csv again"):
        fleetrisk.build(config)
    fleetrisk.build(config, forget=["people_a.csv"])
    assert list(table(config, "study_input/loss_level").name) == ["b", "c"]


def test_a_second_config_may_not_replace_the_fleet_s_census(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "other.csv").write_text("region,income\nelsewhere,1\n")
    with pytest.raises(InputError, match="would replace the census"):
        fleetrisk.build(configure(tmp_path, {"census": {"path": "other.csv"}}, "other.yaml"))


def test_a_stuck_clock_in_every_file_calls_for_none_of_them(tmp_path, table):
    (tmp_path / "pings").mkdir()
    config = configure(tmp_path, {"pings": {"path": "pings"}})
    stuck = Trace("B", "2021-08-19 09:00").drive(5, 60).pings
    for month, rows in {1: [0, 1, 2], 3: [0, 3, 4, 5]}.items():
        file = tmp_path / f"pings/{month}.csv"
        pd.concat([Trace(start=f"2023-0{month}-11 09:00").drive(100, 60).pings, stuck.iloc[rows]]).to_csv(file)
        fleetrisk.build(config)
        file.unlink()
    assert list(table(config, "vehicle_years").km) == [200, 5]
    fleetrisk.build(config, forget=["pings/3.csv"])
    assert list(table(config, "vehicle_years").km) == [100, 2]


def test_max_late_days_lets_a_build_pass_old_pings_whose_day_has_expired(tmp_path, table):
    (folder := tmp_path / "pings").mkdir()
    january, may, june = (Trace(start=f"2023-0{month}-11 09:00").drive(100, 60).pings for month in (1, 5, 6))
    pd.concat([may, january[:1]]).to_csv(folder / "may.csv")
    january.to_csv(folder / "january.csv")
    fleetrisk.build(configure(tmp_path, {"pings": {"path": "pings"}}))
    (folder / "january.csv").unlink()
    pd.concat([june, january[:2]]).to_csv(folder / "june.csv")
    with pytest.raises(InputError, match=r"pings/january.csv.*max_late_days"):
        fleetrisk.build(configure(tmp_path, {"pings": {"path": "pings"}}))

    # May's file is read again for this trip, and its old ping must count as it did.
    Trace("B", "2023-05-12 09:00").drive(50, 60).pings.to_csv(folder / "b.csv")
    fleetrisk.build(config := configure(tmp_path, {"pings": {"path": "pings", "max_late_days": 30}}))
    assert list(table(config, "vehicle_years").km) == [300, 50]
    assert list(table(config, "rejects").reason) == ["far older than the rest of its file"] * 2
