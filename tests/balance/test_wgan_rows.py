"""What happens around the network, with known generators in its place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from balance.tables import CENTRES, PARTITIONS, WEIGHTS, fleet, mixture
from fleetrisk.balance.wgan import quality
from fleetrisk.balance.wgan.families import find_families
from fleetrisk.balance.wgan.layout import Layout
from fleetrisk.balance.wgan.parents import BLOCK, Parents
from fleetrisk.balance.wgan.sieve import Sieve


def parents_of(values, categorical=(), names=()):
    return Parents(values, Layout.of(values, list(categorical), names), seed=0)


@given(st.integers(0, 2**16), st.lists(st.integers(2, 5), max_size=4), st.integers(30, 90), st.booleans())
def test_planted_families_are_found_in_any_order_of_columns(seed, sizes, rows, rounded):
    rng = np.random.default_rng(seed)
    parts = [rng.dirichlet(np.ones(size), rows) for size in sizes]
    for part in parts:
        part[rng.random(rows) < 0.1] = np.nan
    values = np.column_stack([*parts, rng.random((rows, 4)), rng.normal(size=rows)])
    owner, order = np.repeat(range(len(sizes) + 1), [*sizes, 5]), rng.permutation(values.shape[1])
    found = find_families((values.round(4) if rounded else values)[:, order], [], np.arange(len(order)))
    assert sorted(found) == sorted(np.flatnonzero(owner[order] == k).tolist() for k in range(len(sizes)))


@settings(max_examples=25)
@given(st.integers(0, 2**16), st.integers(1, 40), st.floats(0, 0.9))
def test_rows_keep_the_rules_whatever_the_generator_gives(seed, rows, gaps):
    rng = np.random.default_rng(seed)
    shares = np.column_stack([rng.dirichlet([0.3, 1], 60), np.zeros(60)])
    shares[rng.random(60) < 0.2] = 0, 0, 1
    values = np.column_stack([shares, rng.poisson(50, 60), rng.lognormal(size=60), rng.integers(0, 9, 60) / 2])
    layout = Layout.of(values, [5], [], [[0, 1, 2]])
    values[:, 3:][rng.random((60, 3)) < gaps] = np.nan
    real = values[:rows]
    made, lenders = Parents(real, layout, seed).offspring(200, None)
    np.testing.assert_allclose(made[:, :3].sum(axis=1), 1)
    assert made[:, :3].min() >= 0 and set(made[:, 2]) <= {0, 1}
    assert not (made[:, 3] % 1 > 0).any()
    assert not ((made < np.fmin.reduce(real)) | (made > np.fmax.reduce(real)))[:, 3:].any()
    np.testing.assert_array_equal(np.isnan(made), np.isnan(real[lenders]))
    np.testing.assert_array_equal(made[:, 5], real[lenders, 5])


def test_a_family_without_its_reference_sums_to_at_most_one():
    frame = fleet(300)[0][PARTITIONS[-1][1:]]
    sums = parents_of(frame.to_numpy(), names=list(frame)).offspring(2000, None)[0].sum(axis=1)
    assert sums.max() <= 1 + 1e-12
    assert 0.2 < (sums < 0.99).mean() < 0.9


def test_margins_keep_their_zeros_and_their_mean():
    rng = np.random.default_rng(0)
    real = rng.lognormal(0, 1.5, (300, 2)) * (rng.random((300, 2)) < 0.6)
    made, _ = parents_of(real).offspring(BLOCK, None)
    np.testing.assert_allclose((made == 0).mean(axis=0), (real == 0).mean(axis=0), atol=0.005)
    np.testing.assert_allclose(made.mean(axis=0), real.mean(axis=0), rtol=0.02)


def test_the_lender_is_the_nearest_real_row_in_z_scores():
    real = mixture(80)[0] * [1, 1000, 0.01, 1]
    made, lenders = parents_of(real).offspring(300, None)
    assert np.array_equal(lenders, np.square((made[:, None] - real) / real.std(axis=0)).sum(axis=2).argmin(axis=1))


@pytest.mark.parametrize("categorical", [[1], [0, 1]])
def test_rows_with_equal_numbers_all_lend(categorical):
    real = np.column_stack([np.arange(90) % 3, np.arange(90)]).astype(float)
    made, _ = parents_of(real, categorical).offspring(3000, None)
    assert np.array_equal(np.unique(made, axis=0), np.unique(real, axis=0))


def test_a_trail_between_modes_is_dropped_and_their_shares_are_put_right():
    (real, _), (fresh, mode) = mixture(2000), mixture(3 * BLOCK, seed=1)
    parents, rng = parents_of(real), np.random.default_rng(0)
    made = fresh[(mode != 0) | (rng.random(len(mode)) < 0.6)][:BLOCK]
    made[:400] = CENTRES[0] + rng.random((400, 1)) * (CENTRES[2] - CENTRES[0])
    kept = Sieve(parents.scores, rng)(parents.standardise(made), rng) * parents.scale + parents.mean
    distances = np.linalg.norm(kept[:, None] - CENTRES, axis=2)
    assert (distances.min(axis=1) > 3.5).mean() < 0.005
    np.testing.assert_allclose(np.bincount(distances.argmin(axis=1)) / len(kept), WEIGHTS, atol=0.03)


def test_asking_for_more_only_adds_rows():
    parents = parents_of(mixture(50)[0])
    assert np.array_equal(parents.offspring(10, None)[0], parents.offspring(BLOCK + 5, None)[0][:10])


def test_filling_gaps_keeps_a_correlation_and_a_spread():
    rng = np.random.default_rng(0)
    real = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000)
    complete = np.cov(real.T)
    real[rng.random(3000) < 0.4, 1] = np.nan
    np.testing.assert_allclose(np.cov(parents_of(real).filled.T), complete, atol=0.06)


def test_lrel_and_correlation_error_as_worked_on_paper():
    real = np.array([[1, 10, -1], [2, 20, 0], [3, 30, 1]], float)
    made = np.array([[2, 25, 5], [3, 15, 5], [4, 5, 5]], float)
    assert quality.relative_loss(real, made) == pytest.approx((1 / 2 + 5 / 20) / 2)
    assert quality.correlation_error(real, made) == pytest.approx((2 + 1 + 1) / 3)


@pytest.mark.parametrize(("ordered", "expected"), [(True, 1 - 2 / 4), (False, 1 - 1 / 4)])
def test_ccf_counts_the_levels_by_which_a_row_is_missed(ordered, expected):
    real = [np.random.default_rng(k).normal(20 * k, size=(30, 2)) for k in range(3)]
    found = quality.measure(real, {0: np.r_[real[0][:3], real[2][:1]]}, np.arange(2), ordered, seed=0)[0]
    assert (found["ccf"], found["ccf_real"]) == (expected, 1)


def test_the_measures_tell_fresh_rows_from_copies_and_from_a_collapse():
    (real, _), (fresh, mode) = mixture(400), mixture(400, seed=1)
    assert quality.detection_auc(real, fresh, 0) == pytest.approx(0.5, abs=0.07)
    assert quality.nearest_ratio(real, fresh) == pytest.approx(1, abs=0.1)
    assert quality.nearest_ratio(real, real) == pytest.approx(0, abs=1e-5)
    assert quality.detection_auc(real, real, 0) < 0.3
    assert quality.detection_auc(real, fresh[mode == 0], 0) > 0.7
    assert quality.correlation_error(real, fresh[mode == 0]) > 10 * quality.correlation_error(real, fresh)


def test_a_large_class_lends_from_near_rows_and_from_all_of_them(monkeypatch):
    monkeypatch.setattr("fleetrisk.balance.wgan.parents.MOST_LENDERS", 300)
    values = np.random.default_rng(0).random((1000, 1))
    parents = Parents(values, Layout.of(values, [], ["x"]), seed=0)
    rows, lenders = parents.offspring(100_000, None)
    # Among 300 uniform points, the nearest lies 1/600 away on average.
    assert np.abs(rows - values[lenders]).mean() == pytest.approx(1 / 600, rel=0.25)
    assert len(set(lenders)) > 990
    assert np.array_equal(parents.offspring(5000, None)[1], lenders[:5000])
