"""Newton's method with step halving, which can tell a maximum from a likelihood that rises for ever."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np


class Point(NamedTuple):
    """A function's value and derivatives. Points add, so penalties are functions like any other."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray

    def plus(self, other: Point) -> Point:
        return Point(self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian)

    @classmethod
    def zero(cls, size: int, value: float = 0.0) -> Point:
        return cls(value, np.zeros(size), np.zeros((size, size)))


class Peak(NamedTuple):
    params: np.ndarray
    point: Point
    iterations: int
    status: Literal["converged", "unbounded", "stopped"]


def inverse_information(hessian: np.ndarray) -> np.ndarray:
    """The inverse of minus the Hessian, made positive definite where the surface is flat or curves upward."""
    values, vectors = np.linalg.eigh(-hessian)
    return (vectors / np.maximum(np.abs(values), 1e-16 * np.abs(values).max() + 1e-300)) @ vectors.T


def maximise(
    function: Callable[[np.ndarray], Point], start: np.ndarray, reach: np.ndarray, tolerance: float, most_steps: int
) -> Peak:
    """Stops once a step promises less than `tolerance`.

    `reach` is how far a unit of each parameter can move a cut. If steps promise nothing and yet keep moving the
    cuts, the maximum is at infinity.
    """
    params, point, idle_steps = start, function(start), 0
    for iteration in range(most_steps):
        if not np.isfinite(point.value):
            break
        step = inverse_information(point.hessian) @ point.gradient
        promised = float(step @ point.gradient) / 2
        if promised < tolerance:
            if np.abs(step * reach).max() < 1e-3:
                return Peak(params + step, point._replace(value=point.value + promised), iteration, "converged")
            idle_steps += 1
            if idle_steps == 3:
                return Peak(params, point, iteration, "unbounded")
        rounding = 1e-12 * abs(point.value)
        step *= min(1.0, (5 + np.abs(params).max()) / np.abs(step).max())
        for _ in range(40):
            trial = function(params + step)
            # A bare gain would let a group's sd jump between two mirror images for ever.
            enough = point.value + 1e-4 * (step @ point.gradient) - rounding
            if trial.value >= enough and np.isfinite(trial.hessian).all():
                break
            step /= 2
        else:
            return Peak(params, point, iteration, "stopped")
        params, point = params + step, trial
    return Peak(params, point, most_steps, "stopped")


def differenced_hessian(gradient: Callable[[np.ndarray], np.ndarray], params: np.ndarray) -> np.ndarray:
    step = 1e-4
    rows = np.array([gradient(params + move) - gradient(params - move) for move in step * np.eye(len(params))])
    return (rows + rows.T) / (4 * step)
