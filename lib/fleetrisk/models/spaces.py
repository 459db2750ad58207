"""Where a search looks, unless told otherwise. A model that is absent chooses its own penalty or size."""

from collections.abc import Mapping
from typing import NamedTuple

from fleetrisk.config.search import Range, Space
from fleetrisk.models.learner import Settings

SPACES: dict[str, Space] = {
    "lightgbm": {
        "num_leaves": Range(low=3, high=63, log=True),
        "min_data_in_leaf": Range(low=10, high=200, log=True),
        "feature_fraction": Range(low=0.2, high=1.0),
        "cat_smooth": Range(low=10.0, high=300.0, log=True),
    },
    "xgboost": {
        "max_depth": Range(low=2, high=8),
        "min_child_weight": Range(low=1.0, high=50.0, log=True),
        "colsample_bytree": Range(low=0.2, high=1.0),
    },
    "random_forest": {
        "min_samples_leaf": Range(low=1, high=30, log=True),
        "max_features": Range(low=0.03, high=0.2, log=True),
    },
    "knn": {"n_neighbors": Range(low=1, high=200, log=True)},
    "neural_network": {"layers": Range(low=1, high=5), "alpha": Range(low=0.001, high=3.0, log=True)},
    "svm": {"C": Range(low=0.1, high=30.0, log=True), "gamma": Range(low=0.05, high=2.0, log=True)},
}


class Pilot(NamedTuple):
    """How a trial that may be pruned is made cheap, without changing which settings are good."""

    least_rows: int = 1000
    ceilings: Mapping[str, int] = {}
    """On settings that only buy precision."""
    hurried: bool = False
    """A booster takes a few long steps on many rows, since on few rows small trees would always win."""

    def cheapened(self, settings: Settings) -> Settings:
        capped = {name: min(most, settings.get(name) or most) for name, most in self.ceilings.items()}
        steps = {"learning_rate": min(1.0, 4 * settings.get("learning_rate", 0.1))} if self.hurried else {}
        return settings | capped | steps


PILOTS = {
    "random_forest": Pilot(ceilings={"n_estimators": 25}),
    "svm": Pilot(ceilings={"rows": 800}),
    "lightgbm": Pilot(20_000, {"num_iterations": 20}, hurried=True),
    "xgboost": Pilot(20_000, {"rounds": 20}, hurried=True),
}
