"""Which moderations the two stages report. Each stage may spend half of the study's `alpha`."""

import numpy as np
import pandas as pd
from scipy.stats import t as student

from fleetrisk.config.study.moderation import Moderation
from fleetrisk.evaluate.loop import Dataset
from fleetrisk.models.pls.inference import holm
from fleetrisk.studies.moderation.additive import beyond_additive, curves
from fleetrisk.studies.moderation.paths import FirstStage, severity_of


def judge(data: Dataset, first: FirstStage, interactions: pd.DataFrame, folds: int, study: Moderation) -> pd.DataFrame:
    """A row for each pair, with `linear` and `non_linear` as the stages' verdicts."""
    names, level = list(interactions), study.alpha / 2
    products, severity = first.scores[names], severity_of(data)
    base = np.column_stack([curves(first.scores[list(study.all_constructs)]), data.frame.fillna(data.frame.mean())])
    paths = first.tables["paths"].set_index("source").loc[names]
    table = pd.DataFrame(study.pairs, names, ["construct", "moderator"])
    table = table.join(paths[["coefficient", "ci_low", "ci_high", "p_value", "p_adjusted"]])

    # The path model takes every effect to be straight, and to add on the scale of probability.
    check = beyond_additive(products, base, severity, data.groups)
    agreeing = check[["probability", "log_odds"]].mul(np.sign(table["coefficient"]), axis=0).min(axis=1)
    table["p_log_odds"] = (2 * student.sf(agreeing, check["df"])).clip(max=1)
    flagged = table["p_adjusted"] < level
    table["linear"] = flagged & (table["p_log_odds"] * flagged.sum() < level)

    tested = interactions.index.to_numpy()
    beside = np.column_stack([base, products])[tested]
    learnt = beyond_additive(interactions, beside, severity[tested], data.groups[tested])
    # Each fold's rows also taught the other folds' models, which at most doubles the variance of a chance finding.
    strength = learnt[["probability", "log_odds"]].min(axis=1) / np.sqrt(min(folds, 2))
    table["mean_abs_shap"] = interactions.abs().mean()
    table["shap_p_value"] = student.sf(strength, learnt["df"])
    table["shap_p_adjusted"] = holm(table["shap_p_value"])
    table["non_linear"] = table["shap_p_adjusted"] < level
    return table.reset_index(drop=True)
