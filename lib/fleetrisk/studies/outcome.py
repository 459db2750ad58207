"""What every recipe returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.parallel import Map
from fleetrisk.studies.sample import Sample


class Finding(NamedTuple):
    text: str
    tone: Literal["good", "neutral", "warning"] = "neutral"


class Selected(NamedTuple):
    predictor: Predictor
    evidence: dict[str, Any]
    """As in `evaluate.comparison.Comparison.selection`."""


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    tables: dict[str, pd.DataFrame]
    selected: Selected | None = None
    """None from a study that only explains."""


Recipe = Callable[[Sample, Any, Map], Outcome]
"""Takes its own kind's section of the config."""
