"""The report's sections, in order. A new kind of study adds its own here; a table that none names is shown plainly."""

from fleetrisk.models.catalogue import title_of
from fleetrisk.report import classifiers, factors, figures, hierarchical, leaderboard, loss_level
from fleetrisk.report.fleet import QUANTILES
from fleetrisk.report.layout import Chart, Section, Table, Tables
from fleetrisk.report.words import label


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
    *leaderboard.SECTIONS,
    *classifiers.SECTIONS,
    *loss_level.SECTIONS,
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
