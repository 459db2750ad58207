"""Drops the columns that cannot inform, each with its reason. It never sees the target."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

_ID_NAME = re.compile(r"(^|_)(id|key|index|ref|reference|serial)($|_)")
IDENTIFIER = "an identifier"
_DENSE = 3
"""Distinct whole numbers that span at most this many times their count are a numbering, not a measurement."""


@dataclass(frozen=True)
class Screening:
    id_ness: float = 0.98
    """A column is an identifier from this share of distinct values."""
    stability: float | None = None
    """The share of the commonest value from which a column goes."""
    missing: float | None = None
    """The share of missing values above which it goes."""
    informative_rows: int = 10
    """The fewest rows that must differ from the commonest value, or 2% of a table too small for that."""
    keep_measurements: bool = True
    """Numbers are identifiers only if whole, and consecutive or named like one."""

    def review(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row for each column, whose `reason` is None if it stays."""
        rows, patterns = [], dict[bytes, str]()
        for name, column in frame.items():
            codes = pd.factorize(column)[0]
            counts = np.bincount(codes + 1, minlength=2)
            known = len(codes) - counts[0]
            measures = {
                "id_ness": np.count_nonzero(counts[1:]) / max(known, 1),
                "stability": counts[1:].max() / max(known, 1),
                "missing": counts[0] / len(codes),
                "informative_rows": int(len(codes) - counts.max()),
            }
            reason = self._reason(column, measures)
            # Two categories are the same column if they part the rows alike, whatever their labels.
            pattern = column.to_numpy(float, na_value=np.nan) if pd.api.types.is_numeric_dtype(column) else codes
            if reason is None and (first := patterns.setdefault(pattern.tobytes(), str(name))) != name:
                reason = f"repeats {first}"
            rows.append({"feature": name, "kept": reason is None, "reason": reason} | measures)
        return pd.DataFrame(rows)

    def _reason(self, column: pd.Series, measures: dict[str, float]) -> str | None:
        if self.missing is not None and measures["missing"] > self.missing:
            return f"{measures['missing']:.0%} missing"
        if self.stability is not None and measures["stability"] >= self.stability:
            return f"{measures['stability']:.0%} of its values are the same"
        if measures["id_ness"] >= self.id_ness and not (self.keep_measurements and _is_measurement(column)):
            return f"{IDENTIFIER}: {measures['id_ness']:.0%} of its values differ"
        if measures["informative_rows"] < min(self.informative_rows, max(1, len(column) // 50)):
            return f"only {measures['informative_rows']} rows differ from the rest"
        return None


PRESETS = {
    "default": Screening(),
    "paper": Screening(stability=0.9, missing=0.1, informative_rows=1, keep_measurements=False),
}


def _is_measurement(column: pd.Series) -> bool:
    if not pd.api.types.is_numeric_dtype(column):
        return False
    known = column.dropna().to_numpy(float)
    numbering = np.ptp(known) <= _DENSE * len(known) or _ID_NAME.search(str(column.name))
    return bool((known != np.floor(known)).any() or not numbering)
