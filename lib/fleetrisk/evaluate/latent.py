"""A fitted path model as a step of preparation: from a table's indicators to latent scores and their interactions."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from fleetrisk import models
from fleetrisk.prepare.encoding import Encoding, Number, as_numbers, require_columns


@dataclass(frozen=True)
class Latent:
    encoding: Encoding
    """Of the indicators, for their ranges in training."""
    paths: models.PLSPathModel

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        require_columns(frame, self.encoding.features)
        indicators = {
            column.name: as_numbers(frame[column.name]).clip(column.low, column.high)
            for column in self.encoding.columns
            if isinstance(column, Number)
        }
        return self.paths.transform(pd.DataFrame(indicators, frame.index))

    def to_dict(self) -> dict[str, Any]:
        return {"encoding": self.encoding.to_dict(), "paths": self.paths.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(Encoding.from_dict(stored["encoding"]), models.PLSPathModel.from_dict(stored["paths"]))
