"""What goes with higher levels: an unpenalised ordered logit on terms that are chosen without seeing the target."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from fleetrisk.evaluate.loop import Dataset
from fleetrisk.models import FitWarning, OrdinalRegression
from fleetrisk.prepare.collinearity import EXACT, thin
from fleetrisk.prepare.encoding import Category, Encoding, Number, Term
from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, ratio_name

REFERENCES = {"load": "loaded", "distance": "short_distance", "region": "intra_county", "clock": "daytime"}
"""A family's ratios sum to 1, so one is omitted, and the others' effects are at its expense."""
ROWS_PER_TERM = 10
MIN_CLUSTERS = 30
"""Clustered errors need many clusters."""
CAPPED, RARE = "too few rows for more terms", "too rare"
TWIN_CORRELATION = 0.8
"""An omitted term this close to a kept one cannot be told from it."""

_REFERENCE_OF = {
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
class Effects:
    table: pd.DataFrame
    omitted: pd.DataFrame
    problems: list[str]


def estimate_effects(data: Dataset, vif_limit: float) -> Effects:
    # A flag's effect is that of having it, not of a standard deviation of it.
    flags = [name for name, column in data.frame.items() if (column.isin([0, 1]) | column.isna()).all()]
    frame = data.frame.astype(dict.fromkeys(flags, "category"))
    encoding = Encoding.fit(frame)
    terms, design = encoding.terms, encoding.transform(frame).design
    reasons = _ruled_out(encoding, design, data.groups)
    offered = [index for index, term in enumerate(terms) if term not in reasons]
    correlations = np.atleast_2d(np.corrcoef(design[:, offered], rowvar=False)) if offered else np.empty((0, 0))
    preference = [0 if terms[i].gap else _PREFERENCE.get(terms[i].feature, _PREFERRED) for i in offered]
    # Whitehead's effective size of an ordinal sample: a rare level, or a single common one, shrinks it.
    effective_rows = len(design) * (1 - ((data.counts / len(design)) ** 3).sum())
    thinning = thin(correlations, np.array(preference), vif_limit, int(effective_rows / ROWS_PER_TERM))

    kept = list(thinning.kept)
    omitted: list[dict[str, str | float]] = [{"term": term.name, "reason": reason} for term, reason in reasons.items()]
    for place, factor in thinning.dropped.items():
        row = {"term": terms[offered[place]].name, "reason": "collinear" if factor > vif_limit else CAPPED}
        if factor > vif_limit and kept:
            closest = kept[np.abs(correlations[place, kept]).round(9).argmax()]
            row |= {"closest_term": terms[offered[closest]].name, "correlation": correlations[place, closest]}
        omitted.append(row | {"vif": factor if factor < EXACT else np.inf})
    omissions = pd.DataFrame(omitted, columns=["term", "reason", "vif", "closest_term", "correlation"])
    if not kept:
        return Effects(pd.DataFrame(), omissions, [])

    chosen = [terms[offered[place]] for place in kept]
    matrix = pd.DataFrame(design[:, [offered[place] for place in kept]], columns=[term.name for term in chosen])
    estimates, problems = _fit(matrix, data)
    table = pd.concat([_describe(chosen, encoding), estimates], axis=1).assign(vif=list(thinning.kept.values()))
    twins = omissions[omissions["correlation"].astype(float).abs() >= TWIN_CORRELATION]
    table["also_stands_for"] = table["term"].map(twins.groupby("closest_term")["term"].agg(", ".join))
    return Effects(table.sort_values("p_value", kind="stable", ignore_index=True), omissions, problems)


def _ruled_out(encoding: Encoding, design: np.ndarray, groups: np.ndarray) -> dict[Term, str]:
    """A term that rests on a few groups, such as a county of three trucks, has no error worth the name."""
    least = min(ROWS_PER_TERM, (groups.max() + 1) // 4)
    references = {Term(name) for name in _REFERENCE_OF.values()}
    references |= {column.terms[0] for column in encoding.columns if isinstance(column, Category)}
    reasons = {}
    for term, values in zip(encoding.terms, design.T, strict=True):
        distinct, counts = np.unique(values, return_counts=True)
        unusual = groups[values != distinct[counts.argmax()]]
        if term in references:
            reasons[term] = "reference"
        elif len(unusual) < ROWS_PER_TERM or len(np.unique(unusual)) < least:
            reasons[term] = RARE
    # Once some categories join the reference for being rare, the still rarer ones must too.
    pooled = [
        Term(term.feature, gap=True) for term, why in reasons.items() if why == RARE and term.category is not None
    ]
    reasons |= {term: RARE for term in pooled if term in encoding.terms}
    return reasons


def _fit(matrix: pd.DataFrame, data: Dataset) -> tuple[pd.DataFrame, list[str]]:
    """Each term takes the wider of its clustered and its model error: the first runs low in small samples."""
    clusterings = [None, data.groups] if data.groups.max() + 1 >= MIN_CLUSTERS else [None]
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # the report shows them instead
        fits = [OrdinalRegression().fit(matrix, data.target, clusters=clusters) for clusters in clusterings]
    plain, clustered = (fit.summary().query("kind == 'slope'").reset_index(drop=True) for fit in (fits[0], fits[-1]))
    table = plain.mask(clustered["p_value"] > plain["p_value"], clustered, axis=0)
    table = table[["estimate", "std_error", "ci_low", "ci_high", "p_value"]].astype(float)
    bounded = np.isfinite(table["std_error"])
    table = table.where(bounded, axis=0)
    # Benjamini and Yekutieli's form holds under any dependence, and correlated ratios err in pairs.
    table["q_value"] = np.where(bounded, false_discovery_control(table["p_value"].fillna(1), method="by"), np.nan)
    table["odds_ratio"] = np.exp(table["estimate"])
    problems = [problem.message for problem in fits[-1].problems_]
    if len(fits) == 1 and data.groups.max() + 1 < len(matrix):
        problems.append(f"With under {MIN_CLUSTERS} groups, errors cannot be clustered, and may be too narrow.")
    return table, problems


def _describe(chosen: list[Term], encoding: Encoding) -> pd.DataFrame:
    """What each estimate compares: a standard deviation more of a number, or a category against those omitted."""
    columns = {column.name: column for column in encoding.columns}
    rows = []
    for term in chosen:
        column, deviation = columns[term.feature], None
        if isinstance(column, Number) and not term.gap:
            deviation, against = column.scale, _REFERENCE_OF.get(term.feature)
        elif isinstance(column, Number):
            against = "its mean"
        else:
            others = [other for other in encoding.terms if other.feature == term.feature and other not in chosen]
            against = column.categories[0] + (" and rarer values" if len(others) > 1 else "")
        rows.append((term.name, term.feature, term.category, deviation, against))
    return pd.DataFrame(rows, columns=["term", "feature", "category", "standard_deviation", "against"])
