"""The evaluation loop against scikit-learn and imbalanced-learn, running one grid search on real crash data.

    fleetrisk build conf/stats19-goods-vehicles.yaml
    python bench/search.py [--folds N] [--against cached plain one-core]

Each side, in every fold, imputes, applies SMOTE-NC, tunes on the same inner hold-out, refits and calibrates.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import fleetrisk
from fleetrisk.evaluate.folds import Fold, stratified_folds
from fleetrisk.evaluate.loop import Candidate, Dataset, Experiment, Preparation
from fleetrisk.store import Lake
from fleetrisk.studies import draw_sample
from harness import hardware, measure, print_table
from search_pipeline import BOOSTING, GRIDS, row_losses, search_fold

CONFIG = Path(__file__).parents[1] / "conf" / "stats19-goods-vehicles.yaml"
_NATIVE = {"min_child_samples": "min_data_in_leaf", "reg_lambda": "lambda_l2", "colsample_bytree": "feature_fraction"}


def load(count: int) -> tuple[Dataset, list[Fold]]:
    config = fleetrisk.load_config(CONFIG)
    assert config.study
    data = draw_sample(Lake(config.lake).read(f"study_input/{config.study.name}"), config.study, {}).scoring
    return data, stratified_folds(data.target, data.groups, 10, 0)[:count]


def ours(count: int, workers: int) -> tuple[float, dict[str, np.ndarray]]:
    from fleetrisk.cluster import ray_map
    from fleetrisk.config.search import Search

    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:workers])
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


def peer(count: int, cached: bool) -> tuple[float, dict[str, np.ndarray]]:
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    data, folds = load(count)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as cache:
        parts = Parallel(-1)(delayed(search_fold)(data, fold, cache if cached else None) for fold in folds)
        seconds = time.perf_counter() - started
    get_reusable_executor().shutdown()
    return seconds, {name: np.concatenate([part[name] for part in parts]) for name in GRIDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=10, help="how many of the 10 folds to run")
    parser.add_argument("--against", nargs="+", choices=("cached", "plain", "one-core"), default=["cached", "one-core"])
    options = parser.parse_args()
    cores = os.cpu_count() or 1
    data, folds = load(options.folds)
    target = data.target[np.concatenate([fold.test for fold in folds])]
    ways: dict[str, tuple[str, Callable[..., Any], int]] = {
        "ours": (f"fleetrisk, {cores} cores", ours, cores),
        "cached": (f"pipeline with `memory`, {cores} cores", peer, True),
        "plain": (f"pipeline, {cores} cores", peer, False),
        "one-core": ("fleetrisk, 1 core", ours, 1),
    }
    runs = {}
    for name, way, how in map(ways.get, ["ours", *options.against]):
        runs[name] = run = measure(way, options.folds, how)
        print(f"{name}: {run.result[0]:.1f} s, {run.peak_mb:,.0f} MB", file=sys.stderr)

    base_seconds, base = next(iter(runs.values())).result
    rows = []
    for name, run in runs.items():
        seconds, chances = run.result
        cells = []
        for model in GRIDS:
            losses = row_losses(chances[model], target)
            gaps = losses - row_losses(base[model], target)
            cells.append(f"{losses.mean():.4f} ({gaps.mean():+.4f} ± {1.96 * gaps.std() / len(gaps) ** 0.5:.4f})")
        rows.append((name, f"{seconds:.1f} s", f"{seconds / base_seconds:.2f}", *cells, f"{run.peak_mb:,.0f} MB"))
    print(f"{hardware()}.\n")
    print_table(("Way", "Time", "Ratio", *(f"Log loss, {model}" for model in GRIDS), "Peak memory"), rows)


if __name__ == "__main__":
    main()
