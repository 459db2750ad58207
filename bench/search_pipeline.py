"""The search of `search.py`, for one fold, as a scikit-learn and imbalanced-learn pipeline."""

from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.folds import Fold, inner_holdout, seed_for
from fleetrisk.evaluate.loop import Dataset

GRIDS: dict[str, dict[str, list[Any]]] = {
    "random_forest": {"min_samples_leaf": [1, 5, 20], "max_features": [0.05, 0.15]},
    "lightgbm": {"num_leaves": [4, 12, 31], "min_child_samples": [20, 100]},
}
BOOSTING = {"learning_rate": 0.1, "reg_lambda": 10.0, "colsample_bytree": 0.5, "max_bin": 63}
PEER_ROUNDS = 100
"""LightGBM's default. A pipeline cannot hand it a transformed hold-out to stop on."""


def _pipeline(frame: pd.DataFrame, model: Any, cache: str | None) -> Any:
    from imblearn.over_sampling import SMOTENC
    from imblearn.pipeline import Pipeline
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    numbers, codes = list(frame.select_dtypes("number")), list(frame.select_dtypes(exclude="number"))
    gappy = [name for name in numbers if frame[name].hasnans]
    nominal = list(range(len(numbers), len(numbers) + len(codes) + len(gappy)))
    # A median is cheaper than our trees, which is to the peer's advantage.
    fill = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1), codes),
        (MissingIndicator(features="all"), gappy),
    )
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    encode = make_column_transformer((one_hot, nominal), remainder="passthrough")
    steps = [("fill", fill), ("smote", SMOTENC(nominal, random_state=0)), ("encode", encode), ("model", model)]
    return Pipeline(steps, memory=cache)


def search_fold(data: Dataset, fold: Fold, cache: str | None) -> dict[str, np.ndarray]:
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import GridSearchCV, PredefinedSplit

    frame, target = data.frame.iloc[fold.train], data.target[fold.train]
    held = inner_holdout(target, data.groups[fold.train], len(data.levels), seed_for(0, fold.number))
    shares = np.bincount(target) / len(target)

    def calibrated(model: Any, rows: pd.DataFrame, actual: np.ndarray) -> dict[str, float]:
        """Keeps each trial's calibration among its scores, which spares the peer a fit."""
        raw = _chances(model, rows)
        fitted = Calibration.fit(raw, actual, shares)
        offsets = {f"offset{level}": offset for level, offset in enumerate(fitted.offsets)}
        return {"merit": -row_losses(fitted.apply(raw), actual).mean(), "slope": fitted.slope} | offsets

    models = {
        "random_forest": RandomForestClassifier(random_state=0),
        "lightgbm": LGBMClassifier(n_estimators=PEER_ROUNDS, n_jobs=1, verbose=-1, random_state=0, **BOOSTING),
    }
    chances = {}
    for name, model in models.items():
        grid = {f"model__{setting}": values for setting, values in GRIDS[name].items()}
        split = PredefinedSplit(np.where(held, 0, -1))
        search = GridSearchCV(_pipeline(frame, model, cache), grid, scoring=calibrated, refit="merit", cv=split)
        best = pd.DataFrame(search.fit(frame, target).cv_results_).iloc[search.best_index_]
        calibration = Calibration(best["mean_test_slope"], list(best.filter(like="mean_test_offset")))
        chances[name] = calibration.apply(_chances(search, data.frame.iloc[fold.test]))
    return chances


def _chances(model: Any, rows: pd.DataFrame) -> np.ndarray:
    """A forest's unanimous votes are softened as ours are."""
    raw = model.predict_proba(rows)
    return raw if raw.all() else (raw + 0.01 / raw.shape[1]) / 1.01


def row_losses(chances: np.ndarray, target: np.ndarray) -> np.ndarray:
    return -np.log(chances[np.arange(len(target)), target].clip(1e-12))
