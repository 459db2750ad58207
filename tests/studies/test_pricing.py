from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from fleetrisk.config.pricing import Scoring
from fleetrisk.parallel import serial_map
from fleetrisk.studies.pricing.experience import Experience, NoPricing, typed
from fleetrisk.studies.pricing.forecasts import Backtest, Plan
from fleetrisk.studies.pricing.recipe import price
from fleetrisk.telematics.catalogue import RATIOS
from studies.insured import RATE_EFFECTS, arrow, insured

DRIVING = [*RATIOS, "km_per_day"]
FEATURES = (*DRIVING, "age", "body_type", "region")
RULES = Scoring()


def experience(tables, last=date(2030, 1, 1), rules=RULES):
    months, claims = typed(arrow(tables["vehicle_months"]), []), arrow(tables["claim_features"])
    return Experience.of(months, claims, last, FEATURES, rules, 0.3)


def priced(tables):
    data = experience(tables)
    test = Backtest(data, data.forward_folds(2), 0, serial_map)
    shares = np.bincount(data.claims["level"]) / len(data.claims)
    return price(test, FEATURES, DRIVING, RULES, lambda: [np.tile(shares, (len(f.test), 1)) for f in test.folds])


def test_which_days_and_claims_count():
    tables = insured(2, 3)
    months = tables["vehicle_months"]  # January to March, each with two vehicles
    months.loc[1, "cover_mask"] = 0b1111 << 8  # 9 to 12 January
    months.loc[3, "in_filter"] = False
    months.loc[2, "idle_days"] = 31
    claims = [
        ("V000000", "2023-01-09", 1, None),  # before the record is complete
        ("V000000", "2023-01-10", 2, "suspicious"),
        ("V000001", "2023-01-11", 4, "too many variables missing"),
        ("V000000", "2023-02-02", 8, "no driving before the claim"),
        ("V000000", "2023-02-03", 0, "suspicious"),
        ("V000001", "2023-02-04", 16, "outside the vehicle filter"),
        ("V000000", "2023-02-05", 32, "other peril"),
        ("V000000", "2022-12-06", 64, "outside cover"),
        ("V000001", "2023-02-06", 512, "suspicious"),  # and outside the filter, as is the next
        ("stranger", "2023-02-06", 1024, "outside cover"),
        ("V000001", "2023-03-05", 128, None),
        ("V000001", "2023-03-06", 256, "immature"),
    ]
    table = pd.DataFrame(claims, columns=["vehicle_id", "date", "incurred", "exclusion"]).astype({"incurred": float})
    tables["claim_features"] = table.assign(
        claim_id=list("abcdefghijkl"),
        date=pd.to_datetime(table.date).dt.date,
        loss_level=np.where(table.incurred, "minor", None),
    )
    data = experience(tables, date(2023, 3, 5), Scoring(claims_from=date(2023, 1, 10)))
    assert data.exposure * 365.25 == pytest.approx([22, 3, 28, 5, 5])
    assert data.counts.tolist() == [1, 1, 1, 0, 1]
    assert data.scorable.tolist() == [True, True, False, True, True]
    assert data.claims["incurred"].sum() == 1 + 2 + 4 + 8 + 64 + 128
    assert data.steps["in claim_features"] == sum(n for step, n in data.steps.items() if "left out" in step) + 6


def test_a_paid_claim_beside_its_vehicle_s_cover_counts_and_one_far_from_any_does_not():
    tables = insured(2, 5)
    tables["vehicle_months"] = tables["vehicle_months"].drop([4, 6, 8, 1, 3])  # one lapses in March, as one joins
    days = {"V000000": ["03-31", "04-01"], "V000001": ["01-31", "02-01"], "stranger": ["02-02"]}
    table = pd.DataFrame([(name, f"2023-{day}") for name in days for day in days[name]], columns=["vehicle_id", "date"])
    tables["claim_features"] = table.assign(
        claim_id=list("abcde"),
        date=pd.to_datetime(table.date).dt.date,
        incurred=1.0,
        loss_level="minor",
        exclusion="outside cover",
    )
    data = experience(tables, rules=Scoring(claims_from=date(2023, 1, 1)))
    hit = data.frame[data.counts > 0]
    assert list(zip(hit["vehicle_id"], hit["month"].dt.month, strict=True)) == [("V000000", 2), ("V000001", 3)]
    assert list(data.steps.values()) == [5, 5, 3, 2]


def test_cover_from_before_the_claims_record_is_no_exposure():
    tables = insured()
    tables["claim_features"] = tables["claim_features"].query("date >= @pd.Timestamp('2023-04-01').date()")
    data = experience(tables)
    assert data.counts.sum() / data.exposure.sum() == pytest.approx(5, rel=0.1)


def test_no_forecast_knows_its_own_vehicles_its_period_or_a_later_one():
    data = experience(insured(200))
    folds, months, vehicles = data.forward_folds(3), data.frame["month"], data.frame["vehicle_id"]
    assert [months[fold.test].dt.month.unique().tolist() for fold in folds] == [[4]] * 3 + [[5]] * 3 + [[6]] * 3
    assert sorted(np.concatenate([fold.test for fold in folds])) == np.flatnonzero(months.dt.month >= 4).tolist()
    fold = folds[1]
    unknown = (months.dt.month >= 4) | vehicles.isin(vehicles[fold.test])
    hidden = unknown.to_numpy()[data.claims["row"]]
    claims = data.claims.assign(incurred=data.claims["incurred"].mask(hidden, 1e7))
    other = replace(
        data,
        frame=data.frame.assign(km_per_day=data.frame["km_per_day"].mask(unknown & ~months.index.isin(fold.test), 1)),
        claims=claims[~hidden | (claims.index % 2 == 0)],
    )
    plans = [Plan(model, FEATURES, RULES) for model in ("glm", "lightgbm", "gamma_glm")]
    first, second = (Backtest(own, [fold], 0, serial_map).forecasts(plans)[0] for own in (data, other))
    for plan in plans:
        np.testing.assert_array_equal(first[plan], second[plan])
    pd.testing.assert_frame_equal(other.claims_before(fold), data.claims[~hidden])


def test_planted_rates_come_back_and_telematics_adds_to_the_attributes():
    tables = insured(800)
    months = tables["vehicle_months"]
    result = priced(tables)
    effects = result.tables["frequency_effects"].set_index("term")
    assert effects["estimate"].to_dict() == pytest.approx(RATE_EFFECTS, abs=0.07)
    assert effects["selection_share"].min() > 0.9
    assert np.corrcoef(result.pricing.frequency.predict(months), months["true_rate"])[0, 1] > 0.98
    assert (result.tables["telematics_gain"]["gini_added_low"] > 0).all()
    by_month = result.tables["actual_against_expected"].sum()
    assert by_month["claims"] / by_month["expected_claims"] == pytest.approx(1, abs=0.1)
    # Here our severity is the class shares, so the Gamma GLM must find the planted levels and win.
    assert result.tables["loss_leaderboard"].set_index("model").loc["Poisson x Gamma GLM", "gini_behind_high"] < 0
    assert any("which is better" in text and tone == "warning" for text, tone in result.findings)
    gain = result.tables["frequency_leaderboard"].query("selected")["gain"].item()
    assert any(f"cuts the deviance by {gain:.1%}" in text and tone == "good" for text, tone in result.findings)


def test_where_nothing_is_planted_nothing_is_claimed():
    result = priced(insured(on_rate=0, on_level=0))
    assert not [text for text, tone in result.findings if tone == "good"]
    assert not [text for text, _ in result.findings if "claim rate goes with" in text]


def test_recognising_the_vehicles_that_claimed_earns_telematics_nothing():
    tables, rng = insured(300, 12, 2, claims_a_year=8, on_rate=0, on_level=0), np.random.default_rng(2)
    claims = tables["claim_features"]
    proneness = pd.Series(rng.beta(0.6, 1.2, 300), sorted(tables["vehicle_months"]["vehicle_id"].unique()))
    tables["claim_features"] = claims[rng.random(len(claims)) < claims["vehicle_id"].map(proneness)]
    # With a vehicle's earlier months among those it learns from, LightGBM gets a Gini of 0.15.
    assert priced(tables).tables["frequency_leaderboard"]["gini_low"].max() <= 0


def test_vehicles_without_a_receiver_move_no_model_s_level():
    tables = insured()
    months, claims = tables["vehicle_months"], tables["claim_features"]
    untracked = months.assign(vehicle_id="X" + months["vehicle_id"], trips=0, **dict.fromkeys(DRIVING, np.nan))
    months = pd.concat([months, untracked]).assign(body_type=pd.array([None] * 2 * len(months), "string"))
    few = claims.iloc[::4].assign(vehicle_id=lambda t: "X" + t["vehicle_id"], claim_id=lambda t: "X" + t["claim_id"])
    board = priced({"vehicle_months": months, "claim_features": pd.concat([claims, few])}).tables[
        "frequency_leaderboard"
    ]
    assert board["actual_to_expected"].tolist() == pytest.approx([1] * 5, abs=0.12)  # 1.6, were they pooled


def test_too_short_a_history_and_immature_claims_are_named():
    with pytest.raises(NoPricing, match=r"in 1 such month: supply a longer history"):
        experience(insured(months=1)).forward_folds(3)
    with pytest.raises(NoPricing, match="supply a larger fleet"):
        tables = insured(3, claims_a_year=300)
        experience(
            tables | {"claim_features": tables["claim_features"].query("vehicle_id == 'V000000'")}
        ).forward_folds(3)
    with pytest.raises(NoPricing, match="immature_days"):
        experience(insured(months=1), date(2022, 12, 1))
