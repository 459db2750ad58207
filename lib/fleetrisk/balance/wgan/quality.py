"""How well synthetic rows pass for real ones. Tables are in original units and codes, NaN where unknown."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

MEASURES = ("ccf", "ccf_real", "lrel", "correlation_error", "detection_auc", "nearest_ratio")
ROWS = 2000
"""Synthetic rows that are measured."""
_FOREST_ROWS = 500
_TREES = 40


def measure(
    real: Sequence[np.ndarray], made: Mapping[int, np.ndarray], numbers: np.ndarray, ordered: bool, seed: int
) -> dict[int, dict[str, float]]:
    """The `MEASURES` of each class in `made`. `real` holds every class's rows, and `numbers` the generated columns."""
    rng = np.random.default_rng(seed)
    samples = [rows[rng.permutation(len(rows))[:_FOREST_ROWS]] for rows in real]
    forest, labels, votes = _forest(samples, seed)

    def consistency(found: np.ndarray, level: int) -> float:
        return float(1 - (np.abs(found - level) if ordered else found != level).mean()) if len(found) else np.nan

    unseen = votes.any(axis=1)
    return {
        level: {
            "ccf": consistency(forest.predict(rows), level),
            "ccf_real": consistency(forest.classes_[votes[unseen & (labels == level)].argmax(axis=1)], level),
            "lrel": relative_loss(real[level][:, numbers], rows[:, numbers]),
            "correlation_error": correlation_error(real[level][:, numbers], rows[:, numbers]),
            "detection_auc": detection_auc(samples[level], rows, seed),
            "nearest_ratio": nearest_ratio(real[level][:, numbers], rows[:, numbers]),
        }
        for level, rows in made.items()
    }


def _forest(classes: Sequence[np.ndarray], seed: int) -> tuple[RandomForestClassifier, np.ndarray, np.ndarray]:
    """A forest to which the classes weigh the same, its rows' labels, and the votes of the trees that missed each."""
    labels = np.repeat(np.arange(len(classes)), [len(rows) for rows in classes])
    forest = RandomForestClassifier(_TREES, min_samples_leaf=2, class_weight="balanced", oob_score=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")  # such a row has no votes
        forest.set_params(random_state=seed).fit(np.concatenate(classes), labels)
    return forest, labels, forest.oob_decision_function_


def relative_loss(real: np.ndarray, made: np.ndarray) -> float:
    """Of the columns' means, leaving out those whose real mean is 0."""
    true, found = pd.DataFrame(real).mean(), pd.DataFrame(made).mean()
    return float(((found - true) / true)[true.abs() > 1e-9 * pd.DataFrame(real).abs().mean()].abs().mean())


def correlation_error(real: np.ndarray, made: np.ndarray) -> float:
    """The mean absolute difference over pairs of columns. A column that has collapsed correlates with nothing."""
    true, found = (pd.DataFrame(rows[:: -(-len(rows) // (5 * ROWS))]).corr() for rows in (real, made))
    return float(pd.Series((true - found.fillna(0)).abs().to_numpy()[np.triu_indices(len(true), 1)]).mean())


def detection_auc(real: np.ndarray, made: np.ndarray, seed: int) -> float:
    """Out of bag, on as many synthetic rows as real ones. Copies take it below 0.5."""
    size = min(len(real), len(made))
    if size < 5:
        return np.nan
    _, labels, votes = _forest([real[:size], made[:size]], seed)
    return float(roc_auc_score(labels, votes[:, 1]))


def nearest_ratio(real: np.ndarray, made: np.ndarray) -> float:
    """The mean distance from a synthetic row to the nearest real one, over that from a real row to the next."""
    table = pd.DataFrame(real)
    varying = (table.max() > table.min()).to_numpy()
    if not varying.any():
        return np.nan
    mean, scale = table.mean().to_numpy()[varying], table.std(ddof=0).to_numpy()[varying]
    true, found = (np.nan_to_num((rows[:, varying] - mean) / scale) for rows in (real, made[:_FOREST_ROWS]))
    neighbours = NearestNeighbors(algorithm="brute").fit(true)
    spacing = neighbours.kneighbors(true[:: -(-len(true) // _FOREST_ROWS)], 2)[0][:, 1].mean()
    return float(neighbours.kneighbors(found, 1)[0].mean() / spacing) if spacing > 1e-6 else np.nan
