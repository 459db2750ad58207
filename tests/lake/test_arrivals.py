"""Whatever arrives, in whatever order and batches, the tables are those of one build of the final files."""

import os
import tempfile
from datetime import timedelta
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import fleetrisk
from fleetrisk.lake import depot
from fleetrisk.lake.workspace import Workspace
from fleetrisk.store import Lake, last_build, upkeep
from traces import Trace, configure

TABLES = (
    *("trips", "vehicle_days", "ping_years", "vehicle_years", "vehicle_months"),
    *("vehicles", "claims", "claim_features", "rejects", "stray_pings"),
)
SOURCES = {"pings": {"path": "pings"}, "vehicles": {"path": "vehicles.csv"}, "claims": {"path": "claims/*.csv"}}
START = pd.Timestamp("2022-12-24")
CLAIMS = "claim_id,vehicle_id,date,amount,valuation_date\n"
COVER = "vehicle_id,capacity,cover_start,cover_end\nA,1000,2022-12-01,2023-11-30\nB,{},2022-12-28,2023-01-20\n"
_seconds = count(1_700_000_000)


def fleet_pings():
    """Six weeks over New Year and a month's end, with trips through midnight and one that lasts four days."""
    a, b = Trace("A", seconds=300, load=400), Trace("B", seconds=300, load=900)
    for day in range(0, 42, 2):
        a.at(START + timedelta(day, hours=16), a.km).drive(150 + 5 * day, 50 if day % 4 else -50)
        b.at(START + timedelta(day, hours=23), b.km + day % 3).drive(120, 40)
    c = Trace("C", "2023-01-08 12:00", seconds=600, load=0).drive(4 * 24 * 60, 12)
    pings = pd.concat([a.pings, b.pings, c.pings], ignore_index=True)
    pings.loc[::97, ["lat", "lon"]] = 0
    return pings


def events(random):
    """Each is a file's name and its text, or a setting. A name that comes twice is a correction."""
    pings = fleet_pings()
    weeks = (pings.time - START.tz_localize("UTC")).dt.days // random.choice([5, 8])
    late = random.random(len(pings)) < 0.02 * (weeks == random.integers(5))
    # Every file has a ping from a stuck clock, and one of a trip that no file holds whole.
    stuck = Trace("B", "2021-08-19 09:00", seconds=300, load=0).drive(45, 60).pings
    made = [
        (f"pings/{week}.csv", pd.concat([rows, stuck.iloc[[0, week + 1]]]).to_csv(index=False))
        for week, rows in pings[~late].groupby(weeks)
    ]
    made += [("pings/late.csv", pings[late].to_csv(index=False))]
    spoilt = pings[weeks == (week := random.integers(5))]
    made += [(f"pings/{week}.csv", spoilt.assign(time=spoilt.time + timedelta(3))[::2].to_csv(index=False))]
    for at in range(4):  # the same claims, valued anew and now and then dated anew
        days = [START + timedelta(int(day)) for day in (3 + 9 * at, 36, random.integers(44))]
        rows = [
            f"{claim},{'ABC'[i]},{day:%F},{random.integers(20_000)},2023-09-0{at + 1}\n"
            for i, (claim, day) in enumerate(zip((f"own{at}", "revised", "moved"), days, strict=True))
        ]
        made += [(f"claims/{at}.csv", CLAIMS + "".join(rows))]
    made += [("vehicles.csv", COVER.format(800)), ("major_above", 5000), ("window_days", 10), ("standstill", 90)]
    return made


class Landing:
    def __init__(self, folder):
        self.folder, self.settings = folder, {"major_above": 10_000, "window_days": 20, "standstill": 60}
        first_pings = Trace("A", START - timedelta(3), seconds=300, load=0).drive(60, 60).pings
        self.take("pings/first.csv", first_pings.to_csv(index=False))
        self.take("claims/first.csv", CLAIMS + "first,A,2022-12-23,700,2023-08-01\n")
        self.take("vehicles.csv", COVER.format(2000))

    def take(self, name, content):
        if name in self.settings:
            self.settings[name] = content
            return
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(content)
        os.utime(self.folder / name, (second := next(_seconds), second))

    def build(self, lake):
        claims = SOURCES["claims"] | {"repeats": "snapshots", "major_above": self.settings["major_above"]}
        config = configure(
            self.folder,
            SOURCES | {"claims": claims},
            lake=lake,
            features={"window_days": self.settings["window_days"]},
            rules={"standstill_minutes": self.settings["standstill"]},
        )
        fleetrisk.build(config)
        return Lake(config.lake)


def assert_same_lakes(lake, other):
    builds = last_build(lake), last_build(other)
    for name in TABLES:
        frames = [
            one.read(name, build.versions[name]).to_pandas() for one, build in zip((lake, other), builds, strict=True)
        ]
        ordered = [frame.sort_values(list(frame.columns), ignore_index=True) for frame in frames]
        assert len(ordered[0]), name
        assert_frame_equal(*ordered, check_exact=True, obj=name)
    assert builds[0].facts["quality"] == builds[1].facts["quality"]


def check(seed, order, batches):
    made = events(np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(upkeep, "MOST_SMALL_FILES", 2)
        landing = Landing(Path(scratch))
        for batch in np.array_split(order(len(made)), batches):
            for at in batch:
                landing.take(*made[at])
            lake = landing.build("piecemeal")
            upkeep.vacuum(lake, timedelta(0))
        assert_same_lakes(lake, landing.build("whole"))


@pytest.mark.slow
def test_late_pings_and_revised_claims_after_all_else():
    def order(total):
        names = [name for name, _ in events(np.random.default_rng(0))]
        last = [names.index(name) for name in ("pings/late.csv", "pings/4.csv", "claims/3.csv", "major_above")]
        return [at for at in range(total) if at not in last] + last

    check(0, order, batches=[-4])


@pytest.mark.slow
@settings(max_examples=4, phases=[Phase.generate])
@given(st.integers(0, 2**32), st.integers(3, 7))
def test_any_order_of_arrival(seed, batches):
    check(seed, np.random.default_rng(seed).permutation, batches)


@pytest.mark.slow
def test_on_a_cluster_a_task_tells_which_old_days_have_changed(tmp_path, monkeypatch):
    landing = Landing(tmp_path)
    for name, content in events(np.random.default_rng(0)):
        landing.take(name, content)
    landing.build("piecemeal")
    # A lone ping, a trip on an old day, and a new day.
    lone = Trace("B", "2021-03-01 09:00", seconds=300, load=0).drive(45, 60).pings[:1]
    old, new = (
        Trace("A", f"{day} 06:00", seconds=300, load=0).drive(45, 60).pings for day in ("2022-06-01", "2023-03-01")
    )
    landing.take("pings/night.csv", pd.concat([lone, old, new]).to_csv(index=False))

    answers, in_tasks = [], Workspace.map
    with monkeypatch.context() as patch:
        patch.setattr(depot, "is_one_machine", lambda master: False)
        patch.setattr(Workspace, "map", lambda *given: answers.append(in_tasks(*given)) or answers[-1])
        lake = landing.build("piecemeal")
    [[(first, after)]] = answers[0]
    assert first <= (pd.Timestamp("2022-06-01") - pd.Timestamp(0)).days < after < first + 30
    assert_same_lakes(lake, landing.build("whole"))
