"""Where a search looks, unless told otherwise. A model that is absent chooses its own penalty or size."""

from fleetrisk.config.search import Range, Space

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

PILOT_SETTINGS: dict[str, dict[str, int]] = {"random_forest": {"n_estimators": 25}, "svm": {"rows": 800}}
"""What else makes a trial on a sample cheap, without changing which settings are good."""
