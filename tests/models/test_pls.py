import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fleetrisk.errors import InputError
from fleetrisk.models import FitWarning, PLSPathModel
from models.pls_data import CONSTRUCTS, MODERATION, PATHS, segments

TERMS = ["road*income", "road*age", "curve*income", "curve*age"]
CHAIN = [("income", "road"), ("road", "curve"), *PATHS]


def model(**changes):
    return PLSPathModel(**{"constructs": CONSTRUCTS, "paths": PATHS, "moderation": MODERATION} | changes)


def r2(X, y):
    return LinearRegression().fit(X, y).score(X, y)


@pytest.fixture
def table():
    return segments(rows=500, moderation=0.3)


def test_structural_tables_are_least_squares_on_the_scores(table):
    fit = model(mode_b=["road"]).fit(table)
    scores = fit.transform(table)
    y, paths = scores.pop("severity"), fit.paths_.set_index("source")
    np.testing.assert_allclose(paths.loc[scores.columns, "coefficient"], LinearRegression().fit(scores, y).coef_)
    full = r2(scores, y)
    assert fit.r2_["r2"].item() == pytest.approx(full)
    for name in scores:
        others = scores.drop(columns=name)
        assert paths.loc[name, "f2"] == pytest.approx((full - r2(others, y)) / (1 - full))
        assert paths.loc[name, "vif"] == pytest.approx(1 / (1 - r2(others, scores[name])))
    assert paths.loc[["road", "road*income", "age"], "effect_size"].tolist() == ["small", "large", "none"]


def test_two_mode_b_blocks_give_the_first_canonical_correlation(table):
    blocks = {"road": CONSTRUCTS["road"], "rest": ["severe", "sharp", "over_50k"]}
    fit = PLSPathModel(blocks, [("road", "rest")], mode_b=list(blocks)).fit(table)
    one, other = (np.linalg.qr(table[block] - table[block].mean()).Q for block in blocks.values())
    assert abs(fit.paths_["coefficient"].item()) == pytest.approx(np.linalg.svd(one.T @ other).S[0])
    assert fit.indicators_["vif"][0] == pytest.approx(1 / (1 - r2(table[["width", "lanes"]], table["aadt"])))


def test_indirect_effects_sum_the_products_along_each_route(table):
    fit = model(paths=CHAIN).fit(table)
    path = fit.paths_.set_index(["source", "target"])["coefficient"]
    onward = path["road", "severity"] + path["road", "curve"] * path["curve", "severity"]
    direct, indirect = path["income", "severity"], path["income", "road"] * onward
    effects = fit.effects_.set_index(["source", "target"])
    assert effects.loc[("income", "severity")].tolist() == pytest.approx([direct, indirect, direct + indirect])
    assert effects.loc[("income", "curve"), "direct"] == 0


@settings(max_examples=15)
@given(st.integers(0, 999), st.sets(st.sampled_from(["road", "curve"])), st.floats(1e-6, 1e6), st.booleans())
def test_units_order_and_reversed_indicators_change_nothing(seed, mode_b, unit, chained):
    table = segments(seed, rows=300, main=0.6)
    fit = model(mode_b=mode_b, paths=CHAIN if chained else PATHS, max_iter=3000).fit(table)
    changed = table.assign(aadt=(table["aadt"] + 1e6) * unit, tangent=-table["tangent"]).iloc[::-1, ::-1]
    again = clone(fit).fit(changed)
    signs = np.sign((fit.transform(table) * again.transform(changed)).sum())
    pd.testing.assert_frame_equal(again.transform(changed).sort_index() * signs, fit.transform(table), atol=1e-5)
    pd.testing.assert_frame_equal(again.reliability_, fit.reliability_, atol=1e-5)


def test_a_score_rises_with_its_first_strong_indicator(table):
    table["noise"] = np.random.default_rng(1).normal(size=len(table))
    table["level"] = 1 - table["sharp"]
    for block, leader in [(["tangent", "sharp"], 0), (["sharp", "level"], 0), (["noise", "tangent", "sharp"], 1)]:
        fit = model(constructs=CONSTRUCTS | {"curve": block}).fit(table)
        assert fit.transform(table)["curve"].corr(table[block[leader]]) > 0.8


def test_checks_use_only_the_criteria_that_suit_a_construct(table):
    table["noise"] = np.random.default_rng(1).normal(size=len(table))
    table["near_aadt"] = table["aadt"] + 100 * table["noise"]
    constructs = CONSTRUCTS | {"road": ["aadt", "near_aadt", "lanes"], "curve": ["sharp", "tangent", "noise"]}
    checks = model(constructs=constructs, mode_b="road").fit(table).checks_
    assert set(checks.query("construct == 'road'")["criterion"]) == {"indicator_vif"}
    failed = checks[~checks["passed"]]
    assert list(zip(failed["criterion"], failed["subject"], strict=True)) == [
        ("loading", "noise"),
        ("alpha", ""),
        ("indicator_vif", "aadt"),
        ("indicator_vif", "near_aadt"),
    ]


def test_one_trait_split_in_two_fails_discriminant_validity(table):
    table["lanes2"] = table["lanes"] + np.random.default_rng(1).normal(size=len(table)) / 4
    constructs = CONSTRUCTS | {"road": ["aadt", "lanes"], "curve": ["width", "lanes2"]}
    checks = model(constructs=constructs, moderation=()).fit(table).checks_
    assert {"htmt", "fornell_larcker"} <= set(checks.loc[~checks["passed"], "criterion"])


def test_new_rows_need_no_outcome_and_no_other_row(table):
    fit = model().fit(table)
    scores = fit.transform(table)
    assert list(scores) == list(fit.get_feature_names_out()) == [*CONSTRUCTS, *TERMS]
    pd.testing.assert_frame_equal(
        fit.transform(table.drop(columns="severe")[7:8]), scores.drop(columns="severity")[7:8]
    )
    assert fit.transform(table.assign(severe=0)).drop(columns="severity").equals(scores.drop(columns="severity"))
    assert fit.transform(table[:0]).shape == (0, 9)


@pytest.mark.parametrize("dropped", [[], ["severe"]])
def test_a_pipeline_never_sees_the_outcome(table, dropped):
    X, y = table.drop(columns=dropped), table["severe"]
    scores = model().fit_transform(X, y)
    pd.testing.assert_frame_equal(scores, model().fit_transform(table).drop(columns="severity"))
    pipeline = make_pipeline(model(), LinearRegression()).set_output(transform="pandas")
    assert 0.05 < cross_val_score(pipeline, X, y, groups=table["region"], cv=GroupKFold(3)).mean() < 0.5


def test_y_must_match_the_rows(table):
    y = table.pop("severe")
    with pytest.raises(InputError, match="another order"):
        model().fit(table, y[::-1])
    for wrong in (y[1:], "severe"):
        with pytest.raises(InputError, match="'severe' of construct 'severity', so it needs shape"):
            model().fit(table, wrong)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_no_unit_is_too_small_or_too_large(table, unit):
    rescaled = table.assign(width=table["width"] * unit)
    pd.testing.assert_frame_equal(model().fit_transform(rescaled), model().fit_transform(table))


def test_a_reliability_above_one_fails_its_check():
    a, noise, error = np.random.default_rng(0).normal(size=(3, 500))
    # `b` goes with `a`, but hardly with the outcome.
    table = pd.DataFrame({"a": a, "b": a + noise, "y": a - 0.8 * noise + error})
    fit = PLSPathModel({"road": ["a", "b"], "severity": ["y"]}, [("road", "severity")]).fit(table)
    check = fit.checks_.set_index("criterion").loc["rho_a"]
    assert check["value"] > 1 and not check["passed"]


def test_a_bad_seed_is_named(table):
    with pytest.raises(InputError, match="random_state is -1"):
        model().fit(table).bootstrap(table, random_state=-1)


def test_missing_values_are_refused_dropped_or_filled(table):
    table = table.astype({"width": "Float64"})
    table.loc[:9, "width"], table.loc[10:14, "severe"] = pd.NA, np.nan
    with pytest.raises(InputError, match=r"'width' of construct 'road' is missing in 10 rows.*missing='drop'"):
        model().fit(table)

    dropping = model(missing="drop").fit(table)
    pd.testing.assert_frame_equal(dropping.paths_, model().fit(table.dropna()).paths_)
    gaps = dropping.transform(table)[:10].isna().all()
    assert (dropping.n_dropped_, list(gaps.index[gaps])) == (15, ["road", "road*income", "road*age"])

    filling, known = model(missing="mean").fit(table), table.dropna(subset="severe")
    filled = known.fillna({"width": known["width"].mean()})
    pd.testing.assert_frame_equal(filling.transform(known[:12]), model().fit_transform(filled)[:12])
    assert (filling.n_dropped_, filling.n_filled_) == (5, 10)
    assert filling.transform(table)["severity"].isna().sum() == 5


def test_a_stored_model_scores_the_same(table):
    fit = model(mode_b=["road"], paths=CHAIN).fit(table, table["severe"])
    stored = json.loads(json.dumps(fit.to_dict(), sort_keys=True, allow_nan=False))
    loaded = PLSPathModel.from_dict(stored)
    pd.testing.assert_frame_equal(loaded.transform(table), fit.transform(table))
    pd.testing.assert_frame_equal(loaded.checks_, fit.checks_)
    with pytest.raises(InputError, match="format 1"):
        PLSPathModel.from_dict(stored | {"format": 2})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"paths": [*PATHS, ("severity", "road")]}, "cycle: 'road' -> 'severity' -> 'road'"),
        ({"paths": [*PATHS, ("age", "age")]}, "cycle: 'age' -> 'age'"),
        ({"paths": [*PATHS, ("rain", "severity")]}, "paths names 'rain'"),
        ({"paths": [*PATHS, PATHS[0]]}, r"\('road', 'severity'\) more than once"),
        ({"paths": ("road", "severity")}, r"list of \(source, target\)"),
        ({"paths": PATHS[:3]}, "'age' is the moderator in 'road\\*age' but has no path to 'severity'"),
        ({"paths": PATHS[1:]}, "'road' is the source"),
        ({"paths": PATHS[:3], "moderation": []}, "No path leads to or from construct 'age'"),
        ({"moderation": [("road", "road", "severity")]}, "three different"),
        ({"moderation": [*MODERATION, ("age", "road", "severity")]}, "both orders"),
        ({"mode_b": ["raod"]}, "mode_b names 'raod'"),
        ({"constructs": CONSTRUCTS | {"age": []}}, "'age' has no indicators"),
        ({"constructs": CONSTRUCTS | {"age": ["years"]}}, "lacks indicator 'years' of construct 'age'"),
        ({"constructs": CONSTRUCTS | {"age": ["severe"]}}, "under construct 'age' and again under 'severity'"),
        ({"constructs": ["road"]}, "must map"),
        ({"constructs": CONSTRUCTS | {"road": [["width"]]}}, "'road' lists .* no column's name"),
        ({"constructs": CONSTRUCTS | {"road": {"width", "lanes"}}}, "'road' holds a set"),
        ({"paths": [set(path) for path in PATHS]}, "paths holds a set"),
        ({"moderation": iter(MODERATION)}, "moderation holds an iterator"),
        ({"mode_b": iter(["road"])}, "mode_b holds an iterator"),
        ({"missing": "zero"}, "missing is 'zero'"),
        ({"max_iter": 0}, "max_iter is 0"),
        ({"tol": 0}, "tol is 0"),
    ],
)
def test_a_misspecified_model_is_named(table, changes, message):
    with pytest.raises(InputError, match=message):
        model(**changes).fit(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(lanes=0.1), "'lanes' of construct 'road' is constant"),
        (lambda t: t.assign(lanes=np.where(t.index % 2, 0.3, 0.1 + 0.2)), "'lanes' of construct 'road' is constant"),
        (lambda t: t.assign(lanes="two"), "'lanes' of construct 'road' holds string"),
        (lambda t: t.assign(lanes=np.inf), "'lanes' of construct 'road' is infinite"),
        (lambda t: t.assign(lanes=1 - t["width"]), "mode B indicators of 'road' are collinear: 'width', 'lanes' det"),
        (lambda t: t.assign(median_age=t["over_50k"]), "predictors of 'severity' are collinear: 'income', 'age' det"),
        (lambda t: pd.concat([t, t["lanes"]], axis=1), "several columns for indicator 'lanes'"),
        (lambda t: t[::60], "'severity' needs at least 10 rows"),
        (lambda t: t.to_numpy(), "must be a pandas DataFrame"),
    ],
)
def test_unusable_data_is_named(table, change, message):
    with pytest.raises(InputError, match=message):
        model(mode_b=["road"]).fit(change(table))


def test_a_construct_that_nothing_can_weight_is_named():
    design = pd.DataFrame([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)] * 5, columns=list("abc")) * 0.7
    with pytest.raises(InputError, match="indicators of 'road' are uncorrelated"):
        PLSPathModel({"road": ["a", "b"], "severity": ["c"]}, [("road", "severity")]).fit(design)


def test_an_unconverged_fit_says_so_and_has_no_bootstrap(table):
    with pytest.warns(FitWarning, match="weights of 'road' did not converge.*max_iter=1"):
        fit = model(max_iter=1, mode_b=["road"]).fit(table)
    assert not fit.converged_
    with pytest.raises(InputError, match="must converge"):
        fit.bootstrap(table)
