"""LightGBM on claim counts, started from the fleet's rate times each row's exposure."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np

from fleetrisk.models.boosting import REPEATABLE, restrained
from fleetrisk.models.frequency.observations import Observations
from fleetrisk.prepare.encoding import Inputs

_MAX_ROUNDS, _PATIENCE, _HOLDOUT_PARTS = 1000, 30, 5
_CLAIMS_PER_LEAF = 20


@dataclass(frozen=True)
class PoissonBoosting:
    intercept: float
    booster: lightgbm.Booster

    @classmethod
    def fit(cls, rows: Observations, seed: int = 0) -> Self:
        """The rounds are chosen on a fifth of the vehicles, which then rejoin the rest."""
        claims = rows.outcome.sum()
        # It is claims, and not rows, that tell how much there is to learn.
        leaf_rows = max(int(_CLAIMS_PER_LEAF * len(rows.outcome) / claims), 5)
        settings = {"objective": "poisson", "learning_rate": 0.1, "seed": seed} | REPEATABLE
        settings |= restrained(np.sqrt(claims) / 10, leaf_rows)

        def dataset(part: Observations, like: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
            offset, codes = np.log(part.exposure * rows.rate), part.inputs.categorical
            return lightgbm.Dataset(
                part.inputs.values, part.outcome, like, init_score=offset, categorical_feature=codes
            )

        held = (np.random.default_rng(seed).permutation(rows.groups.max() + 1) % _HOLDOUT_PARTS == 0)[rows.groups]
        inner, stop = dataset(rows[~held]), lightgbm.early_stopping(_PATIENCE, verbose=False)
        trial = lightgbm.train(settings, inner, _MAX_ROUNDS, [dataset(rows[held], inner)], callbacks=[stop])
        booster = lightgbm.train(settings, dataset(rows), trial.best_iteration)
        # Unlike a GLM, trees do not make expected claims add up to the actual ones.
        return cls(float(np.log(claims / (cls(0, booster).predict(rows.inputs) @ rows.exposure))), booster)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.exp(self.intercept + np.asarray(self.booster.predict(inputs.values, raw_score=True, num_threads=1)))

    def to_dict(self) -> dict[str, Any]:
        return {"intercept": self.intercept, "booster": self.booster.model_to_string()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["intercept"], lightgbm.Booster(model_str=stored["booster"]))
