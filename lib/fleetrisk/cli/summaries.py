"""The few lines that each job leaves on the screen."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fleetrisk.cli.console import say, show_table
from fleetrisk.config import Config

if TYPE_CHECKING:
    from fleetrisk.lake.build import Built
    from fleetrisk.lake.score import Scored
    from fleetrisk.pipeline.train import Trained
    from fleetrisk.registry import ModelRecord

_MOST_NAMED = 12
_HEADLINE_TABLES = {
    "leaderboard": ("Out-of-fold scores", ("model", "treatment", "log_loss", "auc", "accuracy", "g_mean")),
    "loss_leaderboard": ("Expected loss, out of time", ("model", "gini", "top_fifth_lift", "actual_to_expected")),
    "comparison": ("Models, best first", ("model", "elpd_loo", "elpd_diff", "elpd_diff_se", "dic")),
}


def built(config: Config, result: Built) -> None:
    if not result.tables:
        say(f"Nothing new: {config.lake} is up to date.", "bold")
        return
    say(f"\nBuilt {', '.join(result.tables)} in {config.lake}", "bold")
    quality = result.run.facts.get("quality", {})
    if config.study:
        quality = quality | result.run.facts.get(f"study_input/{config.study.name}", {})
    sections: dict[str, str] = {}
    if config.sources.has_driving:
        sections |= {"Pings": "ping_counts"} if config.sources.pings else {"Vendor trips": "trip_counts"}
        sections["Driving"] = "driving"
    if config.sources.claims:
        terms = config.sources.claim_terms()
        unit = f" {terms.currency}" if terms.currency else ""
        sections[f"Claims (minor under {terms.minor_below:,.10g}, major over {terms.major_above:,.10g}{unit})"] = (
            "claim_funnel"
        )
    if "crash_funnel" in quality:
        sections["Crashes"] = "crash_funnel"
    for title, table in sections.items():
        say(title)
        show_table([list(row.values()) for row in quality[table]])
    for row in quality["null_ratios"] if config.sources.has_driving else ():
        say(f"Null: {row['ratios']}. That needs {row['needs']}.")
    for row in (*quality.get("joins", ()), *quality.get("segment_joins", ())):
        if row["matched"] < row["rows"]:
            say(f"Only {row['matched']:,} of {row['rows']:,} {row['join']}.")
    for source, names in result.unread.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        say(f"Not read from {source}: {', '.join(names[:_MOST_NAMED])}{more}. `columns` maps any that should be.")
    for source, rows in result.refused.items():
        say(f"{rows:,} rows of {source} were refused: see the `rejects` table.")


def trained(config: Path, result: Trained) -> None:
    for name, (title, columns) in _HEADLINE_TABLES.items():
        if rows := result.tables.get(name):
            say(f"\n{title}", "bold")
            show_table([[row[column] for column in columns] for row in rows], columns)
    for finding in result.findings:
        say(finding.replace("models CONFIG", f"models {shlex.quote(str(config))}"))
    say(f"Report: {result.report}", "bold")


def scored(config: Config, result: Scored) -> None:
    say(
        f"\nScored {sum(result.statuses.values()):,} vehicles as of {result.as_of} with model {result.model.version}",
        "bold",
    )
    show_table(list(result.statuses.items()))
    if result.drift and not any(row["drifted"] for row in result.drift):
        say(f"None of the model's {len(result.drift)} features has drifted.")
    for caution in result.cautions:
        say(caution, "yellow")
    if result.model.frequency is None:
        say("This model has no claim frequency, so claim_rate and expected_loss are null.", "yellow")
    if not result.model.beats_guess:
        say("No model of severity beat the class shares: do not rank vehicles by their chances.", "yellow")
    if config.synthetic:
        say("The fleet is synthetic.")


def registered(models: Sequence[ModelRecord], history: Sequence[dict[str, Any]]) -> None:
    if not models:
        say("No model yet: run `fleetrisk train`.")
        return
    rows = [
        (
            model.version,
            model.model,
            model.frequency or "",
            "yes" if model.beats_guess else "no",
            f"{model.registered_at:%Y-%m-%d %H:%M} UTC",
            f"promoted by {model.promoted_by}" if model.promoted else "",
        )
        for model in models
    ]
    show_table(rows, ("version", "model", "frequency", "beats the guess", "registered", "in use"))
    for event in history[-_MOST_NAMED:]:
        when = f"{event['recorded_at']:%Y-%m-%d %H:%M} UTC"
        say(f"{when}: {event['recorded_by']} put model {event['version']} in use: {event['reason']}")
