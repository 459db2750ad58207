import json
import subprocess
import sys
from datetime import date

import numpy as np
import pytest

from fleetrisk.cluster import ray_map
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.pipeline.models import list_models, promote, rollback
from fleetrisk.pipeline.reporting import write_report
from fleetrisk.pipeline.train import train
from fleetrisk.store import last_run
from studies.planted import build, claims, config_in, score, vehicles

FLEET = vehicles(60, np.random.default_rng(1)).assign(year=2024)
FLEET["vehicle_id"] = "<script>'); DROP TABLE scores; --" + FLEET["vehicle_id"]
QUICK = {"kind": "loss_level", "folds": 3, "models": ["ordered_logit"]}


@pytest.fixture(scope="module")
def _one_ray():
    with ray_map():
        yield


def results_beside(report):
    return json.loads(report.with_name("results.json").read_text(), parse_constant=pytest.fail)


def warnings_in(report):
    return " ".join(row["text"] for row in results_beside(report)["findings"] if row["tone"] == "warning")


@pytest.mark.slow
def test_the_job_is_silent_and_imports_no_spark(tmp_path):
    build(config_in(tmp_path), {"claim_features": claims(60)})
    script = f"""
import sys
from fleetrisk.config import Config
from fleetrisk.pipeline.train import train
result = train(Config.model_validate({config_in(tmp_path).model_dump(mode="json", exclude_unset=True)!r}))
print(result.model.version, result.model.promoted, result.model.beats_guess, "pyspark" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("1 True False False\n", "", 0)


@pytest.mark.usefixtures("_one_ray")
def test_a_model_s_life(tmp_path):
    config = config_in(tmp_path, study=QUICK)
    table = claims(400, strength=2)
    lake = build(config, {"claim_features": table, "vehicle_years": FLEET})
    published = lake.read("claim_features")
    lake.write("claim_features", published.slice(0, 50), "overwrite")  # as a build that died would leave it

    first = train(config)
    assert (first.model.version, first.model.promoted, first.model.beats_guess) == (1, True, True)
    assert first.report == tmp_path / "reports/loss_level/report.html"
    results = results_beside(first.report)
    assert results["sample"][-1] == {"step": "used", "rows": 400}
    assert results["leaderboard"] == first.tables["leaderboard"]
    assert list(first.tables["leaderboard"][0])[:9] == [
        *("model", "treatment", "selected", "log_loss", "rps", "accuracy", "g_mean", "macro_f1", "auc")
    ]
    assert last_run(lake, "train").versions == {"claim_features": 0}
    assert train(config).model.version == 1

    build(config, {"claim_features": claims(300, seed=1), "vehicle_years": FLEET})
    assert "rebuilt since" in warnings_in(write_report(config))
    second = train(config)
    assert (second.model.version, second.model.promoted) == (2, False)
    assert "promote 2" in second.findings[-1]
    score(config, FLEET)
    assert "The leaderboard describes model 2, not these scores" in warnings_in(write_report(config))

    promote(config, 2)
    assert "Model 1 is no longer in use" in warnings_in(write_report(config))
    scores = score(config, FLEET, date(2025, 2, 1))
    report = write_report(config)
    assert "not these scores" not in warnings_in(report)
    riskiest = [row["vehicle_id"] for row in results_beside(report)["riskiest_vehicles"]]
    assert riskiest == scores.nlargest(20, "p_major")["vehicle_id"].tolist()
    assert "<script" not in report.read_text() and "&lt;script&gt;" in report.read_text()
    assert rollback(config).version == 1
    assert [model.promoted for model in list_models(config)] == [True, False]


@pytest.mark.usefixtures("_one_ray")
def test_a_query_study_with_two_levels_and_hostile_text(tmp_path):
    hostile, levels = "<script>$\\x$ 卡车", ["_slight", "<img src=x>"]
    table = claims(300)[["loss_level", "age", "body_type"]].replace({"body_type": {"tanker": hostile}})
    table["injury"] = np.where(table.pop("loss_level") == "minor", *levels)
    config = config_in(tmp_path, study=QUICK | {"name": "my-study", "query": "q", "target": "injury", "levels": levels})
    build(config, {"study_input/my-study": table})
    report = train(config).report
    page = report.read_text()
    assert report.parent.name == "my-study"
    assert "<script" not in page
    assert "<img" not in page
    assert "&lt;script&gt;$\\x$</text>" in page
    assert "卡车</text>" in page


def test_a_report_without_a_study(tmp_path):
    config = config_in(tmp_path, study=None)
    build(config, {"vehicle_years": FLEET})
    report = write_report(config)
    assert report.parent.name == "fleet"
    assert set(results_beside(report)) == {"about", "findings", "ratio_distributions", "ping_counts", "null_ratios"}
    with pytest.raises(InputError, match="no study"):
        train(config)


def test_what_must_come_first_is_named(tmp_path):
    config = config_in(tmp_path)
    with pytest.raises(InputError, match="no finished build"):
        train(config)
    lake = build(config, {"vehicle_years": FLEET})
    with pytest.raises(InputError, match=r"no claim_features table: add sources\.claims"):
        train(config)
    with lake.locked(), pytest.raises(FleetriskError, match="another job"):
        train(config)
