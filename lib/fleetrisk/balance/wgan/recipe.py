"""What training takes and gives. It imports no torch, so that a cluster's driver need not."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

CHECK_EVERY = 50
"""Steps between looks at a generator's quality."""
HISTORY = ("step", "critic_loss", "generator_loss", "wasserstein", "sliced_distance", "nearest_ratio")


@dataclass(frozen=True)
class Recipe:
    """What the networks of one stack share."""

    noise: int = 100
    generator: tuple[int, ...] = (128, 256)
    critic: tuple[int, ...] = (256, 128)
    batch_size: int = 64
    critic_steps: int = 5
    max_steps: int = 2000
    patience: int = 400
    """Steps without a gain in quality, after which a network stops."""
    min_nearest_ratio: float = 0.5
    """A network stops once its rows are this much nearer to real rows than those are to each other."""

    @classmethod
    def of(cls, settings: Any) -> Self:
        """From any object with attributes of these names."""
        values = {field.name: getattr(settings, field.name) for field in fields(cls)}
        return cls(**values | {name: tuple(values[name]) for name in ("generator", "critic")})


@dataclass(frozen=True)
class Job:
    """What one network has to itself."""

    rows: np.ndarray
    """Z-scores, with no gaps and no constant column."""
    seed: int
    learning_rate: float = 1e-3
    penalty: float = 1.0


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
