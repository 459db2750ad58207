"""The evaluation loop against scikit-learn and imbalanced-learn, running one grid search on real crash data.

    fleetrisk build conf/stats19-goods-vehicles.yaml
    python bench/search.py [--folds N] [--uncached]

Each side, in every fold, imputes, applies SMOTE-NC, tunes on the same inner hold-out, refits and calibrates.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fleetrisk
from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.folds import Fold, inner_holdout, seed_for, stratified_folds
from fleetrisk.evaluate.loop import Candidate, Dataset, Experiment, Preparation
from fleetrisk.store import Lake
from fleetrisk.studies import draw_sample
from harness import hardware, measure, print_table

CONFIG = Path(__file__).parents[1] / "conf" / "stats19-goods-vehicles.yaml"
GRIDS: dict[str, dict[str, list[Any]]] = {
    "random_forest": {"min_samples_leaf": [1, 5, 20], "max_features": [0.05, 0.15]},
    "lightgbm": {"num_leaves": [4, 12, 31], "min_child_samples": [20, 100]},
}
BOOSTING = {"learning_rate": 0.1, "reg_lambda": 10.0, "colsample_bytree": 0.5, "max_bin": 63}
PEER_ROUNDS = 100
"""LightGBM's default. A pipeline cannot hand it a transformed hold-out to stop on."""


def load(count: int) -> tuple[Dataset, list[Fold]]:
    config = fleetrisk.load_config(CONFIG)
    assert config.study
    data = draw_sample(Lake(config.lake).read(f"study_input/{config.study.name}"), config.study, {}).scoring
    return data, stratified_folds(data.target, data.groups, 10, 0)[:count]


def ours(count: int, workers: int) -> tuple[float, dict[str, np.ndarray]]:
    from fleetrisk.cluster import ray_map
    from fleetrisk.config.search import Search

    data, folds = load(count)
    spaces = GRIDS | {"lightgbm": {_NATIVE.get(name, name): values for name, values in GRIDS["lightgbm"].items()}}
    boosting = {_NATIVE.get(name, name): value for name, value in BOOSTING.items()}
    candidates = [Candidate("random_forest", "smote"), Candidate("lightgbm", "smote", boosting)]
    started = time.perf_counter()
    with ray_map(workers) as spread:
        experiment = Experiment.prepare(data, folds, 0, spread, Preparation(impute=True))
        results = experiment.cross_validate(candidates, Search(method="grid", spaces=spaces))
        seconds = time.perf_counter() - started
    return seconds, {candidate.model: predictions.probabilities for candidate, predictions in results.predictions}


_NATIVE = {"min_child_samples": "min_data_in_leaf", "reg_lambda": "lambda_l2", "colsample_bytree": "feature_fraction"}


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


def _peer_fold(data: Dataset, fold: Fold, cache: str | None) -> dict[str, np.ndarray]:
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
        return {"merit": -_losses(fitted.apply(raw), actual).mean(), "slope": fitted.slope} | offsets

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


def peer(count: int, cached: bool) -> tuple[float, dict[str, np.ndarray]]:
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    data, folds = load(count)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as cache:
        parts = Parallel(-1)(delayed(_peer_fold)(data, fold, cache if cached else None) for fold in folds)
        seconds = time.perf_counter() - started
    get_reusable_executor().shutdown()
    return seconds, {name: np.concatenate([part[name] for part in parts]) for name in GRIDS}


def _losses(chances: np.ndarray, target: np.ndarray) -> np.ndarray:
    return -np.log(chances[np.arange(len(target)), target].clip(1e-12))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=10, help="how many of the 10 folds to run")
    parser.add_argument("--uncached", action="store_true", help="also run the pipeline without its cache")
    options = parser.parse_args()
    cores = os.cpu_count() or 1
    data, folds = load(options.folds)
    target = data.target[np.concatenate([fold.test for fold in folds])]
    runs = {
        f"fleetrisk, {cores} cores": measure(ours, options.folds, cores),
        f"pipeline with `memory`, {cores} cores": measure(peer, options.folds, True),
        "fleetrisk, 1 worker": measure(ours, options.folds, 1),
    } | ({f"pipeline, {cores} cores": measure(peer, options.folds, False)} if options.uncached else {})

    base_seconds, base = next(iter(runs.values())).result
    rows = []
    for name, run in runs.items():
        seconds, chances = run.result
        cells = []
        for model in GRIDS:
            losses = _losses(chances[model], target)
            gaps = losses - _losses(base[model], target)
            cells.append(f"{losses.mean():.4f} ({gaps.mean():+.4f} ± {1.96 * gaps.std() / len(gaps) ** 0.5:.4f})")
        rows.append((name, f"{seconds:.1f} s", f"{seconds / base_seconds:.2f}", *cells, f"{run.peak_mb:,.0f} MB"))
    print(hardware())
    print_table(("Way", "Time", "Ratio", *(f"Log loss, {model}" for model in GRIDS), "Peak memory"), rows)


if __name__ == "__main__":
    main()
