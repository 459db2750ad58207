"""The sections on frequency and expected loss, on the fleet's scores, and on the model in use."""

from fleetrisk.models.catalogue import GUESS, title_of
from fleetrisk.registry.results import Records
from fleetrisk.report import figures, pricing_figures
from fleetrisk.report.layout import Chart, Section, Table, Tables
from fleetrisk.report.words import heading, label

_MONEY = ",.0f"
_MODELS = {"glm": "Poisson GLM", "lightgbm": "LightGBM", "fleet_rate": "the fleet's rate"}


def _frequency_title(model: str) -> str:
    name, *rest = model.split(" ", 1)
    return " ".join([_MODELS.get(name, name), *rest])


def _filled(records: Records) -> Records:
    """Without the columns that no row fills, such as changes on a first run."""
    kept = [name for name in records[0] if any(record[name] is not None for record in records)]
    return [{name: record[name] for name in kept} for record in records]


def _scores_lead(tables: Tables) -> str:
    [model] = tables["scoring_model"]
    text = f"Scored as of {model['as_of']} by model {model['model_version']}"
    if model.get("frequency"):
        text += (
            f" (frequency: {_frequency_title(model['frequency'])}; severity: {title_of(model['model'])}). Expected "
            "loss and claim rate are for a year. A reason says how far it moves the expected loss from what it would "
            "be with the fleet's average in its place."
        )
    else:
        text += (
            f" ({title_of(model['model'])}). The chances say how costly a crash would be if the vehicle had one, not "
            "how likely a crash is. Reasons are for the chance of major."
        )
    if model["model_version"] != tables["about"][0]["model_version"]:
        text += " This is not the model that the leaderboard describes."
    if model["model"] == GUESS:
        return f"{text} Severity is the class shares, alike for all."
    return text if model["beats_guess"] else f"{text} It is not shown to beat a guess, so this order may be chance."


def _costs_lead(tables: Tables) -> str:
    costs, months = tables["level_costs"][0], tables["actual_against_expected"]
    tested = " to ".join(dict.fromkeys((months[0]["month"], months[-1]["month"])))
    return (
        "Expected loss is claims a year, times the chance of each level, times its mean cost. Each claim is capped at "
        f"{costs['cap']:,.0f}, and the excess spread as a load of {costs['load'] - 1:.1%}. Every test here is on "
        f"{tested}, by models fitted on other vehicles' earlier months."
    )


_VEHICLE = {
    "rank": "",
    "vehicle_id": "",
    "expected_loss": _MONEY,
    "claim_rate": ",.2f",
    "p_major": ".1%",
    "rank_change": "+,d",
}
SECTIONS = (
    Section(
        "Riskiest vehicles",
        _scores_lead,
        (
            Table("riskiest_vehicles", "", _VEHICLE, arrange=_filled, beneath="reasons"),
            Table(
                "rising_vehicles",
                "Largest rises in rank since the last run",
                _VEHICLE,
                folded=True,
                arrange=_filled,
                beneath="reasons",
            ),
            Chart("loss_distribution", pricing_figures.loss_distribution),
            Chart("score_distribution", figures.score_distribution),
            Table(
                "scores_by_feed",
                "Do scores depend on the feed?",
                {"measure": heading, "band": "", "vehicles": "", "mean_p_major": ".1%", "mean_loss": _MONEY},
                "Sparse feeds lose distance and speeding, so a trend here may be the receiver's doing.",
                narrow=True,
                arrange=_filled,
            ),
            Table(
                "feed_correlations",
                "Rank against the feed",
                {"measure": heading, "vehicles": "", "rank_correlation": ".2f"},
                "A dash means that the measure, or the score, is the same for every vehicle.",
                narrow=True,
            ),
            Table("score_statuses", "Vehicles by status", {"status": label, "vehicles": ""}, narrow=True),
            Table(
                "drift",
                "Drift from the fleet in training",
                {
                    "feature": label,
                    "psi": ".3f",
                    "drifted": "",
                    "mean_then": "",
                    "mean_now": "",
                    "missing_then": ".0%",
                    "missing_now": ".0%",
                },
                "PSI is the population stability index. Drift is an index over 0.25, and beyond chance.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Expected loss",
        _costs_lead,
        (
            Table(
                "loss_leaderboard",
                "Losses, out of time",
                {
                    "model": "",
                    "gini": ".3f",
                    "gini_behind": ".3f",
                    "top_fifth_lift": ".2f",
                    "actual_to_expected": ".2f",
                },
                "A Gini of 0 orders vehicles no better than chance. Intervals are 95%, from resampling vehicles.",
            ),
            Chart("loss_lift", pricing_figures.loss_lift, "Losses are capped, with the excess spread."),
            Table(
                "frequency_leaderboard",
                "Claim frequency, out of time",
                {
                    "model": _frequency_title,
                    "gini": ".3f",
                    "gain": ".1%",
                    "deviance": ",.3f",
                    "actual_to_expected": ".2f",
                },
                "Gain is the share of the Poisson deviance of the fleet's rate that a model removes.",
            ),
            Chart("claim_lift", pricing_figures.claim_lift),
            Chart(
                "frequency_effects",
                pricing_figures.frequency_effects,
                "In the Poisson GLM, per standard deviation. Grey terms are picked in under half of the resamples.",
            ),
            Table(
                "telematics_gain",
                "What telematics adds to the Gini",
                {"target": "", **dict.fromkeys(("with_telematics", "attributes_alone", "gini_added"), ".3f")},
                narrow=True,
            ),
            Table(
                "level_costs",
                "Cost of a claim",
                {"level": "", "claims": _MONEY, "over_cap": _MONEY, "mean": _MONEY, "cost": _MONEY},
                narrow=True,
            ),
            Table(
                "actual_against_expected",
                "Month by month",
                {"month": "", "years": ",.1f", "claims": "", "expected_claims": ",.1f"}
                | dict.fromkeys(("incurred", "capped_and_spread", "expected_loss"), _MONEY),
                folded=True,
            ),
            Table(
                "frequency_effects",
                "Effects on the claim rate",
                {
                    "term": label,
                    "rate_ratio": ".2f",
                    "standard_deviation": "",
                    "selection_share": ".0%",
                    "also_stands_for": lambda terms: label(terms.replace("_ratio", "")),
                },
                "The share is of resamples of vehicles that pick the term, or one that it stands for.",
                folded=True,
            ),
            Table(
                "exposure",
                "Exposure",
                {"months": "", "vehicle_months": "", "years": ",.1f", "claims": "", "claim_rate": ""},
                folded=True,
            ),
            Table("pricing_claims", "Which claims count", folded=True),
        ),
    ),
    Section(
        "Model in use",
        "A new model takes over only if its recipe is no worse than the current one's, on the same forward folds.",
        (
            Table("promotions", "Promotions and rollbacks", {"version": "", "when": "", "by": "", "reason": ""}),
            Table(
                "promotion",
                "The newest recipe against the one then in use",
                {"part": "", "measure": "", "claims": "", "in_use": ".4f", "new": ".4f", "no_worse": ""},
                "Lower is better.",
            ),
        ),
    ),
)
