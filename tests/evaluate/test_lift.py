import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from fleetrisk.evaluate.lift import METRICS, Judged, Outcomes, lift_table, with_interval


def seen(actual, exposure=None, groups=None, fold=None):
    rows = len(actual)
    return Outcomes(
        np.array(actual, float),
        np.ones(rows) if exposure is None else np.array(exposure, float),
        np.arange(rows) if groups is None else groups,
        np.zeros(rows) if fold is None else np.array(fold),
    )


def scores(rates, outcomes):
    return dict(zip(METRICS, Judged.of({"m": np.array(rates, float)}, outcomes, 0).scores["m"][0], strict=True))


def test_a_case_on_paper():
    """The curve passes (3/4, 1/4), so the area under it is 3/32 + 5/32."""
    rates, outcomes = np.array([2, 0.5]), seen([3, 1], [1, 3])
    assert scores(rates, outcomes) == pytest.approx(
        {
            "gini": 0.5,
            "actual_to_expected": 4 / 3.5,
            "deviance": mean_poisson_deviance([3, 1 / 3], rates, sample_weight=[1, 3]),
        }
    )
    np.testing.assert_allclose(lift_table(rates, outcomes, 5), [[1, 3, 1 / 3, 0.5, 1 / 3], [2, 1, 3, 2, 3]])


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), max_size=30))
def test_for_yes_or_no_the_gini_follows_from_the_auc(rows):
    rates, hit = np.array([*rows, (2, True), (3, False)]).T
    assert scores(rates, seen(hit))["gini"] == pytest.approx((2 * roc_auc_score(hit, rates) - 1) * (1 - hit.mean()))


def test_many_rows_lose_nothing_to_the_curve_s_steps():
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.01, 0.5, 30_000)
    hit = rng.random(len(rates)) < rates
    exact = (2 * roc_auc_score(hit, rates) - 1) * (1 - hit.mean())
    assert scores(rates, seen(hit))["gini"] == pytest.approx(exact, abs=1e-5)


def test_a_flat_rate_that_rises_between_periods_orders_nothing():
    assert scores([1, 1, 3, 3], seen([1, 0, 3, 4], fold=[0, 0, 1, 1]))["gini"] == 0


def test_intervals_resample_whole_vehicles():
    rng = np.random.default_rng(0)
    claims, vehicle = rng.poisson(2, 400), np.repeat(np.arange(400), 9)
    judged = Judged.of({"m": np.full(len(vehicle), 2.0)}, seen(claims[vehicle], groups=vehicle), 0)
    ratio = with_interval("x", judged.draws("m", "actual_to_expected"))
    assert ratio["x_high"] - ratio["x_low"] == pytest.approx(2 * 1.96 / np.sqrt(800), rel=0.15)
