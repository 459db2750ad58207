"""The log-likelihood of independent rows under linear cuts, with exact derivatives, a block at a time."""

from collections.abc import Iterator

import numpy as np

from fleetrisk.models.ordinal.design import blocks
from fleetrisk.models.ordinal.links import FAR, Link
from fleetrisk.models.ordinal.newton import Point
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import LinearCuts


class Rows:
    """A block of rows. Each lies between an upper and a lower cut, and both are linear in the parameters."""

    def __init__(self, sample: Sample, form: LinearCuts, rows: slice) -> None:
        block, level = sample.block(rows), sample.level[rows]
        self.weight = sample.weight(rows)
        self.x = block if len(form.parallel) == form.columns else block[list(form.parallel)]
        self.own = np.vstack([np.ones((1, len(level))), -block[list(form.free)]])
        cut = np.arange(form.cuts)[:, None, None]
        self.upper = ((level == cut) * self.own).reshape(-1, len(level))
        self.lower = ((level == cut + 1) * self.own).reshape(-1, len(level))
        self.open_above, self.open_below = FAR * (level == form.cuts), FAR * (level == 0)

    def bounds(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, shared = params[: len(self.upper)], params[len(self.upper) :] @ self.x
        return own @ self.upper - shared + self.open_above, own @ self.lower - shared - self.open_below

    def gradient(self, d_upper: np.ndarray, d_lower: np.ndarray) -> np.ndarray:
        """Carries derivatives in the two bounds to the parameters, summed over rows."""
        return np.concatenate([self.upper @ d_upper + self.lower @ d_lower, -(self.x @ (d_upper + d_lower))])

    def scores(self, d_upper: np.ndarray, d_lower: np.ndarray) -> np.ndarray:
        """The same, with a column per row."""
        return np.vstack([self.upper * d_upper + self.lower * d_lower, self.x * -(d_upper + d_lower)])

    def hessian(self, twice_upper: np.ndarray, both: np.ndarray, twice_lower: np.ndarray) -> np.ndarray:
        by_upper = self.upper * twice_upper + self.lower * both
        by_lower = self.upper * both + self.lower * twice_lower
        cross = -((by_upper + by_lower) @ self.x.T)
        rooted = self.x * np.sqrt(np.maximum(-(twice_upper + 2 * both + twice_lower), 0))
        own = len(cross)
        hessian = np.empty((own + len(self.x),) * 2)
        hessian[:own, :own] = by_upper @ self.upper.T + by_lower @ self.lower.T
        hessian[:own, own:], hessian[own:, :own], hessian[own:, own:] = cross, cross.T, -(rooted @ rooted.T)
        return hessian


class Likelihood:
    def __init__(self, sample: Sample, form: LinearCuts, link: Link) -> None:
        self.sample, self.form, self.link = sample, form, link
        self._kept: dict[tuple[int, int], Rows] = {}

    def rows(self, span: slice) -> Rows:
        rows = self._kept.get((span.start, span.stop)) or Rows(self.sample, self.form, span)
        if self.sample.is_small:
            self._kept[span.start, span.stop] = rows
        return rows

    def spans(self) -> list[slice]:
        return blocks(0, len(self.sample))

    def __call__(self, params: np.ndarray) -> Point:
        total = Point.zero(len(params))
        for rows in map(self.rows, self.spans()):
            at, weight = self.link.interval(*rows.bounds(params)), rows.weight
            value = float(at.log_p @ weight)
            if not np.isfinite(value):
                return Point.zero(len(params), -np.inf)
            gradient = rows.gradient(at.d_upper * weight, at.d_lower * weight)
            total = total.plus(Point(value, gradient, rows.hessian(*(part * weight for part in at.curvature()))))
        return total

    def unit_scores(self, params: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each block of independent units: their first rows, their unweighted scores, and their weights."""
        for span in self.spans():
            rows = self.rows(span)
            at = self.link.interval(*rows.bounds(params))
            yield np.arange(span.start, span.stop), rows.scores(at.d_upper, at.d_lower), rows.weight

    def crossing(self, params: np.ndarray, stiffness: float) -> tuple[Point, int]:
        """A quadratic penalty on cuts that are out of order in any row, and the number of such rows."""
        form = self.form
        penalty, crossed_rows = Point.zero(len(params)), 0
        steps = np.diff(params[: form.cuts * form.per_cut].reshape(form.cuts, -1), axis=0)
        for rows in map(self.rows, self.spans() if form.free else []):
            crossed = steps @ rows.own < 0
            crossed_rows += int(crossed.any(axis=0).sum())
            for gap in np.flatnonzero(crossed.any(axis=1)):
                own = rows.own[:, crossed[gap]]
                moments = stiffness * (own * rows.weight[crossed[gap]]) @ own.T
                pair = slice(gap * form.per_cut, (gap + 2) * form.per_cut)
                penalty.hessian[pair, pair] -= np.kron([[1, -1], [-1, 1]], moments)
                pull, overlap = moments @ steps[gap], steps[gap] @ own
                penalty.gradient[pair] += np.concatenate([pull, -pull])
                value = penalty.value - stiffness * float(overlap**2 @ rows.weight[crossed[gap]]) / 2
                penalty = penalty._replace(value=value)
        return penalty, crossed_rows
