"""Figures from result tables. They use no pyplot, and so no global state or display."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from fleetrisk.report.layout import Panel
from fleetrisk.report.words import label
from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, UNFAMILIAR, ratio_name

BLUE, AMBER, RED, TEAL, GREY, INK = "#2463a6", "#d08c0f", "#bf3b2b", "#1b8a7a", "#98a2ad", "#26303b"
STYLE = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # a user's category may hold dollar signs
    "svg.fonttype": "none",
    "axes.edgecolor": "#c9d0d8",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e8ecf0",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
}
_WIDTH_INCHES = 4.2
_MOST_EFFECTS = 12
_ODDS_TICKS = (1.1, 1.25, 2, 4, 10)
_LABEL_WIDTH = 25


def panel(height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH_INCHES, height), layout="constrained")
    return figure, figure.add_subplot()


def level_colours(count: int) -> list[str]:
    return list(map(to_hex, LinearSegmentedColormap.from_list("", [BLUE, AMBER, RED])(np.linspace(0, 1, count))))


def percent(share: float, _position: float) -> str:
    return f"{round(100 * share, 4):g}%"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 2]}\N{HORIZONTAL ELLIPSIS}{text[1 - width // 2 :]}"


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [fill(shortened(name, 2 * _LABEL_WIDTH - 6), _LABEL_WIDTH) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def calibration(table: pd.DataFrame) -> Iterator[Panel]:
    figure, axes = panel(3.2)
    levels = table.groupby("level", sort=False)
    colours = level_colours(len(levels))
    lines = [
        axes.plot(bins["predicted"], bins["observed"], "o-", color=colour, markersize=4, linewidth=1.2)[0]
        for (_, bins), colour in zip(levels, colours, strict=True)
    ]
    top = min(1, table[["predicted", "observed"]].to_numpy().max() + 0.05)
    axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1, zorder=1)
    axes.set(xlabel="predicted", ylabel="observed")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(percent)
    axes.grid()
    axes.legend(lines, [shortened(level, 20) for level in table["level"].unique()], loc="upper left")
    yield "Predicted against observed", figure


def confusion(table: pd.DataFrame) -> Iterator[Panel]:
    levels = [shortened(level, 12) for level in table["actual"].unique()]
    counts, shares = (table[name].to_numpy().reshape(len(levels), -1) for name in ("rows", "share_of_actual"))
    figure, axes = panel(3.2)
    shades = LinearSegmentedColormap.from_list("share", ["#f3f7fb", BLUE])
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=2)
    for (row, column), share in np.ndenumerate(shares):
        text, colour = f"{share:.0%}\n{counts[row, column]:,}", "white" if share > 0.65 else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(levels)) + 0.5, levels, rotation=0 if len(levels) <= 4 else 45)
    axes.set_yticks(np.arange(len(levels)) + 0.5, levels)
    axes.set(xlabel="label given", ylabel="actual level", ylim=(len(levels), 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    yield "Labels for each actual level", figure


def effects(table: pd.DataFrame) -> Iterator[Panel]:
    """The clearest terms in each direction, on one scale."""
    table = table.dropna(subset="estimate")
    sides = {
        ("Towards higher levels", RED): table[table["estimate"] > 0].head(_MOST_EFFECTS),
        ("Towards lower levels", BLUE): table[table["estimate"] <= 0].head(_MOST_EFFECTS),
    }
    for (title, colour), side in sides.items():
        if side.empty:
            continue
        shown = pd.concat(sides.values())
        figure, axes = panel(0.6 + 0.3 * len(side))
        rows, colours = np.arange(len(side)), np.where(side["q_value"] < 0.05, colour, GREY).tolist()
        axes.hlines(rows, np.exp(side["ci_low"]), np.exp(side["ci_high"]), colors=colours, linewidth=1.6)
        axes.scatter(side["odds_ratio"], rows, c=colours, s=22, zorder=3)
        axes.axvline(1, color=INK, linewidth=0.8)
        reach = float(np.exp(np.clip(1.05 * shown[["ci_low", "ci_high"]].abs().to_numpy().max(), 0.1, 4)))
        axes.set(xscale="log", xlabel="odds ratio", xlim=(1 / reach, reach))
        step = max(tick for tick in _ODDS_TICKS if tick <= reach)
        axes.set_xticks([1 / step, 1, step], [f"{1 / step:.2g}", "1", f"{step:g}"])
        axes.xaxis.set_minor_locator(NullLocator())
        cuts = (", at " + side.reindex(columns=["cut"])["cut"].astype("str")).fillna("")
        name_rows(axes, list(side["term"].str.removesuffix("_ratio").map(label) + cuts))
        yield title, figure


def vehicle_histogram(table: pd.DataFrame, measure: str, title: str) -> tuple[Figure, Axes]:
    figure, axes = panel(2.7)
    starts = table[f"{measure}_from"]
    widths = table[f"{measure}_to"] - starts
    axes.bar(starts, table["vehicles"], widths, align="edge", color=BLUE, edgecolor="white", lw=0.5)
    axes.set(xlabel=title, ylabel="vehicles", xlim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(axis="y")
    return figure, axes


def score_distribution(table: pd.DataFrame) -> Iterator[Panel]:
    figure, axes = vehicle_histogram(table, "p_major", "chance that a crash would be major")
    axes.xaxis.set_major_formatter(percent)
    yield "Chances of major, over the whole fleet", figure


def ratio_distributions(table: pd.DataFrame) -> Iterator[Panel]:
    ratios = table.set_index("ratio")
    panels = {family.name.capitalize(): list(family.conditions) for family in FAMILIES if family.partition}
    panels["Behaviour"] = [condition for family in FAMILIES if not family.partition for condition in family.conditions]
    for title, conditions in panels.items():
        known = [name for name in conditions if any(ratio_name(name, measure) in ratios.index for measure in MEASURES)]
        if not known:
            continue
        figure, axes = panel(2.6)
        for measure, colour, shift in zip(MEASURES, (BLUE, TEAL, AMBER), (-0.24, 0, 0.24), strict=True):
            spread = ratios.reindex([ratio_name(condition, measure) for condition in known])
            _ranges(axes, spread, np.arange(len(known)) + shift, colour, measure)
        name_rows(axes, [label(condition) for condition in known])
        figure.legend(loc="outside lower center", ncols=len(MEASURES))
        yield title, figure
    if UNFAMILIAR in ratios.index:
        figure, axes = panel(0.9)
        _ranges(axes, ratios.loc[[UNFAMILIAR]], np.zeros(1), BLUE, "")
        name_rows(axes, ["coefficient"])
        yield "Unfamiliar roads", figure


def _ranges(axes: Axes, spread: pd.DataFrame, rows: np.ndarray, colour: str, name: str) -> None:
    axes.hlines(rows, spread["p05"], spread["p95"], colors=colour, linewidth=1)
    axes.hlines(rows, spread["p25"], spread["p75"], colors=colour, linewidth=4.5, label=name)
    axes.scatter(spread["median"], rows, s=16, facecolor="white", edgecolor=colour, zorder=3)
    axes.xaxis.set_major_formatter(percent)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
