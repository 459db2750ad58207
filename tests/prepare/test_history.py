import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.config.pricing import Scoring
from fleetrisk.prepare.history import STATUSES, Shrinkage, status_codes

LOADS = ["empty_mileage_ratio", "loaded_mileage_ratio", "full_load_mileage_ratio"]


def test_shrinkage_on_paper():
    fleet = pd.DataFrame(
        {LOADS[0]: [0.1, 0.6], "km_per_day": [50.0, 150], "trips": [30, 10], "history_days": 7, "age": 3}
    )
    shrinkage = Shrinkage.fit(fleet, Scoring())
    assert shrinkage.centres == pytest.approx({LOADS[0]: 0.3, "km_per_day": 100})  # weights 3/4 and 1/2
    new = pd.DataFrame(
        {LOADS[0]: [0.7, None, None], "km_per_day": [0, 200, None], "trips": [10, 10, 0], "history_days": [63, 7, None]}
    )
    shrunk = shrinkage.apply(new.assign(age=9))
    np.testing.assert_allclose(shrunk[[LOADS[0], "km_per_day", "age"]], [[0.5, 10, 9], [np.nan, 150, 9], [0.3, 100, 9]])


@given(st.integers(0, 1000), st.floats(0, 100))
def test_shares_still_sum_to_one_and_never_leave_the_fleet_s_side(seed, credible):
    rng = np.random.default_rng(seed)
    fleet = pd.DataFrame(rng.dirichlet([1, 1, 1], 9), columns=LOADS).assign(trips=np.arange(9) ** 2)
    shrinkage = Shrinkage.fit(fleet, Scoring(credible_trips=credible))
    shrunk, centres = shrinkage.apply(fleet)[LOADS], pd.Series(shrinkage.centres)
    np.testing.assert_allclose(shrunk.sum(axis=1), 1)
    assert ((shrunk - centres) * (fleet[LOADS] - shrunk) >= -1e-12).all(axis=None)


def test_each_status_at_its_edge():
    good = {"trips": 5, "idle_days": 30, "in_filter": True, "a": 1.0, "b": 1.0, "c": None, "d": "x"}
    cases = {
        "ok": {},
        "no_driving": {"trips": 0, "idle_days": None},
        "outside_filter": {"in_filter": False},
        "stale": {"idle_days": 31},
        "too_little_driving": {"trips": 4},
        "missing_features": {"d": None},
    }
    codes = status_codes(pd.DataFrame([good | case for case in cases.values()]), list("abcd"), Scoring(), 0.25)
    assert [STATUSES[code] for code in codes] == list(cases)
