"""Scores of out-of-fold predictions under row weights, so that a bootstrap resample costs no sort."""

import numpy as np

from fleetrisk.evaluate.calibration import log_of
from fleetrisk.evaluate.loop import Predictions

METRICS = ("log_loss", "rps", "accuracy", "g_mean", "macro_f1", "auc")


class Scorer:
    def __init__(self, predictions: Predictions, target: np.ndarray, fold: np.ndarray) -> None:
        probabilities = predictions.probabilities
        self._n_levels = n_levels = probabilities.shape[1]
        self.losses = -log_of(probabilities[np.arange(len(target)), target])
        at_most = target[:, None] <= np.arange(n_levels - 1)
        self._rps = ((probabilities.cumsum(axis=1)[:, :-1] - at_most) ** 2).mean(axis=1)
        self._cell = target * n_levels + predictions.labels
        self._rankings = [_Ranking(probabilities[:, level], target == level, fold) for level in range(n_levels)]

    def confusion(self, weights: np.ndarray | None = None) -> np.ndarray:
        """A row for each actual level, and a column for each label."""
        return np.bincount(self._cell, weights, self._n_levels**2).reshape(self._n_levels, -1)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """In the order of `METRICS`. Those that need every level are NaN where one has no weight."""
        confusion, total = self.confusion(weights), weights.sum()
        hits, actual, labelled = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        with np.errstate(invalid="ignore"):
            scores = {
                "log_loss": weights @ self.losses / total,
                "rps": weights @ self._rps / total,
                "accuracy": hits.sum() / total,
                "g_mean": np.prod(hits / actual) ** (1 / self._n_levels),
                "macro_f1": np.mean(2 * hits / (actual + labelled)),
                "auc": np.mean([ranking.auc(weights) for ranking in self._rankings]),
            }
        return np.array([scores[metric] for metric in METRICS])


class _Ranking:
    """One level against the rest. Only rows of one fold are compared: pooling folds puts a guess below 0.5."""

    def __init__(self, score: np.ndarray, positive: np.ndarray, fold: np.ndarray) -> None:
        keys, rank = np.unique(fold * len(score) + np.unique(score, return_inverse=True)[1], return_inverse=True)
        self._slot = 2 * rank + positive
        self._ranks = len(keys)
        self._fold_starts = np.flatnonzero(np.diff(keys // len(score))) + 1

    def auc(self, weights: np.ndarray) -> float:
        by_rank = np.bincount(self._slot, weights, 2 * self._ranks).reshape(-1, 2)
        in_order = pairs = np.float64(0)
        for fold in np.split(by_rank, self._fold_starts):
            negative, positive = fold.T
            in_order += positive @ (negative.cumsum() - negative / 2)
            pairs += positive.sum() * negative.sum()
        return float(in_order / pairs)
