"""The tree in the evaluation loop."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fleetrisk.models.cart.classifier import CARTClassifier
from fleetrisk.models.cart.pruning import typical
from fleetrisk.models.learner import Rows, Settings
from fleetrisk.prepare.encoding import Inputs


@dataclass(frozen=True)
class PrunedTree:
    """Unless `complexity` is given, the hold-out chooses it: folds of the training rows could hold synthetic ones."""

    model: CARTClassifier
    settings: Settings

    @classmethod
    def fit(cls, rows: Rows, settings: Settings, seed: int, holdout: Rows | None = None) -> Self:
        options: Settings = settings | {"categorical": rows.inputs.categorical}
        if holdout is not None and "complexity" not in settings:
            both = rows, holdout.weighted_to(rows.shares)
            split = np.arange(len(rows)), len(rows) + np.arange(len(holdout))
            trial = CARTClassifier(**options, cv=[split]).fit(
                np.concatenate([part.inputs.values for part in both]),
                np.concatenate([part.target for part in both]),
                np.concatenate([np.ones(len(part)) if part.weights is None else part.weights for part in both]),
            )
            middle = typical(trial.path_["complexity"].to_numpy())[trial.path_["chosen"].argmax()]
            settings = settings | {"complexity": min(float(middle), 1.0)}
        return cls(
            CARTClassifier(**settings | options, cv=None).fit(rows.inputs.values, rows.target, rows.weights), settings
        )

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        return self.model.predict_proba(inputs.values)

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.model.to_dict(), "settings": self.settings}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(CARTClassifier.from_dict(stored["model"]), stored["settings"])
