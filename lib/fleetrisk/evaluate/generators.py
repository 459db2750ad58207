"""A WGAN for each fold and level, searched and trained in stacks on the cluster. Only the tasks import torch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.balance.wgan.layout import Layout
from fleetrisk.balance.wgan.parents import Parents
from fleetrisk.balance.wgan.recipe import Job, Recipe, Trained
from fleetrisk.balance.wgan.results import Order, fulfil
from fleetrisk.config.search import Range, Search
from fleetrisk.config.wgan import Wgan
from fleetrisk.evaluate.fitting import Candidate
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.loop import Experiment
from fleetrisk.evaluate.preparation import PreparedFold
from fleetrisk.evaluate.search import Tuning
from fleetrisk.evaluate.stacks import Trainer
from fleetrisk.prepare.encoding import Encoding, Number

HISTORY_POINTS = 40
"""The most that are kept of each network's checks."""
_TRIALS = ["fold", "level", "trial", "learning_rate", "penalty", "steps", "sliced_distance", "badness", "chosen"]
_REACH = {"learning_rate": 3, "penalty": 10}
"""The factor, either way, within which each setting is searched."""

Key = tuple[int, int]
"""A fold's place among the experiment's, and a level."""


@dataclass(frozen=True)
class Generated:
    """In the tables, `fold` is a place in `rows`, and it and `level` count from 0."""

    rows: list[Entry]
    """For each fold, `values` in its encoding and `target`, in random order."""
    quality: pd.DataFrame
    history: pd.DataFrame
    trials: pd.DataFrame


class _Real(NamedTuple):
    """A fold's inner rows in original units."""

    levels: list[np.ndarray]
    parents: dict[int, Parents]


def generate(experiment: Experiment, settings: Wgan, wanted: Sequence[np.ndarray]) -> Generated:
    """`wanted[f][k]` rows of level k for fold f. Neither a fold's hold-out nor its test rows have any say in them."""
    folds, seed, recipe = experiment.prepared, experiment.seed, Recipe.of(settings)
    with progress.step("Preparing generators"):
        running = [
            experiment.spread(_real_rows, [np.flatnonzero(counts)], fold, settings.max_rows, seed)
            for fold, counts in zip(folds, wanted, strict=True)
        ]
        reals = [next(result) for result in running]
    jobs = {
        (place, level): Job(parents.scores, parents.seed, settings.learning_rate, settings.penalty)
        for place, real in enumerate(reals)
        for level, parents in real.parents.items()
        if parents.needs_network
    }
    trainer = Trainer(experiment.run, settings.gpu_share, settings.stack)
    jobs, trials = _search(jobs, settings, trainer)
    trained = dict(zip(jobs, trainer("Training generators", list(jobs.values()), recipe), strict=True))

    drawing = []
    for place, (fold, real) in enumerate(zip(folds, reals, strict=True)):
        networks = {level: (trained.get((place, level)), int(wanted[place][level])) for level in real.parents}
        drawing.append(experiment.spread(_synthesise, [networks], real, fold, recipe, seed))
    rows, qualities, histories = [], [], []
    with progress.step("Drawing synthetic rows") as update:
        for place, result in enumerate(drawing):
            entry, quality, history = next(result)
            rows.append(entry)
            qualities.append(quality)
            histories.append(_thinned(history))
            update(place + 1, len(folds))
    return Generated(rows, _by_fold(qualities), _by_fold(histories), trials)


def _search(jobs: dict[Key, Job], settings: Wgan, trainer: Trainer) -> tuple[dict[Key, Job], pd.DataFrame]:
    """Each network has a search of its own, judged on the rows that it learns from, so no fold sees another's."""
    space: dict[str, Any] = {
        name: Range(low=getattr(settings, name) / reach, high=getattr(settings, name) * float(reach), log=True)
        for name, reach in _REACH.items()
    }
    search = Search(trials=settings.trials, spaces={"wgan": space}) if settings.trials > 1 else None
    tunings = {key: Tuning(Candidate("wgan"), search, job.seed) for key, job in jobs.items()}
    pilot = replace(Recipe.of(settings), max_steps=max(1, round(settings.max_steps * settings.trial_share)))
    made: dict[Key, list[tuple[Job, Trained]]] = defaultdict(list)
    for number in count(1):
        asked = {
            key: [replace(jobs[key], **trial.settings) for trial in tuning.ask()] for key, tuning in tunings.items()
        }
        if not any(asked.values()):
            break
        results = iter(trainer(f"Searching generators, round {number}", [*chain(*asked.values())], pilot))
        for key, tried in asked.items():
            own = list(islice(results, len(tried)))
            tunings[key].tell([{"loss": network.badness} for network in own])
            made[key] += zip(tried, own, strict=True)

    chosen, records = dict(jobs), []
    for key, trials in made.items():
        chosen[key] = min(trials, key=lambda trial: trial[1].badness)[0]
        for number, (job, network) in enumerate(trials, start=1):
            outcome = (network.steps, network.at_best("sliced_distance"), network.badness, job is chosen[key])
            records.append((*key, number, job.learning_rate, job.penalty, *outcome))
    return chosen, pd.DataFrame(records, columns=_TRIALS)


def _units(encoding: Encoding) -> np.ndarray:
    """Each column's mean and scale, as two rows. Codes stay as they are."""
    return np.array([(c.mean, c.scale) if isinstance(c, Number) else (0, 1) for c in encoding.columns], float).T


def _real_rows(levels: np.ndarray, fold: PreparedFold, max_rows: int, seed: int) -> _Real:
    rows = fold.inner.sample(np.full(fold.inner.n_levels, max_rows), seed_for(seed, fold.number, "wgan"))
    mean, scale = _units(fold.encoding)
    offsets = rows.inputs.values * scale
    values = offsets + mean
    # Single precision has blurred the whole numbers, and the shares of exactly 0 or 1.
    values = np.where(np.abs(values - values.round()) <= 2e-7 * np.abs(offsets), values.round(), values)
    layout = Layout.of(values, rows.inputs.categorical, fold.encoding.features)
    by_level = [values[rows.target == level] for level in range(rows.n_levels)]
    return _Real(
        by_level, {k: Parents(by_level[k], layout, seed_for(seed, fold.number, "wgan", k)) for k in levels.tolist()}
    )


def _synthesise(
    networks: dict[int, tuple[Trained | None, int]], real: _Real, fold: PreparedFold, recipe: Recipe, seed: int
) -> tuple[Entry, pd.DataFrame, pd.DataFrame]:
    seed = seed_for(seed, fold.number, "wgan", "rows")
    orders = {level: Order(real.parents[level], *network) for level, network in networks.items()}
    results = fulfil(orders, real.levels, recipe, ordered=True, seed=seed)
    mean, scale = _units(fold.encoding)
    target = np.repeat(np.array(list(orders), np.intp), [order.rows for order in orders.values()])
    np.random.default_rng(seed).shuffle(target)
    values = np.empty((len(target), len(mean)), np.float32)
    for level, rows in results.rows.items():
        values[target == level] = (rows - mean) / scale
    quality = results.quality.assign(real_rows=fold.inner.counts[list(orders)])
    return {"values": values, "target": target}, quality, results.history


def _thinned(history: pd.DataFrame) -> pd.DataFrame:
    """Evenly spaced, back from each network's last check."""
    checks = history.groupby("level")["step"]
    return history[checks.cumcount(ascending=False) % np.ceil(checks.transform("size") / HISTORY_POINTS) == 0]


def _by_fold(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = {place: table for place, table in enumerate(tables) if len(table)} or {0: tables[0]}
    return pd.concat(filled, names=["fold"]).reset_index("fold").reset_index(drop=True)
