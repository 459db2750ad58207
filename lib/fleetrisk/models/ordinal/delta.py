"""Marginal effects of a maximum-likelihood fit, with errors by the delta method."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.models.ordinal.effects import Average, average_effects, sets_of
from fleetrisk.models.ordinal.fitted import Fitted
from fleetrisk.models.ordinal.fitting import Fitter, Solution
from fleetrisk.models.ordinal.links import LINKS
from fleetrisk.models.ordinal.quadrature import Rule, for_shift
from fleetrisk.models.ordinal.thresholds import uncrossed


class LinearSurface:
    """Versions are the value, its derivative in each parameter, and last its derivative in the group term.

    That term is the standard deviation when effects are averaged out, and the group's own effect when `group` is given.
    """

    def __init__(self, fitted: Fitted, group: np.ndarray | None) -> None:
        self.fitted, self.form, self.link, self.group = fitted, fitted.form, LINKS[fitted.link], group

    def _curves(self, x: np.ndarray, rows: slice, order: int) -> tuple[np.ndarray, np.ndarray]:
        """F (order 0) or f (order 1) at each cut, with its derivative in the cut and in the group term."""
        z, shares = uncrossed(self.form.at(self.fitted.params, x))
        if self.group is None:
            size, rule = self.fitted.group_sd, for_shift(self.fitted.group_sd)
        else:
            size, rule = self.fitted.group_effects[0, self.group[rows]], Rule(np.ones(1), np.ones(1))
        curves = np.zeros((3, *z.shape))
        for node, weight in zip(*rule, strict=True):
            moved = z - size * node
            value, slope = self.link.distribution(moved)
            if order == 1:
                value, slope = slope, slope * self.link.bend(moved)
            curves[0] += weight * value
            curves[1] += weight * slope
            curves[2] -= weight * node * slope
        return curves, shares

    def _versions(self, x: np.ndarray, average: Average, curves: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """One cut's curves, averaged. `shares` says which of the fitted cuts it is made of."""
        value, by_cut, by_group = curves
        versions = np.zeros((average.shape[0], self.form.size + 2))
        for source, share in _sources(shares):
            pull = average * (by_cut * share)
            versions[:, 1 + self.form.position[source]] += np.column_stack([pull.sum(axis=1), -(pull @ x.T)])
        versions[:, 0], versions[:, -1] = average @ value, average @ by_group
        return versions

    def cumulative(self, x: np.ndarray, rows: slice, average: Average) -> np.ndarray:
        curves, shares = self._curves(x, rows, 0)
        return np.stack([self._versions(x, average, curves[:, cut], shares[cut]) for cut in range(self.form.cuts)], -1)

    def slopes(self, x: np.ndarray, rows: slice, average: Average, columns: list[int]) -> np.ndarray:
        curves, shares = self._curves(x, rows, 1)
        table = self.form.table(self.fitted.params)
        slopes = np.zeros((len(columns), average.shape[0], self.form.size + 2, self.form.cuts))
        for cut in range(self.form.cuts):
            for source, share in _sources(shares[cut]):
                density = self._versions(x, average, curves[:, cut] * share, shares[cut])
                for slope, column in zip(slopes[..., cut], columns, strict=True):
                    slope -= table[source, 1 + column] * density
                    slope[:, 1 + self.form.position[source, 1 + column]] -= density[:, 0]
        return slopes


def _sources(shares: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    return ((source, share) for source, share in enumerate(shares) if share.any())


def marginal_effects(
    fitter: Fitter, solution: Solution, fitted: Fitted, by: Any, features: Sequence[Any] | None, level: float
) -> pd.DataFrame:
    sample, form = fitter.sample, fitted.form
    own_effects = isinstance(by, str)
    surface = LinearSurface(fitted, sample.group if own_effects else None)
    table, versions = average_effects(sample, surface, form.parallel + form.free, features, sets_of(sample, by))
    estimate, jacobian = versions[:, 0], versions[:, 1 : 1 + len(fitted.params)].copy()
    variance = np.zeros(len(table))
    if own_effects:
        # A group's effect is itself estimated: it moves with the parameters, and is uncertain given them.
        group, by_effect = np.arange(len(table)) // (len(table) // len(sample.group_labels)), versions[:, -1]
        jacobian[:, -1] = 0
        jacobian += by_effect[:, None] * fitter.mixed(form, solution.nodes).effect_sensitivity(fitted.params).T[group]
        variance += (by_effect * fitted.group_effects[1, group]) ** 2
    variance += np.nan if fitted.covariance is None else ((jacobian @ fitted.covariance) * jacobian).sum(axis=1)
    loose_columns = np.append(form.column_of, -1)[fitted.loose + fitted.thin]
    variance[table["term"].isin([fitted.design.terms[column] for column in loose_columns if column >= 0])] = np.nan
    of_groups = table["term"].isin([fitted.design.terms[column] for column in fitted.between])
    return pd.concat([table, fitted.tests(estimate, np.sqrt(np.maximum(variance, 0)), of_groups, level)], axis=1)
