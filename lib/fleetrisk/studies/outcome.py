"""What every recipe returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from fleetrisk.config.study import Study
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.parallel import Map
from fleetrisk.studies.sample import Sample


class Finding(NamedTuple):
    text: str
    tone: Literal["good", "neutral", "warning"] = "neutral"


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    tables: dict[str, pd.DataFrame]
    predictor: Predictor
    selection: dict[str, Any]
    """The evidence for `predictor`, as in `evaluate.comparison.Comparison`."""


Recipe = Callable[[Sample, Study, Map], Outcome]
