"""The example config, from the publisher's files to a model that holds its own against the usual baselines."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import ParameterGrid, train_test_split

import fleetrisk
from fleetrisk.config import Config
from fleetrisk.store import Lake
from fleetrisk.studies import draw_sample
from fleetrisk.studies.splits import folds_of

CONFIG = Path(__file__).parents[2] / "conf" / "stats19-goods-vehicles.yaml"


def baseline_losses(data, folds):
    """Each row's log loss under LightGBM and a ridge logit, tuned and refitted inside each fold."""
    numbers = data.frame.select_dtypes("number")
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    codes = pd.get_dummies(data.frame.drop(columns=list(numbers)), dummy_na=True)
    design = np.hstack([scaled, numbers.isna(), codes]).astype(float)
    grid = ParameterGrid({"num_leaves": [4, 8, 16], "min_child_samples": [20, 80]})
    fixed = {"learning_rate": 0.05, "colsample_bytree": 0.5, "reg_lambda": 5, "n_jobs": 1, "verbose": -1}
    losses, frame, y = {"lightgbm": [], "logit": []}, data.frame, data.target
    for fold in folds:
        inner, held = train_test_split(fold.train, test_size=0.2, stratify=y[fold.train], random_state=0)
        stop = {"eval_set": [(frame.iloc[held], y[held])], "callbacks": [lightgbm.early_stopping(25, verbose=False)]}
        fits = [lightgbm.LGBMClassifier(n_estimators=1000, **fixed, **own) for own in grid]
        fits = [fit.fit(frame.iloc[inner], y[inner], **stop) for fit in fits]
        booster = min(fits, key=lambda fit: fit.best_score_["valid_0"]["multi_logloss"])
        booster.set_params(n_estimators=booster.best_iteration_).fit(frame.iloc[fold.train], y[fold.train])
        fits = [LogisticRegression(C=c, max_iter=500).fit(design[inner], y[inner]) for c in (0.03, 0.1, 0.3)]
        logit = min(fits, key=lambda fit: log_loss(y[held], fit.predict_proba(design[held])))
        logit.fit(design[fold.train], y[fold.train])
        chances = booster.predict_proba(frame.iloc[fold.test]), logit.predict_proba(design[fold.test])
        for name, own in zip(losses, chances, strict=True):
            losses[name].extend(-np.log(own[np.arange(len(own)), y[fold.test]]))
    return {name: np.array(own) for name, own in losses.items()}


@pytest.mark.slow
def test_goods_vehicle_drivers(shared, tmp_path):
    settings = yaml.safe_load(CONFIG.read_text().replace("../../shared", str(shared)))
    config = Config(**settings | {"folder": tmp_path, "lake": "lake", "reports": "reports"})
    fleetrisk.build(config)
    tables = fleetrisk.train(config).tables
    assert [row["rows"] for row in tables["levels"]] == [5385, 869, 174]  # the publisher's counts
    assert tables["failed_models"] == []
    assert max(row["optimistic_auc"] - row["honest_auc"] for row in tables["leak_audit"]) > 0.1

    data = draw_sample(Lake(config.lake).read(f"study_input/{config.study.name}"), config.study, {}).scoring
    for losses in baseline_losses(data, folds_of(data, config.study)).values():
        # A paired difference between two good models has a standard error of about 0.002 here.
        assert tables["selection"][0]["log_loss"] < losses.mean() + 0.004
