"""Estimators. They take arrays and data frames, and know no engine."""

from typing import TYPE_CHECKING

from fleetrisk.lazy import lazy_exports

if TYPE_CHECKING:
    from fleetrisk.models.ordinal.problems import FitWarning
    from fleetrisk.models.ordinal.regression import OrdinalRegression

__all__ = ["FitWarning", "OrdinalRegression"]

__getattr__ = lazy_exports(__name__, {"FitWarning": ".ordinal.problems", "OrdinalRegression": ".ordinal.regression"})
