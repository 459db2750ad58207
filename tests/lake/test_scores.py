"""Vehicle-months and scoring runs, on a fleet small enough to work on paper."""

import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import fleetrisk
from fleetrisk import registry
from fleetrisk.errors import InputError
from fleetrisk.lake.session import session
from fleetrisk.pipeline.models import promote
from fleetrisk.registry.scoring import Scorer
from fleetrisk.store import Lake, last_build, last_run
from studies.insured import trained
from traces import Trace, configure

VEHICLES = """vehicle_id,age,region,cover_start,cover_end
steady,3,R1,2022-06-01,2023-02-10
steady,4,R1,2023-02-05,
joiner,9,R2,2023-02-20,2023-03-04
parked,5,R1,2023-01-01,2023-12-31
rare,5,R2,,
unseen,1,R1,2023-01-01,2023-01-03
"""
SOURCES = {
    "pings": {"path": "pings/*.csv"},
    "vehicles": {"path": "vehicles.csv"},
    "claims": {"path": "claims.csv"},
    "census": {"path": "census.csv"},
}


def drive(folder, name, vehicle, first, last, km):
    trace = Trace(vehicle, seconds=600)
    for day in pd.date_range(first, last):
        trace.at(f"{day:%Y-%m-%d} 18:30").drive(km, 60)  # in winter, the next day in UTC
    trace.pings.to_csv(folder / f"pings/{name}.csv", index=False)


def small_fleet(folder):
    (folder / "pings").mkdir()
    drive(folder, "a", "steady", "2023-01-22", "2023-02-28", 60)
    drive(folder, "b", "joiner", "2023-02-15", "2023-03-19", 10)
    drive(folder, "c", "steady", "2023-03-01", "2023-03-19", 260)
    drive(folder, "d", "parked", "2023-01-22", "2023-02-10", 30)
    drive(folder, "e", "rare", "2023-03-16", "2023-03-19", 30)
    (folder / "vehicles.csv").write_text(VEHICLES)
    (folder / "census.csv").write_text("region,income\nR1,31.123456789\nR2,70\n")
    (folder / "claims.csv").write_text("claim_id,vehicle_id,date,amount\n1,steady,2023-03-01,500\n")
    config = configure(folder, SOURCES, study={"kind": "loss_level"})
    fleetrisk.build(config)
    return config


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return small_fleet(tmp_path_factory.mktemp("fleet"))


def test_months_of_cover_on_paper(config, table):
    months = table(config, "vehicle_months").astype({"as_of": str}).fillna({"km_per_day": -1})
    assert months[["vehicle_id", "as_of", "covered_days", "age", "km_per_day"]].to_numpy().tolist() == [
        ["joiner", "2023-02-20", 9, 9, 10],
        ["joiner", "2023-03-01", 4, 9, 10],
        ["parked", "2023-01-01", 31, 5, -1],
        ["parked", "2023-02-01", 28, 5, 30],
        ["parked", "2023-03-01", 31, 5, 20 * 30 / 38],
        ["steady", "2023-01-01", 31, 3, -1],
        ["steady", "2023-02-01", 28, 3, 60],
        ["steady", "2023-03-01", 31, 4, 60],
        ["unseen", "2023-01-01", 3, 1, -1],
    ]
    assert (months["cover_mask"][0], months["idle_days"][4]) == (0b111111111 << 19, 19)
    claim = table(config, "claim_features").iloc[0]
    shared = months.columns.intersection(claim.index)
    pd.testing.assert_series_equal(months.loc[7, shared].dropna(), claim[shared].dropna(), check_names=False)


@pytest.fixture
def own(config, tmp_path):
    return config.model_copy(update={"lake": shutil.copytree(config.lake, tmp_path / "lake"), "reports": tmp_path})


@pytest.mark.slow
def test_scores_are_ranked_kept_and_never_doubled(own, monkeypatch):
    config = own
    lake, bundle = Lake(config.lake), trained("ordered_logit", "glm", ("late_night_count_ratio", "income"))
    bundle = registry.Bundle(
        bundle.levels, last_build(lake).facts["features"]["fingerprint"], bundle.severity, bundle.fleet
    )
    registry.register(
        lake, "loss_level", bundle, beats_guess=True, metrics={}, provenance={"claims_through": "2023-03-01"}
    )

    def read(name, as_of):
        rows = lake.query(f"SELECT * FROM {name} WHERE as_of = '{as_of}'", {name: None})
        return rows.to_pandas().set_index("vehicle_id").sort_index()

    past = fleetrisk.score(config, date(2023, 3, 1))
    assert "no forecast" in past.cautions[0]
    monkeypatch.setattr("fleetrisk.lake.commits._MOST_BYTES", 0)  # from here on, as for a large fleet
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("fleetrisk.lake.score.record", lambda *_: 1 / 0)  # dies with all three tables written
        fleetrisk.score(config, date(2023, 3, 10))
    today = fleetrisk.score(config)
    assert (today.as_of, fleetrisk.score(config).run_id) == (date(2023, 3, 20), today.run_id)
    for name in "scores", "issued_scores", "score_features":
        runs = lake.read(name).to_pandas()["run_id"].value_counts().to_dict()
        assert runs == {past.run_id: 5, today.run_id: 5}

    before, now = read("scores", past.as_of), read("scores", today.as_of)
    assert now["status"].to_dict() == {
        **dict.fromkeys(("joiner", "steady"), "ok"),
        "parked": "stale",
        "rare": "too_little_driving",
        "unseen": "no_driving",
    }
    np.testing.assert_array_equal(now["rank"], now["expected_loss"].rank(ascending=False))
    np.testing.assert_array_equal(now["rank_change"], before["rank"] - now["rank"])
    np.testing.assert_array_equal(now["expected_loss_change"], now["expected_loss"] - before["expected_loss"])
    assert now["rank_change"][["joiner", "steady"]].tolist() == [-1, 1]
    assert "km_per_day" in {row["feature"] for row in last_run(lake, "score").facts["drift"]}

    kept = read("score_features", today.as_of)
    kept["income"] = [float(dict(figures)["income"]) for figures in kept["regional"].drop("unseen")] + [None]
    assert kept["income"]["steady"] == 31.123456789
    again = Scorer(bundle, config.scoring, 0.3)(kept).to_pandas().set_index(now.index)
    pd.testing.assert_frame_equal(again, now[again.columns])

    version = lake.version("scores")
    with pytest.raises(InputError, match="the feed has stopped: the last trip was on 2023-03-19"):
        fleetrisk.score(config, date(2023, 3, 27))
    assert lake.version("scores") == version

    lenient = config.model_copy(update={"scoring": config.scoring.model_copy(update={"stale_days": 60})})
    assert fleetrisk.score(lenient).statuses["ok"] == len(read("scores", today.as_of).query("status == 'ok'")) == 3
    pd.testing.assert_frame_equal(
        read("issued_scores", today.as_of).query("run_id == @today.run_id"), now, check_like=True
    )


def test_a_notebook_s_session_keeps_its_settings_and_they_change_no_result(own, table):
    spark, zone = session(), "spark.sql.session.timeZone"
    spark.conf.set(zone, "Asia/Tokyo")
    spark.conf.unset("spark.databricks.delta.properties.defaults.enableExpiredLogCleanup")
    settings, months = spark.conf.getAll, table(own, "vehicle_months")
    try:
        fleetrisk.build(own, full=True)
        assert spark.conf.getAll == settings
        assert fleetrisk.score(study_of(own, "trucks")).statuses
        assert spark.conf.getAll == settings
    finally:
        session()
    pd.testing.assert_frame_equal(table(own, "vehicle_months"), months)


def study_of(config, name, **provenance):
    lake = Lake(config.lake)
    bundle = replace(trained("class_shares", None), fingerprint=last_build(lake).facts["features"]["fingerprint"])
    registry.register(lake, name, bundle, beats_guess=False, metrics={}, provenance=provenance)
    return config.model_copy(update={"study": config.study.model_copy(update={"name": name})})


def test_a_model_of_other_vehicles_neither_scores_nor_is_promoted(own):
    trucks = study_of(own, "trucks", features={"vehicle_filter": "tonnage > 12"})
    for job in fleetrisk.score, lambda config: promote(config, 1):
        with pytest.raises(InputError, match="another vehicle_filter"):
            job(trucks)


def test_of_two_studies_the_older_keeps_a_date_and_both_stay_retrievable(own):
    older, newer, lake = study_of(own, "older"), study_of(own, "newer"), Lake(own.lake)
    runs, shown = [], []
    for config in newer, older, newer:
        runs.append(fleetrisk.score(config))
        shown.append(lake.read("scores")["run_id"].to_pylist())
    assert shown == [[runs[at].run_id] * 5 for at in (0, 1, 1)]
    assert sorted(lake.read("issued_scores")["run_id"].to_pylist()) == sorted(run.run_id for run in runs * 5)
    assert ["the older one, older" in " ".join(run.cautions) for run in runs] == [False, True, True]
    assert fleetrisk.score(newer).run_id == runs[2].run_id
    assert '"riskiest_vehicles"' in fleetrisk.write_report(newer).with_name("results.json").read_text()


@pytest.mark.slow
def test_months_built_step_by_step_are_those_of_a_rebuild(tmp_path, table):
    (tmp_path / "a").mkdir()
    config = small_fleet(tmp_path / "a")
    folder, lake = config.folder, Lake(config.lake)
    version = lake.version("vehicle_months")
    drive(folder, "next day", "steady", "2023-03-21", "2023-03-21", 60)
    fleetrisk.build(config)
    assert lake.version("vehicle_months") == version

    steps = (
        lambda: drive(folder, "next month", "steady", "2023-03-30", "2023-04-02", 120),
        lambda: drive(folder, "late", "parked", "2023-02-28", "2023-02-28", 90),
        lambda: (folder / "vehicles.csv").write_text(VEHICLES.replace("02-20,2023-03-04", "03-02,2023-05-01")),
        lambda: drive(folder, "next month", "steady", "2023-03-30", "2023-03-30", 120),
        lambda: drive(folder, "older", "steady", "2022-12-10", "2022-12-12", 20),
    )
    for number, step in enumerate(steps):
        step()
        fleetrisk.build(config)
        copy = shutil.copytree(folder, tmp_path / str(number), ignore=shutil.ignore_patterns("lake"))
        fleetrisk.build(rebuilt := fleetrisk.load_config(copy / "fleet.yaml"))
        pd.testing.assert_frame_equal(table(config, "vehicle_months"), table(rebuilt, "vehicle_months"))
