"""The sections that every study with a leaderboard has."""

from typing import Any

from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import title_of
from fleetrisk.report import figures
from fleetrisk.report.layout import Chart, Section, Table, Tables

_MODEL: dict[str, Any] = {"model": title_of}
_NAMED = _MODEL | {"treatment": treatment_title}
_SCORES = dict.fromkeys(("log_loss", "gain", "rps", "auc", "accuracy", "g_mean", "macro_f1"), ".3f")


def _leaderboard_lead(tables: Tables) -> str:
    version = tables["about"][0]["model_version"]
    return (f"The study behind model {version}. " if version else "") + (
        "Every score comes from rows that the model "
        "had not seen, and the small figures are 95% intervals. Log loss and the ranked probability score (RPS) are "
        "better when lower, the rest when higher. Gain is the guess's log loss less the model's. A balanced model is "
        "selected only if it leads the best unbalanced one by more than chance."
    )


SECTIONS = (
    Section(
        "Leaderboard",
        _leaderboard_lead,
        (
            Table("leaderboard", "", {"model": title_of, "treatment": treatment_title, **_SCORES}),
            Table(
                "leaderboard",
                "More scores, and each model against the best",
                _NAMED
                | {"behind_best": ".4f", "as_good_as_best": ""}
                | dict.fromkeys(("weighted_f1", "macro_precision", "specificity", "calibration_error"), ".3f"),
                "Behind best is in log loss, compared row by row. As good means that its interval reaches 0.",
                folded=True,
            ),
            Table(
                "per_level",
                "Scores for each level",
                _NAMED | {"level": ""} | dict.fromkeys(("recall", "precision", "specificity", "f1", "auc"), ".3f"),
                folded=True,
            ),
            Table(
                "selection",
                "The selected model, allowing for its selection",
                _MODEL
                | {"beats_guess": "", "gain": ".3f", "log_loss": ".3f", "optimism": ".4f"}
                | dict.fromkeys(("rps", "auc", "accuracy", "g_mean", "macro_f1"), ".3f"),
                "The best of several models looks a little better than it is. That optimism is taken off here.",
            ),
            Table(
                "failed_models", "Models that failed", {"model": title_of, "treatment": treatment_title, "reason": ""}
            ),
        ),
    ),
    Section(
        "Calibration and labels",
        "Whether the selected model's probabilities mean what they say, and what its labels get right.",
        (
            Chart("calibration", figures.calibration, "Points on the diagonal are probabilities that came true."),
            Chart(
                "confusion",
                figures.confusion,
                "By default labels are tuned for G-mean, which gives up accuracy to find rare levels.",
            ),
        ),
    ),
)
