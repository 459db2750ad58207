"""BayesianOrderedProbit with its real sampler."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import arviz
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone

from fleetrisk.errors import InputError
from fleetrisk.models import BayesianOrderedProbit, FitWarning, OrdinalRegression, Priors, compare_fits, fit_together
from fleetrisk.models.bayes import criteria, sampling
from fleetrisk.models.bayes.association import within_group_association
from fleetrisk.models.bayes.priors import NAMED
from fleetrisk.models.ordinal.sample import Sample
from models.ordinal_data import crashes, ordered, paper_sized

pytestmark = pytest.mark.filterwarnings("ignore::fleetrisk.models.FitWarning")

X, Y, CRASH = ordered(0, 600, 3, 0.8, "probit", cuts=(-0.8, 0.5))


def quick(**options):
    return BayesianOrderedProbit(**{"chains": 2, "draws": 300, "tune": 150, "random_state": 0} | options)


def kinds(fit):
    return [problem.kind for problem in fit.problems_]


@pytest.fixture(scope="module")
def fits():
    models = {str(effect): quick(group_effect=effect) for effect in ("thresholds", "propensity", None)}
    fit_together(list(models.values()), X, Y, CRASH)
    return models


@pytest.mark.parametrize(
    ("name", "effect", "priors"),
    [
        ("nass_gop_jags", None, "paper"),
        pytest.param("nass_hgop_jags_gamma", "thresholds", "paper", marks=pytest.mark.slow),
        ("nass_hgop_jags_halfnormal", "thresholds", replace(NAMED["paper"], sigma=1.0)),
    ],
)
def test_posteriors_match_jags(shared, name, effect, priors):
    case = json.loads((shared / "reference" / f"{name}.json").read_text())
    table = pd.read_csv(shared / "reference" / case["data"])
    fit = quick(group_effect=effect, priors=priors, draws=1000).fit(table.iloc[:, 2:], table.sev, table.crash)
    ours = fit.summary()
    ours.index = [f"{row.kind}.{row.term.strip('()')}" if pd.notna(row.term) else row.kind for row in ours.itertuples()]
    for theirs in map(pd.DataFrame, (case["posterior"], case["cross_check"]["posterior"])):
        apart = (ours["mean"] - theirs.loc["mean"]) / np.hypot(ours.mcse_mean, theirs.loc["mcse"])
        assert apart.abs().max(skipna=False) < 3.5
    assert ((ours.sd - theirs.loc["sd"]).abs() < 3.5 * ours.mcse_sd).all()
    np.testing.assert_allclose(fit.predict_proba(table.head()), case["prob_first5"], atol=4e-3)
    assert ours.mcse_ok.all()
    # JAGS gives the Monte Carlo error of Dbar. Ours is that of a chi-square on 20 parameters, about 0.25.
    found, error = fit.criteria(), np.hypot(case["dic"]["Dbar_mcse"], 0.25)
    assert found["dbar"] == pytest.approx(case["dic"]["Dbar"], abs=3 * error)
    assert found["pd"] == pytest.approx(case["dic"]["pD"], abs=3 * error)
    assert found["dic"] == pytest.approx(found["dbar"] + found["pd"])


def test_draws_do_not_depend_on_workers_or_company(fits):
    calls = []

    def on_processes(function, jobs, *shared):
        calls.append(len(jobs))
        with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(function, jobs, *([value] * len(jobs) for value in shared))

    models = [clone(fits["None"]), clone(fits["thresholds"])]
    fit_together(models, X, Y, CRASH, map=on_processes)
    assert calls[0] == 4
    assert_frame_equal(models[0].summary(), fits["None"].summary(), check_exact=True)
    assert_frame_equal(models[1].summary(), fits["thresholds"].summary(), check_exact=True)


def test_the_comparison_picks_the_true_model_and_agrees_with_arviz(fits):
    table = compare_fits(fits)
    assert table.index[0] == "propensity"
    assert table.elpd_diff["None"] > 2 * table.elpd_diff_se["None"] > 0
    idata = fits["thresholds"].to_arviz(log_likelihood=True)
    loo, logliks = arviz.loo(idata), idata.log_likelihood["y"].to_numpy()
    waic = -2 * (np.log(np.exp(logliks).mean(axis=(0, 1))) - logliks.var(axis=(0, 1))).sum()
    assert idata.log_likelihood["y"].shape == (2, 300, 200)
    assert list(table.loc["thresholds", ["elpd_loo", "elpd_loo_se", "p_loo", "waic"]]) == pytest.approx(
        [loo.elpd, loo.se, loo.p, waic], abs=0.02
    )
    with pytest.raises(InputError, match="same rows and groups"):
        compare_fits(fits | {"by row": quick().fit(X, Y)})


def test_criteria_are_the_same_in_pieces(fits, monkeypatch):
    _, target, values = fits["thresholds"]._training
    whole = criteria.information_criteria(target.posterior.data, target.spacing, values, 1.0)
    monkeypatch.setattr(criteria, "_MOST_CELLS", 600 * 70)
    pieces = criteria.information_criteria(target.posterior.data, target.spacing, values, 1.0)
    assert pieces.totals == pytest.approx(whole.totals)


@pytest.mark.parametrize("name", ["thresholds", "propensity", "None"])
def test_marginal_effects_follow_from_predictions(fits, name):
    def mean(**changed):
        return fits[name].predict_proba(X.assign(**changed)).mean(axis=0)

    table = fits[name].marginal_effects(features=["age", "belt"])
    expected = [*(mean(age=X.age + 1e-3) - mean(age=X.age - 1e-3)) / 2e-3, *mean(belt=1) - mean(belt=0)]
    np.testing.assert_allclose(table["mean"], expected, atol=1e-8)
    assert (np.diff(table[["low_95", "low_90", "mean", "high_90", "high_95"]]) > 0).all()
    assert list(table.query("level != 1").credible) == [95] * 4


def test_with_fixed_thresholds_it_agrees_with_maximum_likelihood():
    x, y, groups = ordered(1, 1200, 3, 0.7, "probit", cuts=(-1, 0, 1))
    bayes = quick(group_effect="propensity", threshold_features=[]).fit(x, y, groups)
    likeliest = OrdinalRegression(link="probit").fit(x, y, groups)
    ours, theirs = bayes.marginal_effects(), likeliest.marginal_effects()
    assert ((ours["mean"] - theirs.estimate).abs() < 0.25 * theirs.std_error).all()
    np.testing.assert_allclose(ours.sd, theirs.std_error, rtol=0.2)
    assert bayes.summary()["mean"]["sigma[propensity]"] == pytest.approx(likeliest.group_sd_, abs=0.02)


def test_a_stored_model_predicts_the_same():
    names = np.array(["none", "slight", "bad"])
    fit = quick(priors=Priors(sigma=1.0), levels=names).fit(X, names[Y], CRASH)
    stored = BayesianOrderedProbit.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False)))
    np.testing.assert_array_equal(stored.predict_proba(X), fit.predict_proba(X))
    np.testing.assert_array_equal(stored.predict(X), names[fit.predict_proba(X).argmax(axis=1)])


def test_counts_equal_repeated_rows():
    counts = np.arange(600) % 3
    rows = np.repeat(np.arange(600), counts)
    counted, repeated = quick().fit(X, Y, CRASH, counts), quick().fit(X.iloc[rows], Y[rows], CRASH[rows])
    apart = (counted.summary()["mean"] - repeated.summary()["mean"]) / counted.summary().mcse_mean
    assert apart.abs().max() < 4
    assert counted.association()["correlation"] == pytest.approx(repeated.association()["correlation"])


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"weight_type": "survey"}, {"sample_weight": np.ones(600)}, "no survey weights"),
        ({}, {"sample_weight": np.full(600, 1.5)}, "no survey weights"),
        ({}, {"y": Y > 0}, "three or more"),
        ({}, {"y": np.arange(600) % 10}, "Merge levels"),
        ({}, {"groups": np.arange(600)}, "Every group has one row"),
        ({"priors": "flat"}, {}, "'default', 'paper'"),
        ({"priors": {"sigma": 0}}, {}, "sigma is 0"),
        ({"group_effect": "both"}, {}, "group_effect is 'both'"),
        ({"threshold_features": ["seat"]}, {}, "names 'seat'"),
        ({"chains": 1}, {}, "chains is 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, given, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(**{"X": X, "y": Y, "groups": CRASH} | given)


def test_short_chains_are_named():
    with pytest.warns(FitWarning, match=r"Raise draws \(now 50\)"):
        fit = quick(draws=50).fit(X, Y)
    assert not fit.converged_


def test_a_grid_that_proves_too_coarse_is_refined(monkeypatch):
    locate = sampling.locate
    monkeypatch.setattr(sampling, "locate", lambda posterior: (2.0, *locate(posterior)[1:]))
    fit = quick(group_effect="propensity").fit(X, Y, CRASH)
    assert fit._training.target.spacing < 1.2
    assert "quadrature" not in kinds(fit)


def test_association_keeps_its_size_and_finds_a_shared_effect():
    def test(seed, sd):
        x, y, groups = ordered(seed, 600, 2 + seed % 4, sd, "probit")
        return within_group_association(Sample.read(x, y, None, groups, None))

    assert 0.02 <= np.mean([test(seed, 0)["p_value"] < 0.05 for seed in range(300)]) <= 0.09
    assert test(0, 1.0)["direction"] == "positive"


@pytest.mark.slow
def test_a_file_of_injury_crashes_is_found_out():
    x, y, crash = ordered(2, 3000, 2, 0.3, "probit", cuts=(0.5, 1.5))
    kept = np.bincount(crash, y)[crash] > 0
    with pytest.warns(FitWarning, match="injury crashes only"):
        found = quick().fit(x[kept], y[kept], crash[kept]).association()
    pairs = y[kept][np.argsort(crash[kept])].reshape(-1, 2)
    assert found["direction"] == "negative"
    assert found["raw_correlation"] == pytest.approx(np.corrcoef(pairs.ravel(), pairs[:, ::-1].ravel())[0, 1])


@pytest.mark.slow
def test_default_priors_recover_the_scale_from_many_informative_crashes():
    x, y, crash = crashes(0, 4000, 1000, 8, 0.5, intercept=0.8, gap_slope=0.3)
    scale = quick().fit(x, y, crash).scale_evidence().iloc[0]
    injured = pd.Series(y[y > 0]).groupby(crash[y > 0])
    assert scale.identified
    assert 0.35 < scale.low_95 < 0.5 < scale.high_95 < 0.65
    assert (scale.informative_groups, scale.discordant_groups) == (
        (injured.size() > 1).sum(),
        (injured.nunique() > 1).sum(),
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_at_the_papers_size_the_defaults_converge_stay_put_and_say_how_little_they_know(seed):
    fit = BayesianOrderedProbit(random_state=0).fit(*paper_sized(seed))
    scale, summary = fit.scale_evidence().iloc[0], fit.summary()
    print(seed, scale.to_dict(), summary.r_hat.max(), summary.ess_bulk.min())
    assert kinds(fit) == ["weak_scale"]
    assert scale.high_95 < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "sigma"), [("thresholds", 0.5), ("thresholds", 1.0), ("propensity", 1.0)])
def test_the_scale_is_recovered_over_seeds(effect, sigma):
    designs = (crashes(seed, 4000, 1000, 8, sigma, 0.8, effect, gap_slope=0.3) for seed in range(20))
    scales = pd.concat([quick(group_effect=effect).fit(*design).scale_evidence() for design in designs])
    covered = ((scales.low_95 < sigma) & (sigma < scales.high_95)).mean()
    print(effect, sigma, scales["mean"].mean(), covered)
    assert scales.identified.all()
    assert scales["mean"].mean() == pytest.approx(sigma, rel=0.1)
    assert covered >= 0.8


@pytest.mark.slow
def test_with_four_levels_the_mode_finds_both_scales():
    design = crashes(0, 80_000, 20_000, 2, 0.5, 0.8, gaps=(-0.4, -0.2), gap_slope=0.3)
    _, target, _ = BayesianOrderedProbit()._prepare(*design, None)
    scales = target.posterior.natural(target.mode)[target.posterior.data.form.size :][:2]
    np.testing.assert_allclose(scales, 0.5, atol=0.03)  # two and a half standard errors
