"""What the hierarchical study found, in plain words."""

from collections.abc import Iterator, Mapping

import pandas as pd

from fleetrisk.config.study import Hierarchical
from fleetrisk.models.bayes import VARIANTS
from fleetrisk.models.ordinal.problems import Problem
from fleetrisk.studies.findings import FEW_EVENTS
from fleetrisk.studies.outcome import Finding

_NAMED_EFFECTS = 4
_NOTABLE_LOSS = 0.1
_OVERRIDING = ("negative_association", "non_convergence", "divergences")
"""Problems in whose light everything else must be read."""


def findings_of(
    tables: Mapping[str, pd.DataFrame], problems: Mapping[str, list[Problem]], study: Hierarchical
) -> list[Finding]:
    cautions = list(_cautions(problems))
    first = [finding for grave in _OVERRIDING for kind, finding in cautions if kind == grave]
    rest = [finding for kind, finding in cautions if kind not in _OVERRIDING]
    return [*first, *_about_models(tables), *_about_effects(tables, study), *_about_rows(tables), *rest]


def _cautions(problems: Mapping[str, list[Problem]]) -> Iterator[tuple[str, Finding]]:
    """A problem of the data is said once; one of a model, with its name."""
    for problem in dict.fromkeys(problem for found in problems.values() for problem in found):
        models = [name for name, found in problems.items() if problem in found]
        whose = "" if len(models) == len(problems) else f"With {' and with '.join(VARIANTS[name] for name in models)}: "
        yield problem.kind, Finding(whose + problem.message, "warning")


def _about_models(tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
    comparison = tables["comparison"].set_index("model")
    chosen = comparison["selected"].idxmax()
    if len(comparison) > 1 and chosen == "none":
        yield Finding(
            "No crash effect predicts a left-out crash clearly better, so the model without one is preferred."
        )
    elif len(comparison) > 1:
        rivals = "; ".join(
            f"{row.elpd_diff:,.1f} ± {row.elpd_diff_se:,.1f} over {VARIANTS[row.Index]}"
            for row in comparison.drop(chosen).itertuples()
        )
        scale = tables["crash_effect"].query("preferred").iloc[0]
        yield Finding(
            f"The model with {VARIANTS[chosen]} predicts a left-out crash best (gain in log score: {rivals}). "
            f"The effect's standard deviation is {scale['mean']:.2f} ({scale.low_95:.2f} to {scale.high_95:.2f}).",
            "good" if tables["convergence"]["converged"].all() else "neutral",
        )
    if (by_dic := comparison["dic"].idxmin()) != chosen and comparison["dic"][chosen] - comparison["dic"].min() > 10:
        yield Finding(
            f"DIC would choose {VARIANTS[by_dic]}, but it flatters crash effects by being conditional on them."
        )
    if unreliable := comparison["unreliable_groups"].max():
        yield Finding(
            f"Leave-one-out is unreliable for {unreliable} crashes, which weigh heavily on the fit.", "warning"
        )


def _about_effects(tables: Mapping[str, pd.DataFrame], study: Hierarchical) -> Iterator[Finding]:
    effects, highest = tables["marginal_effects"].query("preferred"), study.levels[-1]
    clear = effects[(effects["level"] == highest) & (effects["credible"] == 95)]
    # A change of category and a unit of a number are on different scales, so they are ranked by clarity.
    clear = clear.iloc[(-clear["mean"].abs() / clear["sd"]).argsort(kind="stable")]
    for word, side in (("higher", clear[clear["mean"] > 0]), ("lower", clear[clear["mean"] < 0])):
        if len(side):
            named = ", ".join(
                f"{row.term} ({100 * row.mean:+.2g} points{' a unit' if row.kind == 'derivative' else ''})"
                for row in side.head(_NAMED_EFFECTS).itertuples()
            )
            more = f", and {len(side) - _NAMED_EFFECTS} more" if len(side) > _NAMED_EFFECTS else ""
            yield Finding(f"The chance of level {highest} is {word} with {named}{more}.")
    if clear.empty:
        yield Finding(f"No feature changes the chance of level {highest} with 95% credibility.")
    yield Finding("Effects are associations, not causes.")


def _about_rows(tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
    rarest = tables["levels"].nsmallest(1, "rows").iloc[0]
    if rarest["rows"] < FEW_EVENTS:
        text = f"Level {rarest['level']} has only {rarest['rows']} rows: too few events to conclude much about it."
        yield Finding(text, "warning")
    total, *_, used = tables["sample"]["rows"]
    if used < (1 - _NOTABLE_LOSS) * total:
        text = f"{total - used:,} of {total:,} rows are left out as incomplete, and they may differ from the rest."
        yield Finding(text, "warning")
