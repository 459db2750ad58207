import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier

from fleetrisk.prepare.encoding import Encoding
from fleetrisk.prepare.imputation import TreeImputer
from fleetrisk.prepare.screening import PRESETS
from fleetrisk.prepare.selection import forest_importance, gain_ratios


def test_the_paper_s_screening_drops_what_the_default_keeps():
    rng, rows = np.random.default_rng(0), np.arange(1000)
    road = rng.integers(4, size=1000)
    frame = pd.DataFrame(
        {
            "plate": [f"p{row}" for row in rows],
            "row": rows,
            "case_id": rows * 977,
            "speed": rng.random(1000),
            "easting": rng.permutation(600_000)[:1000],
            "left_road": rows < 60,
            "age": np.where(rows < 120, np.nan, rng.integers(18, 70, 1000)),
            "hazard": rows < 4,
            "road": road.astype(str),
            "road_name": np.array(list("dcba"))[road],
        }
    )
    default, paper = (PRESETS[name].review(frame).set_index("feature") for name in ("default", "paper"))
    assert list(default.index[default["kept"]]) == ["speed", "easting", "left_road", "age", "road"]
    assert list(paper.index[paper["kept"]]) == ["road"]
    assert default["reason"][["hazard", "road_name"]].tolist() == ["only 4 rows differ from the rest", "repeats road"]
    assert paper["reason"][["left_road", "age"]].tolist() == ["94% of its values are the same", "12% missing"]


def test_gaps_are_filled_from_their_leaf_and_flagged_and_known_values_stay():
    rng = np.random.default_rng(0)
    heavy = rng.random(400) < 0.4
    whole = pd.DataFrame(
        {
            "axles": np.where(heavy, 5.0, 2.0),
            "tonnes": np.where(heavy, 40.0, 3.5),
            "body": np.where(heavy, "artic", "van"),
        }
    )
    whole.loc[399, "body"] = "rare"
    frame = whole.copy()
    frame.loc[:29, "tonnes"], frame.loc[20:59, "body"] = np.nan, None
    imputer = TreeImputer.from_dict(json.loads(json.dumps(TreeImputer.fit(frame, 0).to_dict())))
    filled = imputer.transform(frame)
    np.testing.assert_allclose(filled["tonnes"], whole["tonnes"], rtol=1e-5)
    assert list(filled["body"]) == list(whole["body"])
    assert list(filled["body missing"] == "yes") == list(frame["body"].isna())


def test_gain_ratio_of_one_split_worked_on_paper():
    values, target = np.c_[np.zeros(8), np.arange(8) < 2], np.array([1, 1, 1, 0, 0, 0, 0, 0])
    expected = (entropy([3, 5]) - 0.75 * entropy([1, 5])) / entropy([2, 6])
    assert gain_ratios([DecisionTreeClassifier().fit(values, target)], 2) == pytest.approx([0, expected])


def test_importance_is_per_original_column():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(list("abcdef"), 500) for name in ("noise", "road")})
    frame["road missing"] = rng.choice(["no", "yes"], 500)
    encoding = Encoding.fit(frame)
    shares = forest_importance(encoding, encoding.transform(frame), frame["road"].isin(["a", "e"]).to_numpy(int), 0)
    assert list(shares.index) == ["road", "noise"]
    assert shares["road"] > 0.9
