"""Ranks the candidates, with intervals from resampling whole groups of their out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.loop import Candidate, OutOfFold
from fleetrisk.evaluate.metrics import LEVEL_METRICS, METRICS, Scorer
from fleetrisk.models.catalogue import GUESS
from fleetrisk.parallel import Map, serial_map

MIN_EVENTS = 10
"""With fewer groups than this at some level, a bootstrap interval cannot show that a model beats the guess."""
_RESAMPLES_PER_TASK = 50
_LOSS = METRICS.index("log_loss")


@dataclass(frozen=True)
class Comparison:
    selected: Candidate
    selection: dict[str, Any]
    """The selected model's log loss and its gain over the guess, allowing for its having been selected."""
    tables: dict[str, pd.DataFrame]

    @property
    def beats_guess(self) -> bool:
        return self.selection["beats_guess"]


@dataclass(frozen=True)
class _Field:
    scorers: list[Scorer]
    groups: np.ndarray


def compare(results: OutOfFold, levels: list[str], seed: int, spread: Map = serial_map) -> Comparison:
    """Selects the model of least log loss. The guess must be among the candidates, and is the yardstick only."""
    candidates = [candidate for candidate, _ in results.predictions]
    guess = [candidate.model for candidate in candidates].index(GUESS)
    rivals = np.flatnonzero([candidate.model != GUESS for candidate in candidates])
    if not len(rivals):
        reasons = "; ".join(f"{candidate.model} in {reason}" for candidate, reason in results.failures)
        raise FleetriskError(f"every model failed: {reasons}")

    scorers = [Scorer(predictions, results.target, results.fold) for _, predictions in results.predictions]
    scores = np.array([scorer.scores(np.ones(len(results.target))) for scorer in scorers])
    best = int(rivals[scores[rivals, _LOSS].argmin()])
    resampled, left_out = _bootstrap(_Field(scorers, np.unique(results.groups, return_inverse=True)[1]), seed, spread)

    # Each resample picks its own winner, which is then judged on the rows that the resample left out.
    winners = rivals[resampled[:, rivals, _LOSS].argmin(axis=1)]
    optimism = max(0.0, float(np.nanmean(left_out[np.arange(len(winners)), winners] - left_out[:, best])))

    def with_differences(table: np.ndarray) -> np.ndarray:
        losses = table[..., [_LOSS]]
        return np.concatenate(
            [table[..., : len(METRICS)], losses[..., [guess], :] - losses, losses - losses[..., [best], :]], axis=-1
        )

    named = pd.DataFrame([(c.model, c.treatment) for c in candidates], columns=["model", "treatment"])
    named["selected"] = named.index == best
    leaderboard = _with_intervals(named, [*METRICS, "gain", "behind_best"], *map(with_differences, (scores, resampled)))
    leaderboard["as_good_as_best"] = leaderboard["behind_best_low"] <= 0
    per_level = _with_intervals(
        named.merge(pd.DataFrame({"level": levels}), how="cross"),
        LEVEL_METRICS,
        *(t[..., len(METRICS) :].reshape(*t.shape[:-2], -1, len(LEVEL_METRICS)) for t in (scores, resampled)),
    )
    leaderboard.loc[best, "log_loss_after_selection"] = scores[best, _LOSS] + optimism
    gain = {name: float(leaderboard.loc[best, name]) - optimism for name in ("gain", "gain_low", "gain_high")}
    events = min(len(np.unique(results.groups[results.target == level])) for level in range(len(levels)))
    selection = {
        "model": candidates[best].model,
        "treatment": candidates[best].treatment,
        "log_loss": float(scores[best, _LOSS]) + optimism,
        "guess_log_loss": float(scores[guess, _LOSS]),
        "optimism": optimism,
        **gain,
        "beats_guess": gain["gain_low"] > 0 and events >= MIN_EVENTS,
        "resamples": len(resampled),
    }
    failures = [(candidate.model, candidate.treatment, reason) for candidate, reason in results.failures]
    tables = {
        "leaderboard": leaderboard.sort_values("log_loss", kind="stable", ignore_index=True),
        "selection": pd.DataFrame([selection]),
        "per_level": per_level,
        "failed_models": pd.DataFrame(failures, columns=["model", "treatment", "reason"]),
        "confusion": _confusion(scorers[best].confusion(), levels),
        "calibration": _calibration(results.predictions[best][1].probabilities, results.target, levels),
    }
    return Comparison(candidates[best], selection, tables)


def _bootstrap(field: _Field, seed: int, spread: Map) -> tuple[np.ndarray, np.ndarray]:
    """Scores by resample, candidate and metric; and log loss on the rows left out, by resample and candidate."""
    resamples = 1000 if len(field.groups) <= 20_000 else 200
    seeds = [seed_for(seed, "bootstrap", task) for task in range(resamples // _RESAMPLES_PER_TASK)]
    with progress.step("Resampling for intervals"):
        scores, left_out = zip(*spread(_resample, seeds, field), strict=True)
    return np.concatenate(scores), np.concatenate(left_out)


def _resample(seed: int, field: _Field) -> tuple[np.ndarray, np.ndarray]:
    rng, n_groups = np.random.default_rng(seed), field.groups.max() + 1
    scores, left_out = [], []
    for _ in range(_RESAMPLES_PER_TASK):
        weights = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups).astype(float)[field.groups]
        scores.append([scorer.scores(weights) for scorer in field.scorers])
        out = (weights == 0).astype(float)
        left_out.append([out @ scorer.losses / (out.sum() or np.nan) for scorer in field.scorers])
    return np.array(scores), np.array(left_out)


def _with_intervals(
    rows: pd.DataFrame, names: Sequence[str], scores: np.ndarray, resampled: np.ndarray
) -> pd.DataFrame:
    table = rows.copy()
    table[list(names)] = scores
    for index, name in enumerate(names):
        table[[f"{name}_low", f"{name}_high"]] = pd.DataFrame(resampled[..., index]).quantile([0.025, 0.975]).T
    return table


def _confusion(counts: np.ndarray, levels: list[str]) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([levels, levels], names=["actual", "predicted"])
    shares = counts / counts.sum(axis=1, keepdims=True)
    return pd.DataFrame({"rows": counts.ravel(), "share_of_actual": shares.ravel()}, cells).reset_index()


def _calibration(probabilities: np.ndarray, target: np.ndarray, levels: list[str]) -> pd.DataFrame:
    """For each level, bins of equal size by predicted probability, with the share that came true."""
    bins = int(np.clip(len(target) // 50, 2, 10))
    rows = [
        (name, len(members), probabilities[members, level].mean(), (target[members] == level).mean())
        for level, name in enumerate(levels)
        for members in np.array_split(probabilities[:, level].argsort(kind="stable"), bins)
    ]
    return pd.DataFrame(rows, columns=["level", "rows", "predicted", "observed"])
