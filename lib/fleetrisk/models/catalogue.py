"""The classifiers that studies and stored models refer to by name. Each is imported when first used."""

import inspect
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from fleetrisk.errors import FleetriskError
from fleetrisk.models.learner import Learner, Rows, Settings

GUESS = "class_shares"


class Entry(NamedTuple):
    title: str
    location: str
    weighted: bool = False
    """It honours `Rows.weights`."""
    gpu: bool = False


# Bundles store these names, so a name never changes its meaning.
LEARNERS = {
    GUESS: Entry("class-share guess", "fleetrisk.models.class_shares:ClassShares", weighted=True),
    "ordered_logit": Entry("ordered logit", "fleetrisk.models.ridge_logit:RidgeOrderedLogit", weighted=True),
    "generalized_ordered_logit": Entry(
        "generalized ordered logit", "fleetrisk.models.ridge_logit:RidgeGeneralizedLogit", weighted=True
    ),
    "lightgbm": Entry("LightGBM", "fleetrisk.models.boosting:LightGBM", weighted=True),
    "xgboost": Entry("XGBoost", "fleetrisk.models.xgb:XGBoost", weighted=True, gpu=True),
    "random_forest": Entry("random forest", "fleetrisk.models.scikit:RandomForest", weighted=True),
    "knn": Entry("nearest neighbours", "fleetrisk.models.scikit:NearestNeighbours"),
    "neural_network": Entry("neural network", "fleetrisk.models.scikit:NeuralNetwork", weighted=True),
    "logit": Entry("logit", "fleetrisk.models.scikit:Logit", weighted=True),
    "svm": Entry("SVM", "fleetrisk.models.svm:SupportVectors", weighted=True),
    "cart": Entry("CART", "fleetrisk.models.cart.learner:PrunedTree", weighted=True),
}


def is_own(name: str) -> bool:
    """A user's own scikit-learn estimator is named as `module:Class`."""
    return ":" in name


def entry_of(name: str) -> Entry:
    if is_own(name):
        return Entry(name.rpartition(":")[2], "fleetrisk.models.scikit:OwnEstimator", weighted=True)
    if name not in LEARNERS:
        raise FleetriskError(f"this release has no model named {name}: it knows {', '.join(LEARNERS)}")
    return LEARNERS[name]


def learner_named(name: str) -> type[Learner]:
    return resolve_name(entry_of(name).location)


def fit_learner(name: str, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Learner:
    if rows.weights is not None and not takes_weights(name, settings):
        rows = rows.resampled(seed)
    return learner_named(name).fit(rows, settings | ({"estimator": name} if is_own(name) else {}), seed, holdout)


def title_of(name: str) -> str:
    return entry_of(name).title if name in LEARNERS or is_own(name) else name


def code_of(name: str) -> str:
    """The module of a user's own estimator, which can change while no version does."""
    try:
        return Path(inspect.getfile(resolve_name(name))).read_text("utf-8") if is_own(name) else ""
    except ImportError, AttributeError, ValueError, OSError, TypeError:  # fitting it will say what is wrong
        return ""


def takes_weights(name: str, settings: Settings) -> bool:
    """Also finds out, before any fold is prepared, that a model is not installed or a user's is no classifier."""
    learner_named(name)
    if not is_own(name):
        return entry_of(name).weighted
    from sklearn.utils.validation import has_fit_parameter

    from fleetrisk.models.scikit import own_estimator

    return has_fit_parameter(own_estimator(settings | {"estimator": name}), "sample_weight")
