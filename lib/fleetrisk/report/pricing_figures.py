"""Figures of frequency and expected loss."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from fleetrisk.report.figures import AMBER, BLUE, GREY, INK, RED, TEAL, name_rows, panel, percent, vehicle_histogram
from fleetrisk.report.layout import Panel
from fleetrisk.report.words import label

_PALE = "#c5d7ea"


def _thousands(value: float, _position: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:g}"


def _bands(table: pd.DataFrame, title: str, unit: str) -> Panel:
    """Of the first model, which is the one that scores."""
    own = table[table["model"] == table["model"].iloc[0]]
    figure, axes = panel(2.9)
    axes.bar(own["band"], own["actual"], color=_PALE, label="actual")
    axes.plot(own["band"], own["expected"], "o-", color=BLUE, markersize=4, linewidth=1.4, label="expected")
    axes.set(xlabel="band of exposure, from the lowest prediction", ylabel=unit, xticks=own["band"])
    axes.yaxis.set_major_formatter(_thousands)
    axes.grid(axis="y")
    axes.legend(loc="upper left")
    return title, figure


def claim_lift(table: pd.DataFrame) -> Iterator[Panel]:
    yield _bands(table, "Claims: actual against expected", "claims a vehicle-year")


def loss_lift(table: pd.DataFrame) -> Iterator[Panel]:
    yield _bands(table, "Losses: actual against expected", "loss a vehicle-year")
    figure, axes = panel(2.9)
    for (model, own), colour in zip(table.groupby("model", sort=False), (BLUE, AMBER, TEAL), strict=False):
        middles = (own["years"].cumsum() - own["years"] / 2) / own["years"].sum()
        axes.plot(middles, own["lift"], "o-", color=colour, markersize=3.5, linewidth=1.3, label=model)
    axes.axhline(1, color=GREY, linestyle="--", linewidth=1, zorder=1)
    axes.set(xlabel="exposure, from the lowest prediction", ylabel="actual loss over the average", xlim=(0, 1))
    axes.set_ylim(0, 1.25 * table["lift"].max())
    axes.xaxis.set_major_formatter(percent)
    axes.grid(axis="y")
    axes.legend(loc="upper left")
    yield "Lift", figure


def frequency_effects(table: pd.DataFrame) -> Iterator[Panel]:
    table = table.head(12)
    figure, axes = panel(0.7 + 0.3 * len(table))
    change = table["rate_ratio"] - 1
    colours = np.where(table["selection_share"] < 0.5, GREY, np.where(change > 0, RED, BLUE)).tolist()
    axes.barh(range(len(table)), change, 0.55, color=colours)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set(xlabel="change in the claim rate")
    axes.xaxis.set_major_formatter(percent)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    name_rows(axes, [label(term.removesuffix("_ratio")) for term in table["term"]])
    yield "What goes with more claims", figure


def loss_distribution(table: pd.DataFrame) -> Iterator[Panel]:
    figure, axes = vehicle_histogram(table, "loss", "expected loss a year")
    axes.xaxis.set_major_formatter(_thousands)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    yield "Expected losses of the whole fleet", figure
