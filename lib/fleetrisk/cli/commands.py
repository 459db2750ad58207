"""What each command runs. A job is imported when it is asked for, so that it needs only its own extra."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import fleetrisk
from fleetrisk.cli import first_contact, summaries
from fleetrisk.cli.console import say
from fleetrisk.config import load_config
from fleetrisk.errors import InputError
from fleetrisk.extras import require

_DEMO = {"vehicles": 300, "days": 120, "seed": 0}


def demo(out: Path) -> None:
    from fleetrisk.lake.jars import java

    # What is missing should show now, and not after the build.
    java()
    require("ray", "statsmodels", "imblearn", "torch")
    say("This demo's fleet is synthetic: its pings, its claims and the effects behind them are simulated.", "bold")
    say("Its study runs on a small budget, which its fleet.yaml states.")
    run(simulate(out=out, **_DEMO))


def simulate(**arguments: Any) -> Path:
    from fleetrisk.simulate import simulate

    made = simulate(**arguments)
    say(f"Simulated {made.pings:,} pings, {made.trips:,} trips and {made.claims:,} claims. Config: {made.config}")
    return made.config


def init(files: Sequence[str], to: Path | None, timezone: str | None, encoding: str | None) -> None:
    first_contact.proposed(fleetrisk.init(files, to, timezone, encoding), to)


def check(config: Path) -> None:
    settings = load_config(config)
    first_contact.checked(config, settings, result := fleetrisk.check(settings))
    if result.problems:
        raise InputError("\n  ".join([f"problems with {config}:", *result.problems]))


def build(config: Path, full: bool = False, forget: Sequence[str] = ()) -> None:
    settings = load_config(config)
    summaries.built(settings, fleetrisk.build(settings, full, forget))


def train(config: Path) -> None:
    summaries.trained(config, fleetrisk.train(load_config(config)))


def score(config: Path, as_of: date | None = None) -> None:
    settings = load_config(config)
    summaries.scored(settings, fleetrisk.score(settings, as_of))
    _report(config)


def predict(config: Path, file: Path, to: Path) -> None:
    result = fleetrisk.predict(load_config(config), file, to)
    say(f"Model {result.model.version} predicted {len(result.table):,} rows: {to}", "bold")
    for caution in result.cautions:
        say(caution, "yellow")


def export(config: Path, table: str, to: Path) -> None:
    result = fleetrisk.export(load_config(config), table, to)
    say(f"Wrote {result.rows:,} rows and {result.columns:,} columns: {result.path}", "bold")


def run(config: Path) -> None:
    settings = load_config(config)
    build(config)
    if settings.study:
        train(config)
    if settings.scores_a_fleet:
        score(config)
    elif not settings.study:
        _report(config)


def _report(config: Path) -> None:
    say(f"Report: {fleetrisk.write_report(load_config(config))}", "bold")


def models(config: Path, action: str, version: int | None) -> None:
    from fleetrisk.pipeline import models

    settings = load_config(config)
    if version is not None and action != "promote":
        raise InputError(f"`models {action}` takes no version")
    if action == "promote":
        newest = max((model.version for model in models.list_models(settings)), default=1)
        models.promote(settings, newest if version is None else version)
    elif action == "rollback":
        models.rollback(settings)
    summaries.registered(models.list_models(settings), models.history(settings))
