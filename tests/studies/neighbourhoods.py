"""Road segments in regions of unequal size, with a known rule for severity."""

import numpy as np
import pandas as pd
from scipy.special import expit

STUDY = {
    "query": "SELECT * FROM segments",
    "target": "severity",
    "levels": ["not severe", "severe"],
    "constructs": {"curve": ["bend", "twist"], "speed": ["limit"], "income": ["wealth"], "age": ["elderly"]},
    "moderators": ["income", "age"],
    "exposure": ["ln_length"],
}
MODERATIONS = {
    "none": lambda income: 0,
    "linear": lambda income: 0.4 * income,
    # Curves are worst in middling regions, which no straight line shows.
    "non_linear": lambda income: np.where(np.abs(income) < 0.67, 0.8, -0.8),
}


def segments(moderation, seed=0, rows=5000, regions=50, base=-1.2, strength=1.0):
    """Without moderation it still has what passes for one: strong and bent effects that add as log odds, constructs
    that go together, and regions with a level and a slope of their own."""
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, 0.5, regions)
    region = rng.choice(regions, rows, p=sizes / sizes.sum())
    income, other, level, slope = rng.normal(size=(4, regions))[:, region]
    age = 0.5 * income + 0.87 * other
    curve, length, noise, *errors = rng.normal(size=(5, rows))
    speed = 0.5 * income + 0.87 * noise
    effects = 0.7 * length + 0.6 * curve + 0.3 * speed + 0.25 * speed**2 + 0.5 * income + 0.2 * level
    log_odds = base + strength * effects + (0.1 * slope + MODERATIONS[moderation](income)) * curve
    return pd.DataFrame(
        {
            "segment_id": np.arange(rows),
            "region": [f"r{each}" for each in region],
            "bend": curve + 0.4 * errors[0],
            "twist": curve + 0.4 * errors[1],
            "limit": 50 + 8 * speed,
            "wealth": 0.5 + 0.1 * income,
            "elderly": age,
            "ln_length": length,
            "true_chance": expit(log_odds),
            "severity": np.where(rng.random(rows) < expit(log_odds), "severe", "not severe"),
        }
    )
