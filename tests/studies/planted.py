"""Claims with known effects, and a lake that holds them as a build would leave it."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from fleetrisk import registry
from fleetrisk.config import Config
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.study import LossLevel
from fleetrisk.parallel import serial_map
from fleetrisk.store import Lake, Run, record
from fleetrisk.studies import RECIPES, draw_sample
from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, RATIOS, UNFAMILIAR, ratio_name

EFFECTS = {"speeding_duration_ratio": 0.8, "speeding_count_ratio": -0.6, "late_night_duration_ratio": 0.5, "age": -0.4}
QUICK = {"treatments": ["none"], "resamples": 10}
BUILT = {
    "ratios": list(RATIOS),
    "vehicle": ["age", "ncd", "body_type", "region"],
    "census": ["income", "density"],
    "undated": ["ncd"],
    "fingerprint": "first",
}


def vehicles(count, rng):
    columns = {"vehicle_id": [f"V{index:06}" for index in range(count)]}
    for family in FAMILIES:
        habit = rng.normal(0, 0.7, (count, len(family.conditions)))
        for measure, noise in zip(MEASURES, (0.08, 0.08, 0.6), strict=True):
            weights = np.exp(habit + rng.normal(0, noise, habit.shape))
            shares = weights / (weights.sum(axis=1, keepdims=True) + (0 if family.partition else 6))
            columns |= {ratio_name(name, measure): shares[:, i] for i, name in enumerate(family.conditions)}
    region = rng.integers(6, size=count)
    return pd.DataFrame(columns).assign(
        **{UNFAMILIAR: np.nan},
        km=rng.uniform(1e4, 1e5, count),
        trips=rng.integers(50, 500, count),
        ping_interval_s=rng.choice([10.0, 30.0, 120.0], count),
        unobserved_share=rng.uniform(0, 0.1, count),
        age=rng.integers(0, 15, count).astype(float),
        ncd=np.where(rng.random(count) < 0.05, np.nan, rng.uniform(0.5, 1.5, count)),
        body_type=rng.choice(["box", "tanker", "tipper", None], count, p=[0.5, 0.25, 0.2, 0.05]),
        region=[f"R{index}" for index in region],
        income=np.array([31.0, 45, 52, 38, 70, 41])[region],
        density=np.array([5.0, 90, 20, 300, 45, 10])[region],
    )


def claims(count, seed=0, strength=1.0):
    rng = np.random.default_rng(seed)
    fleet = vehicles(count, rng)
    table = fleet.iloc[rng.integers(count, size=count)].reset_index(drop=True)
    state = rng.choice(["straight", "reversing", "turning"], count, p=[0.55, 0.38, 0.07])
    planted = table[list(EFFECTS)]
    risk = ((planted - planted.mean()) / planted.std(ddof=0)) @ pd.Series(EFFECTS) + 0.9 * (state == "reversing")
    latent = strength * risk + rng.logistic(size=count)
    level = np.searchsorted(np.quantile(latent, [0.5, 0.77]), latent)
    return table.assign(
        claim_id=[f"C{index:06}" for index in range(count)],
        date=date(2024, 6, 1),
        loss_level=np.array(LOSS_LEVELS)[level],
        incurred=500.0 * 10.0**level,
        exclusion=pd.array([None] * count, "string"),
        pre_collision_state=state,
    )


def sample_of(table, **settings):
    study = LossLevel(**QUICK | settings)
    return draw_sample(pa.Table.from_pandas(table, preserve_index=False), study, BUILT)


def study_on(table, spread=serial_map, **settings):
    return RECIPES["loss_level"](sample_of(table, **settings), LossLevel(**QUICK | settings), spread)


def config_in(folder, **settings):
    settings = {"study": {"kind": "loss_level"}} | settings
    if settings["study"] and settings["study"].get("kind") == "loss_level":
        settings["study"] = QUICK | settings["study"]
    return Config(folder=folder, sources={"claims": {"path": "claims.csv", "currency": "CNY"}}, **settings)


def build(config, tables, fingerprint="first"):
    lake, run = Lake(config.lake), Run("build")
    for name, table in tables.items():
        run.versions[name] = lake.write(name, pa.Table.from_pandas(table, preserve_index=False), "overwrite")
    quality = {"ping_counts": [{"outcome": "read", "rows": 1200}, {"outcome": "kept", "rows": 1200}], "null_ratios": []}
    run.facts = {"features": BUILT | {"fingerprint": fingerprint}, "quality": quality}
    record(lake, run)
    return lake


def score(config, fleet, as_of=date(2025, 1, 1)):
    lake = Lake(config.lake)
    model = registry.promoted(lake, config.study.name)
    scores = fleet[["vehicle_id", "km", "trips", "ping_interval_s", "unobserved_share"]].assign(
        as_of=as_of, status="ok", model_version=model.version
    )
    scores[[f"p_{level}" for level in LOSS_LEVELS]] = registry.load(lake, model).predict_proba(fleet)
    version = lake.write("scores", pa.Table.from_pandas(scores, preserve_index=False), "append")
    facts = {"study": model.study, "as_of": str(as_of), "model_version": model.version}
    record(lake, Run("score", versions={"scores": version}, facts=facts))
    return scores
