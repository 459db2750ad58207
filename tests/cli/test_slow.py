"""Whole runs: planted effects on five seeds, and installs outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import fleetrisk
from fleetrisk.simulate import simulate

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", range(5))
def test_planted_effects_come_back_with_the_right_sign(tmp_path, seed):
    config = fleetrisk.load_config(simulate(tmp_path, 300, 120, seed).config)
    fleetrisk.build(config)
    fleetrisk.train(config)
    planted = json.loads((tmp_path / "truth/effects.json").read_text())["coefficients"]
    effects = json.loads((config.reports / "loss_level/results.json").read_text())["effects"]
    found = {row["feature"]: row["estimate"] > 0 for row in effects if row["feature"] in planted}
    assert found == {feature: effect > 0 for feature, effect in planted.items()}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_demo_outside_the_checkout(tmp_path, origin):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    address = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        address = next(tmp_path.glob("*.whl")).as_uri()
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--constraint", ROOT / "constraints.txt", f"fleetrisk[spark,ray] @ {address}")
    assert "synthetic" in run("venv/bin/fleetrisk", "demo")
    assert (tmp_path / "demo/reports/loss_level/report.html").is_file()
