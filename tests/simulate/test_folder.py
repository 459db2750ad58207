from contextlib import nullcontext

import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetrisk.errors import InputError
from fleetrisk.progress import shown_on
from fleetrisk.simulate import simulate


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add(folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("mine")


def test_a_repeat_writes_the_same_bytes_and_keeps_what_was_built(tmp_path):
    simulate(tmp_path, 5, 3, 1)
    for name in ("lake/table", "reports/report.html", "notes.txt"):
        add(tmp_path, name)
    before = contents(tmp_path)
    simulate(tmp_path, 5, 3, 1)
    assert contents(tmp_path) == before


def test_another_simulation_replaces_the_files_and_sets_aside_what_was_built(tmp_path):
    simulate(tmp_path / "used", 5, 4, 1)
    for name in ("lake/table", "reports/report.html", "notes.txt"):
        add(tmp_path / "used", name)
    for name in ("used", "fresh"):
        simulate(tmp_path / name, 5, 2, 2, file_format="csv")
    kept = dict.fromkeys(["earlier-1/lake/table", "earlier-1/reports/report.html", "notes.txt"], b"mine")
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh") | kept


@pytest.mark.parametrize("name", ["claims.csv", "notes.txt", "lake/table", ".simulation.json"])
def test_a_folder_of_other_files_is_refused(tmp_path, name):
    add(tmp_path, name)
    with pytest.raises(InputError, match="no simulation wrote"):
        simulate(tmp_path, 2, 1, 1)
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("name", ["fleet.yaml", "claims.csv", "pings/real.parquet", "pings/2023-01-01.parquet"])
def test_added_or_edited_files_are_refused(tmp_path, name):
    simulate(tmp_path, 2, 2, 1)
    add(tmp_path, name)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        simulate(tmp_path, 2, 2, 1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("out", ["file", "file/folder"])
def test_a_file_is_no_folder(tmp_path, out):
    add(tmp_path, "file")
    with pytest.raises(InputError, match="is a file"):
        simulate(tmp_path / out, 2, 1, 1)


def test_an_interrupted_run_leaves_no_config_and_can_be_repeated(tmp_path):
    def interrupt(done, total):
        assert (done, total) == (1, 3)
        raise KeyboardInterrupt

    simulate(tmp_path / "used", 5, 4, 1)
    with shown_on(lambda title: nullcontext(interrupt)), pytest.raises(KeyboardInterrupt):
        simulate(tmp_path / "used", 5, 3, 2)
    assert not (tmp_path / "used/fleet.yaml").exists()
    for name in ("used", "fresh"):
        simulate(tmp_path / name, 5, 2, 3)
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vehicles", 0),
        ("days", 1.5),
        ("seed", -1),
        ("ping_seconds", 0),
        ("ping_seconds", 3600),
        ("effects", float("nan")),
        ("claims_per_year", -1),
        ("file_format", "xlsx"),
        ("start", "soon"),
    ],
)
def test_bad_arguments_are_named_before_anything_is_written(tmp_path, name, value):
    with pytest.raises(InputError, match=f"{name} is {value!r}"):
        simulate(tmp_path / "out", **{"vehicles": 2, "days": 1, "seed": 1} | {name: value})
    assert not (tmp_path / "out").exists()


def test_csv_holds_the_same_pings_as_parquet(tmp_path):
    simulate(tmp_path / "parquet", 5, 2, 1)
    config = simulate(tmp_path / "csv", 5, 2, 1, file_format="csv").config
    files = sorted(config.parent.glob(yaml.safe_load(config.read_text())["sources"]["pings"]["path"]))
    rows = pd.concat([pd.read_csv(path, parse_dates=["time"]) for path in files], ignore_index=True)
    rows["time"] = rows.time.dt.as_unit("ms")
    pd.testing.assert_frame_equal(rows, pd.read_parquet(tmp_path / "parquet/pings"), check_dtype=False)


def test_the_ping_rate_leaves_trips_and_claims_alone(tmp_path):
    simulate(tmp_path / "slow", 10, 5, 1, claims_per_year=100)
    simulate(tmp_path / "fast", 10, 5, 1, claims_per_year=100, ping_seconds=7, parked_pings=False)
    slow, fast = contents(tmp_path / "slow"), contents(tmp_path / "fast")
    assert all(slow[name] == fast[name] for name in ("truth/trips.parquet", "claims.csv", "vehicles.csv"))


@settings(max_examples=30)
@given(vehicles=st.integers(1, 4), days=st.integers(1, 3), seed=st.integers(0, 2**64), rate=st.sampled_from([1, 365]))
def test_tiny_fleets_write_what_they_count(tmp_path_factory, vehicles, days, seed, rate):
    out = tmp_path_factory.mktemp("tiny")
    result = simulate(out, vehicles, days, seed, claims_per_year=rate)
    assert len(pd.read_parquet(out / "pings")) == result.pings
    assert len(pd.read_parquet(out / "truth/trips.parquet")) == result.trips
    assert pd.read_parquet(out / "truth/claims.parquet").flaw.isna().sum() == result.claims
