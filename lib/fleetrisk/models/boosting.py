"""LightGBM, with trees sized to the data and stopped on the hold-out."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np

from fleetrisk.models.learner import Rows, Settings
from fleetrisk.prepare.encoding import MIN_ROWS, Inputs

MAX_ROUNDS = 1000
PATIENCE = 25
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def restrained(leaves: float, leaf_rows: int) -> Settings:
    return {
        "num_leaves": int(np.clip(leaves, 3, 31)),
        "min_data_in_leaf": leaf_rows,
        "min_data_per_group": leaf_rows,
        "lambda_l2": 10.0,
        "feature_fraction": 0.5,
        "max_bin": 63,
    }


def _sized_for(rows: int) -> Settings:
    """LightGBM's own defaults memorise a hundred rows, and cannot split on a category of fewer than a hundred."""
    leaf_rows = int(np.clip(rows // 20, MIN_ROWS, 100))
    return {"learning_rate": 0.05 if rows < 10_000 else 0.1} | restrained(np.sqrt(rows) / 12, leaf_rows)


@dataclass(frozen=True)
class LightGBM:
    booster: lightgbm.Booster
    settings: Settings

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        settings = _sized_for(len(rows)) | settings
        inputs = rows.inputs
        training = lightgbm.Dataset(
            inputs.values, rows.target, weight=rows.weights, categorical_feature=inputs.categorical
        )
        watched = [training.create_valid(holdout.inputs.values, holdout.target, holdout.weights)] if holdout else []
        judge = (
            (lambda chances, _: ("loss", holdout.loss(chances), False)) if holdout and holdout.other_shares else None
        )
        booster = lightgbm.train(
            {"objective": "multiclass", "num_class": rows.n_levels, "seed": seed, "num_iterations": MAX_ROUNDS}
            | REPEATABLE
            | ({"metric": "None"} if judge else {})
            | settings,
            training,
            valid_sets=watched,
            feval=judge,
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)] if watched else [],
        )
        return cls(booster, settings | {"num_iterations": booster.current_iteration()})

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        return np.asarray(self.booster.predict(inputs.values, num_threads=1))

    def to_dict(self) -> dict[str, Any]:
        return {"booster": self.booster.model_to_string(), "settings": self.settings}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(lightgbm.Booster(model_str=stored["booster"]), stored["settings"])
