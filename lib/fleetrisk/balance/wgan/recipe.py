"""What training takes and gives. It imports no torch, so that a cluster's driver need not."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

CHECK_EVERY = 50
"""Steps between looks at a generator's quality."""
HISTORY = ("step", "critic_loss", "generator_loss", "wasserstein", "sliced_distance", "nearest_ratio")


def badness(sliced_distance: float, nearest_ratio: float) -> float:
    """What stopping and the search minimise. Projections hardly show rows that stray between modes; the ratio does."""
    return sliced_distance * (nearest_ratio if 1 < nearest_ratio < np.inf else 1)


@dataclass(frozen=True)
class Recipe:
    """What the networks of one stack share."""

    noise: int = 100
    generator: tuple[int, ...] = (128, 256)
    critic: tuple[int, ...] = (256, 128)
    batch_size: int = 64
    critic_steps: int = 5
    max_steps: int = 3000
    patience: int = 500
    """Steps without a gain in quality, after which a network stops."""
    min_nearest_ratio: float = 0.5
    """A network stops once its rows are this much nearer to real rows than those are to each other."""

    @property
    def penalty_rows(self) -> int:
        """A quarter of a batch estimates the same penalty, and trains as well."""
        return min(self.batch_size, max(16, self.batch_size // 4))

    @classmethod
    def of(cls, settings: Any) -> Self:
        """From any object with attributes of these names."""
        values = {field.name: getattr(settings, field.name) for field in fields(cls)}
        values |= {name: tuple(values[name]) for name in ("generator", "critic")}
        return cls(**values)


@dataclass(frozen=True)
class Job:
    """What one network has to itself."""

    rows: np.ndarray
    """Z-scores, with no gaps and no constant column."""
    seed: int
    learning_rate: float = 2e-3
    penalty: float = 3.0


@dataclass(frozen=True)
class Trained:
    weights: np.ndarray
    """The generator's at its best check: each layer's matrix and then its biases, end to end."""
    history: np.ndarray
    """A row for each check, of the columns in `HISTORY`."""
    best: int
    """That check's row."""

    def at_best(self, name: str) -> float:
        return float(self.history[self.best, HISTORY.index(name)])

    @property
    def steps(self) -> int:
        return int(self.history[-1, 0])

    @property
    def badness(self) -> float:
        return badness(self.at_best("sliced_distance"), self.at_best("nearest_ratio"))
