"""Arithmetic on consecutive runs of rows, such as the legs of each trip."""

from typing import Self

import numpy as np


class Runs:
    """Rows split into runs of the given lengths, none empty."""

    def __init__(self, lengths: np.ndarray) -> None:
        self.lengths = lengths
        self.last = np.cumsum(lengths) - 1
        self.first = self.last - lengths + 1
        self.of_row = np.repeat(np.arange(len(lengths)), lengths)
        self.rank = np.arange(len(self.of_row)) - self.first[self.of_row]

    @classmethod
    def opening_at(cls, opens: np.ndarray) -> Self:
        return cls(np.diff(np.flatnonzero(opens), append=len(opens)))

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.first)

    def running(self, values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(values)
        return totals - (totals - values)[self.first][self.of_row]
