"""Outcomes drawn from the models' own definitions, with no code of theirs."""

import numpy as np
import pandas as pd


def ordered(seed, rows=600, group_size=0, sd=0.0, link="logit", cuts=(-0.5, 1.0)):
    """Slopes: age 0.03, belt -0.8, light[dusk] 0.3, light[night] 0.6."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.normal(0, 15, rows), "belt": rng.integers(0, 2, rows), "light": rng.choice(LIGHTS, rows)}
    )
    groups = rng.permutation(rows) // group_size if group_size else None
    latent = 0.03 * X.age - 0.8 * X.belt + 0.3 * (X.light == "dusk") + 0.6 * (X.light == "night")
    latent += rng.logistic(size=rows) if link == "logit" else rng.normal(size=rows)
    if group_size:
        latent += rng.normal(0, sd, rows)[groups]
    return X, np.digitize(latent, cuts), groups


LIGHTS = ["day", "dusk", "night"]
SLOPES = {"age": 0.03, "belt": -0.8, "light[dusk]": 0.3, "light[night]": 0.6}


def crashes(seed, drivers, count, dummies, sigma, intercept, on="thresholds", gaps=(0.1,), gap_slope=0.15):
    """Half the dummies describe the driver and half the crash. Most crashes have two drivers or more."""
    rng = np.random.default_rng(seed)
    second = min(drivers - count, int(0.7 * count))
    extra = [rng.permutation(count)[:second], rng.integers(0, count, drivers - count - second)]
    crash = np.sort(np.concatenate([np.arange(count), *extra]))
    shares = rng.uniform(0.04, 0.5, dummies)
    X = (rng.random((drivers, dummies)) < shares).astype(float)
    X[:, dummies // 2 :] = (rng.random((count, dummies)) < shares)[crash, dummies // 2 :]
    latent = intercept + (X - shares) @ rng.normal(0, 0.2, dummies) + rng.normal(size=drivers)
    effects = rng.normal(0, sigma, (count, len(gaps)))[crash]
    log_gaps = gaps + (X - shares) @ rng.normal(0, gap_slope, (dummies, len(gaps)))
    if on == "thresholds":
        log_gaps += effects
    else:
        latent += effects[:, 0]
    return X, (latent > 0) + (latent[:, None] > np.exp(log_gaps).cumsum(axis=1)).sum(axis=1), crash


def paper_sized(seed, sigma=0.5):
    """3,880 drivers in 2,134 crashes with 25 dummies; about 76% unhurt, 19% slightly and 5% badly hurt."""
    return crashes(seed, 3880, 2134, 25, sigma, intercept=-0.78, gaps=(0.15,))
