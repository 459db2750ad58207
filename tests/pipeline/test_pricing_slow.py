"""From simulated pings to expected losses, against the rates that were planted."""

import json

import numpy as np
import pandas as pd
import pytest

import fleetrisk
from fleetrisk.cluster import ray_map
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake
from studies.planted import QUICK

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def _one_ray():
    with ray_map():
        yield


@pytest.mark.parametrize("seed", range(3))
def test_scores_follow_the_planted_claim_rates(tmp_path, seed):
    days = 120
    config = fleetrisk.load_config(simulate(tmp_path, 300, days, seed, ping_seconds=180, claims_per_year=24).config)
    config = config.model_copy(
        update={"study": config.study.model_copy(update=QUICK | {"models": ["ordered_logit"], "folds": 3})}
    )
    fleetrisk.build(config)
    tables = fleetrisk.train(config).tables
    assert not any(row["drifted"] for row in fleetrisk.score(config).drift)

    planted = json.loads((tmp_path / "truth/effects.json").read_text())["frequency"]
    for feature, effect in planted["coefficients"].items():
        [found] = [row for row in tables["frequency_effects"] if feature in f"{row['term']} {row['also_stands_for']}"]
        assert found["estimate"] == pytest.approx(effect, abs=0.08)

    trips = pd.read_parquet(tmp_path / "truth/trips.parquet").assign(trips=1)
    sums = trips.groupby("vehicle_id").sum(numeric_only=True)
    habits = {
        "km_per_day": sums.km / days,
        "speeding_count_ratio": sums.speeding_count / sums.trips,
        "late_night_duration_ratio": sums.late_night_seconds / sums.seconds,
    }
    standardised = (pd.DataFrame(habits) - planted["means"]) / planted["deviations"]
    truth = np.exp(planted["intercept"] + standardised @ pd.Series(planted["coefficients"]))
    rates = Lake(config.lake).read("scores").to_pandas().set_index("vehicle_id")["claim_rate"][truth.index]
    print(np.corrcoef(rates, truth)[0, 1], rates.mean() / truth.mean(), np.polyfit(np.log(rates), np.log(truth), 1))
    assert np.corrcoef(rates, truth)[0, 1] > 0.9
    assert rates.mean() == pytest.approx(truth.mean(), rel=0.07)
    assert all(row["gini_added_low"] > 0 for row in tables["telematics_gain"])
