import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fleetrisk import registry
from fleetrisk.config.pricing import Scoring
from fleetrisk.registry import Bundle
from fleetrisk.registry.phrases import Phrases
from fleetrisk.registry.profile import Distribution
from fleetrisk.registry.scoring import Scorer
from fleetrisk.store import Lake
from studies.insured import insured, trained

RULES, FLEET = Scoring(), insured(500, 4)["vehicle_months"].head(500)
CHANCES = ["p_minor", "p_general", "p_major"]


def scored(bundle, frame):
    return Scorer(bundle, RULES, 0.5)(frame).to_pandas()


@pytest.fixture(scope="module")
def linear():
    return trained("ordered_logit", "glm")


@pytest.mark.parametrize(
    ("severity", "frequency"), [("ordered_logit", "glm"), ("lightgbm", "lightgbm"), ("class_shares", "fleet_rate")]
)
def test_scores_from_parts_are_the_libraries_own(severity, frequency):
    bundle = trained(severity, frequency)
    odd = FLEET.assign(age=FLEET["age"].mask(FLEET.index % 3 == 0), body_type=FLEET["body_type"].replace("box", "new"))
    scores, chances, rates = scored(bundle, odd), bundle.predict_proba(odd), bundle.fleet.pricing.frequency.predict(odd)
    np.testing.assert_allclose(scores[CHANCES], chances, rtol=1e-9)
    np.testing.assert_allclose(scores["claim_rate"], rates, rtol=1e-9)
    np.testing.assert_allclose(scores["expected_loss"], rates * (chances @ [440, 3300, 16_500]), rtol=1e-9)
    pd.testing.assert_frame_equal(scored(bundle, odd.iloc[7:8]), scores.iloc[7:8].reset_index(drop=True))
    if severity == "class_shares":
        assert set(scores["reasons"]) == {"Close to the fleet's average"}
        assert scores["expected_loss"].nunique() == 1
    else:
        assert (
            scores["reasons"][FLEET["km_per_day"].nlargest(10).index].str.match(r".*Kilometres a day, [^;]*: \+").all()
        )
        assert (
            scores["reasons"][FLEET["speeding_duration_ratio"].nlargest(5).index]
            .str.match(r".*Speeding[^;]*: \+")
            .all()
        )


def test_a_reason_is_the_change_from_the_fleet_s_average(linear):
    scores, mean = scored(linear, FLEET), FLEET["age"].mean()
    changes = 100 * (scores["expected_loss"] / scored(linear, FLEET.assign(age=mean))["expected_loss"] - 1)
    told = scores["reasons"].str.extract(rf"Age, (\d+) against the fleet's {mean:.3g}: ([+-]\d+)%").dropna().astype(int)
    assert len(told) > 100
    assert told[0].tolist() == FLEET["age"][told.index].tolist()
    np.testing.assert_allclose(told[1], changes[told.index], atol=0.501)
    for text in scores["reasons"]:
        sizes = np.abs(np.log1p(np.array(re.findall(r"([+-]\d+)%(?:;|$)", text), float) / 100))
        assert 1 <= len(sizes) <= 3
        assert (np.diff(sizes) < 0.02).all()


def test_thin_history_moves_a_score_toward_the_fleet_and_too_little_gives_none(linear):
    wild = FLEET.iloc[[FLEET["speeding_duration_ratio"].idxmax()] * 5].reset_index(drop=True)
    scores = scored(linear, wild.assign(trips=[1000, 30, 5, 4, 1000], idle_days=[1, 1, 1, 1, 31]))
    assert scores["p_major"][0] > scores["p_major"][1] > scores["p_major"][2]
    assert scores["credibility"][1] == 0.75
    assert scores["status"].tolist() == ["ok"] * 3 + ["too_little_driving", "stale"]
    assert scores["reasons"][3:].tolist() == ["Fewer than 5 trips", "No trip in the last 30 days"]
    assert scores.drop(columns=["status", "reasons"])[3:].isna().all(axis=None)


def test_without_frequency_reasons_are_for_the_chance_of_major():
    scores = scored(trained("ordered_logit", None), FLEET)
    assert scores[["claim_rate", "expected_loss"]].isna().all(axis=None)
    top = FLEET["speeding_duration_ratio"].idxmax()
    assert scores["reasons"][top].startswith(f"Speeding, {FLEET['speeding_duration_ratio'][top]:.0%} of driving time")


def test_drift_names_what_moved_and_not_what_chance_gives(linear):
    def drifted(frame):
        return {row["feature"] for row in linear.fleet.drift(frame) if row["drifted"]}

    others = insured(400, 1, seed=1)["vehicle_months"]
    assert not any(map(drifted, (others, others.head(15), others.head(1), others.head(0))))
    moved = others.assign(km_per_day=others["km_per_day"] / 1.609, age=np.nan, body_type="BOX")
    assert drifted(moved) == {"km_per_day", "age", "body_type"}


def test_shares_of_nothing_that_become_tiny_are_no_drift():
    then = pd.Series(np.r_[np.zeros(600), np.linspace(0.02, 0.5, 400)])
    now = then.mask((then == 0) & (then.index % 2 == 0), 0.005)
    assert Distribution.fit(then).drift(now, 1000)["psi"] == 0


def test_a_reason_names_the_vehicle_s_own_category():
    column = pd.Series([f"R{place}" for place in range(3000)] + [None], name="region")
    phrases = Phrases([Distribution.fit(column)])
    for part in column.tail(1200), column:
        said = phrases(part.to_frame(), np.zeros((1, len(part)), int), np.full((1, len(part)), 1.25))
        assert said.to_pylist() == [f"Region {name}: +25%" for name in part.fillna("unknown")]


@pytest.mark.parametrize(
    ("name", "p_major", "loss"),
    [
        ("linear", [0.42764854, 0.22044096], [109251.68601716, 15861.06262321]),
        ("trees", [0.3180856, 0.14751835], [62699.91015959, 10893.70418289]),
    ],
)
def test_models_of_the_second_format_score_as_when_they_were_stored(name, p_major, loss):
    """Never write these files again."""
    bundle = Bundle.from_bytes(Path(__file__).with_name("format_2").joinpath(f"{name}.json").read_bytes())
    driving = {
        "speeding_duration_ratio": [0.3, 0.05],
        "km_per_day": [400, 90],
        "trips": [200, 8],
        "history_days": [365, 9],
    }
    frame = pd.DataFrame(driving).assign(age=[3, None], body_type=["tanker", "new"], idle_days=1, in_filter=True)
    np.testing.assert_allclose(scored(bundle, frame)[["p_major", "expected_loss"]].T, [p_major, loss], rtol=1e-6)
    assert scored(bundle, frame.assign(body_type=None))["reasons"].notna().all()


def test_a_model_of_the_first_format_still_scores():
    lake = Lake(Path(__file__).with_name("format_1"))
    bundle = registry.load(lake, registry.promoted(lake, registry.models(lake)[0].study))
    scores = scored(bundle, FLEET)
    np.testing.assert_array_equal(scores[CHANCES], bundle.predict_proba(FLEET))
    assert scores[["expected_loss", "reasons"]].isna().all(axis=None)
