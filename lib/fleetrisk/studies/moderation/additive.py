"""Tests whether terms predict severity beyond a model in which each construct has a curve of its own."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

_KNOTS = (0.05, 0.275, 0.5, 0.725, 0.95)
_RIDGE = 1.0
"""On standardised columns. It keeps a fit finite where columns repeat each other or separate the levels."""
_MOST_CLUSTERS = 200
"""More groups are pooled into this many, which loses little and bounds the refits."""


def curves(scores: pd.DataFrame) -> np.ndarray:
    """A natural cubic spline of each column, straight beyond its outer knots."""
    columns = []
    for score in scores.to_numpy().T:
        knots = np.unique(np.quantile(score, _KNOTS).round(9))
        last = (score - knots[-1]).clip(0) ** 3
        bends = [((score - knot).clip(0) ** 3 - last) / (knots[-1] - knot) for knot in knots[:-1]]
        basis = np.column_stack([score, *(one - other for one, other in pairwise(bends))])
        # Orthogonal, so that the ridge spares the bends.
        directions, sizes, _ = np.linalg.svd(basis - basis.mean(axis=0), full_matrices=False)
        columns.append(directions[:, sizes > 1e-8 * sizes[0]])
    return np.hstack(columns)


def beyond_additive(terms: pd.DataFrame, base: np.ndarray, severity: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    """Each term's t beside all the others, on `probability` and on `log_odds`, and the `df` of both.

    Effects that add on one scale interact on the other, so only what shows on both is a moderation.
    Errors come from leaving out each group in turn.
    """
    design = np.column_stack([terms, base])
    design = (design - design.mean(axis=0)) / design.std(axis=0).clip(1e-6)
    fit = LogisticRegression(C=1 / _RIDGE, solver="newton-cholesky").fit(
        np.vstack([design, design]), np.repeat([1, 0], len(design)), np.r_[severity, 1 - severity]
    )
    linear = fit.decision_function(design)
    variance = (expit(linear) * expit(-linear)).clip(1e-9)
    design = np.column_stack([design, np.ones(len(design))])
    cluster, count = np.unique(groups, return_inverse=True)[1] % _MOST_CLUSTERS, terms.shape[1]
    flat, flat_df = _jackknifed(design, severity, np.ones(len(design)), cluster, count)
    odds, odds_df = _jackknifed(design, linear + (severity - expit(linear)) / variance, variance, cluster, count)
    return pd.DataFrame({"probability": flat, "log_odds": odds, "df": np.minimum(flat_df, odds_df)}, terms.columns)


def _jackknifed(
    design: np.ndarray, response: np.ndarray, weights: np.ndarray, cluster: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """By weighted least squares: the first columns' t, and how many equal clusters would tell as much about each."""
    weighted = design * weights[:, None]
    gram = weighted.T @ design + np.diag(np.r_[np.full(design.shape[1] - 1, _RIDGE), 0])
    moment, inverse = weighted.T @ response, np.linalg.inv(gram)
    estimate, changes, leverage = inverse @ moment, [], []
    for rows in (cluster == each for each in range(cluster.max() + 1)):
        own = weighted[rows].T @ design[rows]
        changes.append(np.linalg.solve(gram - own, moment - weighted[rows].T @ response[rows]) - estimate)
        leverage.append(((inverse[:count] @ own) * inverse[:count]).sum(axis=1))
    error = np.sqrt(np.square(changes).sum(axis=0))[:count]
    effective = np.sum(leverage, axis=0) ** 2 / np.square(leverage).sum(axis=0).clip(1e-300)
    return estimate[:count] / error.clip(1e-12), effective.clip(1, len(leverage) - 1)
