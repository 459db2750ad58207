"""Scores of out-of-fold predictions under row weights, so that a bootstrap resample costs no sort."""

import numpy as np

from fleetrisk.evaluate.calibration import log_of
from fleetrisk.evaluate.fitting import Predictions

METRICS = (
    *("log_loss", "rps", "accuracy", "g_mean", "macro_f1", "auc"),
    *("weighted_f1", "macro_precision", "weighted_precision", "macro_recall", "specificity", "calibration_error"),
)
LEVEL_METRICS = ("recall", "precision", "specificity", "f1", "auc")
LOSSES = ("log_loss", "rps", "calibration_error")
"""The metrics that are better when lower."""
_CALIBRATION_BINS = 10


class Scorer:
    def __init__(
        self, predictions: Predictions, target: np.ndarray, fold: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        probabilities = predictions.probabilities
        self.weights = np.ones(len(target)) if weights is None else weights
        self._n_levels = n_levels = probabilities.shape[1]
        self.losses = -log_of(probabilities[np.arange(len(target)), target])
        at_most = target[:, None] <= np.arange(n_levels - 1)
        self._rps = ((probabilities.cumsum(axis=1)[:, :-1] - at_most) ** 2).mean(axis=1)
        self._cell = target * n_levels + predictions.labels
        self._rankings = [_Ranking(probabilities[:, level], target == level, fold) for level in range(n_levels)]
        cuts = np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS
        edges = np.quantile(probabilities, cuts, axis=0, method="inverted_cdf", weights=self.weights)
        self._bins = [np.searchsorted(edges[:, level], probabilities[:, level]) for level in range(n_levels)]
        self._excess = np.ascontiguousarray((probabilities - np.eye(n_levels)[target]).T)

    def confusion(self, weights: np.ndarray | None = None) -> np.ndarray:
        """A row for each actual level, and a column for each label."""
        return np.bincount(self._cell, weights, self._n_levels**2).reshape(self._n_levels, -1)

    def scores(self, copies: np.ndarray | float = 1) -> np.ndarray:
        """`METRICS`, then `LEVEL_METRICS` for each level in turn. Those that need a level are NaN without its weight.

        `copies` is how often a resample holds each row. A label that is never given has a precision of 0.
        """
        weights = self.weights * copies
        confusion, total = self.confusion(weights), weights.sum()
        hits, actual, labelled = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        gaps = [np.abs(np.bincount(b, weights * e)).sum() for b, e in zip(self._bins, self._excess, strict=True)]
        with np.errstate(invalid="ignore"):
            levels = {
                "recall": hits / actual,
                "precision": hits / np.where(labelled > 0, labelled, 1),
                "specificity": 1 - (labelled - hits) / (total - actual),
                "f1": 2 * hits / (actual + labelled),
                "auc": np.array([ranking.auc(weights) for ranking in self._rankings]),
            }
        mean = {name: values.sum() / self._n_levels for name, values in levels.items()}
        scores = {
            "log_loss": weights @ self.losses / total,
            "rps": weights @ self._rps / total,
            "accuracy": hits.sum() / total,
            "g_mean": levels["recall"].prod() ** (1 / self._n_levels),
            "macro_f1": mean["f1"],
            "auc": mean["auc"],
            "weighted_f1": levels["f1"] @ actual / total,
            "macro_precision": mean["precision"],
            "weighted_precision": levels["precision"] @ actual / total,
            "macro_recall": mean["recall"],
            "specificity": mean["specificity"],
            "calibration_error": sum(gaps) / self._n_levels / total,
        }
        by_level = np.array([levels[name] for name in LEVEL_METRICS]).T.ravel()
        return np.concatenate([[scores[metric] for metric in METRICS], by_level])

    def overall(self) -> dict[str, float]:
        return dict(zip(METRICS, self.scores().tolist(), strict=False))


class _Ranking:
    """One level against the rest. Only rows of one fold are compared: pooling folds puts a guess below 0.5."""

    def __init__(self, score: np.ndarray, positive: np.ndarray, fold: np.ndarray) -> None:
        keys, rank = np.unique(fold * len(score) + np.unique(score, return_inverse=True)[1], return_inverse=True)
        self._slot = len(keys) * positive + rank
        self._ranks = len(keys)
        self._fold_starts = np.flatnonzero(np.diff(keys // len(score), prepend=-1))

    def auc(self, weights: np.ndarray) -> float:
        negative, positive = by_rank = np.bincount(self._slot, weights, 2 * self._ranks).reshape(2, -1)
        negatives, positives = np.add.reduceat(by_rank, self._fold_starts, axis=1)
        in_earlier_folds = positives @ (negatives.cumsum() - negatives)
        pairs = positives @ negatives
        return float((positive @ (negative.cumsum() - negative / 2) - in_earlier_folds) / pairs) if pairs else np.nan
