"""The log posterior, in coordinates that are unbounded and free of funnels.

A position holds the coefficients, then a coordinate for each group standard deviation, then one for the shared
standard deviation of each gap's slopes. A slope is its coordinate times the spread that prior and data together
leave it: non-centred where the prior rules, and centred where the data do.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from fleetrisk.models.bayes.likelihood import IntegratedLikelihood, Observations
from fleetrisk.models.bayes.priors import Priors
from fleetrisk.models.ordinal.design import Design
from fleetrisk.models.ordinal.links import LINKS
from fleetrisk.models.ordinal.thresholds import GapCuts

_KNEE = 0.1
"""Standard deviations are softplus: a logarithm would stretch all below this size into a long, slow tail."""

_INFORMATION_PER_ROW = 0.5
"""Roughly, about the log of a gap, from a row above its lower end. It affects speed only."""


def to_raw(form: GapCuts, design: Design) -> np.ndarray:
    """The matrix that takes standardised coefficients to the units of the user's columns."""

    def one_sum(columns: list[int]) -> np.ndarray:
        matrix = np.diag(np.append(1.0, 1 / design.scale[columns]))
        matrix[0, 1:] = -design.centre[columns] / design.scale[columns]
        return matrix

    return block_diag(one_sum(list(form.columns)), *[one_sum(list(form.gap_columns))] * (form.cuts - 1))


@dataclass(frozen=True)
class Posterior:
    data: Observations
    priors: Priors
    precision: np.ndarray
    """Of the coefficients whose prior is a fixed normal."""
    shrunk: np.ndarray
    """The places of the others, in a row per gap."""
    unit: np.ndarray
    information: np.ndarray

    @classmethod
    def of(cls, data: Observations, design: Design, priors: Priors) -> Posterior:
        form, gaps = data.form, data.form.cuts - 1
        sd, unit = np.empty(form.size), np.ones(form.size)
        (beta_sd, alpha_sd), (beta_unit, alpha_unit) = form.split(sd), form.split(unit)
        beta_sd[0], beta_sd[1:] = priors.intercept, priors.slope
        alpha_sd[:, 0], alpha_sd[:, 1:] = priors.gap_intercept, np.inf if priors.shrink else priors.gap_slope
        is_dummy = np.array([f.binary or f.categories is not None for f in design.features for _ in f.terms], bool)
        per_unit = np.where(is_dummy | (not priors.scaled), design.scale, 0.5)
        beta_unit[1:], alpha_unit[:, 1:] = per_unit[list(form.columns)], per_unit[list(form.gap_columns)]
        root = (np.diag(1 / unit) if priors.scaled else to_raw(form, design)) / sd[:, None]
        shrunk = form.split(np.arange(form.size))[1][: gaps if priors.shrink and form.gap_columns else 0, 1:]
        above = (data.level > np.arange(len(shrunk))[:, None]).sum(axis=1, keepdims=True)
        return cls(data, priors, root.T @ root, shrunk, unit[shrunk], _INFORMATION_PER_ROW * above * unit[shrunk] ** 2)

    def start(self) -> np.ndarray:
        form = self.data.form
        cuts = LINKS["probit"].quantile(np.cumsum(np.bincount(self.data.level))[:-1] / len(self.data.level))
        position = np.concatenate([np.zeros(form.size), np.full(self.data.scales, 4.0), np.ones(len(self.shrunk))])
        beta, alpha = form.split(position)
        beta[0], alpha[:, 0] = -cuts[0], np.log(np.diff(cuts))
        return position

    def natural(self, position: np.ndarray) -> np.ndarray:
        """Standardised coefficients, group standard deviations, and the slopes' shared standard deviations."""
        size, values = self.data.form.size, position.copy()
        values[..., size:] = _KNEE * np.logaddexp(0, position[..., size:])
        tau = values[..., size + self.data.scales :, None]
        values[..., self.shrunk] *= tau * self.unit / np.sqrt(1 + self.information * tau**2)
        return values

    def log_density(self, likelihood: IntegratedLikelihood, position: np.ndarray) -> tuple[float, np.ndarray]:
        size, taus = self.data.form.size, self.data.form.size + self.data.scales
        values, gradient = self.natural(position), np.empty(len(position))
        value, gradient[:taus] = likelihood(values[:taus])
        pull = self.precision @ values[:size]
        sigma_value, sigma_pull = self.priors.sigma_density(values[size:taus])
        value += sigma_value - pull @ values[:size] / 2
        gradient[:size] -= pull
        gradient[size:taus] += sigma_pull
        if len(self.shrunk):
            tau, raw, by_slope = values[taus:], position[self.shrunk], gradient[self.shrunk]
            kept = 1 / (1 + self.information * tau[:, None] ** 2)
            by_slope *= self.unit * np.sqrt(kept)
            squares, tau_pull = raw * raw * kept, tau / self.priors.gap_slope**2
            value += ((np.log(kept) - squares).sum() - tau @ tau_pull) / 2
            gradient[self.shrunk] = by_slope * tau[:, None] - raw * kept
            by_tau = by_slope * raw + (squares - 1) * self.information * tau[:, None]
            gradient[taus:] = np.vecdot(by_tau, kept) - tau_pull
        stretch = expit(position[size:])
        gradient[size:] = gradient[size:] * _KNEE * stretch + 1 - stretch
        return float(value + np.log(stretch).sum()), gradient
