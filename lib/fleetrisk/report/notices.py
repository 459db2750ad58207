"""Findings about the fleet and its scores, which change without the study's being run again."""

from fleetrisk.models.catalogue import GUESS
from fleetrisk.registry.results import Records
from fleetrisk.report.layout import Tables
from fleetrisk.report.words import heading

NOTABLE_CORRELATION = 0.2
_Z_99 = 2.58


def notice(text: str, tone: str = "neutral") -> dict[str, str]:
    return {"text": text, "tone": tone}


def about_scores(tables: Tables, studied_version: int | None) -> Records:
    [model] = tables["scoring_model"]
    version, vehicles = model["model_version"], sum(row["vehicles"] for row in tables["score_statuses"])
    scored = sum(row["vehicles"] for row in tables["score_distribution"])
    text = f"Model {version} scored {scored:,} of {vehicles:,} vehicles as of {model['as_of']}."
    for top in tables["riskiest_vehicles"][:1]:
        chance = f"a {top['p_major']:.0%} chance that a crash would be major"
        if top["expected_loss"] is not None:
            text += f" The riskiest, {top['vehicle_id']}, has an expected loss of {top['expected_loss']:,.0f} a year"
            text += f" and {chance}."
        elif model["model"] != GUESS:
            text += f" The riskiest, {top['vehicle_id']}, has {chance}."
    notices = [notice(text)]
    if version != studied_version:
        record = "beat" if model["beats_guess"] else "was not shown to beat"
        text = f"The scores come from model {version}, which {record} the guess when it was trained."
        notices.append(
            notice(f"{text} The leaderboard describes model {studied_version}, not these scores.", "warning")
        )
    if not model["in_use"]:
        notices.append(notice(f"Model {version} is no longer in use: run `fleetrisk score` again.", "warning"))
    return notices


def about_feeds(tables: Tables) -> Records:
    measured = [row for row in tables["feed_correlations"] if row["rank_correlation"] is not None]
    notices = [
        notice(
            f"Scores {'rise' if row['rank_correlation'] > 0 else 'fall'} with the {heading(row['measure'])} (rank "
            f"correlation {row['rank_correlation']:.2f}), so they may partly reflect the receiver, not the driving.",
            "warning",
        )
        for row in measured
        if abs(row["rank_correlation"]) >= max(NOTABLE_CORRELATION, _Z_99 / row["vehicles"] ** 0.5)
    ]
    if measured and not notices:
        return [notice(f"Scores show no clear link to {' or '.join(heading(row['measure']) for row in measured)}.")]
    return notices


def about_fleet(tables: Tables) -> Records:
    """For a report without a study."""
    notices = []
    if driving := tables.get("driving"):
        totals = ", ".join(f"{row['value']:,} {row['measure']}" for row in driving)
        notices.append(notice(f"The feed holds {totals}."))
    notices += [
        notice(f"The ratios for {row['ratios'].replace('_', ' ')} are missing: they need {row['needs']}.", "warning")
        for row in tables.get("null_ratios", [])
    ]
    return [*notices, notice("No study has been run, so there is no model and there are no scores.")]
