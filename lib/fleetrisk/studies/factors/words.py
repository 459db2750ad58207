"""What was found in one stratum, in plain words."""

from math import isclose

import pandas as pd

from fleetrisk.evaluate.comparison import Comparison
from fleetrisk.evaluate.importance import FALSE_DISCOVERY_RATE
from fleetrisk.models.catalogue import title_of
from fleetrisk.studies.effects import Effects
from fleetrisk.studies.findings import FEW_EVENTS
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.terms import CAPPED

_MOST_NAMED = 3
_LONGEST_CONDITION = 70


def about_stratum(
    title: str, severe: str, tables: dict[str, pd.DataFrame], comparison: Comparison, effects: Effects
) -> list[Finding]:
    """Rankings and rules are named only where models have shown, on unseen rows, that there is something to rank."""
    rows, events = tables["tree"].iloc[0][["rows", "severe"]]
    selection, board = comparison.selection, comparison.tables["leaderboard"]
    auc, share = selection["auc"], tables["tree"]["share_severe"].iloc[0]
    weighted = "" if isclose(share, events / rows) else " by weight"
    text = f"{title}: {events:,} of {rows:,} rows are {severe} ({share:.1%}{weighted})."
    if comparison.beats_guess:
        leading = ", ".join(tables["rankings"].query("stands_out")["feature"].head(_MOST_NAMED)).replace("_", " ")
        text += f" The best model, {title_of(selection['model'])}, has an AUC of {auc:.2f} on rows it had not seen."
        if leading:
            text += f" Of the columns that stand out from chance, these rank highest across the methods: {leading}."
        findings = [Finding(text if leading else f"{text} No single column stands out from chance.", "good")]
    else:
        text += f" No model is shown to beat a guess (the best has an AUC of {auc:.2f})"
        findings = [Finding(f"{text}, so the rankings and the tree may be chance.", "warning")]
    if events < FEW_EVENTS or rows - events < FEW_EVENTS:
        few = f"few {severe} cases: {events}" if 2 * events < rows else f"few other cases: {rows - events}"
        text = (
            f"{title} holds {few}, where about {FEW_EVENTS} are needed for firm conclusions. Real effects may not show."
        )
        findings.append(Finding(text, "warning"))

    rules = tables["rules"]
    if comparison.beats_guess and len(rules) > 1 and (board.query("model == 'cart'")["gain_low"] > 0).any():
        worst, best = rules.iloc[0], rules.iloc[-1]
        text = (
            f"{title}: the share of {severe} is highest where {_plain(worst['rule'])} ({_share(worst)}), "
            f"and lowest where {_plain(best['rule'])} ({_share(best)})."
        )
        findings.append(Finding(text))
    findings.append(Finding(f"{title}: {_odds(effects, severe)}"))
    problems = [
        f"{title_of(row.model)} failed ({row.reason})." for row in comparison.tables["failed_models"].itertuples()
    ]
    # Separation is worded in `_odds`, as the estimator's own message names options that a study does not have.
    problems += [problem for problem in effects.problems if not problem.startswith("Separation")]
    return findings + [Finding(f"{title}: {problem}", "warning") for problem in problems]


def _plain(rule: str) -> str:
    conditions = [
        text if len(text) <= _LONGEST_CONDITION else f"{text.partition(' is ')[0]} is as listed in the tree"
        for text in rule.split("; and ")
    ]
    return ", and ".join(conditions).replace("_", " ")


def _share(leaf: pd.Series) -> str:
    return f"{leaf['share_severe']:.0%} of {leaf['rows']:,} rows"


def _odds(effects: Effects, severe: str) -> str:
    """The clearest term of each of the clearest columns."""
    if effects.table.empty:
        return "there are too few rows to estimate any odds ratio."
    clear = effects.table[effects.table["q_value"] < FALSE_DISCOVERY_RATE].drop_duplicates("feature")
    named = [
        f"\N{MULTIPLICATION SIGN}{row['odds_ratio']:.2f} "
        + (
            f"for a rise of {row['standard_deviation']:.3g} in {row['term']}"
            if pd.notna(row["standard_deviation"])
            else f"for {row['term']} (against {row['against']})"
        )
        for row in clear.head(_MOST_NAMED).to_dict("records")
    ]
    text = f"none of {len(effects.table)} odds ratios stands out from chance."
    if named:
        text = f"other things equal, the odds of {severe} are {'; '.join(named).replace('_', ' ')}."
    if len(unbounded := effects.table["term"][effects.table["estimate"].isna()]):
        text += (
            f" No odds ratio exists for {'; '.join(unbounded).replace('_', ' ')}, where the rows all have one outcome."
        )
    if capped := (effects.omitted["reason"] == CAPPED).sum():
        text += f" There are too few rows to examine {capped} more terms."
    return text
