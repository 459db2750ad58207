"""The planted models: a Poisson count of claims, and an ordered logit of their loss level."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from fleetrisk.simulate.history import History

# Per standard deviation. A positive loss effect makes higher levels likelier.
FREQUENCY_EFFECTS = {"km_per_day": 0.3, "speeding_count_ratio": 0.2, "late_night_duration_ratio": 0.15}
LOSS_EFFECTS = {
    "speeding_duration_ratio": 0.7,
    "speeding_count_ratio": -0.55,
    "fatigue_mileage_ratio": 0.5,
    "inter_province_duration_ratio": 0.45,
    "morning_count_ratio": -0.45,
    "empty_count_ratio": -0.45,
    "age": -0.4,
}
STATE_SHARES = {"straight": 0.531, "reversing": 0.383, "turning": 0.035, "close_following": 0.035, "rolling": 0.016}
STATE_EFFECTS = {"straight": 0.0, "reversing": 0.9, "turning": 0.2, "close_following": -0.7, "rolling": -0.3}
LEVEL_SHARES = {"minor": 0.495, "general": 0.272, "major": 0.233}
WINDOW_DAYS = 365


def draw_accidents(
    rng: np.random.Generator, cover: pd.DataFrame, history: History, days: int, claims_per_year: float, strength: float
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A row an accident, with its `vehicle`, `day` and `age`; and the model behind them."""
    vehicle = cover.vehicle.to_numpy()
    everyone = np.arange(vehicle.max() + 1)
    habits = history.ratios([name for name in FREQUENCY_EFFECTS if name.endswith("_ratio")], everyone, 0, days)
    habits["km_per_day"] = history.total("km", everyone, 0, days) / days
    predictor, model = _linear_predictor(habits, FREQUENCY_EFFECTS, strength)
    intercept = np.log(claims_per_year / np.exp(predictor).mean())

    first_day = cover.first_day.to_numpy()
    exposure = np.minimum(cover.last_day.to_numpy() + 1, days) - first_day
    period = np.repeat(cover.index, rng.poisson(np.exp(intercept + predictor[vehicle]) * exposure / 365.25))
    accidents = cover.loc[period, ["vehicle", "age"]].reset_index(drop=True)
    accidents["day"] = first_day[period] + rng.integers(exposure[period])
    return accidents, model | {"intercept": float(intercept), "claims_per_year": claims_per_year}


def draw_levels(
    rng: np.random.Generator, accidents: pd.DataFrame, history: History, strength: float
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The accidents with their true features, state, level and its probabilities; and the model behind them."""
    day = accidents.day.to_numpy()
    ratios = [name for name in LOSS_EFFECTS if name.endswith("_ratio")]
    claims = accidents.join(history.ratios(ratios, accidents.vehicle.to_numpy(), np.maximum(day - WINDOW_DAYS, 0), day))
    claims["pre_collision_state"] = draw_states(rng, len(claims))
    state_effects = {state: strength * effect for state, effect in STATE_EFFECTS.items()}
    predictor, model = _linear_predictor(claims, LOSS_EFFECTS, strength)
    predictor = predictor + claims.pre_collision_state.map(state_effects).to_numpy(float)

    thresholds = [_threshold(predictor, share) for share in np.cumsum(list(LEVEL_SHARES.values()))[:-1]]
    at_most = expit(np.array(thresholds) - predictor[:, None])
    claims[[f"p_{level}" for level in LEVEL_SHARES]] = np.diff(at_most, axis=1, prepend=0, append=1)
    claims["loss_level"] = np.array(list(LEVEL_SHARES))[(rng.random((len(claims), 1)) > at_most).sum(axis=1)]
    return claims, model | {"thresholds": thresholds, "state_effects": state_effects, "window_days": WINDOW_DAYS}


def draw_states(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.choice(list(STATE_SHARES), count, p=list(STATE_SHARES.values()))


def _linear_predictor(
    table: pd.DataFrame, effects: dict[str, float], strength: float
) -> tuple[np.ndarray, dict[str, Any]]:
    """A feature that is missing, or the same in all rows, has no effect."""
    features = table[list(effects)].astype(float)
    coefficients = pd.Series(effects) * strength
    means, deviations = features.mean().fillna(0), features.std(ddof=0).fillna(0)
    standardised = ((features - means) / deviations.where(deviations > 1e-9)).fillna(0)
    model = {"coefficients": coefficients.to_dict(), "means": means.to_dict(), "deviations": deviations.to_dict()}
    return (standardised @ coefficients).to_numpy(), model


def _threshold(predictor: np.ndarray, share: float) -> float:
    """The cut at or below which `share` of these claims are expected."""
    values = predictor if len(predictor) else np.zeros(1)
    return brentq(lambda cut: expit(cut - values).mean() - share, values.min() - 5, values.max() + 5)
