"""Which of the package's extras brings each optional library."""

from importlib.util import find_spec

from fleetrisk.errors import FleetriskError

EXTRAS = {
    "spark": ("pyspark", "py4j", "shapely", "python_calamine"),
    "ray": ("ray", "statsmodels"),
    "wgan": ("torch",),
    "bayes": ("nutpie", "arviz", "arviz_stats"),
    "studies": ("optuna", "imblearn", "skops", "xgboost"),
    "lake": ("deltalake", "filelock", "jinja2", "matplotlib", "xlsxwriter"),
}


def advice(module: str) -> str | None:
    """What to tell a user who lacks the module, if an extra brings it."""
    library = module.partition(".")[0]
    for extra, libraries in EXTRAS.items():
        if library in libraries:
            return f"this needs {library}: pip install 'fleetrisk[{extra}]', or 'fleetrisk[all]'"
    return None


def require(*libraries: str) -> None:
    """Imports nothing. A missing extra should show at once, and not after a build or as the failure of every fit."""
    for library in libraries:
        if find_spec(library) is None:
            raise FleetriskError(advice(library))
