from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.evaluate.explanation import grid_rows, shap_interaction, shap_values, typical_rows


def in_pairs(x):
    return np.sin(x[:, 0]) + x[:, 1] * x[:, 2] ** 2 + (x[:, 0] > 0) * x[:, 3]


def tangled(x):
    return np.tanh(x.prod(axis=1) + x[:, 0])


def by_definition(model, row, background):
    values, orders = np.zeros(len(row)), list(permutations(range(len(row))))
    for order in orders:
        mixed = background.copy()
        for column in order:
            before = model(mixed).mean()
            mixed[:, column] = row[column]
            values[column] += model(mixed).mean() - before
    return values / len(orders)


def test_values_are_exact_for_pairs_and_unbiased_otherwise():
    rng = np.random.default_rng(0)
    rows, background = rng.normal(size=(2, 5, 4))
    exact = [by_definition(in_pairs, row, background) for row in rows]
    np.testing.assert_allclose(shap_values(in_pairs, rows, background, rng), exact, atol=1e-12)
    repeated = shap_values(tangled, np.tile(rows[0], (20_000, 1)), background, rng)
    np.testing.assert_allclose(repeated.mean(axis=0), by_definition(tangled, rows[0], background), atol=0.003)


@pytest.mark.slow
def test_values_agree_with_the_shap_package():
    import shap

    rng = np.random.default_rng(0)
    rows, background = rng.normal(size=(2, 16, 4))
    theirs = shap.ExactExplainer(in_pairs, background)(rows).values
    np.testing.assert_allclose(shap_values(in_pairs, rows, background, rng), theirs, atol=1e-9)


@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 5))
def test_values_sum_to_the_prediction(seed, width, count):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(6, width))
    background = typical_rows(rows, count, rng)
    sums = shap_values(tangled, rows, background, rng).sum(axis=1)
    np.testing.assert_allclose(sums, tangled(rows) - tangled(background).mean(), atol=1e-12)


@given(st.lists(st.sampled_from([0.0, 1.0]) | st.floats(-5, 5), min_size=1, max_size=60))
def test_a_grid_rises_and_holds_every_row(values):
    rows, shares = grid_rows(score := np.array(values))
    assert (np.diff(score[rows]) > 0).all() and shares.sum() == pytest.approx(1)
    assert len(rows) >= min(2, len(set(score.round(9))))


def test_an_interaction_is_what_neither_column_adds_alone():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(2, size=500), rng.integers(4, size=500), rng.normal(size=500)])

    def joint(column):
        scores = values[:, [0, column]]
        return shap_interaction(
            lambda x: 3 * x[:, 0] * x[:, 1] + np.exp(x[:, 2]), values, values[:8], ([0], [column]), scores, scores
        )

    np.testing.assert_allclose(joint(1), 3 * (values - values.mean(axis=0))[:, :2].prod(axis=1), atol=1e-12)
    np.testing.assert_allclose(joint(2), 0, atol=1e-12)
