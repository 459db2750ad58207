"""The sections of a `loss_level` study."""

from collections.abc import Callable, Sequence
from typing import Any

from fleetrisk.registry.results import Records
from fleetrisk.report import figures
from fleetrisk.report import loss_level_figures as own
from fleetrisk.report.layout import Chart, Section, Table, Tables, of_kind
from fleetrisk.report.words import label, show, theirs

_QUALITY = ("wasserstein", "ccf", "ccf_real", "lrel", "correlation_error", "detection_auc", "nearest_ratio")


def _spread_out(keys: Sequence[str], across: str, cell: Callable[[dict[str, Any]], Any]) -> Callable[..., Records]:
    """A column for each value of `across`."""

    def arrange(records: Records) -> Records:
        rows: dict[tuple[Any, ...], dict[str, Any]] = {}
        for record in records:
            row = rows.setdefault(tuple(record[key] for key in keys), {key: record[key] for key in keys})
            row["overall" if record[across] is None else theirs(record[across])] = cell(record)
        return [row | {"term": label(row["term"])} if "term" in row else row for row in rows.values()]

    return arrange


def _accuracy(record: dict[str, Any]) -> tuple[str, str]:
    middle, low, high = (show(record[f"accuracy{end}"], ".0%") for end in ("", "_low", "_high"))
    return middle, f"{low} to {high}"


def _with_p(record: dict[str, Any]) -> tuple[str, str]:
    return show(record["estimate"], "+.3f"), f"p {show(record['p_value'], 'p')}"


def _coefficients(records: Records) -> Records:
    def cell(record: dict[str, Any]) -> tuple[str, str]:
        error = f"{show(record['std_error'], '.3f')}, " if record["std_error"] is not None else ""
        tested = "" if record["p_value"] is None else f"{error}p {show(record['p_value'], 'p')}"
        return show(record["estimate"], ".3f"), tested

    named = [
        record
        | {"model": record["form"] + ("" if record["terms"] == "all" else ", reduced")}
        | ({"term": "threshold"} if record["kind"] == "threshold" else {})
        | ({"term": "SD between states"} if record["kind"] == "group_sd" else {})
        for record in records
    ]
    columns = {theirs(record["model"]): None for record in named}
    return [{"term": None, "cut": None} | columns | row for row in _spread_out(("term", "cut"), "model", cell)(named)]


def _wgan_lead(tables: Tables) -> str:
    [budget] = tables["wgan_budget"]
    search = "were not searched" if budget["trials"] == 1 else f"had {budget['trials']} trials each"
    return (
        f"One generator for each fold and level, {budget['generators']} in all, trained for at most "
        f"{budget['max_steps']:,} steps; their settings {search}. Each fold takes the sample size that does best on "
        "its own hold-out. Synthetic rows are never tested on, and enter no error or p-value."
    )


SECTIONS = of_kind(
    "loss_level",
    Section(
        "Effects",
        "From a generalized ordered logit on the real rows, without a penalty, on terms that are not collinear. An "
        "odds ratio above 1 goes with higher levels: per standard deviation of a number, or for a category against its "
        "reference. A term also stands for those left out as collinear with it. Effects are associations, not causes.",
        (
            Chart(
                "effects",
                figures.effects,
                "Bars are 95% intervals. Coloured terms survive the allowance for multiple tests.",
            ),
            Chart(
                "main_factors",
                own.main_factors,
                "Circles are the shares observed in each fifth of the factor. Lines hold the other terms as they are.",
            ),
            Table(
                "effects",
                "Every effect, with its VIF",
                {
                    "term": label,
                    "cut": "",
                    "against": label,
                    "standard_deviation": "",
                    "odds_ratio": ".2f",
                    "estimate": ".3f",
                    "std_error": ".3f",
                    "p_value": "p",
                    "q_value": "p",
                    "selection_frequency": ".0%",
                    "vif": ".1f",
                    "also_stands_for": lambda terms: label(terms.replace("_ratio", "")),
                },
                "q is the false discovery rate at which a term would count as found. The selection frequency is the "
                "share of resamples in which it is significant.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Marginal effects",
        "How the chance of each level changes, on average, with a standard deviation more of a number or with a "
        "category. The changes sum to 0 over the levels. They are given for the significant terms, or else the "
        "clearest, from the fit on all terms.",
        (
            Chart("marginal_effects", own.marginal_effects, "Lines are 95% intervals. Grey bars are not significant."),
            Chart("marginal_effects", own.contributions, "The sizes of those changes, stacked."),
            Table(
                "marginal_effects",
                "For each state and level",
                folded=True,
                arrange=_spread_out(("term", "level"), "state", _with_p),
            ),
        ),
    ),
    Section(
        "States",
        "By default, what the vehicle was doing when it crashed. All states share their slopes, so their marginal "
        "effects differ only because their crashes start from different chances.",
        (
            Chart("state_flows", own.sankey),
            Table(
                "state_effects",
                "Each state's random intercept",
                {"state": label, "rows": "", "estimate": ".2f", "ci_low": ".2f", "ci_high": ".2f"},
                "Positive means higher levels. Rare states are drawn towards 0.",
                narrow=True,
            ),
            Table(
                "state_variance",
                "Spread between the states",
                {"states": "", "variance": ".2f", "sd": ".2f", "p_value": "p"},
                "With a profile-likelihood interval.",
                narrow=True,
            ),
            Chart("marginal_effects", own.against_reference, "Each state's marginal effect, less the reference's."),
        ),
    ),
    Section(
        "Forms of the logit",
        "The states left out, as terms, and as a random intercept; each on all terms, and reduced to the significant "
        "ones. Every fold chooses its terms anew, and labels are tuned for G-mean. A reduced form's AIC and BIC do not "
        "allow for its reduction; its scores on unseen rows do.",
        (
            Table(
                "forms",
                "",
                {"form": "", "terms": "", "parameters": "", "aic": ",.1f", "bic": ",.1f", "log_loss": ".3f"}
                | {"accuracy": ".1%", "g_mean": ".3f", "as_good_as_best": ""},
            ),
            Table(
                "form_accuracy", "Accuracy for each level", arrange=_spread_out(("form", "terms"), "level", _accuracy)
            ),
            Table(
                "coefficients",
                "Coefficients",
                note="With standard errors and p-values, which would mislead after the reduction.",
                folded=True,
                arrange=_coefficients,
            ),
            Table(
                "parallel_test",
                "Are the slopes the same at every cut?",
                {"feature": label, "statistic": ".1f", "df": "", "p_value": "p", "departs": "", "freed": ""},
                "Brant's test. A feature departs when it passes Holm's bound at 5%.",
                folded=True,
            ),
            Chart("residual_quantiles", own.residuals, "Points on the diagonal are residuals as the model expects."),
            Table(
                "residual_checks",
                "Residual checks",
                {"check": label, "statistic": ".3f", "low": ".3f", "high": ".3f", "p_value": "p"},
                "Low and high hold 95% of simulations. On the rows of the fit these checks are lenient.",
                narrow=True,
            ),
            Table(
                "level_frequencies",
                "Level shares against simulated ones",
                {"level": ""} | dict.fromkeys(("observed", "expected", "low", "high"), ".1%"),
                narrow=True,
            ),
        ),
    ),
    Section(
        "Collinearity",
        "Terms go one at a time until no variance inflation factor (VIF) exceeds the limit, and then until the rows "
        "can support the rest. The target has no say in that.",
        (
            Chart("vif_path", own.vif_path, "While a family of ratios sums to 1, the VIF is infinite, and not drawn."),
            Table(
                "vif_path",
                "Every step",
                {
                    "step": "",
                    "dropped": label,
                    "reason": "",
                    "vif": ",.1f",
                    "terms": "",
                    "highest_vif": ",.1f",
                    "cumulative_importance": ".0%",
                    "importance_left": ".0%",
                },
                "Cumulative importance is the kept features' share when LightGBM is refitted on the features left.",
                folded=True,
            ),
            Table(
                "omitted_terms",
                "Terms left out",
                {
                    "term": label,
                    "reason": "",
                    "vif": ",.1f",
                    "closest_term": label,
                    "correlation": ".2f",
                    "estimate": ".3f",
                    "ci_low": ".3f",
                    "ci_high": ".3f",
                    "p_value": "p",
                },
                "The estimate is the term's own, in its closest term's place. The data cannot tell the two apart.",
                folded=True,
            ),
            Table(
                "feature_importance",
                "Importance to LightGBM",
                {"feature": label, "importance": ".1%", "kept": "", "has_stand_in": "", "importance_among_kept": ".1%"},
                folded=True,
            ),
        ),
    ),
    Section(
        "WGAN",
        _wgan_lead,
        (
            Chart(
                "sample_sizes",
                own.sample_sizes,
                "By LightGBM's own labels. The optimistic protocol balances first, and so tests on synthetic rows.",
            ),
            Table(
                "sample_sizes",
                "Every sample size",
                {"size": "g", "rows": "", "synthetic_rows": "", "accuracy": ".1%", "optimistic_accuracy": ".1%"}
                | {"g_mean": ".3f", "log_loss": ".3f", "chosen_in_folds": ""},
                "Size is the rows at each level, in multiples of the commonest level's.",
                folded=True,
                arrange=lambda records: [record for record in records if record["level"] is None],
            ),
            Chart("wgan_history", own.wgan_history, "A line for each generator."),
            Table(
                "wgan_quality",
                "Quality of each generator",
                {"fold": "", "level": "", "real_rows": "", "steps": ""} | dict.fromkeys(_QUALITY, ".3f"),
                "A dash for the fold means all rows. Lrel compares feature means in their own units. A detection AUC "
                "near 0.5 is good. A nearest ratio near 1 is good, and near 0 means copies.",
                folded=True,
            ),
            Table("wgan_trials", "Settings tried", folded=True),
        ),
    ),
)
