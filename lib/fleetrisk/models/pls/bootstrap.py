"""The bootstrap of a fitted path model, by rows or by groups, as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.labels import some
from fleetrisk.models.ordinal.problems import Problem
from fleetrisk.models.pls import inference, quantities
from fleetrisk.models.pls.leverage import effective_groups
from fleetrisk.models.pls.moments import sample_of
from fleetrisk.models.pls.resampling import Fitted, Refits, refit, statistics
from fleetrisk.models.pls.tables import pair_labels
from fleetrisk.parallel import Map

FEWEST_GROUPS = 5
# The jackknife costs a refit per group, and among this many it agrees with the bootstrap.
_MOST_JACKKNIFED = 1000
_TOLERATED_DEGENERATE = 0.05
_FEW_EFFECTIVE_GROUPS = 5


@dataclass(frozen=True)
class PLSBootstrap:
    paths: pd.DataFrame
    effects: pd.DataFrame
    slopes: pd.DataFrame
    weights: pd.DataFrame
    loadings: pd.DataFrame
    htmt: pd.DataFrame
    resamples: int
    kept: int
    degenerate: dict[str, int]
    """The resamples that could not be fitted, by reason."""
    groups: int | None
    problems: list[Problem]


def run_bootstrap(
    fitted: Fitted,
    values: np.ndarray,
    groups: tuple[np.ndarray, list[Any]] | None,
    resamples: int,
    level: float,
    seed: int,
    spread: Map,
) -> PLSBootstrap:
    group, labels = groups or (None, [])
    sample = sample_of(fitted.structure, values, group)
    draws = refit(fitted, sample, resamples, seed, spread)
    problems = _check_degenerate(draws, resamples)
    estimates = {name: value[0] for name, value in statistics(fitted.structure, fitted.estimate).items()}
    errors = {name: draws.values[name].std(axis=0, ddof=1) for name in estimates}
    df = {name: np.full(len(value), len(values) - 1.0) for name, value in estimates.items()}
    if group is not None:
        lost: dict[int, str] = {}
        if len(labels) <= _MOST_JACKKNIFED:
            without_each = refit(fitted, sample, len(labels), None, spread)
            lost = without_each.failures
            for name, value in estimates.items():
                jackknifed = inference.jackknife_error(value, without_each.values[name])
                errors[name] = np.maximum(jackknifed, errors[name]) if lost else jackknifed
        df = effective_groups(fitted, values, group, list(lost))
        problems += _check_groups(fitted, df["paths"], {labels[place]: why for place, why in lost.items()})

    tables = _labelled(fitted, estimates)
    for name, value in estimates.items():
        directions: np.ndarray | float = 1.0
        if f"{name}/new_rows" in draws.values:
            halves = (draws.values[f"{name}{half}"] for half in ("", "/new_weights", "/new_rows"))
            directions = inference.searched_directions(value, *halves)
        tests = inference.significance(value, errors[name], df[name], directions, level)
        tables[name] = tables[name].join(tests).join(inference.bootstrap_columns(draws.values[name], level))
    paths = tables["paths"]
    paths["interaction"] = fitted.structure.ends[0] >= fitted.structure.constructs
    adjusted = paths.groupby("interaction")["p_value"].transform(inference.holm)
    paths.insert(paths.columns.get_loc("p_value") + 1, "p_adjusted", adjusted)
    return PLSBootstrap(
        **tables,
        resamples=resamples,
        kept=resamples - len(draws.failures),
        degenerate=draws.degenerate,
        groups=len(labels) or None,
        problems=problems,
    )


def _labelled(fitted: Fitted, estimates: dict[str, np.ndarray]) -> dict[str, pd.DataFrame]:
    structure, _, fit = fitted
    paths, names = quantities.path_matrix(structure, fit)[0], structure.names
    effects = pair_labels(structure, np.nonzero(structure.reaches))
    product_mean = dict(enumerate(fit.mean[0, len(structure.indicators) :], structure.constructs))
    slopes = []
    for source, moderator, target, term, at in quantities.slope_terms(structure):
        offset = paths[moderator, target] * at - paths[term, target] * product_mean[term]
        slopes.append([names[source], names[moderator], names[target], at, offset])
    indicators = pd.DataFrame(
        {"construct": structure.named(structure.first_stage.owner), "indicator": structure.indicators}
    )
    labels = {
        "paths": pair_labels(structure, structure.ends),
        "effects": effects.merge(pd.DataFrame({"effect": quantities.EFFECTS}), how="cross"),
        "slopes": pd.DataFrame(slopes, columns=["source", "moderator", "target", "at", "offset"]),
        "weights": indicators,
        "loadings": indicators,
        "htmt": pair_labels(structure, quantities.construct_pairs(structure), ("construct", "other")),
    }
    headings = {"paths": "coefficient", "slopes": "slope"}
    return {name: table.assign(**{headings.get(name, "estimate"): estimates[name]}) for name, table in labels.items()}


def _check_degenerate(draws: Refits, resamples: int) -> list[Problem]:
    failed = len(draws.failures)
    reasons = "; ".join(f"in {count:,}, {why}" for why, count in list(draws.degenerate.items())[:3])
    text = f"{failed:,} of {resamples:,} resamples could not be fitted: {reasons}."
    remedy = "Merge or remove rare indicators, or simplify the model."
    if failed > resamples / 2 or resamples - failed < 2:
        raise InputError(f"{text} {remedy}")
    if failed > _TOLERATED_DEGENERATE * resamples:
        return [Problem("degenerate", f"{text} The rest may understate the errors. {remedy}")]
    return []


def _check_groups(fitted: Fitted, df: np.ndarray, lost: dict[Any, str]) -> list[Problem]:
    problems = []
    if lost:
        text = "; ".join(f"without group {label!r}, {why}" for label, why in list(lost.items())[:3])
        message = f"Some estimates rest on one group, and get no p-value or interval: {text}."
        problems.append(Problem("single_group", message))
    if (thin := df < _FEW_EFFECTIVE_GROUPS).any():
        sources = list(dict.fromkeys(fitted.structure.named(fitted.structure.ends[0][thin])))
        message = (
            f"A few groups hold most of the information on {some(sources, 4)}: as much as {df[thin].min():.1f} equal "
            "groups would, at the least. Their intervals allow for that, so only a large effect can be found."
        )
        problems.append(Problem("few_groups", message))
    return problems
