"""Against R seminr 2.3.1 on the mobi data. Each answer file holds the call that made it."""

import json

import numpy as np
import pandas as pd
import pytest

from fleetrisk.models import PLSPathModel

PREFIXES = {
    "Image": "IMAG",
    "Expectation": "CUEX",
    "Quality": "PERQ",
    "Value": "PERV",
    "Satisfaction": "CUSA",
    "Complaints": "CUSCO",
    "Loyalty": "CUSL",
}
TERM = "Image*Satisfaction"


def fit_case(shared, case, **options):
    table = pd.read_csv(shared / "reference/mobi.csv")
    answer = json.loads((shared / f"reference/{case}.json").read_text())
    constructs = {name: list(table.filter(like=prefix)) for name, prefix in PREFIXES.items()}
    paths = [path for path in flat(answer["paths"]).index if path[0] != TERM]
    moderation = [("Image", "Satisfaction", "Loyalty")] if TERM in answer["paths"] else []
    return table, answer, PLSPathModel(constructs, paths, moderation, **options).fit(table)


def flat(nested):
    return pd.Series({(outer, inner): value for outer, row in nested.items() for inner, value in row.items()})


def keyed(table, column):
    return table.set_index(list(table.columns[:2]))[column]


def assert_matches(ours, nested, without=None, **tolerance):
    theirs = flat({name: row for name, row in nested.items() if name != without})
    np.testing.assert_allclose(ours[theirs.index], theirs, **(tolerance or {"atol": 1e-6, "rtol": 0}))


@pytest.mark.parametrize("case", ["mobi_pls", "mobi_pls_moderation"])
def test_every_table_matches_seminr(shared, case):
    table, answer, fit = fit_case(shared, case)
    assert_matches(keyed(fit.paths_, "coefficient"), answer["paths"])
    assert_matches(keyed(fit.effects_, "total"), answer["total_effects"])
    assert len(fit.effects_) == len(flat(answer["total_effects"]))
    assert_matches(keyed(fit.indicators_, "weight"), answer["weights"], TERM)
    assert_matches(keyed(fit.indicators_, "loading"), answer["loadings"], TERM)
    theirs = {"r2": "Rsq", "adjusted_r2": "AdjRsq", "rho_a": "rhoA", "rho_c": "rhoC", "ave": "AVE"}
    assert_matches(
        fit.r2_.set_index("construct").rename(columns=theirs).stack().drop("strength", level=1).astype(float),
        answer["r2"],
    )
    reliability = fit.reliability_.set_index("construct").drop(columns="mode").rename(columns=theirs)
    assert_matches(reliability.stack(), answer["reliability"], TERM)
    assert_matches(fit.fornell_larcker_.stack(), answer["fornell_larcker"])
    assert_matches(fit.htmt_.stack(), answer["htmt"])
    scores, first = fit.transform(table), pd.DataFrame(answer["scores_first5"])
    np.testing.assert_allclose(scores[first.columns].head(), first, atol=1e-6)
    assert scores.std().to_dict() == pytest.approx(answer["score_sd"], abs=1e-6)


def test_frozen_scores_match_a_regression_in_r(shared):
    _, answer, fit = fit_case(shared, "mobi_pls_moderation", refit_weights=False)
    frozen = answer["derived_frozen_scores"]
    paths = fit.paths_.query("target == 'Loyalty'").set_index("source")["coefficient"]
    assert paths.to_dict() == pytest.approx(frozen["paths"], abs=1e-6)
    assert fit.r2_.set_index("construct")["r2"]["Loyalty"] == pytest.approx(frozen["r2"], abs=1e-6)


def test_bootstrap_matches_seminr_within_monte_carlo_noise(shared):
    table, answer, fit = fit_case(shared, "mobi_pls_moderation")
    ours, theirs = fit.bootstrap(table, resamples=2000), answer["bootstrap"]
    assert ours.kept == 2000
    noise = np.sqrt(1 / 2000 + 1 / 1000)
    for name in ("paths", "weights", "loadings"):
        errors = keyed(getattr(ours, name), "std_error")
        assert_matches(
            errors, theirs[f"{name}_se"], TERM if name != "paths" else None, rtol=4 * noise / 2**0.5, atol=1e-9
        )
    pairs = keyed(ours.htmt, "std_error")
    htmt = flat(theirs["htmt_se"])
    np.testing.assert_allclose(pairs, htmt[pairs.index], rtol=4 * noise / 2**0.5)
    error = flat(theirs["paths_se"])
    # A 2.5% quantile of a normal sample has 2.67 times the error of its mean.
    for column, name, factor in [
        ("bootstrap_mean", "mean", 1),
        ("percentile_low", "q025", 2.67),
        ("percentile_high", "q975", 2.67),
    ]:
        gap = (keyed(ours.paths, column)[error.index] - flat(theirs[f"paths_{name}"])) / error
        assert gap.abs().max() < 4 * factor * noise
