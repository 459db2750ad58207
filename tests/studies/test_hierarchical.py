import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fleetrisk
from fleetrisk.cli import main
from fleetrisk.config.study import Hierarchical
from fleetrisk.errors import InputError
from fleetrisk.parallel import serial_map
from fleetrisk.studies import RECIPES, draw_sample
from fleetrisk.studies.complete_rows import complete_rows, describe
from pages import shown_in_browser

CONF = Path(__file__).parents[2] / "conf"
LEVELS = ["unhurt", "slight", "serious"]
STUDY = {
    "kind": "hierarchical",
    "query": "SELECT * FROM drivers",
    "target": "injury",
    "levels": LEVELS,
    "group": "crash",
}
QUICK = {"chains": 2, "draws": 200, "tune": 150}
MARKUP = "<script>$x^$"


def drivers(crashes, crash_sd, seed=0):
    """Two drivers a crash. Speeding raises the propensity by 0.8, and a lorry lowers it by 0.7."""
    rng, rows = np.random.default_rng(seed), 2 * crashes
    speeding, body = rng.integers(2, size=rows), rng.choice(["car", "lorry", MARKUP], rows, p=[0.5, 0.3, 0.2])
    propensity = 0.8 * speeding - 0.7 * (body == "lorry") + rng.normal(0, crash_sd, crashes).repeat(2)
    injury = np.array(LEVELS)[np.digitize(propensity + rng.normal(size=rows), [0, 1.2])]
    columns = {"speeding": speeding, "body": body, "age": rng.normal(45, 12, rows).round(), "injury": injury}
    return pd.DataFrame({"crash": np.arange(crashes).repeat(2), **columns})


def sample_of(table, **settings):
    study = Hierarchical(**STUDY | QUICK | settings)
    return draw_sample(pa.Table.from_pandas(table, preserve_index=False), study, {}), study


def outcome_of(table, **settings):
    return RECIPES["hierarchical"](*sample_of(table, **settings), serial_map)


@pytest.mark.slow
def test_the_job_finds_a_planted_crash_effect_and_reports_it(tmp_path):
    drivers(500, crash_sd=1).to_csv(tmp_path / "drivers.csv", index=False)
    settings = {"sources": {"drivers": {"path": "drivers.csv"}}, "study": STUDY | QUICK}
    (tmp_path / "study.yaml").write_text(json.dumps(settings))
    assert main(["run", str(tmp_path / "study.yaml")]) == 0
    results = json.loads((tmp_path / "reports/hierarchical/results.json").read_text())
    assert [row["model"] for row in results["comparison"] if row["selected"]] == ["propensity"]
    estimates = pd.DataFrame(results["estimates"]).query("preferred").set_index("parameter")
    for parameter, truth in {"beta[speeding]": 0.8, "beta[body[lorry]]": -0.7, "sigma[propensity]": 1}.items():
        assert abs(estimates["mean"][parameter] - truth) < 3 * estimates["sd"][parameter]
    for trace in (row for row in results["traces"] if row["preferred"]):
        traced = estimates.loc[trace["parameter"]]
        assert np.mean(trace["draws"]) == pytest.approx(traced["mean"], abs=traced["sd"])
    sums = pd.DataFrame(results["marginal_effects"]).groupby(["model", "term"])["mean"].sum()
    np.testing.assert_allclose(sums, 0, atol=1e-9)

    page = (tmp_path / "reports/hierarchical/report.html").read_text()
    assert page.count("<svg") == 2 + 3 + 3  # forests, marginal effects by level, traces by model
    assert "<script" not in page
    assert "&lt;script&gt;$x^$" in page
    assert MARKUP in shown_in_browser(tmp_path / "reports/hierarchical/report.html", tmp_path)


def test_without_a_crash_effect_the_plain_model_is_preferred():
    outcome = outcome_of(drivers(300, crash_sd=0), models=["none", "propensity"])
    assert outcome.tables["comparison"].query("selected").model.tolist() == ["none"]
    assert not any("negatively" in finding.text for finding in outcome.findings)


def test_a_file_of_injury_crashes_only_opens_with_the_warning():
    table = drivers(700, crash_sd=0)
    hurt = table[(table.injury != "unhurt").groupby(table.crash).transform("any")]
    first = outcome_of(hurt, models=["none"]).findings[0]
    assert first.tone == "warning"
    assert "correlate negatively" in first.text


def test_unsettled_chains_are_said_first():
    findings = outcome_of(drivers(200, crash_sd=1), draws=50, tune=50, models=["none", "propensity"]).findings
    assert "not settled" in findings[0].text
    assert "good" not in [finding.tone for finding in findings]


def test_the_column_that_the_target_was_recoded_from_is_left_out():
    table = drivers(200, crash_sd=0)
    outcome = outcome_of(table.assign(sev=table.injury.map(LEVELS.index)), models=["none"])
    assert "gives the outcome away: sev" in outcome.findings[0].text
    assert "sev" not in set(outcome.tables["estimates"].term)


def test_a_driver_needs_a_crash():
    table = drivers(100, crash_sd=0)
    with pytest.raises(InputError, match="20 rows have no crash"):
        outcome_of(table.assign(crash=table.crash.where(table.crash >= 10)))


def test_incomplete_rows_are_counted_and_the_rest_described():
    table = drivers(100, crash_sd=0)
    table.loc[:9, "age"], table.loc[5:14, "body"] = np.nan, None
    rows = complete_rows(sample_of(table)[0], {"body": "lorry"})
    funnel = dict(rows.tables["sample"].to_numpy().tolist())
    assert funnel == {"in the table": 200, "left out: no body": 10, "left out: no age": 5, "used": 185}
    described, used = describe(rows), table[15:]
    lorries = described.query("feature == 'body' and reference == True").iloc[0]
    assert (lorries.category, lorries.rows) == ("lorry", (used.body == "lorry").sum())
    assert lorries.at_highest_level == (used.injury[used.body == "lorry"] == "serious").mean()
    assert described.set_index("feature")["mean"]["age"] == pytest.approx(used.age.mean())


@pytest.mark.parametrize(
    ("change", "reference", "message"),
    [
        ({}, {"body": "lory"}, "did you mean 'lorry'"),
        ({}, {"age": "3"}, "'age' is no categorical feature"),
        ({"note": lambda table: table.age.where(table.crash < 300)}, {}, r"most is missing in note \(70%\)"),
        ({"place": lambda table: (table.crash % 200).astype(str)}, {}, r"the widest are place \(199\)"),
    ],
)
def test_refusals(change, reference, message):
    with pytest.raises(InputError, match=message):
        complete_rows(sample_of(drivers(1000, crash_sd=0).assign(**change))[0], reference)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "direction"), [("nass-2001", 4056, "positive"), ("stats19-roadworks", 2666, "negative")]
)
def test_the_shipped_configs(shared, tmp_path, name, rows, direction):
    text = (CONF / f"{name}-hierarchical.yaml").read_text().replace("../../shared", str(shared)).replace("../out/", "")
    (tmp_path / "study.yaml").write_text(text)
    config = fleetrisk.load_config(tmp_path / "study.yaml")
    fleetrisk.build(config)
    trained = fleetrisk.train(config)
    assert trained.tables["sample"][0]["rows"] == rows
    assert trained.tables["association"][0]["direction"] == direction
    assert ("correlate negatively" in trained.report.read_text()) == (direction == "negative")
    assert all(row["converged"] for row in trained.tables["convergence"])
