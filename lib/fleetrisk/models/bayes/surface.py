"""Level probabilities for a new group under each posterior draw: what prediction and marginal effects average."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fleetrisk.models.bayes.likelihood import Effect
from fleetrisk.models.ordinal.design import Design, blocks
from fleetrisk.models.ordinal.effects import Average
from fleetrisk.models.ordinal.links import LINKS, per_level
from fleetrisk.models.ordinal.quadrature import Rule, even_grid, hermite
from fleetrisk.models.ordinal.thresholds import GapCuts

_PROBIT = LINKS["probit"]


@cache
def _rule(dimensions: int, roughness: int) -> Rule:
    """One row's probability is a smooth function of the effects, so a few nodes give three decimals or more."""
    if dimensions == 1:
        return hermite(6) if roughness <= 2 else even_grid(2 / roughness)
    return hermite(min(2 + roughness + roughness**2 // 2, round(2000 ** (1 / dimensions)))).power(dimensions, 1e-4)


@dataclass(frozen=True)
class Draws:
    design: Design
    levels: list[Any]
    present: np.ndarray
    form: GapCuts
    effect: Effect
    values: np.ndarray
    """A row per draw: standardised coefficients, then the group standard deviations."""

    def _cuts(self, x: np.ndarray) -> Iterator[tuple[int, int, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]]:
        """For each draw and cut: its value at each node and row, the nodes' weights, and what it is made of."""
        predictors = self.form.predictors(x)
        for draw, values in enumerate(self.values):
            propensity, gaps = self.form.parts(values, *predictors)
            sd = values[self.form.size :]
            # A normal effect on the propensity only widens the normal error.
            shrink = float(1 / np.sqrt(1 + sd[0] ** 2)) if self.effect == "propensity" else 1.0
            for cut in range(self.form.cuts):
                weights, factors = np.ones(1), np.ones((cut, 1))
                if cut and self.effect == "thresholds":
                    nodes, weights = _rule(cut, int(min(np.ceil(sd[:cut].max() / 0.2), 100)))
                    factors = np.exp(np.minimum(sd[:cut, None] * nodes, 50))
                z = (factors.T * shrink) @ gaps[:cut]
                z -= propensity * shrink
                yield draw, cut, z, weights, factors, gaps[:cut], shrink

    def cumulative(self, x: np.ndarray, rows: slice, average: Average) -> np.ndarray:
        result = np.empty((average.shape[0], len(self.values), self.form.cuts))
        for draw, cut, z, weights, *_ in self._cuts(x):
            result[:, draw, cut] = average @ (weights @ _PROBIT.distribution(z)[0])
        return result

    def slopes(self, x: np.ndarray, rows: slice, average: Average, columns: list[int]) -> np.ndarray:
        beta, alpha = self.form.split(self.values)
        by_column = np.zeros((len(self.values), self.form.cuts, len(x)))
        by_column[:, 0, list(self.form.columns)] = -beta[:, 1:]
        by_column[:, 1:, list(self.form.gap_columns)] = alpha[..., 1:]
        result = np.empty((len(columns), average.shape[0], len(self.values), self.form.cuts))
        for draw, cut, z, weights, factors, gaps, shrink in self._cuts(x):
            density = _PROBIT.distribution(z)[1]
            pulls = np.vstack([weights @ density, (factors * weights) @ density * gaps]) * shrink
            result[:, :, draw, cut] = ((average @ pulls.T) @ by_column[draw, : cut + 1][:, columns]).T
        return result

    def probabilities(self, X: Any, unseen: str) -> np.ndarray:
        columns, count = self.design.read(X, unseen)
        chances = np.zeros((count, len(self.levels)))
        for rows in blocks(0, count, 1024):
            total = np.zeros((self.form.cuts, rows.stop - rows.start))
            for _, cut, z, weights, *_ in self._cuts(self.design.block(columns, rows)):
                total[cut] += weights @ _PROBIT.distribution(z)[0]
            chances[rows, self.present] = per_level(np.minimum(np.maximum.accumulate(total / len(self.values)), 1)).T
        return chances

    def to_dict(self) -> dict[str, Any]:
        return {
            "design": self.design.to_dict(),
            "levels": self.levels,
            "present": self.present.tolist(),
            "columns": list(self.form.columns),
            "gap_columns": list(self.form.gap_columns),
            "effect": self.effect,
            "values": self.values.tolist(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Draws:
        form = GapCuts(len(stored["present"]) - 1, tuple(stored["columns"]), tuple(stored["gap_columns"]))
        design, present = Design.from_dict(stored["design"]), np.array(stored["present"])
        return cls(design, stored["levels"], present, form, stored["effect"], np.array(stored["values"]))
