"""Which rows train, which tune and which test."""

from dataclasses import dataclass

import numpy as np

from fleetrisk.errors import InputError

HOLDOUT_PARTS = 5
"""The inner hold-out is one of this many parts of the training rows."""


@dataclass(frozen=True)
class Fold:
    number: int
    train: np.ndarray
    test: np.ndarray


def seed_for(seed: int, *keys: int | str) -> int:
    """A seed that depends on what is being fitted, and not on where or when."""
    return int(np.random.SeedSequence(list(repr((seed, *keys)).encode())).generate_state(1)[0] >> 1)


def stratified_parts(target: np.ndarray, groups: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """Each row's part. A group stays whole, and goes to the part that most lacks its levels.

    scikit-learn's StratifiedGroupKFold balances alike, but is slow on many groups and may leave a part empty.
    """
    _, group = np.unique(groups, return_inverse=True)
    counts = np.zeros((group.max() + 1, target.max() + 1))
    np.add.at(counts, (group, target), 1)
    # The last column, of sizes, breaks ties in favour of the smallest part.
    shares = np.column_stack([counts / counts.sum(axis=0).clip(1), 1e-3 * counts.sum(axis=1) / len(target)])
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    filled = np.zeros((parts, shares.shape[1]))
    part = np.empty(len(shares), np.intp)
    for index in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        part[index] = chosen = (filled @ shares[index]).argmin()
        filled[chosen] += shares[index]
    return part[group]


def stratified_folds(target: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> list[Fold]:
    """Fewer than `folds` where there are fewer groups."""
    part = stratified_parts(target, groups, folds, seed)
    return [Fold(int(k), np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in np.unique(part)]


def inner_holdout(target: np.ndarray, groups: np.ndarray, n_levels: int, seed: int) -> np.ndarray:
    """Marks the training rows to set aside, so that the rest still hold every level."""
    part = stratified_parts(target, groups, HOLDOUT_PARTS, seed)
    for candidate in np.unique(part):
        if np.bincount(target[part != candidate], minlength=n_levels).all():
            return part == candidate
    raise InputError("too few rows to cross-validate, as a fold is left without one of the levels: supply more data")
