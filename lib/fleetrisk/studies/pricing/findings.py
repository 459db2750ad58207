"""What the tests of frequency and expected loss show, in words."""

from collections.abc import Mapping

import pandas as pd

from fleetrisk.models.frequency import FLAT
from fleetrisk.models.frequency.model import TITLES
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.pricing.experience import UNCOVERED
from fleetrisk.studies.pricing.tables import OURS, USUAL

_FEW_CLAIMS = 100
_MOST_EFFECTS = 5


def about_pricing(tables: Mapping[str, pd.DataFrame], failures: Mapping[str, str]) -> list[Finding]:
    found = [_about_frequency(tables), *_about_effects(tables), *_about_losses(tables)]
    for row in tables["telematics_gain"].query("target == 'losses'").to_dict("records"):
        shown = row["gini_added_low"] > 0
        text = (
            f"Telematics {'lifts' if shown else 'is not shown to lift'} the Gini of losses: "
            f"{row['with_telematics']:.2f} against {row['attributes_alone']:.2f} on vehicle attributes alone "
            f"(difference {_interval(row, 'gini_added')})."
        )
        found.append(Finding(text, "good" if shown else "warning"))
    steps = tables["pricing_claims"].set_index("step")["claims"]
    if (unplaced := steps.get(UNCOVERED, 0)) > 0.05 * steps["count toward frequency"]:
        text = (
            f"{unplaced:,} paid claims are of vehicles with no cover within a month of them, so they count toward "
            "cost but not toward frequency. Does sources.vehicles list every vehicle, and its earlier cover periods?"
        )
        found.append(Finding(text, "warning"))
    return found + [Finding(f"A {TITLES[model]} failed: {reason}", "warning") for model, reason in failures.items()]


def _interval(row: Mapping[str, float], name: str) -> str:
    return f"{row[name]:.2f}, 95% interval {row[f'{name}_low']:.2f} to {row[f'{name}_high']:.2f}"


def _about_frequency(tables: Mapping[str, pd.DataFrame]) -> Finding:
    best, claims = tables["frequency_leaderboard"].query("selected").iloc[0], tables["exposure"]["claims"].iloc[-1]
    tested = f"{claims:,} later claims" + (", too few to conclude much" if claims < _FEW_CLAIMS else "")
    if best["model"] == FLAT:
        return Finding(f"No model of frequency beats the fleet's own rate on {tested}, so all get that.", "warning")
    beats = best["gain_low"] > 0
    text = (
        f"For how often a vehicle claims, the {TITLES[best['model']]} {'beats' if beats else 'is not shown to beat'} "
        f"the fleet's own rate on {tested}: it cuts the deviance by {best['gain']:.1%} (95% interval "
        f"{best['gain_low']:.1%} to {best['gain_high']:.1%}). Its Gini is {_interval(best, 'gini')}."
    )
    return Finding(text, "good" if beats else "warning")


def _about_effects(tables: Mapping[str, pd.DataFrame]) -> list[Finding]:
    if tables["frequency_leaderboard"].query("selected")["model"].item() == FLAT:
        return []
    named = [
        f"{row.term.removesuffix('_ratio').replace('_', ' ')} ({row.rate_ratio - 1:+.0%})"
        for row in tables["frequency_effects"].head(_MOST_EFFECTS).itertuples()
        if row.selection_share >= 0.5
    ]
    text = f"The claim rate goes with {', '.join(named)}, for a standard deviation more or for being in the category."
    return [Finding(text)] if named else []


def _about_losses(tables: Mapping[str, pd.DataFrame]) -> list[Finding]:
    board = tables["loss_leaderboard"].set_index("model")
    ours = board.loc[OURS]
    text = (
        f"Out of time, the fifth of the exposure with the highest expected loss cost {ours['top_fifth_lift']:.1f} "
        f"times the average (Gini {_interval(ours, 'gini')})."
    )
    usual_wins = USUAL in board.index and board.loc[USUAL, "gini_behind_high"] < 0
    if USUAL in board.index:
        usual = board.loc[USUAL]
        verdict = "better" if usual_wins else "worse" if usual["gini_behind_low"] > 0 else "no clear difference"
        text += f" A Poisson x Gamma GLM gets {usual['gini']:.2f}, which is {verdict}."
    balanced = ours["actual_to_expected_low"] <= 1 <= ours["actual_to_expected_high"]
    level = f"Actual losses over expected were {_interval(ours, 'actual_to_expected')}"
    return [
        Finding(text, "good" if ours["gini_low"] > 0 and not usual_wins else "warning"),
        Finding(f"{level}.") if balanced else Finding(f"{level}, so the level of prices was off.", "warning"),
    ]
