"""OrdinalRegression as an estimator: its contract, its inputs, and what it says when a fit goes wrong."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

from fleetrisk.errors import InputError
from fleetrisk.models import FitWarning, OrdinalRegression
from models.ordinal_data import ordered

pytestmark = pytest.mark.filterwarnings("error")

X, Y, GROUPS = ordered(0, 600, 6, 0.8)
NAMES = np.array(["none", "slight", "bad"])


def test_it_works_inside_scikit_learn():
    model = OrdinalRegression(nonparallel=["belt"], alpha=2.0)
    assert clone(model).get_params() == model.get_params()
    search = GridSearchCV(model, {"alpha": [1.0, 1e6]}, scoring="neg_log_loss", cv=3).fit(X, Y)
    assert search.best_params_ == {"alpha": 1.0}
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_every_way_to_give_levels_agrees():
    expected = OrdinalRegression().fit(X, Y).predict_proba(X)
    named = OrdinalRegression(levels=list(NAMES)).fit(X, NAMES[Y])
    categorical = OrdinalRegression().fit(X, pd.Categorical(NAMES[Y], NAMES, ordered=True))
    for fit in (named, categorical, OrdinalRegression().fit(X, 10.0 * Y - 5)):
        np.testing.assert_allclose(fit.predict_proba(X), expected)
    assert list(named.classes_) == list(categorical.classes_) == list(NAMES)
    assert list(named.predict(X)) == list(NAMES[expected.argmax(axis=1)])


def test_column_types_order_and_units_do_not_matter():
    fit = OrdinalRegression().fit(X, Y)
    dummies = pd.get_dummies(X, drop_first=True)
    other = X.assign(age=X.age * 1e9 + 1e12, belt=X.belt.astype("boolean"), light=X.light.astype("string[pyarrow]"))
    for table in (dummies, dummies.to_numpy(float), dummies.to_numpy(object), other):
        np.testing.assert_allclose(
            OrdinalRegression().fit(table, Y).predict_proba(table), fit.predict_proba(X), atol=1e-9
        )
    np.testing.assert_array_equal(fit.predict_proba(X.iloc[:, ::-1].assign(extra="a")), fit.predict_proba(X))
    assert fit.predict_proba(X.head(0)).shape == (0, 3)


def test_without_predictors_it_gives_the_shares():
    fit = OrdinalRegression().fit(X[[]], Y)
    np.testing.assert_allclose(fit.predict_proba(X)[0], np.bincount(Y) / len(Y))


def test_the_fit_neither_changes_nor_follows_the_callers_table():
    table, weights = X.copy(), np.arange(600.0) % 3
    fit = OrdinalRegression().fit(table, Y, GROUPS, weights)
    assert_frame_equal(table, X)
    before = fit.marginal_effects()
    table.loc[:, "age"], weights[:] = 0.0, 1.0
    assert_frame_equal(fit.marginal_effects(), before)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from(["logit", "probit"]), st.booleans())
def test_counts_equal_repeated_rows_and_reversal_flips_signs(seed, link, grouped):
    x, y, groups = ordered(seed, 300, 10, 1.0)
    counts = np.random.default_rng(seed).integers(0, 4, 300)
    rows, model = np.repeat(np.arange(300), counts), OrdinalRegression(link=link, cov_type="robust")
    counted = clone(model).fit(x, y, groups if grouped else None, counts)
    repeated = clone(model).fit(x.iloc[rows], y[rows], groups[rows] if grouped else None)
    reversed_ = clone(model).fit(x, -y, groups if grouped else None, counts)
    assert_frame_equal(counted.summary(), repeated.summary(), rtol=1e-5)
    assert_frame_equal(counted.marginal_effects(), repeated.marginal_effects(), rtol=1e-5)
    assert counted.bic_ == pytest.approx(repeated.bic_)
    np.testing.assert_allclose(reversed_.coef_, -counted.coef_, atol=1e-6)


def test_ridge_is_scikit_learns_for_two_levels_and_claims_no_inference():
    x = pd.get_dummies(X).astype(float)  # all three lights, so collinear
    fit = OrdinalRegression(alpha=20).fit(x, Y > 0)
    theirs = LogisticRegression(C=1 / 20, tol=1e-12, max_iter=1000).fit(scale(x), Y > 0)
    np.testing.assert_allclose(fit.predict_proba(x), theirs.predict_proba(scale(x)), atol=1e-6)
    assert fit.summary()[["std_error", "p_value", "ci_low"]].isna().all(axis=None)
    assert fit.marginal_effects().p_value.isna().all()
    assert np.isnan(fit.aic_)


@pytest.mark.parametrize("options", [{}, {"alpha": 1}, {"link": "probit", "nonparallel": ("belt",)}])
def test_a_stored_model_predicts_and_summarises_the_same(options):
    groups = pd.Timestamp("2024") + pd.to_timedelta(GROUPS, "D")
    table = X.assign(age=pd.cut(X.age, 3))
    fit = OrdinalRegression(levels=NAMES, **options).fit(table, NAMES[Y], groups)
    stored = OrdinalRegression.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False)))
    np.testing.assert_array_equal(stored.predict_proba(table, groups), fit.predict_proba(table, groups))
    np.testing.assert_array_equal(stored.predict(table), fit.predict(table))
    assert_frame_equal(stored.summary(), fit.summary())
    with pytest.raises(InputError, match="rows of the fit"):
        stored.marginal_effects()
    with pytest.raises(InputError, match="format 99"):
        OrdinalRegression.from_dict(fit.to_dict() | {"format": 99})


def test_the_estimators_import_no_sampler():
    code = "from fleetrisk.models import *; import sys; assert not {'nutpie', 'arviz', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_known_groups_predict_better_and_new_ones_get_the_average():
    x, y, groups = ordered(1, 4000, 40, 1.5)
    fit = OrdinalRegression().fit(x[:2000], y[:2000], groups[:2000])
    known, new = fit.predict_proba(x, groups), fit.predict_proba(x, groups + 1000)
    held_out = np.arange(2000, 4000), y[2000:]
    assert np.log(known[held_out]).mean() > np.log(new[held_out]).mean() + 0.1
    np.testing.assert_array_equal(new, fit.predict_proba(x))
    with pytest.raises(InputError, match="same type"):
        fit.predict_proba(x, groups.astype(str))


def test_an_unseen_category_is_refused_or_averaged():
    foggy = X.head(1).assign(light="fog")
    with pytest.raises(InputError, match="'fog', which the fit never saw"):
        OrdinalRegression().fit(X, Y).predict(foggy)
    fit = OrdinalRegression(unseen="average").fit(X, Y)
    assert fit.predict_proba(foggy.assign(light="night"))[0, 0] < fit.predict_proba(foggy)[0, 0]
    assert fit.predict_proba(foggy)[0, 0] < fit.predict_proba(foggy.assign(light="day"))[0, 0]


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"y": NAMES[Y]}, "order of y's levels is unknown"),
        ({}, {"y": pd.Categorical(NAMES[Y])}, "order of y's levels is unknown"),
        ({}, {"y": X.age}, "continuous"),
        ({}, {"y": np.where(Y == 0, np.nan, Y)}, "y is missing in"),
        ({}, {"y": Y[1:]}, "each of the 600 rows"),
        ({}, {"y": 0 * Y}, "one class only"),
        ({"levels": [0, 1]}, {}, "y has 2, which levels"),
        ({"levels": [0, 1, 1, 2]}, {}, "twice"),
        ({}, {"X": X.assign(age=np.inf)}, "'age' is NaN or infinite in 600 rows"),
        ({}, {"X": X.assign(age=None)}, "'age' is missing in 600 rows"),
        ({}, {"X": X.assign(when=pd.Timestamp("2024"))}, "'when' holds datetime"),
        ({}, {"X": X[["age", "age"]]}, "more than one column"),
        ({}, {"X": X.age}, "table of rows and columns"),
        ({}, {"X": X.head(0), "y": []}, "no rows"),
        ({}, {"sample_weight": -Y}, "0 or more"),
        ({}, {"groups": np.arange(600)}, "Every group has one row"),
        ({}, {"groups": np.zeros(600)}, "one value only"),
        ({}, {"groups": GROUPS, "clusters": X.light}, "span several clusters"),
        ({}, {"groups": np.arange(600) // 2, "clusters": np.arange(600)}, "span several clusters"),
        ({"weight_type": "survey"}, {"groups": GROUPS, "sample_weight": 1 + Y}, "differ within groups"),
        ({"weight_type": "survey", "cov_type": "model"}, {}, "need sandwich errors"),
        ({"cov_type": "cluster"}, {}, "no clusters"),
        ({"nonparallel": ["seat"]}, {}, "nonparallel names 'seat'"),
        ({"nonparallel": "auto", "alpha": 1}, {}, "alpha rules out"),
        ({"link": "cauchit"}, {}, "'logit', 'probit'"),
        ({"nodes": 0}, {}, "nodes is 0"),
        ({"alpha": -1}, {}, "alpha is -1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, given, message):
    with pytest.raises(InputError, match=message):
        OrdinalRegression(**options).fit(**{"X": X, "y": Y} | given)


def test_collinear_and_constant_columns_are_named_and_left_out():
    with pytest.warns(FitWarning, match="Left out 'months', 'one'"):
        fit = OrdinalRegression().fit(X.assign(months=12 * X.age + X.belt, one=0.1), Y)
    assert_frame_equal(fit.summary().query("note == ''"), OrdinalRegression().fit(X, Y).summary())
    assert fit.summary().loc[["months", "one"], "estimate"].isna().all()


def test_an_empty_level_is_named_and_never_predicted():
    with pytest.warns(FitWarning, match="No row has the level 1"):
        fit = OrdinalRegression(levels=[0, 1, 2, 4]).fit(X, 2 * Y)
    np.testing.assert_allclose(fit.predict_proba(X), np.insert(OrdinalRegression().fit(X, Y).predict_proba(X), 1, 0, 1))


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("groups", [None, GROUPS])
def test_a_separating_dummy_is_named_and_spoils_nothing_else(link, groups):
    rolled = (Y == 2) & (np.arange(600) < 40)
    with pytest.warns(FitWarning, match="no bound on 'rolled', because"):
        fit = OrdinalRegression(link=link).fit(X.assign(rolled=rolled), Y, groups)
    without = OrdinalRegression(link=link).fit(X[~rolled], Y[~rolled], None if groups is None else groups[~rolled])
    assert_frame_equal(fit.summary().drop("rolled"), without.summary(), rtol=1e-3)
    assert np.isnan(fit.summary().p_value["rolled"])
    assert fit.marginal_effects().query("term == 'rolled'").p_value.isna().all()


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_complete_separation_gives_no_p_value(link):
    y = np.digitize(X.age, [-5, 5])
    with pytest.warns(FitWarning, match="Separation"):
        fit = OrdinalRegression(link=link).fit(X, y)
    assert fit.summary().p_value.isna().all()
    assert fit.marginal_effects().p_value.isna().all()
    assert (fit.predict(X) == y).all()


def test_thresholds_that_would_cross_are_held_in_order():
    # Belted rows never have the middle level. The best valid model then gives each kind of row its own shares.
    y = np.where((X.belt == 1) & (Y == 1), 2, Y)
    with pytest.warns(FitWarning, match="thresholds cross"):
        fit = OrdinalRegression(nonparallel="all").fit(X[["belt"]], y)
    np.testing.assert_allclose(fit.predict_proba([[0], [1]]), pd.crosstab(X.belt, y, normalize="index"), atol=1e-4)


@given(st.floats(-1e6, 1e6))
def test_no_extrapolation_gives_a_negative_probability(age):
    chances = FREE.predict_proba(X.head(20).assign(age=age))
    assert chances.min() >= 0
    np.testing.assert_allclose(chances.sum(axis=1), 1)


FREE = OrdinalRegression(nonparallel="all").fit(*ordered(3, 3000, 6, 0.8, cuts=(-1, 0, 1)))


def test_a_fit_cut_short_says_so_and_gives_no_errors():
    with pytest.warns(FitWarning, match=r"Raise max_iter \(now 1\)"):
        fit = OrdinalRegression(max_iter=1).fit(X, Y)
    assert not fit.converged_
    assert fit.summary().std_error.isna().all()


def test_groups_that_fix_the_level_are_named():
    with pytest.warns(FitWarning):
        fit = OrdinalRegression().fit(X[["age"]], GROUPS % 3, GROUPS)
    assert not fit.converged_
    assert fit.summary().std_error.isna().all()


def test_fractional_weights_must_be_declared():
    with pytest.warns(FitWarning, match="weight_type='survey'"):
        OrdinalRegression().fit(X, Y, sample_weight=np.full(600, 0.5))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_large_fit_adds_one_copy_of_the_data(dtype):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400_000, 25)).astype(dtype)
    y = np.digitize(x[:, 0] + rng.logistic(size=len(x)), [0, 1])
    tracemalloc.start()
    OrdinalRegression().fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes


@pytest.mark.parametrize("nonparallel", [None, "all"])
def test_a_large_sample_gives_the_fit_of_its_counts(nonparallel):
    x, y, _ = ordered(7, 80_000)
    x = x[["belt", "light"]].assign(rare=np.arange(80_000) % 600 == 1)  # never among the rows that give the start
    counts = x.assign(y=y).value_counts().reset_index()
    model = OrdinalRegression(nonparallel=nonparallel)
    counted = clone(model).fit(counts[x.columns], counts.y, sample_weight=counts["count"])
    assert_frame_equal(model.fit(x, y).summary(), counted.summary(), rtol=1e-4)
