"""An unpenalised ordered logit on a study's real rows, with errors that allow for its groups and weights."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from fleetrisk.evaluate.loop import Dataset
from fleetrisk.models import OrdinalRegression
from fleetrisk.models.ordinal.problems import Problem, quietly
from fleetrisk.studies.terms import Terms

MIN_CLUSTERS = 30
"""Clustered errors need many clusters."""
WALD = ["estimate", "std_error", "ci_low", "ci_high", "p_value"]
_REMEDIES = {
    "separation": "Merge rare categories or levels, or leave that predictor out with study.exclude.",
    "non_convergence": "Merge rare categories or levels, or use fewer features.",
}


def widened_p_values(p_values: pd.Series, factors: pd.Series) -> pd.Series:
    """What they would be with errors so many times as wide."""
    return 2 * ndtr(ndtri(p_values.astype(float) / 2) / factors)


def _for_a_study(problem: Problem) -> str:
    """The model's last sentence advises settings of its own, which a study does not have."""
    if problem.kind not in _REMEDIES:
        return problem.message
    return f"{problem.message.rpartition('. ')[0]}. {_REMEDIES[problem.kind]}"


@dataclass(frozen=True)
class Logit:
    terms: Terms
    data: Dataset
    free: Collection[str] = ()
    """The columns that have a slope for each cut."""
    states: np.ndarray | None = None
    """Rows of one state share a random intercept."""

    @cached_property
    def fit(self) -> OrdinalRegression:
        return self._fit(self.data.groups if self.data.survey else None)

    @cached_property
    def fits(self) -> list[OrdinalRegression]:
        """With the model's errors, and with those clustered by group where both can be had."""
        if self.data.survey or self.states is not None or self.data.groups.max() + 1 < MIN_CLUSTERS:
            return [self.fit]
        return [self.fit, self._fit(self.data.groups)]

    def _fit(self, clusters: np.ndarray | None) -> OrdinalRegression:
        data, columns = self.data, self.terms.columns(self.data.frame)
        model = OrdinalRegression(
            nonparallel=[name for name in self.free if name in columns],
            weight_type="survey" if data.survey else None,
            unseen="average",
        )
        levels = pd.Categorical.from_codes(data.target, data.levels, ordered=True)
        with quietly():
            return model.fit(columns, levels, groups=self.states, sample_weight=data.weights, clusters=clusters)

    def predict_proba(self, frame: pd.DataFrame, states: Any = None) -> np.ndarray:
        return self.fit.predict_proba(self.terms.columns(frame), None if self.states is None else states)

    def parameters(self, fit: OrdinalRegression) -> pd.DataFrame:
        """`fit.summary()`, by the study's own names for its terms."""
        table = fit.summary().reset_index()
        names = {label: term.name for label, term in self.terms.by_label.items()}
        labels = [term.removesuffix(f":{cut}") for term, cut in zip(table["term"], table["cut"], strict=True)]
        table["term"] = [names.get(label, label) for label in labels]
        return table[["term", "kind", "cut", *WALD]]

    @cached_property
    def slopes(self) -> pd.DataFrame:
        """Each takes the wider of its clustered and its model error: the first runs low in small samples."""
        plain, clustered = (self.parameters(fit).query("kind == 'slope'") for fit in (self.fit, self.fits[-1]))
        table = plain.mask(clustered["p_value"] > plain["p_value"], clustered, axis=0).drop(columns="kind")
        table[WALD] = table[WALD].astype(float).where(np.isfinite(table["std_error"].astype(float)), axis=0)
        table["widening"] = (table["ci_high"] - table["ci_low"]) / (plain["ci_high"] - plain["ci_low"])
        return table.reset_index(drop=True)

    @property
    def problems(self) -> list[str]:
        problems = [_for_a_study(problem) for problem in self.fits[-1].problems_]
        for label, term in self.terms.by_label.items():
            problems = [problem.replace(label, term.name) for problem in problems]
        groups = self.data.groups.max() + 1
        if groups < min(MIN_CLUSTERS, len(self.data.target)) and not self.data.survey:
            problems.append(f"With under {MIN_CLUSTERS} groups, errors cannot be clustered, and may be too narrow.")
        return problems
