import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetrisk.balance.smote import smote


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["number", "code", "flag"]), min_size=1, max_size=4), st.integers(1, 12), st.booleans())
def test_new_rows_stay_within_their_level_and_no_code_is_interpolated(kinds, rare, gaps):
    rng = np.random.default_rng(rare)
    target = np.repeat([0, 1], [30, rare])
    draws = {
        "number": lambda: rng.normal(size=len(target)) + 10 * target,
        "code": lambda: rng.choice([0, 3, 7], len(target)),
        "flag": lambda: rng.choice([-1, 1.5], len(target)),
    }
    values = np.column_stack([draws[kind]() for kind in kinds]).astype(np.float32)
    values[rng.random(values.shape) < 0.2 * gaps] = np.nan
    new = smote(values, target, [at for at, kind in enumerate(kinds) if kind == "code"], np.array([0, 40]), seed=0)
    assert new.shape == (40, len(kinds))
    for kind, made, parents in zip(kinds, new.T, values[target == 1].T, strict=True):
        known, made_known = parents[~np.isnan(parents)], made[~np.isnan(made)]
        assert len(known) < len(parents) or len(made_known) == len(made)
        if kind != "number":
            assert set(made_known) <= set(known)
        elif len(made_known):
            assert known.min() - 1e-4 <= made_known.min() and made_known.max() <= known.max() + 1e-4
