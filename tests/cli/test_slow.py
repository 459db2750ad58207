"""Whole runs: planted effects on five seeds, and installs outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import fleetrisk
from fleetrisk.models import OrdinalRegression
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", range(5))
def test_planted_effects_come_back_with_the_right_sign(tmp_path, seed):
    config = fleetrisk.load_config(simulate(tmp_path, 500, 90, seed, ping_seconds=120, claims_per_year=16).config)
    fleetrisk.build(config)
    fleetrisk.train(config)
    planted = json.loads((tmp_path / "truth/effects.json").read_text())["coefficients"]
    signs = {feature: effect > 0 for feature, effect in planted.items()}

    claims = Lake(config.lake).read("claim_features").to_pandas().query("exclusion.isna()")
    fit = OrdinalRegression(levels=config.study.levels).fit(claims[list(planted)], claims.loss_level)
    assert (fit.summary().estimate[list(planted)] > 0).to_dict() == signs

    # Not told which features matter, the study may keep a near-copy, and then names it as the stand-in.
    results = json.loads((config.reports / "loss_level/results.json").read_text())
    found = {row["term"]: row["estimate"] > 0 for row in results["effects"]}
    for row in results["omitted_terms"]:
        if row["closest_term"] in found and row["correlation"] > 0.8:
            found[row["term"]] = found[row["closest_term"]]
    assert {feature: found.get(feature) for feature in planted} == signs


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_demo_outside_the_checkout(tmp_path, origin):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    address = "git+" + ROOT.as_uri().replace("file://", "file://localhost")  # older pips want a host
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        address = next(tmp_path.glob("*.whl")).as_uri()
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--constraint", ROOT / "constraints.txt", f"fleetrisk[spark,ray] @ {address}")
    assert "synthetic" in run("venv/bin/fleetrisk", "demo")
    assert (tmp_path / "demo/reports/loss_level/report.html").is_file()
