"""scikit-learn's classifiers as learners. They take the design matrix, as to them a code would be a number."""

import math
import warnings
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from fleetrisk.errors import InputError
from fleetrisk.models.learner import Rows, Settings
from fleetrisk.prepare.encoding import Inputs
from fleetrisk.prepare.stored import from_stored, to_stored

NEIGHBOUR_ROWS = 20_000
"""k-nearest neighbours keeps a sample of this many rows."""
ROWS_PER_TREE = 20_000
MAX_EPOCHS, EPOCH_PATIENCE = 200, 3
_FOREST: Settings = {"n_estimators": 100, "min_samples_leaf": 5, "max_features": "sqrt"}
_USUAL_C = 0.1
_DOUBT = 0.01
"""Votes can be unanimous and wrong, so the class shares keep this much say."""


@dataclass(frozen=True)
class ScikitLearner:
    estimator: Any
    settings: Settings
    prior: list[float] | None = None
    """Added to the estimator's probabilities, where those can be exactly 0."""

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        chances = self.estimator.predict_proba(inputs.design).astype(float) + (self.prior or 0)
        return chances / chances.sum(axis=1, keepdims=True)

    def to_dict(self) -> dict[str, Any]:
        return {"estimator": to_stored(self.estimator), "settings": self.settings, "prior": self.prior}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(from_stored(stored["estimator"]), stored["settings"], stored["prior"])


class RandomForest(ScikitLearner):
    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        return cls._grown(RandomForestClassifier(random_state=seed), rows, _FOREST | settings)

    @classmethod
    def first_part(cls, settings: Settings) -> Settings:
        return settings | {"n_estimators": math.ceil((_FOREST | settings)["n_estimators"] / 2)}

    def completed(self, rows: Rows, settings: Settings) -> Self:
        if (settings := _FOREST | settings) == self.settings:  # a single tree has no second half
            return self
        return self._grown(self.estimator.set_params(warm_start=True), rows, settings)

    @classmethod
    def _grown(cls, forest: RandomForestClassifier, rows: Rows, settings: Settings) -> Self:
        # Rows are drawn by weight. With more draws than they are worth, every tree would hold all the heavy ones.
        size = min(ROWS_PER_TREE, math.ceil(rows.effective))
        drawn = {"max_samples": size} if settings.get("bootstrap", True) else {}
        forest.set_params(**drawn | settings).fit(rows.inputs.design, rows.target, sample_weight=rows.weights)
        return cls(forest, settings, (_DOUBT * rows.shares).tolist())


class NearestNeighbours(ScikitLearner):
    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        settings, rows = {"n_neighbors": 25} | settings, rows.at_most(NEIGHBOUR_ROWS, seed)
        voters = min(settings["n_neighbors"], len(rows))
        model = KNeighborsClassifier(**settings | {"n_neighbors": voters, "algorithm": "brute"})
        # One more neighbour votes the class shares.
        return cls(model.fit(rows.inputs.design, rows.target), settings, (rows.shares / voters).tolist())


class Logit(ScikitLearner):
    """Multinomial, with a ridge penalty. Unless `C` is given, the penalty is eased while the hold-out gains by it."""

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        path = [settings.get("C", _USUAL_C)] if "C" in settings or not holdout else 3.0 ** np.arange(-5, 4)
        best: tuple[float, Self] | None = None
        # The optimum is the same on centred columns, and is reached in a fraction of the steps.
        centre = rows.inputs.design.mean(axis=0) * settings.get("fit_intercept", True)
        centred = rows.inputs.design - centre
        for strength in path:
            chosen = {"max_iter": 300} | settings | {"C": float(strength)}
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = LogisticRegression(**chosen).fit(centred, rows.target, sample_weight=rows.weights)
            model.intercept_ = model.intercept_ - model.coef_ @ centre
            fit = cls(model, chosen)
            # A hold-out of a few rows is easily talked into no penalty at all, so weaker ones must earn their place.
            doubt = max(0.0, np.log(strength / _USUAL_C)) ** 2 / 2
            loss = holdout.effective * holdout.loss(fit.predict_proba(holdout.inputs)) + doubt if holdout else 0
            if best and loss >= best[0]:
                break
            best = loss, fit
        assert best
        return best[1]


class NeuralNetwork(ScikitLearner):
    """`layers` of `width` units each. Unless `epochs` is given, it keeps the epoch that did best on the hold-out."""

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        settings = {"layers": 2, "width": 50, "alpha": 0.1, "learning_rate_init": 0.002} | settings
        network = MLPClassifier(
            (settings["width"],) * settings["layers"],
            **{"batch_size": int(np.clip(len(rows) // 20, 1, 256))}
            | {name: value for name, value in settings.items() if name not in ("layers", "width", "epochs")},
            random_state=np.random.RandomState(seed),  # a plain seed would shuffle every epoch alike
        )
        design, levels = np.ascontiguousarray(rows.inputs.design), np.arange(rows.n_levels)
        watched = None if "epochs" in settings else holdout
        least, epochs, weights = np.inf, 0, None
        for epoch in range(1, settings.get("epochs", MAX_EPOCHS if watched else 20) + 1):
            network.partial_fit(design, rows.target, sample_weight=rows.weights, classes=levels)
            if not watched:
                epochs = epoch
            elif (loss := watched.loss(network.predict_proba(watched.inputs.design))) < least:
                least, epochs = loss, epoch
                weights = [layer.copy() for layer in network.coefs_], [layer.copy() for layer in network.intercepts_]
            elif epoch - epochs >= EPOCH_PATIENCE:
                break
        if weights:
            network.coefs_, network.intercepts_ = weights
        vars(network).pop("_optimizer")  # of no use in predicting, and not a type that may be stored
        return cls(network, settings | {"epochs": epochs})


class OwnEstimator(ScikitLearner):
    """The class that the setting `estimator` names. The other settings are its arguments."""

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        model = own_estimator(settings)
        parameters = model.get_params()
        fixed = {"random_state": seed, "n_jobs": 1}
        model.set_params(**{key: value for key, value in fixed.items() if parameters.get(key, 0) is None})
        if not hasattr(model, "predict_proba"):
            model = CalibratedClassifierCV(model, cv=3, ensemble=False)
        model.fit(rows.inputs.design, rows.target, **({} if rows.weights is None else {"sample_weight": rows.weights}))
        return cls(model, settings, (_DOUBT * rows.shares).tolist())


def own_estimator(settings: Settings) -> Any:
    """Unfitted."""
    name, arguments = settings["estimator"], {key: value for key, value in settings.items() if key != "estimator"}
    try:
        kind = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"study.models: cannot import {name} ({error}): install it, or check its spelling") from None
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise InputError(f"study.models: {name} is not a scikit-learn estimator class")
    try:
        model = kind(**arguments)
    except TypeError as error:
        raise InputError(f"study.models: {name} cannot be made ({error}): check its settings") from None
    if not is_classifier(model):
        raise InputError(f"study.models: {name} is not a classifier")
    return model
