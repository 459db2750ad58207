from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from fleetrisk.config.study import LossLevel
from fleetrisk.errors import InputError
from fleetrisk.studies import draw_sample
from studies.planted import claims, sample_of

CLAIMS = claims(200)
HINDSIGHT = {"pre_collision_state", "ncd", "income", "density"}
NEVER = {"claim_id", "vehicle_id", "incurred", "loss_level", "date", "km", "ping_interval_s", "exclusion"}


@pytest.mark.parametrize("query", [None, "SELECT * FROM claim_features"])
def test_scoring_sees_no_hindsight_identifier_or_amount(query):
    sample = sample_of(CLAIMS, query=query)
    assert set(sample.explaining.frame) - set(sample.scoring.frame) == HINDSIGHT
    assert not NEVER & set(sample.explaining.frame)
    assert {"age", "body_type", "speeding_count_ratio"} < set(sample.scoring.frame)


def test_only_scoring_census_lets_a_census_column_score():
    features = ["Age", "km", "income", "density", "ncd", "pre_collision_state"]
    assert list(sample_of(CLAIMS, features=features, scoring_census=["Income"]).scoring.frame) == [
        "age",
        "km",
        "income",
    ]


def test_the_lake_s_row_order_does_not_matter():
    first, second = (sample_of(table).explaining for table in (CLAIMS, CLAIMS.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(first.frame, second.frame)
    assert (first.target.tolist(), first.groups.tolist()) == (second.target.tolist(), second.groups.tolist())


def test_excluded_claims_are_counted_and_not_used():
    sample = sample_of(CLAIMS.assign(exclusion=["suspicious"] * 30 + [None] * 170))
    assert sample.tables["sample"].values.tolist() == [
        ["in the table", 200],
        ["left out: suspicious", 30],
        ["used", 170],
    ]
    assert len(sample.scoring.target) == 170


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (CLAIMS.assign(exclusion="outside cover"), {}, "no usable claims .*200 left out: outside cover"),
        (CLAIMS.head(0), {}, "no usable claims"),
        (CLAIMS.query("loss_level != 'major'"), {}, "level major has no claims .*major_above"),
        (CLAIMS.assign(vehicle_id=CLAIMS.loss_level), {}, "for one vehicle_id only"),
        (CLAIMS.replace({"loss_level": {"major": "huge"}}), {}, "holds 'huge'"),
        (CLAIMS, {"features": ["age", "incurred"]}, "incurred is part of the claim's outcome"),
        (CLAIMS, {"features": ["date"]}, "date is of type date32"),
        (CLAIMS, {"features": ["ncd"]}, "no feature that varies and may score .*undated"),
        (CLAIMS, {"exclude": ["body_typ"]}, "study.exclude.*did you mean 'body_type'"),
    ],
)
def test_what_cannot_be_studied_is_named(table, settings, message):
    with pytest.raises(InputError, match=message):
        sample_of(table, **settings)


def test_any_table_with_an_ordered_target():
    table = pa.table(
        {
            "injury": [0, 1, 2, None] * 10,
            "crash": [None] * 4 + list(range(18)) * 2,
            "light": [1, 4, None, 1] * 10,
            "belt": [True, False, None, True] * 10,
            "weight": [Decimal(index) / 2 for index in range(40)],
        }
    )
    study = LossLevel(query="q", target="Injury", levels=[2, 1, 0], group="crash", categorical=["light"])
    data = draw_sample(table, study, {}).scoring
    assert data.frame.dtypes.astype(str).to_dict() == {"light": "category", "belt": "float64", "weight": "float64"}
    assert set(data.target[data.frame["light"] == "1"]) == {2}
    assert np.bincount(data.groups)[-3:].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "../elsewhere"}, "names a folder"),
        ({"query": "q", "target": "injury"}, "list the levels of injury"),
        ({"levels": ["a", "b"]}, "need a query"),
        ({"features": ["Loss Level"]}, "is the target"),
        ({"features": ["age", "AGE"]}, "twice"),
    ],
)
def test_mistakes_in_the_section(settings, message):
    with pytest.raises(ValidationError, match=message):
        LossLevel(**settings)
