import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chi2
from sklearn.linear_model import PoissonRegressor

from fleetrisk.simulate import simulate

DAMAGES = ["vehicle_damage", "property_damage", "bodily_injury"]
LEVELS = ["minor", "general", "major"]


def read_truth(folder):
    claims = pd.read_parquet(folder / "truth/claims.parquet")
    return claims[claims.flaw.isna()], json.loads((folder / "truth/effects.json").read_text())


def loss_effects(claims, truth):
    """Estimates and covariance of an ordered logit on the true features, with a dummy for reversing."""
    claims = claims[claims.pre_collision_state.isin(["straight", "reversing"])].dropna(subset="empty_count_ratio")
    features = (claims[list(truth["coefficients"])] - pd.Series(truth["means"])) / pd.Series(truth["deviations"])
    x = np.column_stack([features, claims.pre_collision_state == "reversing"]).astype(float)
    level = claims.loss_level.map(LEVELS.index).to_numpy()

    def log_likelihoods(parameters):
        cuts, predictor = np.array([-np.inf, *parameters[-2:], np.inf]), x @ parameters[:-2]
        return np.log(np.maximum(expit(cuts[level + 1] - predictor) - expit(cuts[level] - predictor), 1e-300))

    fit = minimize(lambda parameters: -log_likelihoods(parameters).mean(), [0] * x.shape[1] + [0, 1]).x
    scores = np.array([log_likelihoods(fit + h) - log_likelihoods(fit - h) for h in 1e-5 * np.eye(len(fit))]) / 2e-5
    return fit, np.linalg.inv(scores @ scores.T)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("claims")
    return simulate(out, 300, 40, 1, ping_seconds=300, parked_pings=False, claims_per_year=200).config.parent


def test_the_planted_loss_model_comes_back(folder):
    claims, truth = read_truth(folder)
    fit, covariance = loss_effects(claims, truth)
    planted = [*truth["coefficients"].values(), truth["state_effects"]["reversing"], *truth["thresholds"]]
    errors = np.sqrt(np.diag(covariance))
    assert errors.max() < 0.08
    assert (np.abs(fit - planted) < 3 * errors).all()
    assert np.diag(np.linalg.inv(claims[list(truth["coefficients"])].corr())).max() < 2


def test_no_effects_plants_nothing(tmp_path):
    simulate(tmp_path, 200, 20, 1, ping_seconds=300, claims_per_year=200, effects=0)
    claims, truth = read_truth(tmp_path)
    fit, covariance = loss_effects(claims, truth)
    assert chi2.sf(fit[:-2] @ np.linalg.solve(covariance[:-2, :-2], fit[:-2]), len(fit) - 2) > 0.01
    assert claims.p_major.to_numpy() == pytest.approx(0.233)
    assert not any(truth["frequency"]["coefficients"].values())


def test_the_planted_frequency_model_comes_back(folder):
    claims, truth = read_truth(folder)
    model = truth["frequency"]
    sums = pd.read_parquet(folder / "truth/trips.parquet").assign(trips=1).groupby("vehicle_id").sum(numeric_only=True)
    habits = np.column_stack([sums.km / 40, sums.speeding_count / sums.trips, sums.late_night_seconds / sums.seconds])
    cover = pd.read_csv(folder / "vehicles.csv", parse_dates=["cover_start", "cover_end"], index_col="vehicle_id")
    days = (cover.cover_end.clip(upper=pd.Timestamp("2023-02-09")) - cover.cover_start).dt.days + 1
    years = days.groupby("vehicle_id").sum() / 365.25
    rate = claims.vehicle_id.value_counts().reindex(years.index, fill_value=0) / years
    fit = PoissonRegressor(alpha=0).fit((habits - habits.mean(0)) / habits.std(0), rate, sample_weight=years)
    planted = [model["intercept"], *model["coefficients"].values()]
    np.testing.assert_allclose([fit.intercept_, *fit.coef_], planted, atol=3 / np.sqrt(len(claims)))
    assert len(claims) / years.sum() == pytest.approx(200, rel=0.04)


def test_features_cover_the_year_before_the_day_of_the_claim(tmp_path):
    simulate(tmp_path, 3, 430, 2, ping_seconds=300, dirty=False, claims_per_year=30)
    trips = pd.read_parquet(tmp_path / "truth/trips.parquet")
    ended = trips.end_time.dt.tz_convert("America/Chicago").dt.tz_localize(None).dt.normalize()
    claims, _ = read_truth(tmp_path)
    assert (claims.date > "2024-01-10").any()
    for claim in claims.dropna(subset="empty_count_ratio").itertuples():
        before = trips[(trips.vehicle_id == claim.vehicle_id) & (claim.date - ended).dt.days.between(1, 365)]
        assert claim.fatigue_mileage_ratio == pytest.approx(before.fatigue_km.sum() / before.km.sum())
        assert claim.speeding_duration_ratio == pytest.approx(before.speeding_seconds.sum() / before.seconds.sum())
        assert claim.morning_count_ratio == pytest.approx(before.morning_count.mean())


def test_amounts_give_the_drawn_level_and_shares_are_the_papers(folder):
    claims, _ = read_truth(folder)
    total = claims[DAMAGES].sum(axis=1)
    level = np.select([claims[DAMAGES].max(axis=1) < 1000, total > 10_000], ["minor", "major"], "general")
    assert (level == claims.loss_level).all()
    assert total.min() > 0
    assert total.max() > 100 * total.median()
    np.testing.assert_allclose(claims.loss_level.value_counts(normalize=True)[LEVELS], [0.49, 0.27, 0.23], atol=0.02)
    states = claims.pre_collision_state.value_counts(normalize=True)
    np.testing.assert_allclose(states, [0.531, 0.383, 0.035, 0.035, 0.015], atol=0.015)


def test_the_file_holds_the_counted_flaws_and_otherwise_the_planted_claims(folder):
    planted, truth = read_truth(folder)
    rows = pd.read_csv(folder / "claims.csv")
    covered = rows.merge(pd.read_csv(folder / "vehicles.csv")).query("cover_start <= date <= cover_end")
    flaws = pd.DataFrame(
        {
            "duplicate": rows.duplicated(),
            "suspicious": rows.suspicious,
            "zero_loss": rows[DAMAGES].sum(axis=1) == 0,
            "outside_cover": ~rows.claim_id.isin(covered.claim_id),
        }
    )
    assert flaws.sum().to_dict() == truth["claim_flaws"]
    assert rows.claim_id[~flaws.any(axis=1)].tolist() == planted.claim_id.tolist()
    assert covered.drop_duplicates().set_index("claim_id").age[planted.claim_id].tolist() == planted.age.tolist()
    assert (rows.date <= rows.report_date).all()


def test_cover_renews_without_gap_or_overlap(folder):
    cover = pd.read_csv(folder / "vehicles.csv", parse_dates=["cover_start", "cover_end"])
    gaps = (cover.cover_start - cover.groupby("vehicle_id").cover_end.shift()).dropna()
    assert set(gaps.dt.days) == {1}
    assert cover.vehicle_id.nunique() == 300
    assert set(cover.region) <= set(pd.read_csv(folder / "census.csv").region)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_every_planted_sign_is_significant_at_the_documented_size(tmp_path, seed):
    simulate(tmp_path, 250, 90, seed, ping_seconds=300)
    claims, truth = read_truth(tmp_path)
    fit, covariance = loss_effects(claims, truth)
    signs = np.sign(list(truth["coefficients"].values()))
    assert ((fit / np.sqrt(np.diag(covariance)))[: len(signs)] * signs > 1.96).all()
