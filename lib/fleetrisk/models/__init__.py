"""Estimators. They take arrays and data frames, and know no engine."""

from typing import TYPE_CHECKING

from fleetrisk.lazy import lazy_exports

if TYPE_CHECKING:
    from fleetrisk.models.bayes.priors import Priors
    from fleetrisk.models.bayes.probit import BayesianOrderedProbit, compare_fits, fit_together
    from fleetrisk.models.cart.classifier import CARTClassifier
    from fleetrisk.models.ordinal.problems import FitWarning
    from fleetrisk.models.ordinal.regression import OrdinalRegression
    from fleetrisk.models.pls.estimator import PLSPathModel

__all__ = [
    "BayesianOrderedProbit",
    "CARTClassifier",
    "FitWarning",
    "OrdinalRegression",
    "PLSPathModel",
    "Priors",
    "compare_fits",
    "fit_together",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "BayesianOrderedProbit": ".bayes.probit",
        "CARTClassifier": ".cart.classifier",
        "FitWarning": ".ordinal.problems",
        "OrdinalRegression": ".ordinal.regression",
        "PLSPathModel": ".pls.estimator",
        "Priors": ".bayes.priors",
        "compare_fits": ".bayes.probit",
        "fit_together": ".bayes.probit",
    },
)
