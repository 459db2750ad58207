"""Keeps the columns that give the target away out of a study, and says so."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from fleetrisk import progress
from fleetrisk.config.study import Study
from fleetrisk.errors import InputError
from fleetrisk.evaluate.audit import leaking_features
from fleetrisk.parallel import Map
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.sample import Sample, leaving_out


def without_leaks(
    sample: Sample, study: Study, spread: Map, named: Collection[str | None] = ()
) -> tuple[Sample, list[Finding]]:
    """Adds the table `leaks`. A column that `study.features` lists, or that is `named`, stays."""
    with progress.step("Looking for leaks"):
        table = leaking_features(sample.explaining, study.seed, spread)
    table["left_out"] = table["leaks"] & (study.features is None) & ~table["feature"].isin(named)
    gone = list(table["feature"][table["left_out"]])
    sample = leaving_out(sample, gone, "gives the target away")
    if sample.scoring.frame.columns.empty:
        raise InputError(
            f"every feature nearly determines {study.target} ({', '.join(gone)}): "
            "if they really are known beforehand, list them in study.features"
        )
    return replace(sample, tables=sample.tables | {"leaks": table}), _about(table[table["leaks"]])


def _about(leaks: pd.DataFrame) -> list[Finding]:
    if leaks.empty:
        return []
    named = ", ".join(leaks["feature"] + " (level " + leaks["level"] + ")")
    text = f"{'This column gives' if len(leaks) == 1 else 'These columns give'} the outcome away: {named}. "
    if leaks["left_out"].all():
        return [Finding(f"{text}The study leaves such columns out, unless study.features lists them.", "warning")]
    return [Finding(f"{text}As study.features lists them, they stay, and every score may be too good.", "warning")]
