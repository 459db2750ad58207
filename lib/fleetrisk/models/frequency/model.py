"""From a frame to claims a year: shrinkage, encoding and a fit, all learnt from the same rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import InputError
from fleetrisk.models.frequency.boosting import PoissonBoosting
from fleetrisk.models.frequency.glm import GammaGLM, PoissonGLM
from fleetrisk.models.frequency.observations import Observations
from fleetrisk.prepare.encoding import Encoding, Inputs, require_columns
from fleetrisk.prepare.history import KM_PER_DAY, Shrinkage

FLAT = "fleet_rate"
LOG_KM, NO_HISTORY = f"log_{KM_PER_DAY}", "no_history"
# Bundles store these names, so a name never changes its meaning.
_LEARNERS: dict[str, type[PoissonGLM | PoissonBoosting]] = {
    "glm": PoissonGLM,
    "lightgbm": PoissonBoosting,
    "gamma_glm": GammaGLM,
    FLAT: PoissonGLM,
}
TITLES = {"glm": "Poisson GLM", "lightgbm": "LightGBM model", "gamma_glm": "Gamma GLM", FLAT: "fleet's rate"}
_AMPLE_ROWS, _ROWS_PER_CLAIM = 100_000, 20


@dataclass(frozen=True)
class RateModel:
    """`glm`, `lightgbm` and `fleet_rate` give claims a year, and `gamma_glm` the cost of a claim."""

    model: str
    shrinkage: Shrinkage
    encoding: Encoding
    learner: PoissonGLM | PoissonBoosting

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        outcome: np.ndarray,
        exposure: np.ndarray,
        groups: np.ndarray | None = None,
        *,
        model: str = "glm",
        features: Sequence[str] | None = None,
        rules: Scoring | None = None,
        seed: int = 0,
    ) -> Self:
        """Driving ratios among the `features` need `trips` in the frame, and `km_per_day` needs `history_days`."""
        if model not in _LEARNERS:
            raise InputError(f"there is no model {model!r}: choose from {', '.join(_LEARNERS)}")
        outcome, exposure = np.asarray(outcome, float), np.asarray(exposure, float)
        if not (
            np.isfinite(outcome + exposure).all() and (exposure > 0).all() and outcome.any() and outcome.min() >= 0
        ):
            raise InputError("every exposure must be above 0, no outcome missing or negative, and some above 0")
        features = [] if model == FLAT else list(frame if features is None else features)
        kept, exposure = thinned(outcome, exposure, seed if features else None)
        frame = frame.iloc[kept]
        history = [name for name in ("trips", "history_days") if name in frame and name not in features]
        shrinkage = Shrinkage.fit(frame[[*features, *history]], rules or Scoring(), exposure)
        prepared = _prepared(frame, features, shrinkage)
        encoding = Encoding.fit(prepared)
        vehicles = pd.factorize(kept if groups is None else np.asarray(groups)[kept])[0]
        rows = Observations(encoding.transform(prepared), outcome[kept], exposure, vehicles)
        if model != "gamma_glm" and not set(encoding.features) & set(features):
            model = FLAT
        return cls(model, shrinkage, encoding, _LEARNERS[model].fit(rows, seed))

    @property
    def features(self) -> list[str]:
        return [name for name in self.encoding.features if name not in (LOG_KM, NO_HISTORY)]

    def inputs(self, frame: pd.DataFrame) -> Inputs:
        history = {*self.shrinkage.credible, *(["trips"] if NO_HISTORY in self.encoding.features else [])}
        require_columns(frame, [*self.features, *sorted(history)])
        return self.encoding.transform(_prepared(frame, self.features, self.shrinkage))

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.learner.predict(self.inputs(frame))

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "shrinkage": asdict(self.shrinkage),
            "encoding": self.encoding.to_dict(),
            "learner": self.learner.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        learner = _LEARNERS[stored["model"]].from_dict(stored["learner"])
        return cls(stored["model"], Shrinkage(**stored["shrinkage"]), Encoding.from_dict(stored["encoding"]), learner)


def _prepared(frame: pd.DataFrame, features: Sequence[str], shrinkage: Shrinkage) -> pd.DataFrame:
    shrunk = shrinkage.apply(frame)
    columns = {name: shrunk[name] for name in features}
    if KM_PER_DAY in columns:
        columns[LOG_KM] = np.log1p(columns[KM_PER_DAY])  # real claims rise more slowly than distance
    if "trips" in frame:
        # Months without history have a level of their own, so that they cannot move that of the vehicles we score.
        columns[NO_HISTORY] = frame["trips"] == 0
    return pd.DataFrame(columns, frame.index, copy=False)


def thinned(outcome: np.ndarray, exposure: np.ndarray, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Rows without a claim tell little each. A sample of them, with the exposure of all, leaves rates unbiased."""
    quiet = np.flatnonzero(outcome == 0)
    enough = max(_AMPLE_ROWS, _ROWS_PER_CLAIM * (len(outcome) - len(quiet)))
    if seed is None or len(quiet) <= enough:
        return np.arange(len(outcome)), exposure
    drawn = np.random.default_rng(seed).choice(quiet, enough, replace=False)
    kept = np.union1d(drawn, np.flatnonzero(outcome))
    return kept, exposure[kept] * np.where(outcome[kept] == 0, exposure[quiet].sum() / exposure[drawn].sum(), 1)
