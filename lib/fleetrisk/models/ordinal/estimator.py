"""What the two ordinal estimators share as scikit-learn classifiers."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import ThreadpoolController

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.design import Design
from fleetrisk.models.ordinal.labels import plain
from fleetrisk.models.ordinal.problems import Problem

FORMAT = 1

_controller = cache(ThreadpoolController)


def blas_threads(count: int) -> AbstractContextManager[Any]:
    return _controller().limit(limits=count, user_api="blas")


def require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}, but must be a whole number, {least} or more.")


class OrdinalClassifier(ClassifierMixin, BaseEstimator):
    problems_: list[Problem]

    def _describe_inputs(self, design: Design, levels: list[Any], named: bool) -> None:
        self.classes_ = pd.Index(levels).to_numpy()
        self.n_features_in_ = len(design.features)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(list(design.spans), dtype=object)

    def _header(self, **replaced: Any) -> dict[str, Any]:
        """The start of a stored model: its kind, format and options."""
        options = {}
        for name, value in self.get_params(deep=False).items():
            if isinstance(value, np.generic):
                value = value.item()
            options[name] = plain(list(value)) if pd.api.types.is_list_like(value) else value
        named = hasattr(self, "feature_names_in_")
        return {"model": type(self).__name__, "format": FORMAT, "options": options | replaced, "named": named}

    @classmethod
    def _options_in(cls, stored: dict[str, Any]) -> dict[str, Any]:
        if (stored.get("model"), stored.get("format")) != (cls.__name__, FORMAT):
            raise InputError(
                f"This is a stored {stored.get('model')} of format {stored.get('format')}, and not a "
                f"{cls.__name__} of format {FORMAT}. Load it with the release that wrote it, or refit."
            )
        return stored["options"]

    def _needs_rows(self, kept: Any) -> Any:
        if kept is None:
            raise InputError("This needs the rows of the fit, which a stored model does not keep. Fit it again.")
        return kept
