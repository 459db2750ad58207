"""The `classifiers` study in plain words."""

import pandas as pd

from fleetrisk.evaluate.comparison import Comparison
from fleetrisk.evaluate.loop import OutOfFold
from fleetrisk.evaluate.treatments import is_balancing, treatment_title
from fleetrisk.models.catalogue import GUESS, title_of
from fleetrisk.studies.outcome import Finding

_MOST_NAMED = 5


def about_rivals(comparison: Comparison) -> list[Finding]:
    board = comparison.tables["leaderboard"]
    if not comparison.beats_guess:
        return []
    levels = comparison.tables["per_level"].query("selected")
    top = levels.iloc[-1]
    text = (
        f"Its labels find {top['recall_after_selection']:.0%} of the {top['level']} cases ({top['recall_low']:.0%} to "
        f"{top['recall_high']:.0%}). Of the cases that it labels {top['level']}, "
        f"{top['precision_after_selection']:.0%} really are."
    )
    tied = board["model"][board["as_good_as_best"] & ~board["model"].isin([comparison.selected.model, GUESS])].unique()
    if not len(tied):
        return [Finding(text)]
    return [Finding(text), Finding(f"Its lead over {', '.join(map(title_of, tied))} could be chance.")]


def balancing_table(results: OutOfFold) -> pd.DataFrame:
    """G-mean by the model's own first choice, as the paper has it, and by the decision rule."""
    rows = []
    for candidate, tuned in results.predictions:
        if candidate.model != GUESS and tuned.raw_labels is not None:
            raw, ruled = (results.scorer(predictions).overall() for predictions in (tuned.by_first_choice(), tuned))
            rows.append((candidate.model, candidate.treatment, ruled["log_loss"], raw["g_mean"], ruled["g_mean"]))
    return pd.DataFrame(rows, columns=["model", "treatment", "log_loss", "raw_g_mean", "g_mean"])


def about_balancing(balancing: pd.DataFrame, comparison: Comparison) -> list[Finding]:
    board = comparison.tables["leaderboard"].query("model != @GUESS")
    balancers = list(filter(is_balancing, board["treatment"]))
    plain, balanced = (board[board["treatment"].isin(balancers) == side] for side in (False, True))
    if plain.empty or balanced.empty:
        return []
    verdict = "helps" if is_balancing(comparison.selected.treatment) else "does not earn its place beyond chance"
    text = (
        f"Balancing {verdict}: the best log loss is {balanced['log_loss'].min():.3f} with it "
        f"({treatment_title(balanced['treatment'].iloc[0])}), and {plain['log_loss'].min():.3f} without."
    )
    raw = balancing.groupby(balancing["treatment"].isin(balancers))[["raw_g_mean", "g_mean"]].max()
    if comparison.selected.labels == "g_mean":
        text += (
            f" The best G-mean of a model's own labels is {raw['raw_g_mean'][False]:.2f} without balancing and "
            f"{raw['raw_g_mean'][True]:.2f} with it; tuning the labels instead gives {raw['g_mean'][False]:.2f}."
        )
    return [Finding(text)]


def about_audit(audit: pd.DataFrame) -> list[Finding]:
    if audit.empty:
        return []
    row = audit.loc[audit["optimistic_auc"].idxmax()]
    # Labels compare only where the honest side was balanced too; AUC does not depend on that.
    scores = {"an AUC": "auc"} | ({"a G-mean": "g_mean"} if row["treatment"] in ("smote", "wgan") else {})
    claimed = " and ".join(f"{words} of {row[f'optimistic_{name}']:.2f}" for words, name in scores.items())
    honest = " and ".join(f"{row[f'honest_{name}']:.2f}" for name in scores.values())
    text = (
        f"Balancing before splitting, as some papers do, would credit {title_of(row['model'])} with {claimed}. "
        f"That protocol is optimistic: on real, unseen rows it has {honest}."
    )
    return [Finding(text)]


def about_columns(importance: pd.DataFrame, screening: pd.DataFrame, comparison: Comparison) -> list[Finding]:
    findings = []
    clear = importance["feature"][importance["stands_out"]].head(_MOST_NAMED)
    if comparison.beats_guess and len(clear):
        named = ", ".join(clear.str.replace("_", " "))
        findings.append(Finding(f"The best model leans most on {named}. These are associations, not causes."))
    if len(screening) and (dropped := (~screening["kept"]).sum()):
        findings.append(Finding(f"Screening drops {dropped} of {len(screening)} columns, each for a stated reason."))
    return findings
