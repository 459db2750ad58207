"""The report's sections, in order. A new kind of study adds its own here; a table that none names is shown plainly."""

from typing import Any

from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import title_of
from fleetrisk.report import classifiers, factors, figures, hierarchical
from fleetrisk.report.fleet import QUANTILES
from fleetrisk.report.layout import Chart, Section, Table, Tables
from fleetrisk.report.words import label

_NAMED: dict[str, Any] = {"model": title_of, "treatment": treatment_title}
_SCORES = dict.fromkeys(("log_loss", "gain", "rps", "auc", "accuracy", "g_mean", "macro_f1"), ".3f")


def _leaderboard_lead(tables: Tables) -> str:
    return (
        f"The study behind model {tables['about'][0]['model_version']}. Every score comes from rows that the model "
        "had not seen, and the small figures are 95% intervals. Log loss and the ranked probability score (RPS) are "
        "better when lower, the rest when higher. Gain is the guess's log loss less the model's."
    )


def _scores_lead(tables: Tables) -> str:
    [model] = tables["scoring_model"]
    text = (
        f"Scored as of {model['as_of']} by model {model['model_version']} ({title_of(model['model'])}). The chances "
        "say how costly a crash would be if the vehicle had one, not how likely a crash is."
    )
    if model["model_version"] != tables["about"][0]["model_version"]:
        text += " This is not the model that the leaderboard describes."
    return text if model["beats_guess"] else f"{text} It is not shown to beat a guess, so this order may be chance."


SECTIONS = (
    *hierarchical.SECTIONS,
    *factors.SECTIONS,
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
                {"model": title_of, "beats_guess": "", "gain": ".3f", "log_loss": ".3f", "optimism": ".4f"},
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
    *classifiers.SECTIONS,
    Section(
        "Effects",
        "From an ordered logit without a penalty, on terms that are not collinear. An odds ratio above 1 goes with "
        "higher levels: per standard deviation of a number, or for a category against its reference. "
        "A term also stands for those left out as collinear with it. Effects are associations, not causes.",
        (
            Chart(
                "effects",
                figures.effects,
                "Bars are 95% intervals. Coloured terms survive the allowance for multiple tests.",
            ),
            Table(
                "effects",
                "Every effect",
                {
                    "term": label,
                    "against": label,
                    "standard_deviation": "",
                    "odds_ratio": ".2f",
                    "estimate": ".3f",
                    "std_error": ".3f",
                    "p_value": "p",
                    "q_value": "p",
                    "vif": ".1f",
                    "also_stands_for": lambda terms: label(terms.replace("_ratio", "")),
                },
                "q is the false discovery rate at which a term would count as found.",
                folded=True,
            ),
            Table(
                "omitted_terms",
                "Terms left out",
                {"term": label, "reason": "", "vif": ",.1f", "closest_term": label, "correlation": ".2f"},
                "A collinear term's effect, if it has one, shows in its closest term.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Riskiest vehicles",
        _scores_lead,
        (
            Table(
                "riskiest_vehicles",
                "",
                {
                    "vehicle_id": "",
                    **dict.fromkeys(("p_major", "p_general", "p_minor"), ".1%"),
                    "km": ",.0f",
                    "trips": ",.0f",
                    "ping_interval_s": "{:,.0f} s".format,
                    "unobserved_share": ".1%",
                },
            ),
            Chart("score_distribution", figures.score_distribution),
            Table(
                "scores_by_feed",
                "Do scores depend on the feed?",
                {"measure": label, "band": "", "vehicles": "", "mean_p_major": ".1%"},
                "Sparse feeds lose distance and speeding, so a trend here may be the receiver's doing.",
                narrow=True,
            ),
            Table(
                "feed_correlations",
                "Chance of major against the feed",
                {"measure": label, "vehicles": "", "rank_correlation": ".2f"},
                "A dash means that the measure, or the score, is the same for every vehicle.",
                narrow=True,
            ),
            Table("score_statuses", "Vehicles by status", {"status": label, "vehicles": ""}, narrow=True),
        ),
    ),
    Section(
        "Driving ratios",
        "The spread over vehicle-years. A dot is the median, a bar the middle half, and a line runs from 5% to 95%.",
        (
            Chart("ratio_distributions", figures.ratio_distributions),
            Table(
                "ratio_distributions",
                "Every ratio",
                {"ratio": label, "vehicle_years": "", **dict.fromkeys(QUANTILES, ".3f")},
                folded=True,
            ),
        ),
    ),
    Section(
        "Data quality",
        "What was read, what was left out, and why.",
        (
            Table("ping_counts", "Pings", narrow=True),
            Table("driving", "Driving", narrow=True),
            Table("claim_funnel", "Claims", narrow=True),
            Table("joins", "Joins", narrow=True),
            Table("sample", "The study's rows", narrow=True),
            Table("levels", "Levels", {"level": "", "rows": "", "share": ".1%"}, narrow=True),
            Table("null_ratios", "Ratios without their input", {"ratios": label, "needs": ""}),
            Table("features", "What each column is used for", folded=True),
        ),
    ),
)
