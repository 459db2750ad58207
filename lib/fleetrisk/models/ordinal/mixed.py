"""The log-likelihood with a random intercept sd * v per group, v standard normal, by adaptive quadrature.

The last parameter is sd. The likelihood is even in it, so it needs no bound and 0 is an ordinary point.
The gradient is exact: it follows the nodes as they move with each group's mode and curvature. The Hessian is
Louis's: the posterior mean of the Hessian given v, plus the posterior variance of the score.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fleetrisk.models.ordinal.design import blocks
from fleetrisk.models.ordinal.likelihood import Likelihood, Rows
from fleetrisk.models.ordinal.links import Interval, Link
from fleetrisk.models.ordinal.newton import Point, differenced_hessian
from fleetrisk.models.ordinal.quadrature import hermite
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import LinearCuts

_BATCH_ROWS = 2048
_NODES_FOR_LOUIS = 8


class Piece(NamedTuple):
    """Rows of a batch: all of it, or part of one large group. `group` counts from the batch's first."""

    span: slice
    group: np.ndarray
    starts: np.ndarray
    weight: np.ndarray
    upper: np.ndarray
    lower: np.ndarray

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * self.weight, self.starts, axis=-1)

    def at(self, link: Link, effect: np.ndarray) -> Interval:
        shift = effect.take(self.group, axis=-1)
        return link.interval(self.upper - shift, self.lower - shift)


class Batch:
    """Whole groups at given parameters: their modes, and the posterior weight of each node."""

    def __init__(self, owner: MixedLikelihood, groups: slice, params: np.ndarray) -> None:
        self.owner, self.link, self.sd = owner, owner.link, params[-1]
        self.pieces = list(owner.pieces(groups, params[:-1]))
        self.mode, self.width = self._find_modes(owner.modes[groups])
        self.rule = hermite(owner.nodes)
        self.nodes = self.mode + self.width * self.rule.nodes[:, None]
        # One large group is evaluated twice, to keep its rows times its nodes out of memory.
        self._kept = [self.pieces[0].at(self.link, self.sd * self.nodes)] if len(self.pieces) == 1 else None
        heights = sum(piece.total(at.log_p) for piece, at in self._at_nodes()) - self.nodes**2 / 2
        heights += (np.log(self.rule.weights) + self.rule.nodes**2 / 2)[:, None]
        highest = heights.max(axis=0)
        mass = np.exp(heights - highest)
        self.posterior = mass / mass.sum(axis=0)
        self.loglik = highest + np.log(mass.sum(axis=0) * self.width)
        if np.isfinite(self.loglik).all():
            owner.modes[groups] = self.mode

    def _at_nodes(self) -> Iterator[tuple[Piece, Interval]]:
        fresh = (piece.at(self.link, self.sd * self.nodes) for piece in self.pieces)
        return zip(self.pieces, self._kept or fresh, strict=True)

    def _find_modes(self, mode: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sd = self.sd
        for _ in range(200):
            slope, curvature = -mode, np.ones(len(mode))
            for piece in self.pieces:
                at = piece.at(self.link, sd * mode)
                first = at.d_upper + at.d_lower
                slope -= sd * piece.total(first)
                curvature -= sd**2 * piece.total(at.d_upper * at.bend_upper + at.d_lower * at.bend_lower - first**2)
            step = slope / curvature
            # Newton's method overshoots on a logistic curve. A step shortened to its logarithm cannot.
            mode = mode + (np.sign(step) * np.log1p(np.abs(sd * step)) / abs(sd) if sd else step)
            if not np.abs(step).max() > 1e-10:
                break
        return mode, curvature**-0.5

    @cached_property
    def _at_mode(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Per row, the derivatives in each bound of log p's first and second derivative in a common shift.

        Then per group, the first three derivatives in that shift.
        """
        per_row, totals = [], np.zeros((3, len(self.mode)))
        for piece in self.pieces:
            at = piece.at(self.link, self.sd * self.mode)
            pull, bend = np.array([at.d_upper, at.d_lower]), np.array([at.bend_upper, at.bend_lower])
            first = pull.sum(axis=0)
            once = pull * (bend - first)
            twice = pull * (self.link.second_bend(bend) - (pull * bend).sum(axis=0)) - 2 * first * once
            per_row.append(np.array([once, twice]))
            totals += piece.total(np.array([first, once.sum(axis=0), twice.sum(axis=0)]))
        return per_row, totals

    def _node_motion(self, on_slope: np.ndarray, on_curvature: np.ndarray) -> np.ndarray:
        """Per group, a weighted sum of the derivatives of the integrand's log-slope and log-curvature at its mode."""
        per_row, (first, second, third) = self._at_mode
        sd, mode = self.sd, self.mode
        total = np.zeros((self.owner.form.size + 1, len(mode)))
        for piece, (once, twice) in zip(self.pieces, per_row, strict=True):
            pull = sd**2 * on_curvature[piece.group] * twice - sd * on_slope[piece.group] * once
            total[:-1] += piece.total(self.owner.rows(piece.span).scores(*pull))
        total[-1] = on_slope * (sd * mode * second - first) + on_curvature * (2 * sd * second - sd**2 * mode * third)
        return total

    def effect_sensitivity(self) -> np.ndarray:
        """The derivative of each group's most likely effect in each parameter."""
        moves = self.sd * self._node_motion(self.width**2, np.zeros(len(self.mode)))
        moves[-1] += self.mode
        return moves

    def derivatives(self, weight: np.ndarray, with_hessian: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each group's score, as a column, and the Hessian summed with `weight`."""
        size, (count, groups) = self.owner.form.size, self.nodes.shape
        node_scores, slope = np.zeros((count, groups, size + 1)), np.zeros((count, groups))
        hessian = np.zeros((size + 1, size + 1))
        for piece, at in self._at_nodes():
            rows = self.owner.rows(piece.span)
            slope += piece.total(at.d_upper + at.d_lower)
            node_scores[..., :-1] += _scores_by_node(piece, rows, at)
            if with_hessian:
                share = (self.posterior * weight).take(piece.group, axis=1) * piece.weight
                hessian += _mean_hessian(rows, at, share, self.nodes.take(piece.group, axis=1))
        node_scores[..., -1] = -self.nodes * slope
        scores = np.einsum("qg,qgp->gp", self.posterior, node_scores)
        if with_hessian:
            node_scores -= scores
            node_scores *= np.sqrt(self.posterior * weight)[..., None]
            hessian += node_scores.reshape(-1, size + 1).T @ node_scores.reshape(-1, size + 1)
        tilt = self.posterior * (-self.sd * slope - self.nodes)
        on_curvature = (1 / self.width + self.rule.nodes @ tilt) * self.width**3 / 2
        on_slope = (tilt.sum(axis=0) - on_curvature * self.sd**3 * self._at_mode[1][2]) * self.width**2
        return scores.T + self._node_motion(on_slope, on_curvature), hessian


def _scores_by_node(piece: Piece, rows: Rows, at: Interval) -> np.ndarray:
    """Each group's score at each node, as sparse products that never form rows times nodes times parameters."""
    count, length = at.log_p.shape
    pointers = np.append((length * np.arange(count)[:, None] + piece.starts).ravel(), count * length)
    layout = np.tile(np.arange(length), count), pointers

    def summed(pull: np.ndarray, x: np.ndarray) -> np.ndarray:
        return csr_array(((pull * piece.weight).ravel(), *layout), shape=(len(pointers) - 1, length)) @ x.T

    own = summed(at.d_upper, rows.upper) + summed(at.d_lower, rows.lower)
    return np.hstack([own, summed(-(at.d_upper + at.d_lower), rows.x)]).reshape(count, len(piece.starts), -1)


def _mean_hessian(rows: Rows, at: Interval, share: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    twice_upper, both, twice_lower = (part * share for part in at.curvature())
    by_upper, by_lower = (twice_upper + both) * nodes, (both + twice_lower) * nodes
    cross = -rows.gradient(by_upper.sum(axis=0), by_lower.sum(axis=0))
    hessian = np.empty((len(cross) + 1,) * 2)
    hessian[:-1, :-1] = rows.hessian(twice_upper.sum(axis=0), both.sum(axis=0), twice_lower.sum(axis=0))
    hessian[-1, :-1] = hessian[:-1, -1] = cross
    hessian[-1, -1] = np.vdot(by_upper + by_lower, nodes)
    return hessian


class MixedLikelihood(Likelihood):
    """Frequency weights repeat a row within its group. Survey weights (`weigh_groups`) count the whole group."""

    def __init__(self, sample: Sample, form: LinearCuts, link: Link, nodes: int, weigh_groups: bool) -> None:
        super().__init__(sample, form, link)
        self.nodes, self.weigh_groups = nodes, weigh_groups
        starts = sample.starts
        self.modes = np.zeros(len(starts) - 1)
        self.group_weight = np.ones(len(self.modes))
        if weigh_groups and sample.weights is not None:
            self.group_weight = sample.weights[starts[:-1]]
        self.batches, first = [], 0
        while first < len(self.modes):
            last = max(first + 1, int(np.searchsorted(starts, starts[first] + _BATCH_ROWS, side="right")) - 1)
            self.batches.append(slice(first, last))
            first = last

    def _spans_of(self, groups: slice) -> list[slice]:
        return blocks(int(self.sample.starts[groups.start]), int(self.sample.starts[groups.stop]))

    def spans(self) -> list[slice]:
        return [span for groups in self.batches for span in self._spans_of(groups)]

    def pieces(self, groups: slice, params: np.ndarray) -> Iterator[Piece]:
        assert self.sample.group is not None
        for span in self._spans_of(groups):
            rows = self.rows(span)
            starts = np.maximum(self.sample.starts[groups] - span.start, 0)
            weight = np.ones(len(rows.weight)) if self.weigh_groups else rows.weight
            yield Piece(span, self.sample.group[span] - groups.start, starts, weight, *rows.bounds(params))

    def __call__(self, params: np.ndarray) -> Point:
        if self.nodes >= _NODES_FOR_LOUIS:
            return self.evaluate(params, with_hessian=True)
        point = self.evaluate(params, with_hessian=False)
        if not np.isfinite(point.value):
            return point
        return point._replace(hessian=differenced_hessian(lambda at: self.evaluate(at, False).gradient, params))

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        total = Point.zero(len(params))
        for groups in self.batches:
            batch, weight = Batch(self, groups, params), self.group_weight[groups]
            if not np.isfinite(batch.loglik).all():
                return Point.zero(len(params), -np.inf)
            scores, hessian = batch.derivatives(weight, with_hessian)
            total = total.plus(Point(float(batch.loglik @ weight), scores @ weight, hessian))
        return total

    def unit_scores(self, params: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for groups in self.batches:
            weight = self.group_weight[groups]
            yield self.sample.starts[groups], Batch(self, groups, params).derivatives(weight, False)[0], weight

    def group_effects(self, params: np.ndarray) -> np.ndarray:
        """Rows: each effect's mode, its standard deviation by the curvature there, and its posterior mean."""
        batches = (Batch(self, groups, params) for groups in self.batches)
        return params[-1] * np.hstack([[b.mode, b.width, (b.posterior * b.nodes).sum(axis=0)] for b in batches])

    def effect_sensitivity(self, params: np.ndarray) -> np.ndarray:
        return np.hstack([Batch(self, groups, params).effect_sensitivity() for groups in self.batches])
