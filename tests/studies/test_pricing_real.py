"""The whole test of expected loss on two real books. They have no telematics, and no dates but the French years."""

import numpy as np
import pandas as pd
import pytest

from fleetrisk.config.pricing import Scoring
from fleetrisk.parallel import serial_map
from fleetrisk.studies.pricing.experience import Experience
from fleetrisk.studies.pricing.forecasts import Backtest
from fleetrisk.studies.pricing.recipe import price


def french(shared):
    folder, key = shared / "data/claims/french-fleet-pg16", ["PolicyID", "LicNb", "BeginDate", "EndDate"]
    cover = pd.read_csv(folder / "pg16trainpol.csv.gz").sort_values("Year", kind="stable", ignore_index=True)
    paid = (
        pd.read_csv(folder / "pg16trainclaim.csv.gz").query("ClaimCharge > 0").merge(cover[key].reset_index(), on=key)
    )
    vehicle = ["VehiclAge", "VehiclCateg", "VehiclPower"]
    others = list(cover.columns.drop([*key, *vehicle, "Year", "Exposure", "ClaimNb"]))
    return cover.assign(owner=cover.PolicyID), paid["index"], paid.ClaimCharge, vehicle, others


def australian(shared):
    cover = pd.read_csv(shared / "data/claims/australia-auto-0405/ausprivauto0405.csv.gz")
    cover["Year"] = np.random.default_rng(0).integers(2001, 2004, len(cover))  # random thirds stand for periods
    cover = cover.sort_values("Year", kind="stable", ignore_index=True)
    rows = cover.index.repeat(cover.ClaimNb)
    amounts = (cover.ClaimAmount / cover.ClaimNb)[rows]
    return cover.assign(owner=cover.index), rows, amounts, ["VehValue", "VehAge", "VehBody"], ["Gender", "DrivAge"]


def priced(book):
    cover, rows, amounts, vehicle, others = book
    rows, amounts, month = np.array(rows), np.array(amounts), pd.to_datetime(cover.Year.astype(str), format="%Y")
    frame = cover.assign(month=month, vehicle_id=pd.Categorical(cover.owner), trips=0, history_days=0)
    level = np.searchsorted([1000, 5000], amounts)
    claims = pd.DataFrame({"date": month.to_numpy()[rows], "incurred": amounts, "row": rows, "level": level})
    claims["vehicle_id"] = cover.owner.to_numpy()[rows]
    data = Experience(
        frame, cover.Exposure.to_numpy(), np.ones(len(frame), bool), claims, {"count toward frequency": len(rows)}
    )
    test = Backtest(data, data.forward_folds(2), 0, serial_map)
    earlier = [np.bincount(level[np.isin(rows, fold.train)]) for fold in test.folds]
    shares = [
        np.tile(counts / counts.sum(), (len(fold.test), 1)) for counts, fold in zip(earlier, test.folds, strict=True)
    ]
    return price(test, [*vehicle, *others], others, Scoring(), lambda: shares)


@pytest.mark.parametrize(("book", "paid"), [pytest.param(french, 3969, marks=pytest.mark.slow), (australian, 4937)])
def test_real_losses_are_ordered_and_add_up(shared, book, paid):
    loaded = book(shared)
    tables = priced(loaded).tables
    costs, board = tables["level_costs"], tables["loss_leaderboard"].set_index("model")
    assert (costs["claims"].sum(), costs["claims"] @ costs["cost"]) == pytest.approx((paid, loaded[2].sum()))
    for model in "frequency x levels", "Poisson x Gamma GLM":
        assert board.loc[model, "gini_low"] > 0
        assert board.loc[model, "actual_to_expected"] == pytest.approx(1, abs=0.1)
    assert tables["telematics_gain"]["gini_added"].min() > 0  # here, what is not of the vehicle
