"""The commands as users type them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fleetrisk
from fleetrisk import registry
from fleetrisk.cli import main
from fleetrisk.store import Lake
from pages import MARKUP, shown_in_browser
from traces import Trace, configure

JOBS = Path(__file__).parents[2] / "jobs"
LEVELS = ["p_minor", "p_general", "p_major"]


def test_help_imports_no_engine():
    script = "import sys\nfrom fleetrisk.cli import parser\nparser().format_help()\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pyspark", "ray", "pandas", "numpy", "pyarrow", "pydantic"} & set(loaded)


@pytest.mark.parametrize(
    ("command", "message"),
    [("build", "no file matches"), ("train", "no finished build"), ("score", "no finished build")],
)
def test_bad_input_is_a_message_and_status_2(tmp_path, capsys, command, message):
    configure(tmp_path, {"pings": {"path": "[bold]a.csv"}}, study={"kind": "loss_level"})
    assert main([command, str(tmp_path / "fleet.yaml")]) == 2
    said = capsys.readouterr().err
    assert message in said
    assert "Traceback" not in said
    assert "[bold]" in said or command != "build"


def test_missing_java_is_one_line(tmp_path):
    command = [sys.executable, "-m", "fleetrisk", "demo", "--out", tmp_path / "demo"]
    done = subprocess.run(command, env=os.environ | {"JAVA_HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Java 25" in done.stderr


@pytest.mark.slow
def test_the_build_job_runs_under_spark_submit(tmp_path):
    Trace().drive(90, 60).pings.to_csv(tmp_path / "pings.csv")
    config = configure(tmp_path, {"pings": {"path": "pings.csv"}})
    programs = Path(sys.executable).parent
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    command = [programs / "spark-submit", "--master", "local[2]", JOBS / "build.py", "fleet.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "FutureWarning" not in done.stdout + done.stderr
    assert Lake(config.lake).read("vehicle_years")["km"].to_pylist() == [90]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert main(["simulate", "--vehicles", "100", "--days", "90", "--seed", "2", "--out", str(folder)]) == 0
    with (folder / "vehicles.csv").open("a") as vehicles:
        columns = (folder / "vehicles.csv").read_text().partition("\n")[0].count(",")
        vehicles.write("never seen" + "," * columns + "\n")
    assert main(["run", str(folder / "fleet.yaml")]) == 0
    return fleetrisk.load_config(folder / "fleet.yaml")


def test_a_run_scores_every_vehicle_and_reports(fleet):
    lake = Lake(fleet.lake)
    scores = lake.read("scores").to_pandas().set_index("vehicle_id")
    assert len(scores) == scores.index.nunique() == 101
    assert scores.status["never seen"] == "no_driving"
    assert scores.loc["never seen", LEVELS].isna().all()
    scored = scores[scores.status == "ok"]
    np.testing.assert_allclose(scored[LEVELS].sum(axis=1), 1)
    last = lake.read("trips").to_pandas().end_time.max().tz_convert(fleet.timezone).date()
    assert {(as_of - last).days for as_of in scores.as_of} == {1}

    results = json.loads((fleet.reports / "loss_level/results.json").read_text())
    assert results["riskiest_vehicles"][0]["vehicle_id"] == scored.expected_loss.idxmax() == scored["rank"].idxmin()
    assert scored.claim_rate.mean() == pytest.approx(12, rel=0.15)
    assert scored.reasons.notna().all()
    assert "synthetic" in (fleet.reports / "loss_level/report.html").read_text()


def test_the_report_draws_in_a_browser(fleet, tmp_path):
    report = fleet.reports / "loss_level/report.html"
    riskiest = json.loads(report.with_name("results.json").read_text())["riskiest_vehicles"][0]["vehicle_id"]
    assert MARKUP + riskiest in shown_in_browser(report, tmp_path, riskiest)


def test_scoring_as_of_a_claims_date_sees_what_training_saw(fleet):
    lake, path = Lake(fleet.lake), str(fleet.folder / "fleet.yaml")
    claims = lake.read("claim_features").to_pandas().query("exclusion.isna()")
    day = claims.date.mode()[0]
    for _ in range(2):  # a repeat replaces its own date, and no other
        assert main(["score", path, "--as-of", str(day)]) == 0
    scores = lake.read("scores").to_pandas()
    assert scores.groupby("as_of").size().tolist() == [101, 101]
    claims = claims[claims.date == day]
    expected = registry.load(lake, registry.promoted(lake, "loss_level")).predict_proba(claims)
    np.testing.assert_allclose(
        scores[scores.as_of == day].set_index("vehicle_id").loc[claims.vehicle_id, LEVELS], expected
    )


def test_the_registry_commands(fleet, capsys):
    path = str(fleet.folder / "fleet.yaml")
    assert main(["models", path, "list"]) == main(["models", path, "promote"]) == 0
    assert "promoted by" in capsys.readouterr().out
    assert main(["models", path, "promote", "9"]) == main(["models", path, "rollback"]) == 2


def test_vehicles_that_the_fit_would_leave_out_get_no_number(fleet):
    changed = fleet.folder / "filtered.yaml"
    changed.write_text(
        (fleet.folder / "fleet.yaml").read_text().replace("repeats:", "vehicle_filter: age < 6, repeats:")
    )
    assert main(["build", str(changed)]) == main(["score", str(changed), "--as-of", "2023-02-20"]) == 0
    lake = Lake(fleet.lake)
    scores = lake.read("scores").to_pandas().query("as_of.astype('str') == '2023-02-20'").set_index("vehicle_id")
    ages = lake.read("vehicles").to_pandas().groupby("vehicle_id").age
    assert set(scores.status[ages.min() >= 6]) == {"outside_filter"}
    assert (scores.p_major.notna() == (scores.status == "ok")).all()
    assert (scores.status[ages.max() < 6] == "ok").mean() > 0.8


def test_new_loss_levels_need_a_new_build_and_then_a_new_model(fleet, capsys):
    changed = fleet.folder / "changed.yaml"
    changed.write_text((fleet.folder / "fleet.yaml").read_text().replace("10000", "3000"))
    assert main(["train", str(changed)]) == 2
    assert "run `fleetrisk build`" in capsys.readouterr().err
    assert main(["build", str(changed)]) == 0
    assert main(["score", str(changed)]) == 2
    assert "defined differently" in capsys.readouterr().err
