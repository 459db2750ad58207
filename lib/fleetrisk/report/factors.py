"""The sections of the `factors` study."""

from math import isclose

from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import title_of
from fleetrisk.report import factors_figures as figures
from fleetrisk.report.factors_figures import by_stratum
from fleetrisk.report.layout import Chart, Section, Table, Tables
from fleetrisk.report.words import label

_SCORES = dict.fromkeys(("auc", "accuracy", "sensitivity", "specificity", "log_loss"), ".3f")
_COUNTS = {"rows": "", "severe": "", "share_severe": ".1%"}


def _sample_lead(tables: Tables) -> str:
    severe = tables["levels"][-1]["level"]
    text = "Each stratum is studied by itself. The leaderboard and the stored model, further down, cover them all."
    if any(not isclose(row["share_severe"], row["severe"] / row["rows"]) for row in tables["strata"]):
        text += " Shares are weighted, and counts are not."
    return text if severe == "severe" else f"{text} Severe stands for the level {severe}."


SECTIONS = (
    Section(
        "Strata",
        _sample_lead,
        (
            Table("strata", "", {"stratum": "", **_COUNTS}),
            Table(
                "categories",
                "Severity by category",
                {"stratum": "", "factor": "", "feature": label, "category": "", **_COUNTS},
                "Numbers are cut into bands for this table only.",
                folded=True,
            ),
            Table(
                "correlations",
                "Correlation screen",
                {"stratum": "", "first": label, "second": label, "cramers_v": ".2f", "drops_second": ""},
                "0 is no association, and 1 is the same information. A dropped column stays out of the group forests.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Rankings",
        "Each method's order of the columns, 1 being the most important. Trust a column that all of them put high.",
        (
            Chart(
                "rankings",
                by_stratum("Ranks", figures.rankings),
                "A dash marks a column that the cut, the pruning or the logit's limit on terms left out.",
            ),
            Table(
                "rankings",
                "The figures behind the ranks",
                {
                    "stratum": "",
                    "feature": label,
                    "factor": "",
                    "forest_gini": ".1%",
                    "forest_permutation": ".3f",
                    "tree_gini": ".1%",
                    "logit_z": ".1f",
                    "svm_loss_rise": ".4f",
                    "mean_rank": ".1f",
                    "stands_out": "",
                },
                "The logit's figure is a column's largest z. The SVM's is the rise in log loss, on unseen rows, "
                "when the column is shuffled. A column stands out where either of the two tells it from chance.",
                folded=True,
            ),
        ),
    ),
    Section(
        "Trees",
        "Read down: each indent splits the rows above it in two. A square ends a branch, red where severe rows are "
        "commoner than in the stratum. The shares are of the rows that grew the tree, so extremes look too extreme.",
        (
            Chart("tree", by_stratum("Tree", figures.tree)),
            Table("rules", "The trees as rules", {"stratum": "", "rule": label, **_COUNTS}, folded=True),
            Chart(
                "pruning",
                by_stratum("Pruning", figures.pruning),
                "The band is one standard error. The tree drawn has the least cross-validated loss among those small "
                "enough to read. Where no split helps, it is the root alone.",
            ),
        ),
    ),
    Section(
        "Odds ratios",
        "From a logit without a penalty, on all columns: per standard deviation of a number, or for a category "
        "against its reference. Above 1, a severe outcome is likelier.",
        (
            Chart(
                "odds_ratios",
                by_stratum("The clearest terms", figures.odds_ratios),
                "Bars are 95% intervals. Coloured terms survive the allowance for multiple tests.",
            ),
            Table(
                "odds_ratios",
                "Every odds ratio",
                {
                    "stratum": "",
                    "term": label,
                    "against": label,
                    "standard_deviation": "",
                    "odds_ratio": ".2f",
                    "estimate": ".3f",
                    "std_error": ".3f",
                    "p_value": "p",
                    "q_value": "p",
                },
                folded=True,
            ),
            Table("logit_omitted", "Terms left out", {"stratum": "", "term": label, "reason": ""}, folded=True),
        ),
    ),
    Section(
        "Forests",
        "A forest is grown on each group of factors. The top columns of each, by Gini importance, go on to a final "
        "mixed forest. Gini favours columns with many values even when they are noise; shuffling a column does not.",
        (
            Chart(
                "group_importance",
                by_stratum("Within each group", figures.importance),
                "Pale bars fall outside the cut.",
            ),
            Chart("mixed_importance", by_stratum("Final mixed forest", figures.importance)),
            Chart(
                "out_of_bag",
                by_stratum("Out-of-bag error", figures.out_of_bag),
                "The mean of the two levels' error rates, so that 50% is chance. It flatters the mixed forest, whose "
                "columns were chosen on these rows; the scores below do not.",
            ),
            Table(
                "group_importance",
                "Importance, and how often the folds agree with the cut",
                {
                    "stratum": "",
                    "factor": "",
                    "feature": label,
                    "gini": ".1%",
                    "permutation": ".3f",
                    "kept": "",
                    "folds_kept": ".0%",
                },
                folded=True,
            ),
        ),
    ),
    Section(
        "Models by stratum",
        "The forest after the cut, CART, the logit and the SVM, on rows that they had not seen. Each fold makes "
        "its own cut. A forest and LightGBM on all columns, and the guess, are there to compare with.",
        (
            Chart("roc", by_stratum("ROC curves", figures.roc)),
            Table(
                "stratum_models",
                "",
                {"model": title_of, "stratum": "", "treatment": treatment_title, **_SCORES},
                "Labels are tuned for G-mean, which gives up accuracy to find severe rows.",
            ),
        ),
    ),
)
