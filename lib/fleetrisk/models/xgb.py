"""XGBoost, stopped on the hold-out. It trains on the GPU that Ray gave its task, if any, and predicts on the CPU."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost

from fleetrisk.models.boosting import MAX_ROUNDS, PATIENCE
from fleetrisk.models.learner import Rows, Settings
from fleetrisk.prepare.encoding import Category, Inputs

_DEFAULTS = {"learning_rate": 0.1, "max_depth": 4, "reg_lambda": 10.0, "colsample_bytree": 0.5, "max_bin": 64}


def device() -> str:
    granted = os.environ.get("CUDA_VISIBLE_DEVICES", "") not in ("", "-1")
    return "cuda" if granted and xgboost.build_info()["USE_CUDA"] else "cpu"


def _matrix(inputs: Inputs, target: np.ndarray | None = None, weights: np.ndarray | None = None) -> xgboost.DMatrix:
    kinds = ["c" if isinstance(column, Category) else "q" for column in inputs.encoding.columns]
    return xgboost.DMatrix(
        inputs.values, target, weight=weights, feature_types=kinds, enable_categorical=True, nthread=1
    )


@dataclass(frozen=True)
class XGBoost:
    booster: xgboost.Booster
    settings: Settings

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        settings = _DEFAULTS | settings
        rounds = settings.pop("rounds", MAX_ROUNDS)
        fixed = {"objective": "multi:softprob", "num_class": rows.n_levels, "seed": seed, "nthread": 1}
        watched = [(_matrix(holdout.inputs, holdout.target), "holdout")] if holdout else []
        booster = xgboost.train(
            fixed | {"device": device(), "disable_default_eval_metric": True} | settings,
            _matrix(rows.inputs, rows.target, rows.weights),
            rounds,
            evals=watched,
            custom_metric=(lambda chances, _: ("loss", holdout.loss(chances))) if holdout else None,
            verbose_eval=False,
            callbacks=[xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)] if watched else [],
        )
        booster.set_param({"device": "cpu"})
        return cls(booster, settings | {"rounds": booster.num_boosted_rounds()})

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        return self.booster.predict(_matrix(inputs)).astype(float)

    def to_dict(self) -> dict[str, Any]:
        return {"booster": self.booster.save_raw("json").decode(), "settings": self.settings}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(
            xgboost.Booster({"nthread": 1}, model_file=bytearray(stored["booster"].encode())), stored["settings"]
        )
