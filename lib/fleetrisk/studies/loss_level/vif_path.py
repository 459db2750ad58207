"""The elimination by VIF, step by step, with the share of LightGBM's importance that the kept features hold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.loop import Dataset, PreparedFold
from fleetrisk.evaluate.preparation import prepare_fold
from fleetrisk.models.boosting import LightGBM
from fleetrisk.parallel import Map
from fleetrisk.studies.terms import CAPPED, COLLINEAR, TWIN_CORRELATION, Elimination

MOST_REFITS = 16
_MOST_ROWS = 20_000


def vif_path(data: Dataset, elimination: Elimination, seed: int, spread: Map) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The steps, and each feature's importance. Step 0 has every feature, and step 1 loses the references."""
    omitted, terms = elimination.omitted, elimination.terms
    feature_of = {term.name: term.feature for term in terms.encoding.terms}
    dropped = omitted[omitted["reason"].isin([COLLINEAR, CAPPED])]
    offered = [term.name for term in terms.chosen] + list(dropped["term"][::-1])
    left = [offered[:count] for count in range(len(offered), len(terms.chosen) - 1, -1)]
    features = [set(feature_of.values()), *({feature_of[name] for name in names} for names in left)]
    path = pd.DataFrame(
        {
            "step": range(len(features)),
            "dropped": [None, "references and rare terms", *dropped["term"]],
            "reason": [None, None, *dropped["reason"]],
            "vif": [np.nan, np.nan, *dropped["vif"]],
            "terms": [len(feature_of), *map(len, left)],
            "highest_vif": [np.inf if terms.references else np.nan, *elimination.highest_vif],
        }
    )

    steps = np.unique(np.linspace(0, len(path) - 1, MOST_REFITS).round().astype(int))
    with progress.step("Weighing the features at each step of the elimination"):
        fold = next(spread(_sampled, [data], seed))
        weighed = dict(zip(steps, spread(_importance, [features[step] for step in steps], fold, seed), strict=True))
    first, kept = weighed[0], features[-1]

    def share(importance: pd.Series, names: set[str]) -> float:
        return float(importance[importance.index.isin(names)].sum(min_count=1))

    path["importance_left"] = [share(first, names) for names in features]
    path["cumulative_importance"] = pd.Series({step: share(own, kept) for step, own in weighed.items()})
    twins = dropped["term"][dropped["correlation"].astype(float).abs() >= TWIN_CORRELATION].map(feature_of)
    importance = pd.DataFrame({"importance": first, "importance_among_kept": weighed[steps[-1]]})
    importance = importance.rename_axis("feature").reset_index()
    importance["kept"], importance["has_stand_in"] = (importance["feature"].isin(own) for own in (kept, twins))
    return path, importance.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _sampled(data: Dataset, seed: int) -> PreparedFold:
    """Whole groups of a large table, with every level."""
    rng = np.random.default_rng(seed_for(seed, "importance"))
    drawn = rng.random(data.groups.max() + 1) < _MOST_ROWS / len(data.target)
    for level in range(len(data.levels)):
        drawn[np.unique(data.groups[data.target == level])[:10]] = True
    data = data.rows(drawn[data.groups])
    return prepare_fold(data.everything, data, seed)


def _importance(features: set[str], fold: PreparedFold, seed: int) -> pd.Series:
    """Shares of the gain. They are missing where LightGBM finds nothing to split on."""
    places = [place for place, name in enumerate(fold.encoding.features) if name in features]
    if not places:
        return pd.Series(dtype=float)
    inner, holdout = (replace(rows, inputs=rows.inputs.only(places)) for rows in (fold.inner, fold.holdout))
    gain = pd.Series(
        LightGBM.fit(inner, {}, seed, holdout).booster.feature_importance("gain"), inner.inputs.encoding.features
    )
    return gain / gain.sum()
