"""What goes with higher levels: each term's odds ratio, with an allowance for the number of terms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from fleetrisk.evaluate.loop import Dataset
from fleetrisk.studies.logit import Logit
from fleetrisk.studies.terms import Elimination, choose_terms


@dataclass(frozen=True)
class Effects:
    table: pd.DataFrame
    omitted: pd.DataFrame
    problems: list[str]


def estimate_effects(data: Dataset, vif_limit: float) -> Effects:
    elimination = choose_terms(data, vif_limit)
    return effects_of(Logit(elimination.terms, data), elimination)


def effects_of(logit: Logit, elimination: Elimination) -> Effects:
    """A row for each term, or for each of its cuts where it has a slope for each."""
    if not elimination.terms.chosen:
        return Effects(pd.DataFrame(), elimination.omitted, [])
    table = elimination.kept.merge(logit.slopes.drop(columns="widening"), on="term", how="left")
    # Benjamini and Yekutieli's form holds under any dependence, and correlated ratios err in pairs.
    adjusted = false_discovery_control(table["p_value"].fillna(1), method="by")
    table["q_value"] = np.where(table["p_value"].notna(), adjusted, np.nan)
    table["odds_ratio"] = np.exp(table["estimate"])
    return Effects(table.sort_values("p_value", kind="stable", ignore_index=True), elimination.omitted, logit.problems)
