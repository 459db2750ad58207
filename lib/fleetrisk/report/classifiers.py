"""The sections and figures of the `classifiers` study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import title_of
from fleetrisk.report.figures import AMBER, BLUE, GREY, INK, RED, TEAL, name_rows, panel, percent
from fleetrisk.report.layout import Chart, Panel, Section, Table
from fleetrisk.report.words import heading, label

_MOST_COLUMNS = 15
_MARKS = ((INK, "o"), (TEAL, "s"), (AMBER, "^"), (RED, "v"), (BLUE, "D"))
_MODEL: dict[str, Any] = {"model": title_of}
_NAMED = _MODEL | {"treatment": treatment_title}


def balancing(table: pd.DataFrame) -> Iterator[Panel]:
    models, treatments = list(table["model"].unique()), table["treatment"].unique()
    if len(treatments) < 2:
        return
    titles = {
        "log_loss": ("Log loss", "lower is better"),
        "raw_g_mean": ("G-mean of the model's own labels", "higher is better"),
        "g_mean": ("G-mean of the labels that are used", "higher is better"),
    }
    for score, (title, direction) in titles.items():
        figure, axes = panel(1.3 + 0.4 * len(models))
        for place, (treatment, (colour, marker)) in enumerate(zip(treatments, _MARKS, strict=False)):
            own = table[table["treatment"] == treatment]
            rows = own["model"].map(models.index) + 0.16 * (place - (len(treatments) - 1) / 2)
            axes.scatter(own[score], rows, s=20, color=colour, marker=marker, label=treatment_title(treatment))
        name_rows(axes, [title_of(model) for model in models])
        axes.set_xlabel(direction)
        axes.locator_params(axis="x", nbins=5)
        if score != "log_loss":
            axes.set_xlim(-0.03, 1.03)
        figure.legend(loc="outside lower center", ncols=2)
        yield title, figure


def audit(table: pd.DataFrame) -> Iterator[Panel]:
    rows, names = np.arange(len(table)), table["model"].map(title_of)
    names = names.mask(names.duplicated(keep=False), names + ", " + table["treatment"].map(treatment_title))
    for score in ("g_mean", "auc"):
        figure, axes = panel(0.9 + 0.32 * len(table))
        honest, optimistic = table[f"honest_{score}"], table[f"optimistic_{score}"]
        axes.hlines(rows, honest, optimistic, colors=GREY, linewidth=1)
        axes.scatter(honest, rows, color=BLUE, s=26, zorder=3, label="honest")
        axes.scatter(optimistic, rows, facecolor="white", edgecolor=RED, s=26, zorder=3, label="optimistic")
        name_rows(axes, list(names))
        axes.set_xlim(min(honest.min(), optimistic.min()) - 0.04, 1.02)
        figure.legend(loc="outside lower center", ncols=2)
        yield heading(score), figure


def importance(table: pd.DataFrame) -> Iterator[Panel]:
    titles = {
        "loss_rise": ("To the selected model", "rise in log loss", BLUE),
        "gain_ratio": ("To a random forest", "share of gain ratio", TEAL),
    }
    for score, (title, unit, colour) in titles.items():
        top = table.nlargest(_MOST_COLUMNS, score)
        figure, axes = panel(0.6 + 0.3 * len(top))
        errors = top["std_error"].astype(float).fillna(0) if score == "loss_rise" else None
        axes.barh(np.arange(len(top)), top[score], 0.65, color=colour, xerr=errors, ecolor=INK)
        name_rows(axes, [label(name) for name in top["feature"]])
        axes.set_xlabel(unit)
        axes.locator_params(axis="x", nbins=4)
        if score == "gain_ratio":
            axes.xaxis.set_major_formatter(percent)
        yield title, figure


SECTIONS = (
    Section(
        "Importance",
        "Which columns the predictions rest on. Columns that say the same share their importance, and all of it is "
        "association, not cause.",
        (
            Chart(
                "importance", importance, "When the column is shuffled among unseen rows. Lines are standard errors."
            ),
            Table(
                "importance",
                "Every column",
                {"feature": label, "loss_rise": ".4f", "std_error": ".4f", "gain_ratio": ".1%", "kept_in_folds": ".0%"},
                "Gain ratio picks each fold's top columns. It favours columns of many values, even useless ones.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Balancing",
        "Balancing changes which label a model puts first. Tuning the labels does that too, without making up rows, so "
        "balancing has to improve on that.",
        (
            Chart("balancing", balancing, "After calibration back to the real class shares."),
            Table(
                "balancing",
                "The figures",
                _NAMED | dict.fromkeys(("log_loss", "raw_g_mean", "g_mean"), ".3f"),
                folded=True,
            ),
        ),
    ),
    Section(
        "Leak audit",
        "Ways in which a study can flatter itself: by testing on rows that are related to those it learnt from, "
        "and by columns that restate the outcome.",
        (
            Chart(
                "leak_audit",
                audit,
                "Optimistic scores balance all rows first and split afterwards. They never select a model.",
            ),
            Table(
                "leak_audit",
                "Honest and optimistic scores",
                _NAMED
                | {
                    f"{side}_{score}": ".3f"
                    for score in ("accuracy", "g_mean", "auc")
                    for side in ("honest", "optimistic")
                },
                "Both sides use the model's own labels. The treatment is that of the honest side.",
                folded=True,
            ),
            Table(
                "calendar_year",
                "Ratios before the claim, and over its calendar year",
                _MODEL
                | {f"{side}_{score}": ".3f" for score in ("log_loss", "auc") for side in ("honest", "optimistic")},
                "The calendar year includes driving after the crash, which a bad crash cuts short. It never enters a "
                "model.",
            ),
            Table(
                "leaks",
                "How much each column gives away by itself",
                {"feature": label, "level": "", "share": ".0%", "leaks": "", "left_out": ""},
                "The share of the uncertainty about one level that the column removes, on unseen rows.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Preparation and search",
        "Each fold screens, imputes and tunes for itself.",
        (
            Table(
                "screening",
                "Screening, on all rows",
                {
                    "feature": label,
                    "kept": "",
                    "reason": "",
                    **dict.fromkeys(("id_ness", "stability", "missing"), ".1%"),
                    "informative_rows": "",
                },
                "ID-ness is the share of values that differ, and stability the share of the commonest.",
                folded=True,
            ),
            Table(
                "tuned_settings",
                "Settings chosen in each fold",
                _NAMED | {"fold": "", "trials": "", "settings": ""},
                folded=True,
            ),
        ),
    ),
)
