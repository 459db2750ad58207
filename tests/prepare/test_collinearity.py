import numpy as np
import pytest

from fleetrisk.prepare.collinearity import inflation, thin


def columns():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 500))
    return np.column_stack([a, a + 0.1 * rng.normal(size=500), b, c, b + c])


def test_factors_match_a_regression_of_each_column_on_the_rest():
    x = columns()[:, :4]
    x -= x.mean(axis=0)
    expected = [x[:, j] @ x[:, j] / np.linalg.lstsq(np.delete(x, j, axis=1), x[:, j])[1][0] for j in range(4)]
    assert inflation(np.corrcoef(x.T)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("preference", "kept"), [([1, 0, 1, 1, 1], [0, 2, 3]), ([0, 1, 0, 1, 1], [1, 3, 4])])
def test_the_least_preferred_of_collinear_columns_goes_and_then_the_later(preference, kept):
    thinning = thin(np.corrcoef(columns().T), np.array(preference), limit=10, at_most=5)
    assert list(thinning.kept) == kept
    assert max(thinning.kept.values()) <= 10 < min(thinning.dropped.values())


@pytest.mark.parametrize(("at_most", "kept"), [(2, [0, 2]), (0, [])])
def test_a_cap_keeps_the_most_preferred(at_most, kept):
    assert list(thin(np.eye(3), np.array([2, 0, 1]), limit=10, at_most=at_most).kept) == kept
