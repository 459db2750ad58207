import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from fleetrisk.cluster import ray_map
from fleetrisk.errors import InputError
from fleetrisk.models import FitWarning, PLSPathModel
from fleetrisk.models.pls import inference, moments
from fleetrisk.models.pls.resampling import drawn, seed_from
from models.pls_data import CONSTRUCTS, MODERATION, PATHS, segments

pytestmark = pytest.mark.filterwarnings("ignore:A few groups hold")
TABLES = ("paths", "effects", "slopes", "weights", "loadings", "htmt")


def model(**changes):
    return PLSPathModel(**{"constructs": CONSTRUCTS, "paths": PATHS, "moderation": MODERATION} | changes)


def boot(table, groups="region", resamples=200, **changes):
    return model(**changes).fit(table).bootstrap(table, groups=groups, resamples=resamples)


@pytest.mark.parametrize("way", ["rows", "group moments", "rows of groups"])
def test_a_resample_is_a_whole_new_fit(way, monkeypatch):
    monkeypatch.setattr(moments, "BLOCK_ROWS", 100)
    if way == "rows of groups":
        monkeypatch.setattr(moments, "_MOST_GROUP_MOMENTS", 0)
    table, options = segments(rows=800, main=0.6), {"mode_b": ["road"], "paths": [("income", "road"), *PATHS]}
    units = np.arange(len(table)) if way == "rows" else table["region"].to_numpy()
    fits = []
    for number in range(4):
        counts = np.bincount(drawn(seed_from(0), number, units.max() + 1), minlength=units.max() + 1)
        fits.append(model(**options).fit(table.loc[table.index.repeat(counts[units])]))
    result = boot(table, None if way == "rows" else units, 4, **options)
    for ours, theirs in [
        (result.paths, [fit.paths_["coefficient"] for fit in fits]),
        (result.weights, [fit.indicators_["weight"] for fit in fits]),
        (result.effects.query("effect == 'indirect'"), [fit.effects_["indirect"] for fit in fits]),
        (result.htmt, [fit.discriminant_["htmt"] for fit in fits]),
    ]:
        np.testing.assert_allclose(ours["bootstrap_mean"], np.mean(theirs, axis=0), atol=1e-7)
        np.testing.assert_allclose(ours["bootstrap_error"], np.std(theirs, axis=0, ddof=1), atol=1e-7)


def test_errors_by_group_are_the_jackknife_with_leverage_for_degrees_of_freedom():
    table = segments(rows=400, regions=8, main=0.6)
    fit = model().fit(table)
    paths = fit.bootstrap(table, groups="region", resamples=50).paths.set_index("source")
    without = [model().fit(table[table["region"] != region]).paths_["coefficient"] for region in range(8)]
    np.testing.assert_allclose(paths["std_error"], np.linalg.norm(without - paths["coefficient"].to_numpy(), axis=0))
    scores = fit.transform(table).drop(columns="severity")
    for name in scores:
        squares = sm.OLS(scores[name], scores.drop(columns=name)).fit().resid ** 2
        shares = squares.groupby(table["region"]).sum() / squares.sum()
        assert paths.loc[name, "df"] == pytest.approx(1 / (shares**2).sum())


def test_simple_slopes_are_the_regression_with_the_moderator_recentred():
    table = segments(rows=3000, moderation=0.3, regional=0)
    fit = model(moderation=MODERATION[:1], refit_weights=False).fit(table)
    slopes, scores = fit.bootstrap(table, resamples=400).slopes, fit.transform(table)
    assert slopes["at"].tolist() == [-1, 0, 1]
    for row in slopes.itertuples():
        X = scores[["road", "curve", "age"]].assign(income=scores["income"] - row.at, const=1)
        line = sm.OLS(scores["severity"], X.assign(product=X["road"] * X["income"])).fit()
        assert (row.slope, row.offset) == pytest.approx((line.params["road"], line.params["const"]))
        assert row.std_error == pytest.approx(line.bse["road"], rel=0.2)
        assert row.ci_low < row.slope < row.ci_high


@pytest.mark.parametrize(("planted", "found"), [(0.4, ["road*income"]), (0, [])])
def test_only_a_planted_moderation_is_found(planted, found):
    paths = boot(segments(rows=7000, moderation=planted, binary=True)).paths
    assert paths.query("interaction and p_adjusted < 0.05")["source"].tolist() == found
    assert ((paths["ci_low"] > 0) | (paths["ci_high"] < 0)).equals(paths["p_value"] < 0.05)


def test_signs_are_aligned_where_the_rule_for_a_fit_would_flip_them():
    table = segments(rows=2000, regional=0)
    table["weak"] = table["tangent"] + 3 * np.random.default_rng(1).normal(size=len(table))
    constructs = CONSTRUCTS | {"curve": ["weak", "sharp"]}
    halves = [model(constructs=constructs).fit(table.sample(frac=0.5, random_state=seed)) for seed in range(12)]
    assert {np.sign(fit.paths_["coefficient"][1]) for fit in halves} == {-1, 1}
    curve = boot(table, None, constructs=constructs).paths.iloc[1]
    assert curve["bootstrap_error"] < 0.03
    assert curve["bootstrap_mean"] == pytest.approx(curve["coefficient"], abs=0.01)


def test_weights_fitted_to_noise_do_not_make_a_path_significant():
    constructs, found = {"road": list(range(6)), "severity": [6]}, []
    for seed in range(20):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 7)))
        path = boot(table, None, constructs=constructs, paths=PATHS[:1], moderation=(), mode_b="road").paths.iloc[0]
        found.append([abs(path["coefficient"]) > 1.96 * path["bootstrap_error"], path["p_value"] < 0.05])
    customary, ours = np.sum(found, axis=0)
    assert customary >= 10
    assert ours <= 3


def test_degenerate_resamples_are_counted_and_one_group_proves_nothing():
    table = segments(rows=600)
    table["median_age"] = table["region"] == 30
    with pytest.warns(FitWarning) as warned:
        result = boot(table, moderation=())
    lacking = sum(30 not in drawn(seed_from(0), number, 39) for number in range(200))
    assert (result.degenerate, result.kept) == ({"an indicator of 'age' is constant": lacking}, 200 - lacking)
    assert "without group 30, an indicator of 'age'" in str(warned[1].message)
    assert result.paths["p_value"].isna().tolist() == [False, False, False, True]
    for region in (20, 21):
        table["sharp" if region == 20 else "lanes"] = table["region"] == region
    with pytest.raises(InputError, match="of 200 resamples could not be fitted"):
        boot(table, moderation=())


def assert_same_through(spread, groups):
    table = segments(rows=300)
    fit = model().fit(table)
    serial, shared = (fit.bootstrap(table, groups=groups, resamples=600, **how) for how in ({}, {"spread": spread}))
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(shared, name), getattr(serial, name), check_exact=True)
    assert not fit.bootstrap(table, groups=groups, resamples=600, random_state=1).paths.equals(serial.paths)


@pytest.mark.parametrize("groups", [None, "region"])
def test_the_order_in_which_jobs_run_changes_nothing(groups):
    assert_same_through(lambda run, jobs, *shared: reversed([run(job, *shared) for job in jobs[::-1]]), groups)


@pytest.mark.slow
def test_ray_gives_the_same_tables():
    with ray_map(2) as spread:
        assert_same_through(spread, None)
        assert_same_through(spread, "region")


def test_groups_follow_their_rows_past_dropped_ones():
    table = segments(rows=600)
    table.loc[::7, "width"] = np.nan
    pd.testing.assert_frame_equal(boot(table, missing="drop").paths, boot(table.dropna()).paths)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda t: {"X": t[1:]}, "rows that fit was given"),
        (lambda t: {"X": t.assign(severe=t["severe"].to_numpy()[::-1])}, "rows that fit was given"),
        (lambda t: {"groups": "county"}, "'county', which is not a column"),
        (lambda t: {"groups": t["region"] % 4}, "at least 5 groups"),
        (lambda t: {"groups": t["region"][::-1]}, "another order"),
        (lambda t: {"groups": t["region"].where(t.index > 0)}, "groups is missing"),
        (lambda t: {"resamples": 1}, "resamples is 1"),
        (lambda t: {"level": 95}, "level is 95"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    table = segments(rows=300)
    with pytest.raises(InputError, match=message):
        model().fit(table).bootstrap(**{"X": table} | arguments(table))


def test_holm_steps_down_and_skips_what_was_not_tested():
    adjusted = inference.holm(pd.Series([0.6, 0.012, np.nan, 0.01, 0.7]))
    np.testing.assert_allclose(adjusted, [1, 0.04, np.nan, 0.04, 1])


@given(st.floats(-200, 200), st.floats(1.5, 1e6), st.floats(1, 12))
def test_an_interval_excludes_zero_when_the_test_rejects(estimate, df, directions):
    row = inference.significance(np.array([estimate]), np.ones(1), np.array([df]), directions, 0.95).iloc[0]
    assert -np.inf < row["ci_low"] < estimate < row["ci_high"] < np.inf
    assert (row["ci_low"] > 0 or row["ci_high"] < 0) == (row["p_value"] < 0.05)


def test_memory_stays_near_one_copy_of_the_indicators():
    table = segments(rows=200_000)
    tracemalloc.start()
    boot(table, resamples=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * table.memory_usage().sum()


SIMULATIONS = 1000
# Three Monte Carlo errors above 5%.
MOST_FALSE = 0.05 + 3 * (0.05 * 0.95 / SIMULATIONS) ** 0.5
NULLS = {
    "regions differ": ({}, "region", []),
    "0/1 outcome": ({"binary": True}, "region", []),
    "largest region richest": ({"rich_city": True}, "region", []),
    "regions alike": ({"regional": 0}, "region", []),
    "12 regions": ({"regions": 12}, "region", []),
    "no effects, mode B, by region": ({"main": 0}, "region", ["road", "curve"]),
    "no effects, mode B, by row": ({"main": 0, "regional": 0, "rows": 500}, None, ["road", "curve"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", NULLS)
def test_p_values_hold_their_level(case):
    data, groups, mode_b = NULLS[case]
    paths = pd.concat({seed: boot(segments(seed, **data), groups, mode_b=mode_b).paths for seed in range(SIMULATIONS)})
    null = paths if data.get("main") == 0 else paths.query("source not in ('road', 'curve')")
    customary = 2 * norm.sf(null["coefficient"].abs() / null["bootstrap_error"])
    worst = [
        (p < 0.05).groupby(null["source"]).mean().max() for p in (pd.Series(customary, null.index), null["p_value"])
    ]
    family = (paths.query("interaction")["p_adjusted"] < 0.05).groupby(level=0).any().mean()
    print(f"| {case} | {worst[0]:.1%} | {worst[1]:.1%} | {family:.1%} |")
    assert max(worst[1], family) < MOST_FALSE


@pytest.mark.slow
def test_a_moderation_is_usually_found_and_its_interval_covers_it():
    rows = pd.DataFrame([boot(segments(seed, moderation=0.3)).paths.iloc[4] for seed in range(500)])
    truth = rows["coefficient"].mean()
    covered, found = ((rows["ci_low"] < truth) & (truth < rows["ci_high"])).mean(), (rows["p_adjusted"] < 0.05).mean()
    print(f"path {truth:.2f}: covered {covered:.1%}, found {found:.1%}")
    assert covered > 0.93
    assert found > 0.7
