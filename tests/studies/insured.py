"""An insured fleet with known claim rates, as the tables that a build would leave."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.pricing import Scoring
from fleetrisk.evaluate.loop import Candidate, Experiment
from fleetrisk.models.frequency import LevelCosts, RateModel
from fleetrisk.prepare.history import Shrinkage
from fleetrisk.registry import Bundle
from fleetrisk.registry.fleet import Pricing
from fleetrisk.registry.scoring import for_a_fleet
from fleetrisk.store import Lake, Run, record
from studies.planted import BUILT, QUICK, sample_of, vehicles

RATE_EFFECTS = {"km_per_day": 0.4, "late_night_count_ratio": 0.3, "age": -0.25}
LEVEL_EFFECTS = {"speeding_duration_ratio": 1.0, "fatigue_count_ratio": 0.6}


def _risk(fleet, effects):
    planted = fleet[list(effects)]
    return (((planted - planted.mean()) / planted.std(ddof=0)) @ pd.Series(effects)).to_numpy()


def insured(count=400, months=6, seed=0, claims_a_year=5.0, on_rate=1.0, on_level=1.0):
    """The tables, by name. `vehicle_months` also has each row's `true_rate`."""
    rng = np.random.default_rng(seed)
    fleet = vehicles(count, rng).assign(km_per_day=rng.gamma(8, 25, count), history_days=365, idle_days=1)
    rates = np.exp(on_rate * _risk(fleet, RATE_EFFECTS))
    fleet = fleet.assign(true_rate=claims_a_year * rates / rates.mean(), risk=on_level * _risk(fleet, LEVEL_EFFECTS))
    rows = pd.DataFrame({"month": pd.date_range("2023-01-01", periods=months, freq="MS")}).merge(fleet, how="cross")
    days = rows["month"].dt.days_in_month.to_numpy().astype(int)
    rows = rows.assign(cover_mask=2**days - 1, in_filter=True)

    hit = np.repeat(rows.index, rng.poisson(rows["true_rate"] * days / 365.25))
    claims = rows.loc[hit].reset_index(drop=True)
    level = np.searchsorted([0, 1.3], claims["risk"] + rng.logistic(size=len(hit)))
    claims = claims.assign(
        claim_id=[f"C{index:06}" for index in claims.index],
        date=(claims["month"] + pd.to_timedelta(rng.integers(days[hit]), "D")).dt.date,
        loss_level=np.array(LOSS_LEVELS)[level],
        incurred=np.array([300, 2000, 10_000])[level] * (1 + rng.pareto(3, len(hit))),
        exclusion=pd.array([None] * len(hit), "string"),
        pre_collision_state="straight",
    )
    return {
        "vehicle_months": rows.assign(month=rows["month"].dt.date),
        "claim_features": claims.drop(columns=["month", "true_rate", "risk"]),
        "claims": claims[["date"]].assign(report_date=claims["date"], valuation_date=claims["date"]),
        "vehicle_years": fleet.drop(columns="km_per_day").assign(year=2023),
    }


def trained(severity, frequency, features=(*LEVEL_EFFECTS, "late_night_count_ratio", "age", "body_type")):
    """A stored bundle, whose levels cost 440, 3,300 and 16,500."""
    tables = insured(500, 4)
    fleet, claims, pricing = tables["vehicle_months"].head(500), tables["claim_features"], None
    data = sample_of(claims, features=list(features), scoring_census=["income"]).scoring
    bundle = Bundle(data.levels, "first", Experiment.prepare(data, [], 0).final_fit(Candidate(severity)))
    if frequency:
        counts = fleet["vehicle_id"].map(claims["vehicle_id"].value_counts()).fillna(0)
        model = RateModel.fit(fleet, counts, np.full(500, 1 / 3), model=frequency, features=[*features, "km_per_day"])
        pricing = Pricing(model, LevelCosts(1e5, 1.1, [400, 3000, 15_000]))
    shrinkage = Shrinkage.fit(tables["vehicle_years"], Scoring())
    return Bundle.from_bytes(for_a_fleet(bundle, shrinkage, pricing, fleet).to_bytes())


def arrow(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return table.cast(pa.schema([f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema]))


def fleet_config(folder, study=None, **settings):
    sources = {
        "pings": {"path": "p.csv"},
        "vehicles": {"path": "v.csv"},
        "claims": {"path": "c.csv", "immature_days": 0},
    }
    study = {"kind": "loss_level", "folds": 3, "models": ["ordered_logit"]} | QUICK | (study or {})
    return Config(folder=folder, timezone="UTC", study=study, **{"sources": sources} | settings)


def build(config, tables):
    lake, run = Lake(config.lake), Run("build", facts={"features": BUILT | {"settings": {}}})
    for name, table in tables.items():
        run.versions[name] = lake.write(name, arrow(table), "overwrite")
    record(lake, run)
    return lake
