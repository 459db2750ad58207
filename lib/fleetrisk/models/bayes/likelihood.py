"""The likelihood of each group with its effect integrated out, so the sampler sees dozens of unknowns, not thousands.

Parameters are those of `GapCuts`, then the effects' standard deviations. An effect on the thresholds has a
dimension per gap, but a group is integrated only over the gaps that its highest level reaches.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fleetrisk.models.bayes import kernel
from fleetrisk.models.ordinal.links import FAR, LINKS
from fleetrisk.models.ordinal.quadrature import Rule, even_grid, hermite
from fleetrisk.models.ordinal.thresholds import GapCuts

Effect = Literal["thresholds", "propensity"] | None

_BLOCK_CELLS = 32_768


@dataclass(frozen=True)
class Observations:
    """Standardised predictors, levels from 0, and group codes in rising order."""

    form: GapCuts
    effect: Effect
    x: np.ndarray
    level: np.ndarray
    group: np.ndarray

    @property
    def scales(self) -> int:
        return {"thresholds": self.form.cuts - 1, "propensity": 1, None: 0}[self.effect]

    @property
    def groups(self) -> int:
        return int(self.group[-1]) + 1

    def of_groups(self, groups: slice) -> Observations:
        rows = slice(*np.searchsorted(self.group, [groups.start, groups.stop]))
        return replace(self, x=self.x[:, rows], level=self.level[rows], group=self.group[rows] - groups.start)

    def parts(self) -> Iterator[tuple[np.ndarray, int, int]]:
        """Rows that are integrated alike, the gaps that they use, and the dimensions of their integral."""
        gaps, injured = self.form.cuts - 1, self.level > 0
        if self.effect == "propensity":
            yield np.arange(len(self.level)), gaps, 1
            return
        yield np.flatnonzero(~injured), 0, 0
        highest = np.zeros(self.groups, dtype=int)
        np.maximum.at(highest, self.group, self.level)
        reached = np.minimum(highest, gaps)[self.group]
        for count in range(1, gaps + 1):
            yield np.flatnonzero(injured & (reached == count)), count, count if self.effect else 0

    def loglik_given(self, params: np.ndarray, effects: np.ndarray) -> float:
        """Conditional on each group's effects, which come in a row per standard deviation."""
        propensity, gaps = self.form.parts(params, *self.form.predictors(self.x))
        if self.effect == "propensity":
            propensity = propensity + effects[0, self.group]
        elif self.effect == "thresholds":
            gaps = gaps * np.exp(effects[:, self.group])
        cuts = np.pad(self.form.stack(propensity, gaps), ((1, 1), (0, 0)), constant_values=(-FAR, FAR))
        each = np.arange(len(self.level))
        return float(LINKS["probit"].interval(cuts[self.level + 1, each], cuts[self.level, each]).log_p.sum())


class Block:
    """Rows that share a rule, with whole groups or, where the rule has one node, any part of them."""

    def __init__(self, data: Observations, rows: np.ndarray, gaps: int, rule: Rule) -> None:
        self.form, self.effect, self.gaps, self.rule = (
            data.form,
            data.effect if len(rule.weights) > 1 else None,
            gaps,
            rule,
        )
        self.x, self.gap_x = (np.ascontiguousarray(part) for part in data.form.predictors(data.x[:, rows]))
        self.level = data.level[rows].astype(np.float64)
        self.groups, group = np.unique(data.group[rows], return_inverse=True)
        self.group = group.astype(np.uint32)
        nodes = len(rule.weights)
        self.shifts, self.factors = np.zeros(nodes), np.ones((gaps, nodes))

    def integrate(self, beta: np.ndarray, alpha: np.ndarray, sd: np.ndarray, space: np.ndarray) -> np.ndarray:
        """Each group's log-likelihood. It leaves `posterior` and the terms for `add_gradient` in `space`."""
        nodes, rows, groups = len(self.shifts), len(self.level), len(self.groups)
        if self.effect == "propensity":
            self.shifts = sd[0] * self.rule.nodes[0]
        elif self.effect == "thresholds":
            self.factors = np.exp(sd[: self.gaps, None] * self.rule.nodes)
        self.gap_sizes = np.exp(alpha[: self.gaps] @ self.gap_x)
        self.terms = space[: 4 * nodes * rows].reshape(4, nodes, rows)
        logs, self.posterior = space[4 * nodes * rows :][: 2 * nodes * groups].reshape(2, nodes, groups)
        bounds, totals = np.empty((2, rows)), np.empty((2, groups))
        kernel.fill_terms(
            beta @ self.x, self.gap_sizes, self.level, self.form.cuts, self.shifts, self.factors, bounds, self.terms
        )
        kernel.integrate(self.terms, self.group, self.rule.weights, logs, self.posterior, totals)
        return np.log(totals[0]) + totals[1]

    def add_gradient(self, beta: np.ndarray, alpha: np.ndarray, sd: np.ndarray) -> None:
        by_row, by_node = np.zeros((1 + self.gaps, len(self.level))), np.empty((1 + self.gaps, len(self.shifts)))
        kernel.pull_back(
            self.terms, self.posterior, self.group, self.level, self.gap_sizes, self.factors, by_row, by_node
        )
        beta += self.x @ by_row[0]
        if self.gaps:
            alpha[: self.gaps] += by_row[1:] @ self.gap_x.T
        if self.effect == "propensity":
            sd[0] += by_node[0] @ self.rule.nodes[0]
        elif self.effect == "thresholds":
            sd[: self.gaps] += np.vecdot(by_node[1:], self.rule.nodes)


class IntegratedLikelihood:
    """It reuses its working memory, so each thread needs its own."""

    def __init__(self, data: Observations, spacing: float) -> None:
        self.data, self.blocks, grid = data, [], even_grid(spacing)
        at_edge = 0.99 * grid.weights.min() / grid.weights.max()
        for rows, gaps, dimensions in data.parts():
            rule = grid.power(dimensions, at_edge) if dimensions else hermite(1)
            group = data.group[rows]
            # Each group goes to the block in which its first row falls.
            block_of = np.searchsorted(group, group) // max(1, _BLOCK_CELLS // len(rule.weights))
            parts = np.split(rows, np.flatnonzero(np.diff(block_of)) + 1)
            self.blocks += [Block(data, part, gaps, rule) for part in parts if len(part)]
        self.space = np.empty(6 * max(len(block.level) * len(block.shifts) for block in self.blocks))

    def _split(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return *self.data.form.split(params), params[self.data.form.size :]

    def __call__(self, params: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 0.0, np.zeros(len(params))
        parts, gradient_parts = self._split(params), self._split(gradient)
        for block in self.blocks:
            value += block.integrate(*parts, self.space).sum()
            block.add_gradient(*gradient_parts)
        return value, gradient

    def by_group(self, params: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """Each group's log-likelihood; then the posterior means of the conditional one, and of the effects."""
        beta, alpha, sd = self._split(params)
        loglik, effects, gain = np.zeros(self.data.groups), np.zeros((len(sd), self.data.groups)), 0.0
        for block in self.blocks:
            loglik[block.groups] += block.integrate(beta, alpha, sd, self.space)
            if block.effect:
                nodes, weights = block.rule
                effects[: len(nodes), block.groups] = sd[: len(nodes), None] * (nodes @ block.posterior)
                # By Bayes' rule the likelihood at a node is the group's, times posterior over prior weight.
                gain += np.vdot(block.posterior, np.log(np.maximum(block.posterior, 1e-300) / weights[:, None]))
        return loglik, loglik.sum() + gain, effects
