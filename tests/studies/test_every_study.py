"""Rules that hold for every kind of study."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit

from fleetrisk.config.study import Classifiers, Factors
from fleetrisk.errors import InputError
from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.parallel import serial_map
from fleetrisk.studies import RECIPES, draw_sample

STUDY = {"query": "SELECT * FROM t", "target": "injury", "levels": ["slight", "severe"], "folds": 3}


def crashes(rows=400):
    rng = np.random.default_rng(0)
    speed = rng.normal(size=rows)
    severe = rng.random(rows) < expit(speed - 1)
    return pd.DataFrame({"speed": speed, "injury": np.where(severe, "severe", "slight")}), severe, rng


def sample_of(table, study):
    return draw_sample(pa.Table.from_pandas(table), study, {})


def test_factors_leaves_out_leaks_and_identifiers():
    table, severe, _ = crashes()
    study = Factors(**STUDY, trees=30)
    table = table.assign(hospital=np.where(severe, 1, np.nan), row_id=np.arange(400))
    tables = RECIPES["factors"](sample_of(table, study), study, serial_map).tables
    reasons = tables["features"].set_index("feature").reason
    assert (reasons["hospital"], reasons["row_id"]) == ("gives the target away", "an identifier")
    assert list(tables["rankings"].feature) == ["speed"]


def test_a_flag_written_as_1_or_nothing_is_a_feature():
    table, severe, rng = crashes()
    table["alcohol"] = np.where(rng.random(400) < np.where(severe, 0.6, 0.05), 1, np.nan)
    assert "alcohol" in sample_of(table, Classifiers(**STUDY)).scoring.frame


def test_a_level_that_is_never_tested_in_time_is_named():
    table, severe, _ = crashes()
    study = Classifiers(**STUDY, time="day", models=["logit"])
    table["day"] = np.arange(400) + 1000 * ~severe
    with pytest.raises(InputError, match="never occurs in the"):
        RECIPES["classifiers"](sample_of(table, study), study, serial_map)


def test_a_dozen_rows_do_not_move_a_calibrated_model_off_the_class_shares():
    rng, ratios = np.random.default_rng(0), []

    def chances(rows):
        severe = expit(rng.normal(-2.2, 1.2, rows))
        return np.column_stack([1 - severe, severe])

    fresh = chances(20_000)
    for _ in range(50):
        held = chances(12)
        target = (rng.random(12) < held[:, 1]).astype(int)
        ratios.append(Calibration.fit(held, target, fresh.mean(axis=0)).apply(fresh)[:, 1].mean() / fresh[:, 1].mean())
    assert 0.75 < min(ratios) <= max(ratios) < 1.25
