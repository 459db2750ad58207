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


def stratified_parts(
    target: np.ndarray, groups: np.ndarray, parts: int, seed: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Each row's part. A group stays whole, and goes to the part that most lacks its levels, by rows and weight.

    scikit-learn's StratifiedGroupKFold balances alike, but is slow on many groups and may leave a part empty.
    """
    _, group = np.unique(groups, return_inverse=True)
    counts, weighed = np.zeros((2, group.max() + 1, target.max() + 1))
    np.add.at(counts, (group, target), 1)
    sizes = counts.sum(axis=1) / len(target)
    if weights is not None:
        np.add.at(weighed, (group, target), weights / weights.min())
        counts = np.hstack([counts, weighed])
    # The last column, of sizes, breaks ties in favour of the smallest part.
    shares = np.column_stack([counts / counts.sum(axis=0).clip(1), 1e-3 * sizes])
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    filled = np.zeros((parts, shares.shape[1]))
    part = np.empty(len(shares), np.intp)
    for index in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        part[index] = chosen = (filled @ shares[index]).argmin()
        filled[chosen] += shares[index]
    return part[group]


def stratified_folds(
    target: np.ndarray, groups: np.ndarray, folds: int, seed: int, weights: np.ndarray | None = None
) -> list[Fold]:
    """Fewer than `folds` where there are fewer groups."""
    part = stratified_parts(target, groups, folds, seed, weights)
    return [Fold(int(k), np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in np.unique(part)]


def holdout_split(
    target: np.ndarray, groups: np.ndarray, test_share: float, seed: int, weights: np.ndarray | None = None
) -> list[Fold]:
    """One stratified and grouped split, to the nearest hundredth."""
    parts = min(100, len(np.unique(groups)))
    part = stratified_parts(target, groups, parts, seed, weights)
    # Evenly spaced parts are tested, since a rare level fills the first parts first.
    tested = np.isin(part, np.linspace(0, parts, np.clip(round(test_share * parts), 1, parts - 1), False).astype(int))
    return [Fold(0, np.flatnonzero(~tested), np.flatnonzero(tested))]


def forward_folds(times: np.ndarray, groups: np.ndarray, folds: int, first_share: float) -> list[Fold]:
    """After the `first_share` of the rows, each of `folds` periods is predicted from all that came before it.

    Rows of one time stay together, and a group that is tested gives up its earlier rows.
    """
    starts = np.unique(np.quantile(times, np.linspace(first_share, 1, folds + 1)[:-1], method="higher"))
    period = np.searchsorted(starts[starts > times.min()], times, side="right")
    made = []
    for number in range(period.max()):
        test = period == number + 1
        train = (period <= number) & ~np.isin(groups, groups[test])
        made.append(Fold(number, np.flatnonzero(train), np.flatnonzero(test)))
    if not made or not all(len(fold.train) for fold in made):
        raise InputError(
            "no earlier rows are left to learn from: study.time must vary, and no group may fill every period"
        )
    return made


def inner_holdout(
    target: np.ndarray,
    groups: np.ndarray,
    n_levels: int,
    seed: int,
    times: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Marks the training rows to set aside, so that the rest still hold every level. With `times`, the latest."""
    if times is not None:
        first_seen = np.full(groups.max() + 1, np.inf)
        np.minimum.at(first_seen, groups, times)
        latest = first_seen[groups] > np.quantile(first_seen[groups], 1 - 1 / HOLDOUT_PARTS)
        if latest.any() and np.bincount(target[~latest], minlength=n_levels).all():
            return latest
    part = stratified_parts(target, groups, HOLDOUT_PARTS, seed, weights)
    for candidate in np.unique(part):
        if np.bincount(target[part != candidate], minlength=n_levels).all():
            return part == candidate
    raise InputError("too few rows to cross-validate, as a fold is left without one of the levels: supply more data")
