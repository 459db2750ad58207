"""A crash table with a known truth: speed and rolling over raise severity, and nothing else does."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fleetrisk.config.study import Classifiers
from fleetrisk.parallel import serial_map
from fleetrisk.studies import RECIPES, draw_sample

LEVELS = ["none", "slight", "severe"]
QUICK = {"query": "SELECT 1", "target": "injury", "levels": LEVELS, "group": "crash", "folds": 2}


def crashes(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    speed, rolled = rng.normal(60, 15, rows), rng.random(rows) < 0.2
    propensity = (speed - 60) / 12 + 2 * rolled + rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "crash": np.arange(rows) // 2,
            "serial": rng.permutation(rows),
            "speed": speed,
            "rolled": np.where(rolled, "yes", "no"),
            "age": np.where(rng.random(rows) < 0.15, np.nan, rng.integers(18, 70, rows)),
            "light": rng.integers(1, 5, rows),
            "injury": np.array(LEVELS)[np.digitize(propensity, [1.2, 3])],
        }
    )


def settings_of(**settings):
    return QUICK | {"kind": "classifiers", "categorical": ["light"], "search": {"trials": 1}} | settings


def sample_of(table, **settings):
    return draw_sample(pa.Table.from_pandas(table, preserve_index=False), Classifiers(**settings_of(**settings)), {})


def study_on(table, spread=serial_map, **settings):
    return RECIPES["classifiers"](sample_of(table, **settings), Classifiers(**settings_of(**settings)), spread)
