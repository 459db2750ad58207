"""Ranks the candidates, with intervals from resampling whole groups of their out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from fleetrisk import progress
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.loop import Candidate, OutOfFold
from fleetrisk.evaluate.metrics import LEVEL_METRICS, LOSSES, METRICS, Scorer
from fleetrisk.evaluate.treatments import is_balancing
from fleetrisk.models.catalogue import GUESS
from fleetrisk.models.learner import effective_rows
from fleetrisk.parallel import Map, serial_map

MIN_EVENTS = 10
"""With fewer groups than this at some level, a bootstrap interval cannot show that a model beats the guess."""
_RESAMPLES_PER_TASK = 50
_HEADLINE = ("log_loss", "rps", "auc", "accuracy", "g_mean", "macro_f1")
_LOSS = METRICS.index("log_loss")


@dataclass(frozen=True)
class Comparison:
    selected: Candidate
    selection: dict[str, Any]
    """The selected model's scores and its gain over the guess, allowing for its having been selected."""
    tables: dict[str, pd.DataFrame]

    @property
    def beats_guess(self) -> bool:
        return self.selection["beats_guess"]


@dataclass(frozen=True)
class _Field:
    scorers: list[Scorer]
    groups: np.ndarray
    choose: _Selector
    best: int


@dataclass(frozen=True)
class _Selector:
    """The least log loss wins, but balancing must lead the best model without it by more than chance."""

    plain: np.ndarray
    balanced: np.ndarray
    margins: np.ndarray
    """Half the 95% interval of each pair's difference in log loss."""

    @classmethod
    def among(cls, candidates: list[Candidate], scorers: list[Scorer], groups: np.ndarray) -> Self:
        rival = np.array([candidate.model != GUESS for candidate in candidates])
        balanced = np.array([is_balancing(candidate.treatment) for candidate in candidates])
        share = scorers[0].weights / scorers[0].weights.sum()
        by_group = np.array([np.bincount(groups, share * (own.losses - share @ own.losses)) for own in scorers])
        margins = 1.96 * squareform(pdist(by_group))
        return cls(np.flatnonzero(rival & ~balanced), np.flatnonzero(rival & balanced), margins)

    def __call__(self, losses: np.ndarray) -> int:
        leaders = [int(side[losses[side].argmin()]) for side in (self.plain, self.balanced) if len(side)]
        plain, balanced = leaders[0], leaders[-1]
        return balanced if losses[plain] - losses[balanced] > self.margins[plain, balanced] else plain


def compare(results: OutOfFold, levels: list[str], seed: int, spread: Map = serial_map) -> Comparison:
    """Selects a model by log loss. The guess must be among the candidates, and is the yardstick only."""
    candidates = [candidate for candidate, _ in results.predictions]
    guess = [candidate.model for candidate in candidates].index(GUESS)
    if all(candidate.model == GUESS for candidate in candidates):
        reasons = "; ".join(f"{candidate.model} in {reason}" for candidate, reason in results.failures)
        raise FleetriskError(f"every model failed: {reasons}")

    scorers = [results.scorer(predictions) for _, predictions in results.predictions]
    scores = np.array([scorer.scores() for scorer in scorers])
    groups = np.unique(results.groups, return_inverse=True)[1]
    choose = _Selector.among(candidates, scorers, groups)
    best = choose(scores[:, _LOSS])
    resampled, changes = _bootstrap(_Field(scorers, groups, choose, best), seed, spread)
    change = pd.DataFrame(changes).mean().fillna(0).to_numpy()
    is_loss = np.isin(np.arange(len(change)), [METRICS.index(name) for name in LOSSES])
    # Allowing for selection never improves a score.
    allowed = np.where(is_loss, scores[best] + change.clip(min=0), (scores[best] + change.clip(max=0)).clip(min=0))
    optimism = float(allowed[_LOSS] - scores[best, _LOSS])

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
    for table, names, values in (
        (leaderboard, METRICS, allowed[: len(METRICS)]),
        (per_level, LEVEL_METRICS, allowed[len(METRICS) :]),
    ):
        table.loc[table["selected"], [f"{name}_after_selection" for name in names]] = values.reshape(-1, len(names))
    gain = {name: float(leaderboard.loc[best, name]) - optimism for name in ("gain", "gain_low", "gain_high")}
    events = min(len(np.unique(results.groups[results.target == level])) for level in range(len(levels)))
    selection = {
        "model": candidates[best].model,
        "treatment": candidates[best].treatment,
        **{name: float(allowed[METRICS.index(name)]) for name in _HEADLINE},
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
        "confusion": _confusion(scorers[best], levels),
        "calibration": _calibration(
            results.predictions[best][1].probabilities, results.target, scorers[best].weights, levels
        ),
    }
    return Comparison(candidates[best], selection, tables)


def _bootstrap(field: _Field, seed: int, spread: Map) -> tuple[np.ndarray, np.ndarray]:
    """Scores by resample, candidate and metric; and what selecting changes, by resample and metric."""
    resamples = 1000 if len(field.groups) <= 20_000 else 200
    seeds = [seed_for(seed, "bootstrap", task) for task in range(resamples // _RESAMPLES_PER_TASK)]
    with progress.step("Resampling for intervals"):
        scores, changes = zip(*spread(_resample, seeds, field), strict=True)
    return np.concatenate(scores), np.concatenate(changes)


def _resample(seed: int, field: _Field) -> tuple[np.ndarray, np.ndarray]:
    rng, n_groups = np.random.default_rng(seed), field.groups.max() + 1
    scores, changes = [], []
    for _ in range(_RESAMPLES_PER_TASK):
        copies = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups).astype(float)[field.groups]
        scores.append(drawn := np.array([scorer.scores(copies) for scorer in field.scorers]))
        # Each resample picks its own winner, which is then judged on the rows that the resample left out.
        winner, out = field.choose(drawn[:, _LOSS]), copies == 0
        if winner == field.best or not out.any():
            changes.append(np.zeros(drawn.shape[1]))
        else:
            changes.append(field.scorers[winner].scores(out) - field.scorers[field.best].scores(out))
    return np.array(scores), np.array(changes)


def _with_intervals(
    rows: pd.DataFrame, names: Sequence[str], scores: np.ndarray, resampled: np.ndarray
) -> pd.DataFrame:
    table = rows.copy()
    table[list(names)] = scores
    for index, name in enumerate(names):
        table[[f"{name}_low", f"{name}_high"]] = pd.DataFrame(resampled[..., index]).quantile([0.025, 0.975]).T
    return table


def _confusion(scorer: Scorer, levels: list[str]) -> pd.DataFrame:
    counts, weighed = scorer.confusion(), scorer.confusion(scorer.weights)
    cells = pd.MultiIndex.from_product([levels, levels], names=["actual", "predicted"])
    shares = weighed / weighed.sum(axis=1, keepdims=True)
    return pd.DataFrame({"rows": counts.ravel(), "share_of_actual": shares.ravel()}, cells).reset_index()


def _calibration(probabilities: np.ndarray, target: np.ndarray, weights: np.ndarray, levels: list[str]) -> pd.DataFrame:
    """For each level, bins of equal weight by predicted probability, with the share that came true."""
    bins, rows = int(np.clip(effective_rows(weights) // 50, 2, 10)), []
    for level, name in enumerate(levels):
        order = probabilities[:, level].argsort(kind="stable")
        middles = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
        pairs = np.column_stack([probabilities[:, level], target == level])
        for members in np.split(order, np.flatnonzero(np.diff((middles * bins).astype(int))) + 1):
            rows.append((name, len(members), *np.average(pairs[members], axis=0, weights=weights[members])))
    return pd.DataFrame(rows, columns=["level", "rows", "predicted", "observed"])
