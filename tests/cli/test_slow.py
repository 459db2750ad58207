"""Whole runs: planted effects on five seeds, and installs outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fleetrisk
from fleetrisk.parallel import serial_map
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake
from fleetrisk.studies import RECIPES, draw_sample
from studies.planted import QUICK

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def studied(folder, vehicles, days, seed, **options):
    """The study's tables for a simulated fleet. Balancing has no part in the effects, so it is left out."""
    config = fleetrisk.load_config(simulate(folder, vehicles, days, seed, ping_seconds=120, **options).config)
    facts = fleetrisk.build(config).run.facts
    study = config.study.model_copy(update=QUICK | {"models": ["ordered_logit"]})
    sample = draw_sample(Lake(config.lake).read("claim_features"), study, facts["features"])
    return RECIPES["loss_level"](sample, study, serial_map).tables


@pytest.mark.parametrize("seed", range(5))
def test_each_planted_effect_s_interval_excludes_0_on_the_right_side(tmp_path, seed):
    tables = studied(tmp_path, 500, 90, seed, claims_per_year=40)
    planted = json.loads((tmp_path / "truth/effects.json").read_text())["coefficients"]
    # Not told which features matter, the study may keep a near-copy. It then estimates the original in its place.
    found = pd.concat([tables["effects"], tables["omitted_terms"]]).set_index("term").loc[list(planted)]
    print(found[["estimate", "ci_low", "ci_high", "closest_term"]].to_string())
    for bound in ("ci_low", "ci_high"):
        assert (np.sign(found[bound]) == np.sign(found.index.map(planted))).all()
    assert planted["speeding_duration_ratio"] > 0 > planted["speeding_count_ratio"]
    assert {"speeding_duration_ratio", "speeding_count_ratio"} <= set(tables["effects"].query("significant")["term"])


def test_with_nothing_planted_at_most_a_tenth_of_the_effects_are_significant(tmp_path):
    runs = [studied(tmp_path / str(seed), 150, 45, seed, claims_per_year=30, effects=0) for seed in range(20)]
    effects = pd.concat(tables["effects"] for tables in runs)
    print(len(effects), effects["significant"].mean(), sum(t["effects"]["q_value"].min() < 0.05 for t in runs))
    assert len(effects) > 400
    assert effects["significant"].mean() <= 0.1


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_demo_outside_the_checkout(tmp_path, origin):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    address = "git+" + ROOT.as_uri().replace("file://", "file://localhost")  # older pips want a host
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        address = next(tmp_path.glob("*.whl")).as_uri()
    run(sys.executable, "-m", "venv", "venv")
    run(
        "venv/bin/pip",
        "install",
        "--constraint",
        ROOT / "constraints.txt",
        f"fleetrisk[spark,studies,wgan] @ {address}",
    )
    assert "synthetic" in run("venv/bin/fleetrisk", "demo")
    assert (tmp_path / "demo/reports/loss_level/report.html").is_file()
