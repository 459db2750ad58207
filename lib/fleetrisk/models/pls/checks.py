"""Judges a fit's tables against the customary thresholds, using only the criteria that suit each construct."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from fleetrisk.models.pls.algorithm import NEGLIGIBLE

_RULES = {
    "loading": (">=", 0.708),
    "alpha": (">=", 0.7),
    "rho_a": ("<= 1 and >=", 0.7),
    "rho_c": (">=", 0.7),
    "ave": (">=", 0.5),
    "htmt": ("<", 0.9),
    "indicator_vif": ("<", 5),
    "path_vif": ("<", 5),
}
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<": operator.lt,
    # No reliability exceeds 1. rho_A does where the weights fit no common factor.
    "<= 1 and >=": lambda value, bound: bound <= value <= 1 + NEGLIGIBLE,
}


def check_table(
    indicators: pd.DataFrame, reliability: pd.DataFrame, discriminant: pd.DataFrame, paths: pd.DataFrame
) -> pd.DataFrame:
    rows = list(_judged(indicators, reliability, discriminant, paths))
    table = pd.DataFrame(rows, columns=["criterion", "construct", "subject", "value", "rule", "passed"])
    return table.astype({"value": float, "passed": bool})


def _judged(
    indicators: pd.DataFrame, reliability: pd.DataFrame, discriminant: pd.DataFrame, paths: pd.DataFrame
) -> Iterator[list[Any]]:
    """A mode B construct's indicators need not agree, and a single indicator has nothing to agree with."""
    several = reliability[reliability["indicators"] > 1]
    reflective = several[several["mode"] == "A"]
    measured, formed = set(reflective["construct"]), set(several["construct"]) - set(reflective["construct"])
    for row in indicators[indicators["construct"].isin(measured)].itertuples():
        yield _row("loading", row.construct, row.indicator, abs(row.loading))
    for criterion in ("alpha", "rho_a", "rho_c", "ave"):
        for construct, value in zip(reflective["construct"], reflective[criterion], strict=True):
            yield _row(criterion, construct, "", value)
    for construct, ave in zip(reflective["construct"], reflective["ave"], strict=True):
        pairs = discriminant[(discriminant["construct"] == construct) | (discriminant["other"] == construct)]
        closest = pairs.loc[pairs["correlation"].abs().idxmax()]
        rival = closest["other"] if closest["construct"] == construct else closest["construct"]
        yield _row("fornell_larcker", construct, rival, ave**0.5, (">", abs(closest["correlation"])))
    for row in discriminant.itertuples():
        if {row.construct, row.other} & measured and not {row.construct, row.other} & formed:
            yield _row("htmt", row.construct, row.other, row.htmt)
    for row in indicators[indicators["construct"].isin(formed)].itertuples():
        yield _row("indicator_vif", row.construct, row.indicator, row.vif)
    for row in paths[paths["target"].duplicated(keep=False)].itertuples():
        yield _row("path_vif", row.target, row.source, row.vif)


def _row(
    criterion: str, construct: str, subject: Any, value: float, rule: tuple[str, float] | None = None
) -> list[Any]:
    sign, bound = rule or _RULES[criterion]
    return [criterion, construct, subject, value, f"{sign} {bound:.3g}", _COMPARISONS[sign](value, bound)]
