"""Each example config, from its files to a model that holds its own against the usual baselines."""

from dataclasses import replace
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

CONFIGS = Path(__file__).parents[2] / "conf"


def baseline_losses(data, folds):
    """Each row's log loss under LightGBM and a ridge logit, tuned and refitted inside each fold."""
    numbers = data.frame.select_dtypes("number")
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    codes = pd.get_dummies(data.frame.drop(columns=list(numbers)), dummy_na=True)
    design = np.hstack([scaled, numbers.isna(), codes]).astype(float)
    grid = ParameterGrid({"num_leaves": [4, 8, 16], "min_child_samples": [20, 80]})
    fixed = {"learning_rate": 0.05, "colsample_bytree": 0.5, "reg_lambda": 5, "n_jobs": 1, "verbose": -1}
    losses, frame, y = {"lightgbm": [], "logit": []}, data.frame, data.target
    w = np.ones(len(y)) if data.weights is None else data.weights / data.weights.mean()
    for fold in folds:
        inner, held = train_test_split(fold.train, test_size=0.2, stratify=y[fold.train], random_state=0)
        stop = {
            "eval_X": (frame.iloc[held],),
            "eval_y": (y[held],),
            "eval_sample_weight": [w[held]],
            "callbacks": [lightgbm.early_stopping(25, verbose=False)],
        }
        fits = [lightgbm.LGBMClassifier(n_estimators=1000, **fixed, **own) for own in grid]
        fits = [fit.fit(frame.iloc[inner], y[inner], w[inner], **stop) for fit in fits]
        booster = min(fits, key=lambda fit: min(fit.best_score_["valid_0"].values()))
        booster.set_params(n_estimators=booster.best_iteration_).fit(
            frame.iloc[fold.train], y[fold.train], w[fold.train]
        )
        fits = [LogisticRegression(C=c, max_iter=500).fit(design[inner], y[inner], w[inner]) for c in (0.03, 0.1, 0.3)]
        logit = min(fits, key=lambda fit: log_loss(y[held], fit.predict_proba(design[held]), sample_weight=w[held]))
        logit.fit(design[fold.train], y[fold.train], w[fold.train])
        chances = booster.predict_proba(frame.iloc[fold.test]), logit.predict_proba(design[fold.test])
        for name, own in zip(losses, chances, strict=True):
            losses[name].extend(-np.log(own[np.arange(len(own)), y[fold.test]]))
    return {name: np.array(own) for name, own in losses.items()}


def trained(name, shared, folder):
    settings = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text().replace("../../shared", str(shared)))
    config = Config(**settings | {"folder": folder, "lake": "lake", "reports": "reports"})
    fleetrisk.build(config)
    result = fleetrisk.train(config)
    assert result.tables["failed_models"] == []
    data = draw_sample(Lake(config.lake).read(f"study_input/{config.study.name}"), config.study, {}).scoring
    return config.study, data, result


def assert_no_worse(data, study, tables, most_noise=np.inf):
    """Than either baseline, by more than the noise of a paired difference between the two."""
    folds = folds_of(data, study)
    tested, losses = np.concatenate([fold.test for fold in folds]), baseline_losses(data, folds)
    weights = np.ones(len(tested)) if data.weights is None else data.weights[tested]
    share, gaps = weights / weights.sum(), losses["lightgbm"] - losses["logit"]
    noise = 1.96 * np.linalg.norm(np.bincount(data.groups[tested], share * (gaps - share @ gaps)))
    ours, theirs = tables["selection"][0]["log_loss"], {name: share @ own for name, own in losses.items()}
    print(f"ours {ours:.4f}, {theirs}, noise {noise:.4f}")
    assert ours < min(theirs.values()) + min(noise, most_noise)


@pytest.mark.slow
def test_goods_vehicle_drivers(shared, tmp_path):
    study, data, result = trained("stats19-goods-vehicles", shared, tmp_path)
    assert [row["rows"] for row in result.tables["levels"]] == [5385, 869, 174]  # the publisher's counts
    assert max(row["optimistic_auc"] - row["honest_auc"] for row in result.tables["leak_audit"]) > 0.1
    assert_no_worse(data, study, result.tables, most_noise=0.004)


@pytest.mark.slow
def test_a_table_that_leaks(shared, tmp_path):
    study, data, result = trained("ges-2001-leaks", shared, tmp_path)
    leaks = [row["feature"] for row in result.tables["leaks"] if row["left_out"]]
    assert len(leaks) == 4
    assert_no_worse(replace(data, frame=data.frame.drop(columns=leaks)), study, result.tables)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stats19-vans", "nass"])
def test_factors(name, shared, tmp_path):
    study, data, result = trained(f"{name}-factors", shared, tmp_path)
    assert ("Rollover holds few severe cases" in " ".join(result.findings)) == (name == "stats19-vans")
    assert result.model.beats_guess or name == "stats19-vans"
    assert_no_worse(data.rows(data.frame[study.stratum].notna().to_numpy()), study, result.tables)
