"""The terms of an explaining model. They are chosen from the features alone, so that its p-values stay valid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fleetrisk.evaluate.loop import Dataset
from fleetrisk.models.learner import effective_rows
from fleetrisk.prepare.collinearity import EXACT, thin
from fleetrisk.prepare.encoding import Category, Encoding, Number, Term
from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, ratio_name

REFERENCES = {"load": "loaded", "distance": "short_distance", "region": "intra_county", "clock": "daytime"}
"""A family's ratios sum to 1, so one is omitted, and the others' effects are at its expense."""
ROWS_PER_TERM = 10
CAPPED, COLLINEAR, RARE, REFERENCE = "too few rows for more terms", "collinear", "too rare", "reference"
TWIN_CORRELATION = 0.8
"""An omitted term this close to a kept one cannot be told from it."""

REFERENCE_OF = {
    ratio_name(condition, measure): ratio_name(REFERENCES[family.name], measure)
    for family in FAMILIES
    if family.partition
    for condition in family.conditions
    for measure in MEASURES
}
# A condition's three ratios often say the same. Duration is time at risk, and a count differs most from it.
_PREFERENCE = {"region": 0} | {
    ratio_name(condition, measure): rank
    for family in FAMILIES
    for condition in family.conditions
    for measure, rank in (("mileage", 1), ("count", 2))
}
_PREFERRED = 3


@dataclass(frozen=True)
class Terms:
    encoding: Encoding
    chosen: list[Term]

    def where(self, stays: Callable[[Term], bool]) -> Self:
        return replace(self, chosen=[term for term in self.chosen if stays(term)])

    def column_of(self, term: Term) -> str:
        return term.feature if self._is_category(term) else term.name

    @property
    def by_label(self) -> dict[str, Term]:
        """Under the names that `OrdinalRegression` gives them."""
        return {f"{t.feature}[{t.name}]" if self._is_category(t) else t.name: t for t in self.chosen}

    @property
    def references(self) -> dict[str, str]:
        """By ratio. A reference that is absent, or the only one of its family here, is none."""
        present = set(self.encoding.features)
        return {name: base for name, base in REFERENCE_OF.items() if name != base and {name, base} <= present}

    def _is_category(self, term: Term) -> bool:
        return isinstance(self.encoding.columns[self.encoding.features.index(term.feature)], Category)

    def columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Numbers are standardised. Categories stay in one column, so that a marginal effect swaps one for another."""
        columns: dict[str, np.ndarray | pd.Categorical] = {}
        for column in self.encoding.columns:
            if not (own := [term for term in self.chosen if term.feature == column.name]):
                continue
            values = column.encode(frame[column.name])
            if isinstance(column, Number):
                columns |= {term.name: np.isnan(values) * 1.0 if term.gap else np.nan_to_num(values) for term in own}
                continue
            codes = np.zeros(len(frame), np.int16)
            for code, term in enumerate(own, start=1):
                codes[np.isnan(values) if term.gap else values == column.terms.index(term)] = code
            columns[column.name] = pd.Categorical.from_codes(codes, [REFERENCE, *(term.name for term in own)])
        return pd.DataFrame(columns, index=range(len(frame)))

    def describe(self) -> pd.DataFrame:
        """What each estimate compares: a standard deviation more of a number, or a category against those omitted."""
        columns, every = {column.name: column for column in self.encoding.columns}, self.encoding.terms
        references, rows = self.references, []
        for term in self.chosen:
            column, deviation = columns[term.feature], None
            if isinstance(column, Number) and not term.gap:
                deviation, against = column.scale, references.get(term.feature)
            elif isinstance(column, Number):
                against = "its mean"
            else:
                others = [other for other in every if other.feature == term.feature and other not in self.chosen]
                against = column.categories[0] + (" and rarer values" if len(others) > 1 else "")
            rows.append((term.name, term.feature, term.category, deviation, against))
        return pd.DataFrame(rows, columns=["term", "feature", "category", "standard_deviation", "against"])


@dataclass(frozen=True)
class Elimination:
    terms: Terms
    kept: pd.DataFrame
    omitted: pd.DataFrame
    """In the order in which they went."""
    highest_vif: list[float]
    """Before the first term that went for its VIF or for want of rows, and after each."""


def choose_terms(data: Dataset, vif_limit: float) -> Elimination:
    # A flag's effect is that of having it, not of a standard deviation of it.
    flags = [name for name, column in data.frame.items() if (column.isin([0, 1]) | column.isna()).all()]
    frame = data.frame.astype(dict.fromkeys(flags, "category"))
    encoding = Encoding.fit(frame)
    terms, design = encoding.terms, encoding.transform(frame).design
    reasons = _ruled_out(encoding, design, data.groups)
    offered = [index for index, term in enumerate(terms) if term not in reasons]
    correlations = np.atleast_2d(np.corrcoef(design[:, offered], rowvar=False)) if offered else np.empty((0, 0))
    preference = [0 if terms[i].gap else _PREFERENCE.get(terms[i].feature, _PREFERRED) for i in offered]
    thinning = thin(correlations, np.array(preference), vif_limit, int(_effective_rows(data) / ROWS_PER_TERM))

    kept = list(thinning.kept)
    omitted: list[dict[str, str | float]] = [{"term": term.name, "reason": reason} for term, reason in reasons.items()]
    for place, factor in thinning.dropped.items():
        row = {"term": terms[offered[place]].name, "reason": COLLINEAR if factor > vif_limit else CAPPED}
        if factor > vif_limit and kept:
            closest = kept[np.abs(correlations[place, kept]).round(9).argmax()]
            row |= {"closest_term": terms[offered[closest]].name, "correlation": correlations[place, closest]}
        omitted.append(row | {"vif": _finite(factor)})
    omissions = pd.DataFrame(omitted, columns=["term", "reason", "vif", "closest_term", "correlation"])

    chosen = Terms(encoding, [terms[offered[place]] for place in kept])
    table = chosen.describe().assign(vif=list(thinning.kept.values()))
    twins = omissions[omissions["correlation"].astype(float).abs() >= TWIN_CORRELATION]
    table["also_stands_for"] = table["term"].map(twins.groupby("closest_term")["term"].agg(", ".join))
    return Elimination(chosen, table, omissions, [_finite(factor) for factor in thinning.highest])


def _effective_rows(data: Dataset) -> float:
    """Kish's size for unequal weights, and Whitehead's for an ordinal target: a rare level shrinks it."""
    rows = len(data.target) if data.weights is None else effective_rows(data.weights)
    return rows * (1 - (data.shares**3).sum())


def _finite(factor: float) -> float:
    return factor if factor < EXACT else np.inf


def _ruled_out(encoding: Encoding, design: np.ndarray, groups: np.ndarray) -> dict[Term, str]:
    """A term that rests on a few groups, such as a county of three trucks, has no error worth the name."""
    least = min(ROWS_PER_TERM, (groups.max() + 1) // 4)
    references = {Term(name) for name in Terms(encoding, []).references.values()}
    references |= {column.terms[0] for column in encoding.columns if isinstance(column, Category)}
    reasons = {}
    for term, values in zip(encoding.terms, design.T, strict=True):
        distinct, counts = np.unique(values, return_counts=True)
        unusual = groups[values != distinct[counts.argmax()]]
        if term in references:
            reasons[term] = REFERENCE
        elif len(unusual) < ROWS_PER_TERM or len(np.unique(unusual)) < least:
            reasons[term] = RARE
    # Once some categories join the reference for being rare, the still rarer ones must too.
    pooled = [
        Term(term.feature, gap=True) for term, why in reasons.items() if why == RARE and term.category is not None
    ]
    reasons |= {term: RARE for term in pooled if term in encoding.terms}
    return reasons
