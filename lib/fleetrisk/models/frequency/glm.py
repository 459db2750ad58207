"""Poisson and Gamma GLMs with a log link. statsmodels fits them; only their coefficients are kept."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from fleetrisk.errors import FleetriskError
from fleetrisk.models.frequency.observations import Observations
from fleetrisk.models.frequency.selection import FREE_SD, Quadratic
from fleetrisk.prepare.encoding import Inputs

_RESAMPLES = 200


@dataclass(frozen=True)
class PoissonGLM:
    """Terms with a clear effect are all but unpenalised. The others are shrunk together, often to nothing."""

    intercept: float
    slopes: list[float]
    clear: list[int]

    counts: ClassVar[bool] = True

    @classmethod
    def fit(cls, rows: Observations, seed: int = 0) -> Self:
        design = rows.inputs.design
        fit = cls(float(np.log(rows.rate)), [0.0] * design.shape[1], [])
        if not design.shape[1]:
            return fit
        # A first choice brings the fit near enough for its quadratic, and its dispersion, to be trusted.
        near, dispersion = fit._quadratic(rows)
        clear = near.clear_terms()
        fit = cls.with_priors(rows, FREE_SD * np.isin(range(design.shape[1]), clear), dispersion, clear)
        near, dispersion = fit._quadratic(rows)
        clear = near.clear_terms()
        sds = near.prior_sds(clear, is_flag=((design == 0) | (design == 1)).all(axis=0))
        return cls.with_priors(rows, sds, dispersion, clear, near.mode(sds))

    @classmethod
    def with_priors(
        cls, rows: Observations, sds: np.ndarray, dispersion: float, clear: list[int], start: np.ndarray | None = None
    ) -> Self:
        """Each slope has a normal prior of this standard deviation. At 0 its term is left out."""
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.tools.sm_exceptions import ConvergenceWarning

        kept, slopes = np.flatnonzero(sds), np.zeros(len(sds))
        design = np.column_stack([np.ones(len(rows.outcome)), rows.inputs.design[:, kept]])
        first = np.r_[0, np.zeros(len(kept)) if start is None else start[kept]]
        first[0] = np.log(rows.outcome.sum() / (rows.exposure @ np.exp(design @ first)))
        family = families.Poisson() if cls.counts else families.Gamma(families.links.Log())
        model = GLM(rows.outcome, design, family, offset=np.log(rows.exposure), hasconst=True)
        model.scaletype = 1.0  # or a Gamma's is estimated again at each step; it enters through the penalty instead
        penalties = np.r_[0, dispersion / sds[kept] ** 2] / len(design)
        # It also warns on reaching the limit of precision, so the gradient is checked here.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), np.errstate(all="ignore"):
            found = np.asarray(model.fit_regularized(alpha=penalties, L1_wt=0, start_params=first).params)
        if not np.abs(model.score(found) / len(design) - penalties * found).max() < 1e-3:
            raise FleetriskError("the GLM did not converge")
        slopes[kept] = found[1:]
        return cls(float(found[0]), slopes.tolist(), clear)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.exp(self.intercept + inputs.design @ np.array(self.slopes))

    def selections(self, rows: Observations, seed: int) -> np.ndarray:
        """For each resample of vehicles and each term, whether its effect is clear."""
        near, dispersion = self._quadratic(rows)
        weights, residuals = self._working(rows)
        by_vehicle = csr_array((residuals / dispersion, (rows.groups, np.arange(len(residuals)))))
        pulls = by_vehicle @ _centred(rows, weights)
        rng, found = np.random.default_rng(seed), np.zeros((_RESAMPLES, len(self.slopes)), bool)
        for resample in found:
            extra = rng.poisson(1, len(pulls)) - 1
            resample[Quadratic(near.information, near.pull + extra @ pulls).clear_terms()] = True
        return found

    def _working(self, rows: Observations) -> tuple[np.ndarray, np.ndarray]:
        """Each row's information and score, at a dispersion of 1."""
        expected = self.predict(rows.inputs) * rows.exposure
        if self.counts:
            return expected, rows.outcome - expected
        return np.ones(len(expected)), rows.outcome / expected - 1

    def _quadratic(self, rows: Observations) -> tuple[Quadratic, float]:
        """Dispersion is that of vehicles' totals, since the months of one vehicle share what no feature shows."""
        weights, residuals = self._working(rows)
        dispersion = max(np.square(np.bincount(rows.groups, residuals)).sum() / weights.sum(), self.counts or 1e-3)
        centred = _centred(rows, weights)
        pull = residuals @ centred / dispersion
        centred *= np.sqrt(weights / dispersion)[:, None]
        information = centred.T @ centred
        return Quadratic(information, pull + information @ self.slopes), float(dispersion)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)


class GammaGLM(PoissonGLM):
    counts = False


def _centred(rows: Observations, weights: np.ndarray) -> np.ndarray:
    design = rows.inputs.design.astype(float)
    design -= weights @ design / weights.sum()
    return design
