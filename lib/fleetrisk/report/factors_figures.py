"""The figures of the `factors` study. Each is drawn once for each stratum, so that strata sit side by side."""

from collections.abc import Callable, Iterator
from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from fleetrisk.models.catalogue import title_of
from fleetrisk.report.figures import AMBER, BLUE, GREY, INK, RED, TEAL, name_rows, panel, percent, shortened
from fleetrisk.report.layout import Panel
from fleetrisk.report.words import label

_COLOURS = (BLUE, AMBER, TEAL, RED, "#7a5aa6", "#8a6d3b")
_MOST_ROWS = 20
_MOST_ODDS = 12
_ODDS_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
_RANKS = {
    "forest_gini_rank": "forest\nGini",
    "forest_permutation_rank": "forest\nshuffle",
    "tree_gini_rank": "tree",
    "logit_z_rank": "logit",
    "svm_loss_rise_rank": "SVM",
}
# The tree is laid out in characters across and lines down.
_TREE_WIDTH, _TEXT_WIDTH, _MOST_INDENT, _LINE_INCHES, _MOST_LINES = 60, 42, 20, 0.165, 8


def by_stratum(what: str, draw: Callable[[pd.DataFrame], Figure]) -> Callable[[pd.DataFrame], Iterator[Panel]]:
    def panels(table: pd.DataFrame) -> Iterator[Panel]:
        for stratum, own in table.groupby("stratum", sort=False):
            yield f"{what}: {stratum}", draw(own.reset_index(drop=True))

    return panels


def out_of_bag(table: pd.DataFrame) -> Figure:
    figure, axes = panel(3.2)
    forests = table["forest"].unique()
    lines = [
        axes.plot(curve["trees"], curve["error"].astype(float), color=colour, linewidth=2 if colour == INK else 1.2)[0]
        for place, (_, curve) in enumerate(table.groupby("forest", sort=False))
        for colour in [INK if place == len(forests) - 1 else _COLOURS[place % len(_COLOURS)]]
    ]
    axes.axhline(0.5, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel="trees", ylabel="balanced error")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(percent)
    axes.grid()
    figure.legend(
        lines, [shortened(name, 20) for name in forests], loc="outside lower center", ncols=3, columnspacing=1
    )
    return figure


def importance(table: pd.DataFrame) -> Figure:
    """Gini and permutation importance beside each other, by factor group where the table has any."""
    table = table.loc[table["gini"].nlargest(2 * _MOST_ROWS).index.sort_values()]
    figure, left = panel(1 + 0.24 * len(table))
    left.remove()
    left, right = figure.subplots(1, 2, sharey=True)
    codes, factors = pd.factorize(table["factor"]) if "factor" in table else (np.zeros(len(table), int), [])
    kept = table.get("kept", [True] * len(table))
    colours = [(_COLOURS[code % len(_COLOURS)], 1 if keep else 0.3) for code, keep in zip(codes, kept, strict=True)]
    for axes, name, unit in ((left, "gini", "share of Gini"), (right, "permutation", "rise in error")):
        bars = axes.barh(np.arange(len(table)), table[name].astype(float), 0.7, color=colours)
        name_rows(axes, [shortened(label(feature), 24) for feature in table["feature"]])
        axes.set_xlabel(unit)
        axes.xaxis.set_major_formatter(percent)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    if len(factors) > 1:
        firsts = [bars[place] for place in np.unique(codes, return_index=True)[1]]
        names = [shortened(name, 12) for name in factors]
        figure.legend(firsts, names, loc="outside lower center", ncols=4, columnspacing=1, handlelength=1)
    return figure


def tree(table: pd.DataFrame) -> Figure:
    """As an outline, which grows down the page and so stays readable however many leaves there are."""
    indents = table["depth"] * min(2, _MOST_INDENT / max(1, table["depth"].max()))
    texts = [
        wrap(branch.replace("_", " "), int(_TEXT_WIDTH - indent), max_lines=_MOST_LINES, break_on_hyphens=False)
        for branch, indent in zip(table["branch"], indents, strict=True)
    ]
    if len(table) == 1:
        texts[0].append("(no split survives cross-validation)")
    tops = np.cumsum([1.5, *(len(lines) + 0.4 for lines in texts)])
    figure, axes = panel(_LINE_INCHES * tops[-1] + 0.1)
    axes.set(xlim=(-1, _TREE_WIDTH), ylim=(tops[-1] - 0.5, -0.5))
    axes.set_axis_off()
    bar_start, bar_width, overall = _TREE_WIDTH - 9.5, 9.5, table["share_severe"][0]
    axes.text(bar_start - 1, 0, "rows", ha="right", va="center", color=INK, style="italic")
    axes.text(bar_start, 0, "severe", va="center", color=INK, style="italic")
    place_of = {node: place for place, node in enumerate(table["node"])}
    for place, node in enumerate(table.to_dict("records")):
        x, y, share = indents[place], tops[place], node["share_severe"]
        colour = GREY if not node["leaf"] else RED if share > overall else BLUE
        if place:
            above = place_of[node["parent"]]
            axes.plot([indents[above], indents[above], x], [tops[above], y, y], color=GREY, linewidth=0.9)
        axes.plot(x, y, "s" if node["leaf"] else "o", color=colour, markersize=5 if node["leaf"] else 4, zorder=3)
        for number, line in enumerate(texts[place]):
            axes.text(x + 1.2, y + number, line, va="center")
        axes.text(bar_start - 1, y, f"{node['rows']:,}", ha="right", va="center", fontsize=8)
        axes.barh(y, bar_width, 1, left=bar_start, color="#f0f3f6")
        axes.barh(y, bar_width * share, 1, left=bar_start, color=colour, alpha=0.5)
        weight = "bold" if node["leaf"] else "normal"
        axes.text(bar_start + 0.5, y, f"{share:.0%}", va="center", fontsize=8, weight=weight)
    return figure


def pruning(table: pd.DataFrame) -> Figure:
    figure, axes = panel(2.8)
    leaves, loss, error = table["leaves"], table["cv_loss"], table["cv_error"]
    axes.fill_between(leaves, loss - error, loss + error, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(leaves, loss, color=BLUE, label="cross-validated")
    axes.plot(leaves, table["training_loss"], color=GREY, linestyle="--", label="training")
    axes.plot(leaves[table["chosen"]], loss[table["chosen"]], "o", color=RED, label="chosen")
    axes.set(xscale="log", xlabel="leaves", ylabel="Brier score against the root's")
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if tick <= leaves.max()]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid()
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def odds_ratios(table: pd.DataFrame) -> Figure:
    """Terms without a finite estimate come last, and get no mark."""
    table = table.head(_MOST_ODDS).astype({"odds_ratio": float, "q_value": float})
    table = table.sort_values("odds_ratio", ascending=False)
    figure, axes = panel(0.7 + 0.3 * len(table))
    rows, ratios = np.arange(len(table)), table["odds_ratio"]
    low, high = (np.exp(table[end].astype(float).clip(-5, 5)) for end in ("ci_low", "ci_high"))
    colours = np.where(table["q_value"] < 0.05, np.where(ratios > 1, RED, BLUE), GREY).tolist()
    axes.hlines(rows, low, high, colors=colours, linewidth=1.6)
    axes.scatter(ratios, rows, c=colours, s=22, zorder=3)
    axes.axvline(1, color=INK, linewidth=0.8)
    least, most = np.nanmin([0.5, *low]) / 1.1, np.nanmax([2, *high]) * 1.1
    axes.set(xscale="log", xlabel="odds ratio", xlim=(least, most))
    ticks = [tick for tick in (_ODDS_TICKS if most / least < 200 else _ODDS_TICKS[::3]) if least <= tick <= most]
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    name_rows(axes, [label(term) for term in table["term"]])
    return figure


def rankings(table: pd.DataFrame) -> Figure:
    table = table.head(_MOST_ROWS)
    ranks = table[list(_RANKS)].to_numpy(float)
    figure, axes = panel(0.6 + 0.25 * len(table))
    axes.pcolormesh(np.nan_to_num(ranks**-0.7), cmap="Blues", vmin=0, vmax=1.15, edgecolors="white", linewidth=1.5)
    for (row, column), rank in np.ndenumerate(ranks):
        text = "\N{EN DASH}" if np.isnan(rank) else f"{rank:.0f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color="white" if rank == 1 else INK)
    axes.set_xticks(np.arange(len(_RANKS)) + 0.5, list(_RANKS.values()))
    axes.set_yticks(np.arange(len(table)) + 0.5, [shortened(label(name), 24) for name in table["feature"]])
    axes.invert_yaxis()
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def roc(table: pd.DataFrame) -> Figure:
    figure, axes = panel(3.4)
    for (model, curve), colour in zip(table.groupby("model", sort=False), _COLOURS, strict=False):
        axes.plot([0, *curve["false_alarm_rate"]], [0, *curve["sensitivity"]], color=colour, label=title_of(model))
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel="false alarms (1 \N{MINUS SIGN} specificity)", ylabel="severe rows found (sensitivity)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(percent)
    axes.grid()
    axes.legend(loc="lower right")
    return figure
