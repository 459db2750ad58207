import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.calibration import Calibration
from fleetrisk.evaluate.comparison import compare
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.loop import Candidate, OutOfFold, Predictions
from fleetrisk.evaluate.metrics import METRICS, Scorer

LEVELS = ["minor", "general", "major"]


def truth(rows, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    chances = softmax(np.log([0.7, 0.2, 0.1]) + rng.normal(0, spread, (rows, 3)).round(1), axis=1)
    return chances, (rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)


def predicted(chances):
    return Predictions(chances, chances.argmax(axis=1))


def scores(chances, target, fold, weights):
    return dict(zip(METRICS, Scorer(predicted(chances), target, fold).scores(weights), strict=False))


def test_weighted_metrics_match_scikit_learn():
    chances, target = truth(400)
    weights, labels = np.random.default_rng(1).poisson(1, 400).astype(float), chances.argmax(axis=1)
    weighted = {"sample_weight": weights}
    expected = {
        "log_loss": metrics.log_loss(target, chances, **weighted),
        "rps": np.mean([metrics.brier_score_loss(target <= k, chances.cumsum(1)[:, k], **weighted) for k in (0, 1)]),
        "accuracy": metrics.accuracy_score(target, labels, **weighted),
        "g_mean": metrics.recall_score(target, labels, average=None, **weighted).prod() ** (1 / 3),
        "macro_f1": metrics.f1_score(target, labels, average="macro", **weighted),
        "auc": metrics.roc_auc_score(target, chances, multi_class="ovr", **weighted),
        "weighted_f1": metrics.f1_score(target, labels, average="weighted", **weighted),
        "macro_precision": metrics.precision_score(target, labels, average="macro", **weighted),
        "weighted_precision": metrics.precision_score(target, labels, average="weighted", **weighted),
        "macro_recall": metrics.recall_score(target, labels, average="macro", **weighted),
        "specificity": np.mean([metrics.recall_score(target != k, labels != k, **weighted) for k in range(3)]),
    }
    found = scores(chances, target, np.zeros(400, int), weights)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_each_level_s_scores_match_scikit_learn():
    chances, target = truth(400)
    table, labels = compared({"a": chances}, target).tables["per_level"].query("selected"), chances.argmax(axis=1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(target, labels)
    auc = metrics.roc_auc_score(target, chances, multi_class="ovr", average=None)
    assert list(table["level"]) == LEVELS
    np.testing.assert_allclose(table[["precision", "recall", "f1", "auc"]].T, [precision, recall, f1, auc])
    assert ((table["recall_low"] < recall) & (recall < table["recall_high"])).all()


def test_calibration_error_is_the_mean_gap_between_promise_and_outcome():
    chances = np.repeat([[0.9, 0.1], [0.2, 0.8]], 10, axis=0)
    target = np.r_[np.arange(10) < 3, np.arange(10) < 7].astype(int)
    assert scores(chances, target, np.zeros(20, int), np.ones(20))["calibration_error"] == pytest.approx(0.15)


def test_auc_over_folds_weighs_each_by_its_pairs():
    chances, target = truth(300)
    chances, target, fold = np.c_[chances[:, 0], 1 - chances[:, 0]], target.clip(max=1), np.arange(300) % 4
    each = [metrics.roc_auc_score(target[fold == k], chances[fold == k, 1]) for k in range(4)]
    pairs = [np.bincount(target[fold == k]).prod() for k in range(4)]
    assert scores(chances, target, fold, np.ones(300))["auc"] == pytest.approx(np.average(each, weights=pairs))


def test_the_paired_comparison_tells_a_near_twin_from_a_worse_model():
    chances, target = truth(2000)
    twin = softmax(np.log(chances) + np.random.default_rng(1).normal(0, 0.01, chances.shape), axis=1)
    worse = softmax(0.6 * np.log(chances), axis=1)
    board = compared({"true": chances, "twin": twin, "worse": worse}, target).tables["leaderboard"].set_index("model")
    assert board["as_good_as_best"].to_dict() == {"true": True, "twin": True, "worse": False, "class_shares": False}
    assert board.loc["worse", "log_loss_low"] < board.loc["true", "log_loss_high"]  # which unpaired intervals miss


@pytest.mark.parametrize(("blur", "selected"), [(0.9, "none"), (0.4, "smote")])
def test_balancing_is_selected_only_when_it_leads_beyond_chance(blur, selected):
    chances, target = truth(600)
    ways = {"none": softmax(blur * np.log(chances), axis=1), "smote": chances}
    entries = [(Candidate("logit", way), predicted(own)) for way, own in ways.items()]
    entries.append((Candidate("class_shares"), predicted(np.full((600, 3), 1 / 3))))
    comparison = compare(OutOfFold(target, np.arange(600), np.zeros(600, int), entries, []), LEVELS, seed=0)
    first = comparison.tables["leaderboard"].iloc[0]
    assert first["treatment"] == "smote" and first["as_good_as_best"]
    assert comparison.selected.treatment == selected


def test_a_guess_that_differs_by_fold_has_an_auc_of_a_half():
    chances = np.repeat([[0.75, 0.25], [0.25, 0.75]], 4, axis=0)
    target, fold = np.array([0, 1, 1, 1, 0, 0, 0, 1]), np.repeat([0, 1], 4)
    assert scores(chances, target, fold, np.ones(8))["auc"] == 0.5


def test_calibration_undoes_overconfidence_and_balancing():
    chances, target = truth(20_000)
    distorted = softmax(2 * np.log(chances) + [0, 1, 2], axis=1)
    calibration = Calibration.fit(distorted, target, np.bincount(target) / len(target))
    assert calibration.slope == pytest.approx(0.5, abs=0.02)
    assert np.abs(calibration.apply(distorted) - chances).max() < 0.02


def test_calibration_aims_at_the_real_shares_and_not_the_holdout_s():
    flat = np.full((4, 2), 0.5)
    calibration = Calibration.fit(flat, np.array([0, 0, 1, 1]), np.array([0.9, 0.1]))
    assert calibration.apply(flat)[0] == pytest.approx([0.9, 0.1], abs=1e-4)


@pytest.mark.parametrize("spread", [0.1, 1.0])
def test_the_rule_comes_near_the_best_of_a_fine_grid(spread):
    chances, target = truth(3000, spread=spread)

    def g_mean(rule):
        return np.prod([(rule.apply(chances[target == k]) == k).mean() for k in range(3)]) ** (1 / 3)

    steps = np.linspace(-spread, spread, 15)
    best = max(g_mean(DecisionRule([0, np.log(3.5) + a, np.log(7) + b])) for a in steps for b in steps)
    assert g_mean(DecisionRule.for_g_mean(chances, np.eye(3)[target])) > best - 0.01
    assert g_mean(DecisionRule.for_g_mean(chances, chances)) > best - 0.02
    assert g_mean(DecisionRule.likeliest(3)) < best - 0.05


def compared(models, target, groups=None):
    guess = np.tile(np.bincount(target) / len(target), (len(target), 1))
    entries = [(Candidate(name), predicted(chances)) for name, chances in (models | {"class_shares": guess}).items()]
    groups = np.arange(len(target)) if groups is None else groups
    return compare(OutOfFold(target, groups, np.zeros(len(target), int), entries, []), LEVELS, seed=0)


def test_the_interval_is_the_normal_one_and_copies_within_a_vehicle_do_not_narrow_it():
    chances, target = truth(300)
    gains = np.log(chances[np.arange(300), target] / (np.bincount(target) / 300)[target])
    copies = np.repeat(np.arange(300), 4)
    for comparison in compared({"a": chances}, target), compared({"a": chances[copies]}, target[copies], copies):
        found = comparison.selection
        assert found["gain"] == pytest.approx(gains.mean())
        assert found["gain_high"] - found["gain_low"] == pytest.approx(3.92 * gains.std() / 300**0.5, rel=0.1)
        assert comparison.beats_guess


def test_the_luckiest_of_many_useless_models_loses_its_lead():
    rng = np.random.default_rng(0)
    target = np.repeat([0, 1, 2], 50)
    comparison = compared({f"m{k}": softmax(rng.normal(0, 0.05, (150, 3)), axis=1) for k in range(12)}, target)
    naive = comparison.tables["leaderboard"].query("selected").iloc[0]
    assert naive["gain"] > 0
    assert comparison.selection["gain"] < naive["gain"] / 2
    assert naive["log_loss_after_selection"] > naive["log_loss"]
    assert naive["auc"] > 0.52
    assert comparison.selection["auc"] == naive["auc_after_selection"] == pytest.approx(0.5, abs=0.02)
    assert not comparison.beats_guess


def test_a_handful_of_events_proves_nothing():
    target = np.repeat([0, 1, 2], 4)
    comparison = compared({"oracle": np.eye(3)[target] * 0.7 + 0.1}, target)
    assert comparison.selection["gain_low"] > 0
    assert not comparison.beats_guess


def test_the_guess_alone_is_no_result():
    with pytest.raises(FleetriskError, match="every model failed"):
        compared({}, np.repeat([0, 1, 2], 4))
