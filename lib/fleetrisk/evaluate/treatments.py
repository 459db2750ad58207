"""What is done to a fold's training rows about rare levels and many columns. Hold-out and test rows stay real."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry, digest
from fleetrisk.evaluate.preparation import PreparedFold
from fleetrisk.models.learner import Rows
from fleetrisk.prepare.imputation import source_of
from fleetrisk.prepare.selection import forest_importance

SMOTE = "fleetrisk.balance.smote:smote"


@dataclass(frozen=True)
class Treatment:
    sampler: str | None = None
    """Where to find a function that takes and returns what `balance.smote.smote` does."""
    weights: bool = False
    """The levels weigh the same."""
    keep: int | None = None
    """How many of the most important columns stay."""
    fill: float = 1
    """A sampler brings each level up to this many times the commonest level's rows."""


TREATMENTS = {
    "none": Treatment(),
    "class_weights": Treatment(weights=True),
    "smote": Treatment(SMOTE),
    "reduced": Treatment(keep=30),
    "smote_reduced": Treatment(SMOTE, keep=30),
}


_TITLES = {
    "gini_cut": "Gini cut",
    "none": "no treatment",
    "smote": "SMOTE",
    "wgan": "WGAN",
    "reduced": "top columns",
    "smote_reduced": "SMOTE and top columns",
}


def is_balancing(name: str) -> bool:
    way = TREATMENTS.get(name, Treatment())
    return name == "wgan" or way.weights or way.sampler is not None


def treatment_title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def _lacking(rows: Rows, fill: float) -> np.ndarray:
    return np.maximum(round(fill * rows.counts.max()) - rows.counts, 0)


def rows_wanted(fold: PreparedFold, fill: float = 1) -> np.ndarray:
    """Of each level: enough to fill the fold with or without its hold-out."""
    return np.maximum(_lacking(fold.inner, fill), _lacking(fold.train, fill))


def synthesise(sampler: str, fold: PreparedFold, seed: int) -> Entry:
    """No row is made from the hold-out."""
    rows, wanted = fold.inner, rows_wanted(fold)
    seed = seed_for(seed, fold.number, sampler)
    values = resolve_name(sampler)(rows.inputs.values, rows.target, rows.inputs.categorical, wanted, seed)
    return {"values": values, "target": np.repeat(np.arange(rows.n_levels), wanted)}


def rank_columns(_: Any, fold: PreparedFold, seed: int) -> Entry:
    """From real rows alone, since a forest soon learns which columns were interpolated."""
    rows, seed = fold.inner, seed_for(seed, fold.number, "importance")
    shares = forest_importance(fold.encoding, rows.inputs, rows.target, seed, rows.weights)
    return {"features": list(shares.index), "shares": shares.to_numpy()}


def _inherited_weights(synthetic: Entry, fold: PreparedFold) -> np.ndarray:
    """Samplers know no weights, so a new row takes that of the nearest real row of its level."""
    real, weights = fold.inner, np.ones(len(synthetic["target"]))
    if real.weights is not None:
        from sklearn.metrics import pairwise_distances_argmin

        for level in np.unique(synthetic["target"]):
            new, kin = synthetic["target"] == level, np.flatnonzero(real.target == level)
            made = fold.encoding.expand(synthetic["values"][new]).design
            weights[new] = real.weights[kin[pairwise_distances_argmin(made, real.inputs.design[kin])]]
    return weights


def treat(job: tuple[Treatment, Entry | None, Entry | None], fold: PreparedFold) -> PreparedFold:
    """`job` also holds what `synthesise` and `rank_columns` gave, where the treatment needs them."""
    treatment, synthetic, ranking = job
    train, test, kept = fold.train, fold.test, list(range(len(fold.encoding.columns)))
    if ranking:
        best = set(ranking["features"][: treatment.keep])
        kept = [place for place, name in enumerate(fold.encoding.features) if source_of(name) in best]
        train, test = replace(train, inputs=train.inputs.only(kept)), test.only(kept)
    encoding = test.encoding
    inherited = _inherited_weights(synthetic, fold) if synthetic else np.empty(0)

    def balanced(rows: Rows) -> Rows:
        if not synthetic:
            return rows.weighted_to(np.full(rows.n_levels, 1 / rows.n_levels))
        lacking = _lacking(rows, treatment.fill)
        new = np.concatenate([np.flatnonzero(synthetic["target"] == k)[:n] for k, n in enumerate(lacking)])
        values = np.concatenate([rows.inputs.values, synthetic["values"][new][:, kept]])
        target = np.r_[rows.target, synthetic["target"][new]]
        filled = Rows(encoding.expand(np.asfortranarray(values)), target, rows.n_levels)
        if rows.weights is None:
            return filled
        return replace(filled, weights=np.r_[rows.weights, inherited[new]]).weighted_to(filled.shares)

    return replace(
        fold,
        encoding=encoding,
        train=train,
        test=test,
        identity=digest(fold.identity, treatment, kept, synthetic and synthetic["values"]),
        balanced=(balanced(train[: fold.holdout_start]), balanced(train)) if synthetic or treatment.weights else None,
    )
