"""The figures of the `moderation` study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import FancyArrowPatch

from fleetrisk.config.study.moderation import OUTCOME
from fleetrisk.report.figures import AMBER, BLUE, GREY, INK, RED, name_rows, panel, shortened
from fleetrisk.report.layout import Panel
from fleetrisk.report.words import label, sentence, show

_SHADES = LinearSegmentedColormap.from_list("score", [BLUE, "#b9aebd", RED], N=7)
_REACH = 1.5
"""Scores beyond this many standard deviations take the end colours."""
_SLOPE_PANELS, _DEPENDENCE_PANELS, _INDICATORS_NAMED = 4, 4, 3
_CLEAR = 0.05


def term(name: str) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(label, name.split("*")))


def path_diagram(paths: pd.DataFrame) -> Iterator[Panel]:
    direct = paths[~paths["interaction"] & (paths["target"] == OUTCOME)].reset_index(drop=True)
    row_of = dict(zip(direct["source"], direct.index, strict=True))
    between, found = paths[paths["target"] != OUTCOME], paths[paths["moderates"]]
    figure, axes = panel(0.3 + 0.5 * len(direct))
    axes.set(xlim=(-0.14 if len(between) else 0, 1), ylim=(len(direct) - 0.5, -0.5))
    axes.axis("off")
    middle, edge, bend = (len(direct) - 1) / 2, 0.47, 0.68

    def arrow(start: tuple[float, float], end: tuple[float, float], colour: str, **style: Any) -> None:
        axes.add_patch(FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=8, color=colour, **style))

    def colour_of(path: pd.Series) -> str:
        clear = pd.notna(path["p_adjusted"]) and path["p_adjusted"] < _CLEAR
        return GREY if not clear else RED if path["coefficient"] > 0 else BLUE

    for row, path in direct.iterrows():
        axes.barh(row, edge - 0.005, 0.86, left=0.005, color="#f3f7fb", edgecolor=GREY, linewidth=0.7)
        loadings = sorted(path["loadings"], key=lambda pair: -abs(pair[1]))[:_INDICATORS_NAMED]
        width = 30 if len(loadings) < _INDICATORS_NAMED else 20
        lines = [f"{shortened(label(name), width - 6)} {show(value, '+.2f')}" for name, value in loadings]
        axes.text(0.02, row - 0.24, shortened(label(path["source"]), 22), va="center", weight="bold", fontsize=8)
        axes.text(0.02, row + 0.15, "\n".join(lines), va="center", fontsize=6.5 if len(lines) < 3 else 5, linespacing=1)
        colour, weight = colour_of(path), min(3, 0.7 + 6 * abs(path["coefficient"]))
        axes.plot([edge, bend], [row, row], color=colour, linewidth=weight)
        arrow((bend, row), (0.82, middle + 0.12 * (row - middle)), colour, linewidth=weight, shrinkA=0, shrinkB=0)
        axes.text(edge + 0.015, row - 0.07, show(path["coefficient"], "+.3f"), fontsize=8)
    axes.barh(middle, 0.175, 0.8 + 0.12 * len(direct), left=0.82, color=INK)
    axes.text(0.9075, middle, OUTCOME, color="white", ha="center", va="center", fontsize=8)
    for _, path in between.iterrows():
        start, end = row_of[path["source"]], row_of[path["target"]]
        arrow((0, start), (0, end), colour_of(path), connectionstyle=f"bar,fraction={0.3 / (end - start)}")
        axes.text(-0.06, (start + end) / 2, show(path["coefficient"], "+.2f"), rotation=90, va="center", ha="right")
    for place, path in enumerate(found.itertuples()):
        source, moderator = (row_of[name] for name in path.source.split("*"))
        across, leaves = bend - 0.01 - 0.02 * (place % 4), moderator + 0.25
        axes.plot([edge, across], [leaves, leaves], color=AMBER, linestyle="--", linewidth=1.2)
        arrow((across, leaves), (across, source), AMBER, linestyle="--", linewidth=1.2, shrinkA=0)
    yield "Paths to severity", figure

    products = paths[paths["interaction"]]
    sources, moderators = zip(*products["source"].str.split("*"), strict=True)
    rows, columns = list(dict.fromkeys(sources)), list(dict.fromkeys(moderators))
    figure, axes = panel(1.2 + 0.45 * len(rows))
    for source, moderator, path in zip(sources, moderators, products.itertuples(), strict=True):
        x, y = columns.index(moderator), rows.index(source)
        axes.barh(y, 0.94, 0.9, left=x - 0.47, color=AMBER if path.moderates else "#f3f7fb")
        axes.text(x, y, show(path.coefficient, "+.3f"), ha="center", va="center", fontsize=min(9, 40 / len(columns)))
    name_rows(axes, [label(name) for name in rows])
    axes.set_xticks(range(len(columns)), [shortened(label(name), 14) for name in columns], rotation=30, ha="right")
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)
    yield "Paths from the interactions", figure


def simple_slopes(slopes: pd.DataFrame) -> Iterator[Panel]:
    ordered = slopes.astype({"interaction_p": float}).sort_values(["linear", "interaction_p"], ascending=[False, True])
    pairs = list(ordered.groupby(["source", "moderator"], sort=False))
    shown = pairs[: max(_SLOPE_PANELS, sum(own["linear"].any() for _, own in pairs))]
    reach = 1.15 * max((own["offset"].abs() + own["slope"].abs()).max() for _, own in shown)
    for (source, moderator), own in shown:
        figure, axes = panel(2.6)
        ends = np.array([-1, 1])
        for line, colour, name in zip(
            own.sort_values("at").itertuples(), (BLUE, GREY, RED), ("low", "mean", "high"), strict=True
        ):
            axes.plot(ends, line.offset + line.slope * ends, color=colour, label=name)
        axes.set_xticks([-1, 0, 1], ["low", "mean", "high"])
        axes.set(xlabel=shortened(label(source), 40), ylabel="severity, in SDs", ylim=(-reach, reach))
        axes.grid(axis="y")
        figure.legend(title=shortened(label(moderator), 14), loc="outside right center")
        yield _titled(source, moderator, own["linear"].any(), "linear moderation"), figure


def _titled(source: str, moderator: str, found: bool, kind: str = "moderation") -> str:
    return f"{sentence(label(source))} by {label(moderator)}: {f'{kind} found' if found else f'no {kind} shown'}"


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, score: np.ndarray, size: float) -> None:
    """A few shades, each drawn at once, keep the page small."""
    shade = ((score + _REACH) / (2 * _REACH) * _SHADES.N).astype(int).clip(0, _SHADES.N - 1)
    for each in sorted(set(shade), key=lambda each: abs(each - _SHADES.N // 2)):
        axes.plot(x[shade == each], y[shade == each], "o", color=_SHADES(each), markersize=size, markeredgewidth=0)


def _key(axes: Axes, name: str) -> None:
    bar = axes.figure.colorbar(ScalarMappable(Normalize(-1, 1), _SHADES), ax=axes, aspect=30, ticks=[-1, 1])
    bar.ax.set_yticklabels(["low", "high"])
    bar.set_label(shortened(name, 30), labelpad=-16)
    bar.ax.spines[:].set_visible(False)


def _swarm(values: np.ndarray) -> np.ndarray:
    """Offsets that stack close values on both sides of their row."""
    place = pd.Series(values).groupby(np.round(values * 40)).cumcount().to_numpy()
    return 0.4 * np.ceil(place / 2) * (-1) ** place / max(place.max() / 2, 8)


def shap_summary(values: pd.DataFrame) -> Iterator[Panel]:
    columns = list(values.groupby("column", sort=False))
    figure, axes = panel(0.8 + 0.36 * len(columns))
    reach = values["shap"].abs().max() or 1
    for row, (_, own) in enumerate(columns):
        shap = own["shap"].to_numpy()
        _dots(axes, shap, row + _swarm(shap / reach), own["score"].to_numpy(), 2.2)
    name_rows(axes, [term(name) for name, _ in columns])
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_xlabel("SHAP value, in log odds")
    _key(axes, "score")
    yield "What moves the predictions most", figure
    for name, own in columns[:_DEPENDENCE_PANELS]:
        figure, axes = panel(2.6)
        axes.plot(own["score"], own["shap"], "o", color=BLUE, markersize=3, markeredgewidth=0, alpha=0.6)
        axes.set(xlabel="score, in SDs", ylabel="SHAP value")
        axes.grid()
        yield f"Dependence on {term(name)}", figure


def shap_interactions(values: pd.DataFrame) -> Iterator[Panel]:
    reach = 1.1 * values["shap"].abs().max() or 1
    for (construct, moderator), own in values.groupby(["construct", "moderator"], sort=False):
        figure, axes = panel(2.6)
        _dots(axes, own["moderator_score"].to_numpy(), own["shap"].to_numpy(), own["construct_score"].to_numpy(), 3.5)
        axes.set(xlabel=f"{shortened(label(moderator), 30)}, in SDs", ylabel="joint SHAP value", ylim=(-reach, reach))
        axes.grid()
        _key(axes, label(construct))
        yield _titled(construct, moderator, own["found"].any()), figure
