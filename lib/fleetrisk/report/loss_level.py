"""The sections of a `loss_level` study."""

from fleetrisk.report import figures
from fleetrisk.report.layout import Chart, Section, Table
from fleetrisk.report.words import label

SECTIONS = (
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
)
