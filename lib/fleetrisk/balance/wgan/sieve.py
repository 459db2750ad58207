"""Drops the generated rows that a network made too many of. All rows here are z-scores."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_SAMPLE = 1024
_CELLS = 32
_ROWS_PER_CELL = 16
_MOST_STRAYS = 0.25
_MOST_THINNING = 2
_PAIRS = 2**21


class Sieve:
    """A network is continuous, so it leaves a trail of rows between modes, and it gets their shares only roughly."""

    def __init__(self, real: np.ndarray, rng: np.random.Generator) -> None:
        self.sample = real[rng.permutation(len(real))[:_SAMPLE]]
        self.reach = np.quantile(NearestNeighbors().fit(self.sample).kneighbors(n_neighbors=1)[0], 0.99)
        """The distance within which nearly every row of the sample has another."""
        self.centres = self.sample[: np.clip(len(real) // _ROWS_PER_CELL, 1, _CELLS)]
        self.shares = np.bincount(nearest(real, self.centres), minlength=len(self.centres)) / len(real)

    def __call__(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Those in reach of a real row, thinned until each centre is the nearest to its real share of them."""
        distances = np.linalg.norm(rows - self.sample[nearest(rows, self.sample)], axis=1)
        rows = rows[distances <= max(self.reach, np.quantile(distances, 1 - _MOST_STRAYS))]
        cell = nearest(rows, self.centres)
        lack = self.shares[cell] * len(rows) / np.bincount(cell)[cell]
        return rows[rng.random(len(rows)) * min(lack.max(), _MOST_THINNING) <= lack]


def nearest(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each row's nearest point, from one product in single precision."""
    extended = np.column_stack([rows, np.ones(len(rows), np.float32)])
    against = np.vstack([points.T, -0.5 * np.square(points).sum(axis=1)])
    parts = np.array_split(extended, -(-len(rows) * len(points) // _PAIRS))
    return np.concatenate([(part @ against).argmax(axis=1) for part in parts])
