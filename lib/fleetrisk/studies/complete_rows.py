"""A sample as a regression takes it: no value missing, and each category against a reference."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleetrisk.config.base import nearest
from fleetrisk.errors import InputError
from fleetrisk.studies.roles import EXPLAINS, SCORES
from fleetrisk.studies.sample import Sample

MOST_TERMS = 150
_MOST_LOST = 0.5


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame
    target: pd.Categorical
    groups: np.ndarray
    tables: dict[str, pd.DataFrame]
    """The sample's own, brought up to date."""


def complete_rows(sample: Sample, reference: Mapping[str, str]) -> Rows:
    data = sample.explaining
    missing = data.frame.replace([np.inf, -np.inf], np.nan).isna()
    complete = ~missing.any(axis=1).to_numpy()
    if complete.mean() < 1 - _MOST_LOST:
        worst = ", ".join(f"{name} ({share:.0%})" for name, share in missing.mean().nlargest(3).items() if share)
        raise InputError(
            f"only {complete.sum():,} of {len(complete):,} rows are complete; most is missing in {worst}: "
            "list such columns under study.exclude, or make missing a category in the query"
        )
    frame = data.frame[complete].reset_index(drop=True)
    categorical = frame.select_dtypes("category").columns
    for name in reference.keys() - set(categorical):
        raise InputError(f"study.reference: {name!r} is no categorical feature; {nearest(name, categorical)}")
    for name in categorical:
        frame[name] = _with_reference(frame[name], reference.get(name))
    terms = pd.Series({name: frame[name].nunique() - 1 if name in categorical else 1 for name in frame})
    if terms.sum() > MOST_TERMS:
        widest = ", ".join(f"{name} ({count})" for name, count in terms.nlargest(3).items())
        raise InputError(
            f"the features make {terms.sum()} terms, and the most is {MOST_TERMS}; the widest are {widest}: "
            "merge categories in the query, or list the columns to use under study.features"
        )

    counts = np.bincount(data.target[complete], minlength=len(data.levels))
    funnel = dict(sample.tables["sample"].to_numpy()[:-1].tolist())
    first_gap = missing[~complete].idxmax(axis=1).value_counts() if not complete.all() else {}
    funnel |= {f"left out: no {name}": rows for name, rows in first_gap.items()} | {"used": len(frame)}
    tables = sample.tables | {
        "sample": pd.DataFrame(funnel.items(), columns=["step", "rows"]),
        "features": sample.tables["features"].replace({"use": dict.fromkeys((SCORES, EXPLAINS), "explains")}),
        "levels": pd.DataFrame({"level": data.levels, "rows": counts, "share": counts / len(frame)}),
    }
    target = pd.Categorical.from_codes(data.target[complete], data.levels, ordered=True)
    return Rows(frame, target, data.groups[complete], tables)


def _with_reference(column: pd.Series, reference: str | None) -> pd.Series:
    column = column.cat.remove_unused_categories()
    categories = list(column.cat.categories)
    if reference is None:
        reference = column.mode()[0]
    elif reference not in categories:
        raise InputError(f"study.reference: {column.name} has no {reference!r}; {nearest(reference, categories)}")
    return column.cat.reorder_categories([reference, *(name for name in categories if name != reference)])


def describe(rows: Rows) -> pd.DataFrame:
    """For a category or a flag, its rows and their share at the highest level; for a number, its spread."""
    highest, described = rows.target == rows.target.categories[-1], []
    for name, column in rows.frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            sets = {category: (column == category).to_numpy() for category in column.cat.categories}
        elif column.isin([0, 1]).all():
            sets = {"no": (column == 0).to_numpy(), "yes": (column == 1).to_numpy()}
        else:
            spread = column.agg(["mean", "std", "min", "max"]).set_axis(["mean", "sd", "least", "most"]).to_dict()
            described.append({"feature": name, "rows": len(column), **spread})
            continue
        described += [
            {"feature": name, "category": category, "reference": at == 0, "rows": int(among.sum())}
            | {"share": among.mean(), "at_highest_level": highest[among].mean()}
            for at, (category, among) in enumerate(sets.items())
            if among.any()
        ]
    columns = ["feature", "category", "reference", "rows", "share", "at_highest_level", "mean", "sd", "least", "most"]
    return pd.DataFrame(described, columns=columns)
