"""The tree, the rankings side by side, and each model's ROC curve."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.importance import FALSE_DISCOVERY_RATE
from fleetrisk.evaluate.loop import Candidate, Dataset, OutOfFold
from fleetrisk.models import CARTClassifier
from fleetrisk.models.learner import Settings

PRUNING_FOLDS = 10
_FALSE_ALARMS = np.linspace(0, 1, 51)


def tree_tables(data: Dataset, settings: Settings, seed: int) -> dict[str, pd.DataFrame]:
    folds = stratified_folds(data.target, data.groups, PRUNING_FOLDS, seed, data.weights)
    tree = CARTClassifier(**settings, cv=[(fold.train, fold.test) for fold in folds])
    tree.fit(data.frame, data.target, None if data.weights is None else data.weights / data.weights.mean())
    nodes = tree.nodes()
    severe = np.bincount(tree.apply(data.frame)[data.target == 1], minlength=nodes["node"].max() + 1)
    for node in nodes[:0:-1].itertuples():  # children come after their parent, and the root first
        severe[int(node.parent)] += severe[node.node]
    nodes = nodes.assign(severe=severe[nodes["node"]], share_severe=nodes["n_1"] / (nodes["n_0"] + nodes["n_1"]))
    nodes = nodes.drop(columns=["n_0", "n_1", "predicted"])
    rules = nodes.query("leaf")[["rule", "rows", "severe", "share_severe"]]
    return {
        "tree": nodes.drop(columns="rule"),
        "rules": rules.sort_values("share_severe", ascending=False, kind="stable"),
        "pruning": tree.path_,
    }


def rankings(factor_of: dict[str, str], tables: dict[str, pd.DataFrame], svm: pd.DataFrame) -> pd.DataFrame:
    """In `mean_rank`, a column that was cut or pruned counts as last. One that the logit never examined does not.

    A column `stands_out` where the logit or the SVM tells it from chance: forests rank noise too.
    """
    mixed, effects = tables["mixed_importance"].set_index("feature"), tables["odds_ratios"]
    gains = tables["tree"].query("not leaf").groupby("splits_on")["gain"].sum()
    clearest, clear = pd.Series(dtype=float), set(svm["feature"][svm["stands_out"]])
    if len(effects):
        clear |= set(effects["feature"][effects["q_value"] < FALSE_DISCOVERY_RATE])
        clearest = (effects["estimate"] / effects["std_error"]).abs().groupby(effects["feature"]).max()
    measures = pd.DataFrame(
        {
            "forest_gini": mixed["gini"],
            "forest_permutation": mixed["permutation"],
            "tree_gini": gains / gains.sum(),
            "logit_z": clearest,
            "svm_loss_rise": svm.set_index("feature")["loss_rise"],
        },
        index=pd.Index(list(factor_of), name="feature"),
        dtype=float,
    )
    ranks = measures.rank(ascending=False, method="min")
    table = measures.join(ranks.add_suffix("_rank")).assign(factor=factor_of.values())
    table["mean_rank"] = (
        measures.rank(ascending=False, na_option="bottom").assign(logit_z=ranks["logit_z"]).mean(axis=1)
    )
    table["stands_out"] = table.index.isin(clear)
    return table.sort_values("mean_rank", kind="stable").reset_index()


def roc_curves(results: OutOfFold, candidates: list[Candidate]) -> pd.DataFrame:
    """The folds' curves are averaged, since their probabilities are on scales of their own."""
    folds = [results.fold == number for number in np.unique(results.fold)]
    folds = [rows for rows in folds if np.ptp(results.target[rows])]
    weights = np.ones(len(results.target)) if results.weights is None else results.weights
    table: list[tuple[str, float, float]] = []
    for candidate, predictions in results.predictions:
        if candidate in candidates and folds:
            chances = predictions.probabilities[:, 1]
            curves = (roc_curve(results.target[rows], chances[rows], sample_weight=weights[rows]) for rows in folds)
            found = np.mean([np.interp(_FALSE_ALARMS, x, y) for x, y, _ in curves], axis=0)
            table += [(candidate.model, x, y) for x, y in zip(_FALSE_ALARMS, found, strict=True)]
    return pd.DataFrame(table, columns=["model", "false_alarm_rate", "sensitivity"])
