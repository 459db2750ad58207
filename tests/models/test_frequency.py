import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor

from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import InputError
from fleetrisk.evaluate.lift import Judged, Outcomes, with_interval
from fleetrisk.models.frequency import FLAT, LevelCosts, RateModel
from fleetrisk.models.frequency.glm import GammaGLM, PoissonGLM
from fleetrisk.models.frequency.model import thinned
from fleetrisk.models.frequency.observations import Observations
from fleetrisk.prepare.encoding import Encoding


def policies(rows=6000, seed=0, strength=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 20)), columns=[f"x{place}" for place in range(20)])
    frame["body"] = rng.choice(["box", "tanker", "tipper"], rows)
    rates = np.exp(strength * (0.3 * frame.x0 - 0.2 * frame.x1 + 0.5 * (frame.body == "tanker"))).to_numpy()
    exposure = np.where(frame.x2 > 0, 1, 0.2)  # a model without the offset would blame x2
    return frame, rng.poisson(rates * exposure), exposure, rates


def clear_slopes(model):
    return {model.encoding.terms[place].name: model.learner.slopes[place] for place in model.learner.clear}


@pytest.mark.parametrize("kind", [PoissonGLM, GammaGLM])
def test_without_a_penalty_each_category_gets_its_own_mean(kind):
    frame = pd.DataFrame({"body": ["box"] * 6 + ["tanker"] * 5})
    outcome = np.array([1.0, 2, 1, 3, 1, 4, 5, 1, 9, 2, 3])
    exposure = np.linspace(0.5, 1.5, 11) if kind is PoissonGLM else np.ones(11)
    inputs = Encoding.fit(frame).transform(frame)
    fit = kind.with_priors(Observations(inputs, outcome, exposure, np.arange(11)), np.array([0, 1e6]), 1, [])
    assert fit.predict(inputs)[[0, -1]] == pytest.approx([12 / exposure[:6].sum(), 20 / exposure[6:].sum()], rel=1e-4)


def test_planted_effects_come_back_and_idle_terms_do_not():
    expected = {"x0": 0.3, "x1": -0.2, "body = tanker": 0.5}
    assert clear_slopes(RateModel.fit(*policies()[:3])) == pytest.approx(expected, abs=0.06)


def test_what_a_vehicle_s_months_share_is_no_evidence():
    """Vehicles differ widely, but in nothing that the features show."""
    found = 0
    for seed in range(5):
        frame, _, _, _ = policies(200, seed)
        rng, vehicle = np.random.default_rng(seed), np.repeat(np.arange(200), 24)
        claims = rng.poisson(rng.gamma(2, 0.5, 200)[vehicle])
        found += len(clear_slopes(RateModel.fit(frame.iloc[vehicle], claims, np.ones(len(vehicle)), vehicle)))
    assert found <= 3  # months taken as independent give 43


@pytest.mark.parametrize("name", ["glm", "lightgbm", FLAT])
def test_rates_are_per_year_balance_and_survive_storage(name):
    frame, claims, exposure, _ = policies()
    model = RateModel.fit(frame, claims, exposure, model=name)
    assert model.predict(frame) @ exposure == pytest.approx(claims.sum(), rel=1e-4)
    halved = RateModel.fit(frame, claims, exposure / 2, model=name)
    np.testing.assert_allclose(halved.predict(frame), 2 * model.predict(frame), rtol=1e-3)
    later, _, _, truth = policies(seed=1)
    if name != FLAT:
        assert np.sqrt(np.mean(np.log(model.predict(later) / truth) ** 2)) < 0.15  # a flat rate misses by 0.44
    loaded = RateModel.from_dict(json.loads(json.dumps(model.to_dict())))
    np.testing.assert_array_equal(loaded.predict(later), model.predict(later))


def test_a_stored_model_needs_no_statsmodels():
    stored = json.dumps(RateModel.fit(*policies(500)[:3]).to_dict())
    script = """
import json, sys, pandas
from fleetrisk.models.frequency import RateModel
model = RateModel.from_dict(json.load(sys.stdin))
print(model.predict(pandas.DataFrame(None, [0], model.features))[0] > 0, "statsmodels" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], input=stored, capture_output=True, text=True, check=True)
    assert done.stdout == "True False\n"


def test_a_sample_of_the_quiet_rows_keeps_each_group_s_rate():
    rng = np.random.default_rng(0)
    risky, exposure = rng.random(500_000) < 0.3, rng.uniform(0.01, 0.1, 500_000)
    claims = rng.poisson(np.where(risky, 0.3, 0.1) * exposure)
    kept, scaled = thinned(claims, exposure, 0)
    assert len(kept) < 110_000
    assert (claims[kept].sum(), scaled.sum()) == pytest.approx((claims.sum(), exposure.sum()))
    assert scaled[risky[kept]].sum() == pytest.approx(exposure[risky].sum(), rel=0.015)


@pytest.mark.parametrize(
    ("claims", "exposure"), [([0, 0], [1, 1]), ([1, 0], [1, 0]), ([1, -1], [1, 1]), ([1, np.nan], [1, 1])]
)
def test_impossible_counts_are_refused(claims, exposure):
    with pytest.raises(InputError, match="exposure must be above 0"):
        RateModel.fit(pd.DataFrame({"x": [1.0, 2]}), claims, exposure)


def test_costs_on_paper():
    amounts, levels = np.array([100.0, 300, 2000, 20_000, 177_600]), np.array([0, 0, 1, 2, 2])
    costs = LevelCosts.fit(amounts, levels, 3, Scoring(large_loss_cap=77_600))
    assert costs.load == 2  # 200,000 in all, and 100,000 once capped
    assert costs.means.tolist() == [400, 4000, 97_600]


@given(st.lists(st.floats(1, 1e9), min_size=1, max_size=40), st.floats(0.5, 1))
def test_capping_loses_no_money_and_keeps_the_levels_in_order(amounts, quantile):
    amounts = np.array(amounts)
    levels = np.searchsorted([1000, 10_000], amounts)
    costs = LevelCosts.fit(amounts, levels, 3, Scoring(large_loss_quantile=quantile))
    assert costs.means[levels].sum() == pytest.approx(amounts.sum()) == costs.smoothed(amounts).sum()
    assert (np.diff(costs.means[np.unique(levels)]) > 0).all()


def _french(shared):
    table = pd.read_csv(shared / "data/claims/french-fleet-pg16/pg16trainpol.csv.gz")
    others = ["Year", "BeginDate", "EndDate", "Exposure", "PolicyID", "ClaimNb", "LicNb"]
    return table, list(table.columns.drop(others)), (table.Year == 2013).to_numpy(), table.PolicyID.to_numpy()


def _australian(shared):
    table = pd.read_csv(shared / "data/claims/australia-auto-0405/ausprivauto0405.csv.gz")
    tested = np.random.default_rng(0).random(len(table)) < 0.3  # it has no dates
    return table, ["VehValue", "VehAge", "VehBody", "Gender", "DrivAge"], tested, table.index.to_numpy()


@pytest.mark.parametrize("book", [_french, _australian])
def test_real_books_are_ordered_and_priced_as_well_as_by_a_full_glm(shared, book):
    table, features, tested, groups = book(shared)
    past, later, dummies = table[~tested], table[tested], pd.get_dummies(table[features]).astype(float)
    rates = {
        name: RateModel.fit(past[features], past.ClaimNb, past.Exposure, groups[~tested], model=name).predict(later)
        for name in ("glm", "lightgbm", FLAT)
    }
    peer = PoissonRegressor(alpha=1e-8, solver="newton-cholesky")
    rates["peer"] = peer.fit(dummies[~tested], past.ClaimNb / past.Exposure, past.Exposure).predict(dummies[tested])
    seen = Outcomes(later.ClaimNb.to_numpy(float), later.Exposure.to_numpy(), groups[tested], np.zeros(len(later)))
    judged = Judged.of(rates, seen, 0)
    for name in "glm", "lightgbm":
        deviance = judged.draws(name, "deviance")
        assert with_interval("x", judged.draws(name, "gini"))["x_low"] > 0
        assert deviance[0] < judged.draws(FLAT, "deviance")[0]
        assert with_interval("x", deviance - judged.draws("peer", "deviance"))["x_low"] < 0
        assert judged.draws(name, "actual_to_expected")[0] == pytest.approx(1, abs=0.05)  # two standard errors
