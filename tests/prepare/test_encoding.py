import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleetrisk.errors import InputError
from fleetrisk.prepare.encoding import Encoding

TRAINING = pd.DataFrame(
    {
        "age": [1.0, 3.0] * 5 + [np.nan] * 5,
        "body": ["van"] * 5 + ["box"] * 9 + ["rare"],
        "constant": 1.0,
        "empty": np.nan,
        "unique": [f"id{index}" for index in range(15)],
    }
)


def test_a_case_worked_on_paper():
    encoding = Encoding.fit(TRAINING)
    assert [term.name for term in encoding.terms] == ["age", "age missing or rare", "body = box", "body = van"]
    new = pd.DataFrame({"body": ["van", "never seen", None, "box"], "age": [2.5, None, 1000, np.inf]})
    inputs = encoding.transform(new)
    np.testing.assert_array_equal(inputs.values, [[0.5, 1], [np.nan, np.nan], [1, np.nan], [np.nan, 0]])
    np.testing.assert_array_equal(inputs.design, [[0.5, 0, 0, 1], [0, 1, 0, 0], [1, 0, 0, 0], [0, 1, 1, 0]])
    assert inputs.categorical == [1]


@pytest.mark.parametrize("codes", [[7, 12], [7.0, 12.0], ["7", "12"], pd.array([7, 12], "Int64")])
def test_a_code_is_the_same_category_in_any_type(codes):
    encoding = Encoding.fit(pd.DataFrame({"light": pd.Categorical([7] * 6 + [12] * 5)}))
    assert encoding.transform(pd.DataFrame({"light": codes})).values.ravel().tolist() == [0, 1]


def test_columns_of_nothing_but_nulls_are_accepted():
    inputs = Encoding.fit(TRAINING).transform(pd.DataFrame({"age": [None], "body": [np.nan]}))
    assert inputs.design.tolist() == [[0, 1, 0, 0]]


def test_a_missing_column_and_text_for_a_number_are_named():
    encoding = Encoding.fit(TRAINING)
    with pytest.raises(InputError, match="lacks: body"):
        encoding.transform(TRAINING[["age"]])
    with pytest.raises(InputError, match="age must hold numbers"):
        encoding.transform(TRAINING.assign(age="old"))


@given(st.lists(st.one_of(st.none(), st.floats(-1e30, 1e30)), min_size=1, max_size=30))
@example([0.0, 1e-300])
def test_any_numbers_give_a_finite_design_that_survives_json(numbers):
    frame = pd.DataFrame({"x": pd.Series(numbers, dtype=float)})
    encoding = Encoding.fit(frame)
    assert Encoding.from_dict(json.loads(json.dumps(encoding.to_dict(), allow_nan=False))) == encoding
    assert (np.abs(encoding.transform(frame).design) <= len(numbers) ** 0.5).all()  # no z-score is larger
