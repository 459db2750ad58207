"""The figures of the loss-level paper, and a few that check the WGAN and the logit."""

from collections.abc import Iterator
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fleetrisk.report.figures import BLUE, GREY, INK, RED, TEAL, level_colours, name_rows, panel, percent, shortened
from fleetrisk.report.layout import Panel
from fleetrisk.report.words import label, sentence

_MOST_TERMS = 10
_GAP = 0.045
"""Between the Sankey diagram's nodes, as a share of all rows."""


def _short(term: str) -> str:
    return label(term.removesuffix("_ratio"))


def _points(change: float, _position: float) -> str:
    return f"{round(100 * change, 4):+g}".replace("-", "\N{MINUS SIGN}") if change else "0"


def _legend(figure: Figure, axes: Axes, columns: int, reverse: bool = False) -> None:
    """Of what is labelled with a leading space: matplotlib would skip a user's name that starts with an underscore."""
    drawn = [art for art in axes.get_children() if str(art.get_label()).startswith(" ")]
    names = [shortened(str(art.get_label())[1:], 26) for art in drawn]
    figure.legend(drawn, names, loc="outside lower center", ncols=columns, reverse=reverse, columnspacing=1.2)


def sample_sizes(table: pd.DataFrame) -> Iterator[Panel]:
    overall, by_level = table[table["level"].isna()], table.groupby("level", sort=False)
    chosen = overall["rows"][overall["chosen"]]
    for title in ("Accuracy, overall", "Accuracy for each level"):
        figure, axes = panel(3.0)
        if title.endswith("overall"):
            axes.plot(
                overall["rows"], overall["accuracy"], "o-", color=INK, markersize=4, label=" on real, unseen rows"
            )
            optimistic = overall["optimistic_accuracy"].astype(float)
            axes.plot(overall["rows"], optimistic, "o--", color=RED, mfc="white", markersize=4, label=" optimistic")
        else:
            for (level, own), colour in zip(by_level, level_colours(len(by_level)), strict=True):
                axes.plot(own["rows"], own["accuracy"], "o-", color=colour, markersize=4, label=f" {level}")
        axes.vlines(chosen, 0, 1, colors=GREY, linewidth=1, linestyles=":", label=" chosen")
        axes.set(xlabel="rows, real and synthetic", ylim=(0, 1))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter(percent)
        axes.grid(axis="y")
        _legend(figure, axes, 4)
        yield title, figure


def wgan_history(table: pd.DataFrame) -> Iterator[Panel]:
    levels = table.groupby("level", sort=False)
    for title, measure in (("Wasserstein estimate", "wasserstein"), ("Distance from real rows", "sliced_distance")):
        figure, axes = panel(2.7)
        for (level, own), colour in zip(levels, level_colours(len(levels)), strict=True):
            for place, (_, network) in enumerate(own.groupby("fold", dropna=False)):
                name = None if place else f" {level}"
                axes.plot(network["step"], network[measure], ".-", color=colour, lw=0.9, ms=2, alpha=0.7, label=name)
        axes.set(xlabel="step")
        axes.grid(axis="y")
        _legend(figure, axes, 3)
        yield title, figure


def vif_path(table: pd.DataFrame) -> Iterator[Panel]:
    known = table.dropna(subset="highest_vif")
    if len(known):
        figure, axes = panel(2.7)
        axes.plot(known["step"], known["highest_vif"].astype(float), "o-", color=BLUE, markersize=3)
        axes.axhline(table["vif_limit"].iloc[0], color=GREY, linestyle="--", linewidth=1)
        axes.set(xlabel="step", yscale="log", ylim=(1, None), xlim=(-0.5, table["step"].max() + 0.5))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
        yield "Highest VIF", figure
    refitted = table.dropna(subset="cumulative_importance")
    if len(refitted):
        figure, axes = panel(2.9)
        name = " kept features, refitted"
        axes.plot(refitted["step"], refitted["cumulative_importance"], "o-", color=TEAL, markersize=3, label=name)
        axes.plot(table["step"], table["importance_left"], color=INK, linewidth=1, label=" features left, first fit")
        axes.axhline(0.8, color=GREY, linestyle="--", linewidth=1)
        axes.set(xlabel="step", ylim=(0, 1.03))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(percent)
        axes.grid(axis="y")
        _legend(figure, axes, 2)
        yield "Cumulative importance", figure


def sankey(table: pd.DataFrame) -> Iterator[Panel]:
    shares = table.pivot(index="state", columns="level", values="share").loc[
        table["state"].unique(), table["level"].unique()
    ]
    height = 1 + _GAP * (max(shares.shape) - 1)
    figure, axes = panel(2.8 + 0.1 * len(shares))
    totals = shares.sum(axis=1), shares.sum(axis=0)
    tops = [own.cumsum() - own + np.linspace(0, height - 1, len(own)) for own in totals]
    x = np.linspace(0, 1, 40)
    ease, colours = (1 - np.cos(np.pi * x)) / 2, level_colours(shares.shape[1])
    leaves = (shares.cumsum(axis=1) - shares).add(tops[0], axis=0).to_numpy()
    arrives = (shares.cumsum(axis=0) - shares).add(tops[1], axis=1).to_numpy()
    for (state, level), share in np.ndenumerate(shares.to_numpy()):
        edge = leaves[state, level] * (1 - ease) + arrives[state, level] * ease
        axes.fill_between(x, edge, edge + share, color=colours[level], alpha=0.45, linewidth=0)
    for side, (own, top) in enumerate(zip(totals, tops, strict=True)):
        axes.bar(1.04 * side - 0.02, own, 0.04, top, color=colours if side else INK)
        for name, share in own.items():
            text, align = f"{shortened(label(str(name)), 16)} {share:.0%}", "left" if side else "right"
            axes.text(1.14 * side - 0.07, top[name] + share / 2, text, ha=align, va="center")
    axes.set(xlim=(-0.05, 1.05), ylim=(height, 0))
    axes.set_axis_off()
    yield "From state to level", figure


def _clearest(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["term"].isin(table["term"].unique()[:_MOST_TERMS])].dropna(subset="estimate")


def marginal_effects(table: pd.DataFrame) -> Iterator[Panel]:
    overall = _clearest(table[table["state"].isna()])
    levels = overall.groupby("level", sort=False)
    reach = 1.08 * overall[["estimate", "ci_low", "ci_high"]].astype(float).abs().max(axis=None)
    for (level, own), colour in zip(levels, level_colours(len(levels)), strict=True):
        figure, axes = panel(0.7 + 0.3 * len(own))
        rows = np.arange(len(own))
        axes.barh(rows, own["estimate"], 0.65, color=[colour if found else GREY for found in own["significant"]])
        axes.hlines(rows, own["ci_low"].astype(float), own["ci_high"].astype(float), colors=INK, linewidth=1)
        _around_zero(axes, own["term"], reach)
        yield f"Chance of {level}", figure


def _around_zero(axes: Axes, terms: pd.Series, reach: float) -> None:
    axes.axvline(0, color=INK, linewidth=0.8)
    name_rows(axes, [_short(term) for term in terms])
    axes.set(xlabel="percentage points", xlim=(-max(reach, 1e-4), max(reach, 1e-4)))
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    axes.xaxis.set_major_formatter(_points)


def against_reference(table: pd.DataFrame) -> Iterator[Panel]:
    others = _clearest(table[table["state"].notna() & ~table["reference"]])
    if others.empty:
        return
    reference, reach = table["state"][table["reference"]].iloc[0], 1.1 * others["against_reference"].abs().max()
    for level, own in others.groupby("level", sort=False):
        states = own.groupby("state", sort=False)
        terms = pd.Series(own["term"].unique())
        figure, axes = panel(0.9 + 0.3 * len(terms) + 0.2 * -(-len(states) // 2))
        for place, (state, effects) in enumerate(states):
            rows, colour = pd.Index(terms).get_indexer(effects["term"]), colormaps["tab10"](place % 10)
            marker = "os^vD"[place % 5]
            axes.plot(effects["against_reference"], rows, marker, color=colour, ms=4, label=f" {label(str(state))}")
        _around_zero(axes, terms, reach)
        _legend(figure, axes, 2)
        yield f"Chance of {level}, against {label(reference)}", figure


def contributions(table: pd.DataFrame) -> Iterator[Panel]:
    overall = _clearest(table[table["state"].isna()])
    if overall.empty:
        return
    levels = overall["level"].unique()
    sizes = overall.pivot(index="term", columns="level", values="estimate")[levels].abs()
    sizes = sizes.loc[sizes.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    figure, axes = panel(2.8 + 0.2 * -(-len(sizes) // 2))
    names, colours = [f" {_short(term)}" for term in sizes.index], colormaps["tab10"](np.arange(len(sizes)))
    axes.stackplot(range(len(levels)), sizes, labels=names, colors=colours, edgecolor="white", linewidth=0.5, alpha=0.9)
    axes.set_xticks(range(len(levels)), [shortened(level, 12) for level in levels])
    axes.set(ylabel="percentage points, either way", xlim=(0, len(levels) - 1))
    axes.yaxis.set_major_formatter(lambda size, _: f"{round(100 * size, 4):g}")
    _legend(figure, axes, 2, reverse=True)
    yield "Stacked contributions", figure


def main_factors(table: pd.DataFrame) -> Iterator[Panel]:
    for term, bands in table.groupby("term", sort=False):
        figure, axes = panel(2.8)
        levels = bands.groupby("level", sort=False)
        for (level, own), colour in zip(levels, level_colours(len(levels)), strict=True):
            axes.plot(own["value"], own["adjusted"], color=colour, linewidth=1.6, label=f" {level}")
            axes.scatter(own["value"], own["observed"], s=16, facecolor="white", edgecolor=colour, zorder=3)
        axes.set(xlabel=fill(shortened(label(str(term)), 60), 45), ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.yaxis.set_major_formatter(percent)
        axes.grid(axis="y")
        _legend(figure, axes, 3)
        yield sentence(_short(str(term))) + ("" if bands["significant"].all() else " (not significant)"), figure


def residuals(table: pd.DataFrame) -> Iterator[Panel]:
    figure, axes = panel(2.9)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.scatter(table["expected"], table["observed"], s=10, color=BLUE, zorder=3)
    axes.set(xlabel="uniform quantile", ylabel="simulated residual")
    axes.grid()
    yield "Residuals against the uniform", figure
