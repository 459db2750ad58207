"""The sections of the `moderation` study."""

from typing import Any

from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import title_of
from fleetrisk.registry.results import Records
from fleetrisk.report import moderation_figures as figures
from fleetrisk.report.layout import Chart, Section, Table
from fleetrisk.report.moderation_figures import term
from fleetrisk.report.words import heading, label, show, theirs

_NAMED: dict[str, Any] = {"model": title_of, "treatment": treatment_title}
_ENDS: dict[str, Any] = {"source": term, "target": label}
_AVERAGES = [f"{kind}_{score}" for kind in ("macro", "weighted") for score in ("precision", "recall", "f1")]


def _with_interval(name: str, records: Records) -> Records:
    return [row | {f"{name}_low": row["ci_low"], f"{name}_high": row["ci_high"]} for row in records]


def _verdicts(records: Records) -> Records:
    def clearest(row: dict[str, Any]) -> tuple[bool, float]:
        return not (row["linear"] or row["non_linear"]), 1 if row["p_value"] is None else row["p_value"]

    return [
        row
        | {
            "interaction": term(f"{row['construct']}*{row['moderator']}"),
            "non-linear": row["non_linear"],
            "SHAP's adjusted p": row["shap_p_adjusted"],
        }
        for row in _with_interval("coefficient", sorted(records, key=clearest))
    ]


def _square(records: Records) -> Records:
    return [
        {theirs(name): label(cell) if isinstance(cell, str) else (show(cell, ".2f"), "") for name, cell in row.items()}
        for row in records
    ]


def _ranking(records: Records) -> Records:
    """What names a row is shown as it is, unrounded."""

    def cell(name: str, value: Any) -> Any:
        if name in ("chance", "chance_from_exposure"):
            return show(value, ".0%"), ""
        return (str(value).removesuffix(".0"), "") if type(value) in (int, float) else value

    return [{theirs(name): cell(name, value) for name, value in row.items()} for row in records]


FIRST = (
    Section(
        "Moderation",
        "Whether a moderator changes another construct's link with severity. The path model looks for a straight-line "
        "change, and SHAP for any other. Both tests allow for the number of pairs, and for rows that share a region.",
        (
            Table(
                "moderations",
                "",
                {"interaction": "", "linear": "", "non-linear": "", "coefficient": "+.3f", "p_value": "p"}
                | {"p_adjusted": "p", "p_log_odds": "p", "mean_abs_shap": ".3f", "SHAP's adjusted p": "p"},
                "Each stage may spend half of alpha, so by default a yes needs an adjusted p under 0.025. A linear one "
                "must also hold on log odds, with effects free to bend.",
                arrange=_verdicts,
            ),
            Chart(
                "simple_slopes",
                figures.simple_slopes,
                "The clearest pairs. Low and high are one standard deviation from the mean.",
            ),
            Table(
                "simple_slopes",
                "Every simple slope",
                {"source": label, "moderator": label, "at": "+.0f", "slope": "+.3f", "p_value": "p"},
                "At the moderator's mean, and one standard deviation to each side.",
                folded=True,
                arrange=lambda records: _with_interval("slope", records),
            ),
        ),
    ),
    Section(
        "Path model",
        "Each construct is a weighted sum of its indicators, and its loadings say which way it points. A "
        "coefficient is the change in severity when a construct rises by one, both in standard deviations.",
        (
            Chart(
                "paths",
                figures.path_diagram,
                "Red and blue paths have an adjusted p under 0.05. Amber marks a linear moderation that was found.",
            ),
            Table(
                "paths",
                "Paths",
                _ENDS
                | {"coefficient": "+.3f", "p_value": "p", "p_adjusted": "p"}
                | {"f2": ".4f", "effect_size": "", "vif": ".2f"},
                arrange=lambda records: _with_interval("coefficient", [r for r in records if not r["interaction"]]),
            ),
            Table(
                "paths",
                "Sizes of the interactions",
                {"source": term, "coefficient": "+.3f", "f2": ".4f", "effect_size": "", "vif": ".2f"},
                "A size is no evidence: the tests are under Moderation.",
                folded=True,
                arrange=lambda records: _with_interval("coefficient", [r for r in records if r["interaction"]]),
            ),
            Table(
                "indirect_effects",
                "Direct, indirect and total effects",
                _ENDS | {"effect": "", "estimate": "+.3f", "p_value": "p"},
                folded=True,
                arrange=lambda records: _with_interval("estimate", records),
            ),
            Table(
                "explained_variance",
                "Variance explained",
                {"construct": label, "r2": ".3f", "adjusted_r2": ".3f", "strength": ""},
                narrow=True,
            ),
            Table(
                "reliability",
                "Constructs of several indicators",
                {"construct": label} | dict.fromkeys(("alpha", "rho_a", "rho_c", "ave"), ".2f"),
                narrow=True,
            ),
            Table(
                "validity",
                "Validity checks, failures first",
                {"criterion": heading, "construct": label, "subject": term, "value": ".3f", "rule": "", "passed": ""},
                folded=True,
                arrange=lambda records: sorted(records, key=lambda row: row["passed"]),
            ),
            Table(
                "loadings",
                "Loadings and weights",
                {"construct": label, "indicator": label, "mode": "", "loading": ".3f", "weight": ".3f", "vif": ".2f"},
                folded=True,
            ),
            Table(
                "fornell_larcker",
                "Fornell-Larcker table",
                note="The root of each construct's AVE, on the diagonal, should exceed its correlations.",
                folded=True,
                arrange=_square,
            ),
            Table(
                "indicator_summary",
                "Descriptives",
                {"construct": label, "indicator": label}
                | dict.fromkeys(("mean", "sd", "minimum", "maximum"), "")
                | {"missing": ".1%"},
            ),
        ),
    ),
)

LAST = (
    Section(
        "Model comparison",
        "What the latent scores add, and each model's labels.",
        (
            Table(
                "inputs",
                "The best model on each set of inputs",
                {"inputs": "", **_NAMED, "log_loss": ".4f", "auc": ".3f", "macro_f1": ".3f", "lead": "+.4f"},
                "Lead is how much lower the latent scores' log loss is. They beat a rival if its interval is above 0.",
            ),
            *(
                Table(
                    "averages",
                    title,
                    _NAMED | dict.fromkeys(_AVERAGES, ".2f") | {"only_predicts": ""},
                    folded=kind == "used",
                    arrange=lambda records, kind=kind: [row for row in records if row["labels"] == kind],  # type: ignore[misc]
                )
                for kind, title in (
                    ("own", "By each model's own first choice"),
                    ("used", "By the labels that are used"),
                )
            ),
        ),
    ),
    Section(
        "SHAP",
        "How far each column moves the selected model's log odds, for rows that it had not seen. A model also learns "
        "patterns that are chance, so a high place here is no evidence of moderation: the test under Moderation is.",
        (
            Chart("shap_values", figures.shap_summary, "A dot is one row of a random sample."),
            Chart(
                "shap_interactions",
                figures.shap_interactions,
                "What the two add together, beyond what each adds alone. A chance pattern can look like a real one.",
            ),
            Table("shap_importance", "Every column", {"column": term, "mean_abs_shap": ".4f"}, folded=True),
        ),
    ),
    Section(
        "Where to look first",
        "Ranked by the chance of the highest level, from models that had not seen the row. Where exposure alone gives "
        "about the same chance, exposure is why the row ranks high.",
        (Table("ranked", "", arrange=_ranking),),
    ),
)
