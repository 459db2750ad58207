"""The sections and figures of the `hierarchical` study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from fleetrisk.models.bayes import VARIANTS
from fleetrisk.registry.results import Records
from fleetrisk.report.figures import AMBER, BLUE, GREY, INK, RED, TEAL, name_rows, panel
from fleetrisk.report.layout import Chart, Panel, Section, Table, of_kind
from fleetrisk.report.words import label, show

_COLOURS = dict(zip(VARIANTS, (GREY, AMBER, BLUE), strict=True))
_STARS = {0: "", 90: " *", 95: " **"}
_PARTS = {"beta": "propensity", "alpha": "threshold", "sigma": "SD of the crash effect", "alpha_sd": "SD of the slopes"}
_ROWS_PER_PANEL = 16


def _title(model: str) -> str:
    return VARIANTS[model].removeprefix("a ")


def _starred(record: dict, scale: float, form: str) -> tuple[str, str]:
    mean, low, high = (show(scale * record[name], form) for name in ("mean", "low_95", "high_95"))
    return mean + _STARS[record["credible"]], f"{low} to {high}"


def _models_side_by_side(estimates: Records) -> Records:
    models = list(dict.fromkeys(_title(record["model"]) for record in estimates))
    rows: dict[str, dict] = {}
    for record in sorted(estimates, key=lambda record: list(_PARTS).index(record["kind"])):
        part = " ".join(filter(None, [_PARTS[record["kind"]], record["cut"]]))
        row = rows.setdefault(
            record["parameter"], {"part": part, "term": label(record["term"] or "")} | dict.fromkeys(models)
        )
        row[_title(record["model"])] = _starred(record, 1, ".3f")
    return list(rows.values())


def _levels_side_by_side(effects: Records) -> Records:
    rows: dict[str, dict] = {}
    for record in effects:
        if record["preferred"]:
            term = label(record["term"]) + (", a unit" if record["kind"] == "derivative" else "")
            rows.setdefault(term, {"term": term})[f"level {record['level']}"] = _starred(record, 100, "+.2f")
    return list(rows.values())


def _forest(rows: pd.DataFrame, title: str, axis: str, scale: float = 1) -> Iterator[Panel]:
    """Thick bars are 90% intervals and thin ones 95%. Long lists go on in further panels, on one scale."""
    terms, models = rows["term"].unique(), rows["model"].unique()
    low, high = scale * min(0, rows["low_95"].min()), scale * max(0, rows["high_95"].max())
    for page, shown in enumerate(np.array_split(terms, -(-len(terms) // _ROWS_PER_PANEL))):
        figure, axes = panel(1.2 + (0.2 + 0.06 * len(models)) * len(shown))
        for at, model in enumerate(models):
            own = rows[rows["model"] == model].set_index("term").reindex(shown)
            heights, colour = np.arange(len(shown)) + 0.24 * (at - (len(models) - 1) / 2), _COLOURS[model]
            for level, width in ((95, 0.9), (90, 2.4)):
                axes.hlines(heights, scale * own[f"low_{level}"], scale * own[f"high_{level}"], colour, linewidth=width)
            axes.plot(scale * own["mean"], heights, "o", color=colour, markersize=4, markeredgecolor="white")
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set(xlabel=axis, xlim=(low - (high - low) / 20, high + (high - low) / 20))
        name_rows(axes, [label(term) for term in shown])
        keys = [Line2D([], [], color=_COLOURS[model], linewidth=2.4) for model in models]
        figure.legend(keys, list(map(_title, models)), loc="outside lower center")
        yield f"{title}, continued" if page else title, figure


def forest(estimates: pd.DataFrame) -> Iterator[Panel]:
    slopes = estimates[estimates["term"].notna() & (estimates["term"] != "(intercept)")]
    yield from _forest(slopes[slopes["kind"] == "beta"], "Propensity", "towards higher levels")
    for cut, rows in slopes[slopes["kind"] == "alpha"].groupby("cut", sort=False):
        yield from _forest(rows, f"Threshold {cut}", "log of the gap: away from higher levels")


def marginal_effects(effects: pd.DataFrame) -> Iterator[Panel]:
    for level, rows in effects.groupby("level", sort=False):
        yield from _forest(rows, f"Chance of level {level}", "percentage points", scale=100)


def traces(table: pd.DataFrame) -> Iterator[Panel]:
    for model, rows in table.groupby("model", sort=False):
        parameters = rows.groupby("parameter", sort=False)
        figure, first = panel(0.5 + 0.85 * len(parameters))
        first.remove()
        column = figure.subplots(len(parameters), sharex=True, squeeze=False)[:, 0]
        for axes, (parameter, chains) in zip(column, parameters, strict=True):
            for chain, colour in zip(chains.itertuples(), (BLUE, AMBER, TEAL, RED), strict=False):
                axes.plot(
                    chain.stride * np.arange(len(chain.draws)), chain.draws, color=colour, linewidth=0.5, alpha=0.8
                )
            axes.set_title(parameter[:60], loc="left", fontsize=8, pad=2)
        column[-1].set_xlabel("draw")
        yield _title(model).capitalize(), figure


SECTIONS = of_kind(
    "hierarchical",
    Section(
        "Comparison",
        "Each crash is left out in turn and predicted by the rest (LOO); a higher log score is better. DIC, which is "
        "better when lower, is conditional on the crash effects and so favours them.",
        (
            Table(
                "comparison",
                "",
                {"model": _title}
                | dict.fromkeys(("elpd_loo", "elpd_diff", "elpd_diff_se", "waic", "dic", "dbar", "pd"), ",.1f"),
            ),
            Table(
                "crash_effect",
                "Standard deviation of the crash effect",
                {
                    "model": _title,
                    **dict.fromkeys(("effect", "informative_groups", "discordant_groups", "identified"), ""),
                    **dict.fromkeys(("mean", "low_95", "high_95", "prior_high"), ".2f"),
                },
                "Only crashes with two drivers whom the effect touches inform it.",
            ),
            Table(
                "association",
                "Association of levels within a crash",
                {"direction": "", "correlation": ".2f", "raw_correlation": ".2f", "p_value": "p"}
                | dict.fromkeys(("groups_of_several", "groups_all_at_lowest_level"), ""),
                "The first correlation is that of an ordered probit's residuals; the raw one, of the levels.",
            ),
        ),
    ),
    Section(
        "Estimates",
        "A higher propensity goes with higher levels; a wider gap to a threshold keeps drivers below it. "
        "* marks 90% credibility and ** 95%, and the small figures are 95% intervals.",
        (
            Chart("estimates", forest, "Thick bars are 90% intervals, and thin ones 95%."),
            Table("estimates", "The models side by side", arrange=_models_side_by_side),
        ),
    ),
    Section(
        "Marginal effects",
        "The average change in each level's chance, in percentage points: for a category against its reference, or "
        "for one unit of a number. A term's effects sum to 0. They are associations, not causes.",
        (
            Chart("marginal_effects", marginal_effects),
            Table("marginal_effects", "In the preferred model", arrange=_levels_side_by_side),
        ),
    ),
    Section(
        "Convergence",
        "Chains have settled when R-hat is at most 1.01 and each Monte Carlo error is under 5% of its posterior SD.",
        (
            Table(
                "convergence",
                "",
                {
                    "model": _title,
                    "converged": "",
                    "highest_r_hat": ".3f",
                    "fewest_effective_draws": "",
                    "highest_mcse_ratio": ".1%",
                    "divergences": "",
                },
            ),
            Chart(
                "traces", traces, "The crash effect's scale, and the parameters that mix worst. A colour is a chain."
            ),
        ),
    ),
    Section(
        "Descriptive statistics",
        "Of the rows that the models were fitted to.",
        (
            Table(
                "descriptives",
                "Categories",
                {"feature": label, "category": "", "rows": "", "share": ".1%", "at_highest_level": ".1%"},
                "Each feature's first category is its reference.",
                arrange=lambda records: [record for record in records if record["category"] is not None],
            ),
            Table(
                "descriptives",
                "Numbers",
                {"feature": label} | dict.fromkeys(("mean", "sd", "least", "most"), ""),
                arrange=lambda records: [record for record in records if record["category"] is None],
            ),
        ),
    ),
)
