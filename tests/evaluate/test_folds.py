import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import inner_holdout, stratified_folds


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 15)), min_size=1, max_size=60), st.integers(2, 6))
def test_each_row_is_tested_once_and_no_group_is_split(rows, count):
    target, groups = np.array(rows).T
    folds = stratified_folds(target, groups, count, seed=0)
    assert len(folds) == min(count, len(set(groups)))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(rows)))
    for fold in folds:
        assert len(fold.train) + len(fold.test) == len(rows)
        assert not set(groups[fold.train]) & set(groups[fold.test])


def test_levels_are_shared_evenly_and_the_seed_matters():
    rng = np.random.default_rng(0)
    target, groups = rng.choice(3, 2000, p=[0.8, 0.18, 0.02]), rng.integers(800, size=2000)
    folds = stratified_folds(target, groups, 5, seed=1)
    assert np.ptp([np.bincount(target[fold.test]) for fold in folds], axis=0).max() <= 2
    assert folds[0].test.tolist() == stratified_folds(target, groups, 5, seed=1)[0].test.tolist()
    assert folds[0].test.tolist() != stratified_folds(target, groups, 5, seed=2)[0].test.tolist()


def test_the_holdout_never_takes_a_level_s_only_row():
    target = np.array([2] + [0, 1] * 10)
    held = inner_holdout(target, np.arange(21), 3, seed=0)
    assert held.sum() == 4
    assert not held[0]
    with pytest.raises(InputError, match="too few rows"):
        inner_holdout(np.arange(3), np.arange(3), 3, seed=0)
