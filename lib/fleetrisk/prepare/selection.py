"""Ranks columns by how much a random forest's splits on them tell, measured by gain ratio."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from fleetrisk.prepare.encoding import Encoding, Inputs
from fleetrisk.prepare.imputation import source_of

TREES = 50
ROWS_PER_TREE = 20_000


def gain_ratios(trees: Sequence[Any], n_terms: int) -> np.ndarray:
    """For each term, the sum over its splits of information gain over split entropy, times the node's share of rows.

    `trees` are scikit-learn's, grown by any criterion.
    """
    totals = np.zeros(n_terms)
    for tree in (estimator.tree_ for estimator in trees):
        entropy, weight = entr(tree.value[:, 0]).sum(axis=1), tree.weighted_n_node_samples
        splits = np.flatnonzero(tree.children_left >= 0)
        left, right = tree.children_left[splits], tree.children_right[splits]
        share = weight[left] / weight[splits]
        gain = entropy[splits] - share * entropy[left] - (1 - share) * entropy[right]
        ratio = gain / (entr(share) + entr(1 - share))
        totals += np.bincount(tree.feature[splits], ratio * weight[splits] / weight[0], n_terms)
    return totals


def forest_importance(
    encoding: Encoding, inputs: Inputs, target: np.ndarray, seed: int, weights: np.ndarray | None = None
) -> pd.Series:
    """Each original column's share, largest first. The levels weigh the same, so that the rare ones count."""
    from sklearn.ensemble import RandomForestClassifier

    own = np.ones(len(target)) if weights is None else weights
    forest = RandomForestClassifier(
        TREES,
        criterion="entropy",
        min_samples_leaf=5,
        max_samples=ROWS_PER_TREE if len(target) > ROWS_PER_TREE else None,
        random_state=seed,
    ).fit(inputs.design, target, own / np.bincount(target, own)[target])
    sources = [source_of(term.feature) for term in encoding.terms]
    totals = pd.Series(gain_ratios(forest.estimators_, len(sources))).groupby(sources).sum()
    return (totals / (totals.sum() or 1)).sort_values(ascending=False, kind="stable")
