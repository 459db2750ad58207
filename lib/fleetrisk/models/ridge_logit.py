"""The ordered logit as a predictor: every term stays in, and a ridge penalty shares effects among collinear ones."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from fleetrisk.errors import FleetriskError
from fleetrisk.models.learner import Rows, Settings
from fleetrisk.models.ordinal.problems import quietly
from fleetrisk.prepare.encoding import Inputs

STRENGTHS = 4.0 ** np.arange(-2, 4)
"""Penalties tried, per term. At 1 the prior gives the linear predictor a variance of 1."""
STRENGTH_PRIOR_SD = 1.5
"""Of the log strength. It steadies the choice on a hold-out of a few dozen rows, and fades on a larger one."""
_LEAST_BETWEEN = 0.05
"""A middle level's chance, over that of the less likely end."""


def _coefficients(rows: Rows, target: np.ndarray, alpha: float) -> tuple[list[float], list[float]]:
    from fleetrisk.models import OrdinalRegression

    with quietly():  # a term may be constant in these rows
        model = OrdinalRegression(alpha=alpha, weight_type=None if rows.weights is None else "survey")
        fit = model.fit(rows.inputs.design, target, sample_weight=rows.weights)
    if not fit.converged_:
        raise FleetriskError(" ".join(problem.message for problem in fit.problems_))
    return fit.thresholds_.tolist(), np.nan_to_num(fit.coef_[0]).tolist()


@dataclass(frozen=True)
class RidgeOrderedLogit:
    """Keeps the coefficients alone, so that stored models do not depend on the estimator's inner form."""

    thresholds: list[float]
    slopes: list[Any]
    """One for each term, or, where they are free, a list of them for each threshold."""
    settings: Settings

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        if "alpha" in settings or holdout is None:
            return cls._penalised(rows, settings["alpha"])
        best: tuple[float, Self] | None = None
        for strength in STRENGTHS[::-1]:  # eased while the hold-out gains by it
            fit = cls._penalised(rows, float(strength * rows.inputs.design.shape[1]))
            doubt = (np.log(strength) / STRENGTH_PRIOR_SD) ** 2 / 2
            loss = holdout.effective * holdout.loss(fit.predict_proba(holdout.inputs)) + doubt
            if best and loss >= best[0]:
                break
            best = loss, fit
        assert best
        return best[1]

    @classmethod
    def _penalised(cls, rows: Rows, alpha: float) -> Self:
        return cls(*_coefficients(rows, rows.target, alpha), {"alpha": alpha})

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        at_most = expit(np.array(self.thresholds) - (inputs.design @ np.array(self.slopes))[:, None])
        return np.diff(at_most, axis=1, prepend=0, append=1)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)


class RidgeGeneralizedLogit(RidgeOrderedLogit):
    """With a slope for each threshold, so that a feature can bear on one step of severity alone."""

    @classmethod
    def _penalised(cls, rows: Rows, alpha: float) -> Self:
        """Each threshold by itself. Fitted together they must not cross, which takes many times as long."""
        fits = [_coefficients(rows, (rows.target > cut).astype(int), alpha) for cut in range(rows.n_levels - 1)]
        return cls([threshold for [threshold], _ in fits], [slopes for _, slopes in fits], {"alpha": alpha})

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        cuts = np.array(self.thresholds) - inputs.design @ np.array(self.slopes).T
        # Where two thresholds cross, the level between them keeps a small chance.
        chances = np.diff(expit(np.maximum.accumulate(cuts, axis=1)), axis=1, prepend=0, append=1)
        chances[:, 1:-1] = np.maximum(chances[:, 1:-1], _LEAST_BETWEEN * chances[:, [0, -1]].min(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)
