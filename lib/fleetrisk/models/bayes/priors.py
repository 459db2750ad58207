"""Priors of the Bayesian ordered probit."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import gammaincinv, ndtri

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.labels import require_one_of

_GAMMA = 0.001


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Normal priors centred on 0, by their standard deviations, and the prior of the group effect's scale.

    With `scaled`, intercepts are those of the average row, and slopes are per change of a dummy or per two standard
    deviations of a number. Otherwise both are in the units of X.
    With `shrink`, the slopes of each gap share a standard deviation that is learnt, and is itself half-normal with
    scale `gap_slope`. That is what keeps those slopes and the group effect from growing together without end.
    `sigma` is the scale of a half-normal; None puts Gamma(0.001, 0.001) on the precision instead.
    """

    intercept: float = 5.0
    slope: float = 2.5
    gap_intercept: float = 1.0
    gap_slope: float = 0.25
    shrink: bool = True
    sigma: float | None = 0.5
    scaled: bool = True

    def __post_init__(self) -> None:
        for name in ("intercept", "slope", "gap_intercept", "gap_slope", "sigma"):
            value = getattr(self, name)
            if not (value is None and name == "sigma") and not (isinstance(value, int | float) and 0 < value < np.inf):
                raise InputError(f"The prior's {name} is {value!r}, but must be a number above 0.")

    def sigma_density(self, sigma: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density, less a constant, and its gradient."""
        if self.sigma is None:
            power = 2 * _GAMMA + 1
            return -(power * np.log(sigma) + _GAMMA / sigma**2).sum(), 2 * _GAMMA / sigma**3 - power / sigma
        pull = sigma / -(self.sigma**2)
        return pull @ sigma / 2, pull

    def sigma_quantile(self, share: float) -> float:
        if self.sigma is None:
            precision = gammaincinv(_GAMMA, 1 - share) / _GAMMA
            return float(precision**-0.5) if precision > 0 else np.inf
        return float(self.sigma * ndtri((1 + share) / 2))


NAMED = {
    "default": Priors(),
    "paper": Priors(intercept=100, slope=100, gap_intercept=100, gap_slope=100, shrink=False, sigma=None, scaled=False),
}


def read_priors(priors: Priors | str | dict[str, Any]) -> Priors:
    if isinstance(priors, Priors):
        return priors
    if isinstance(priors, dict):
        for name in priors:
            require_one_of("A key of priors", name, [field.name for field in fields(Priors)])
        return Priors(**priors)
    require_one_of("priors", priors, list(NAMED))
    return NAMED[priors]
