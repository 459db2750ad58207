"""PLS structural equation modelling, as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.labels import factorize, one_per_row, plain, require_one_of, require_same_order
from fleetrisk.models.ordinal.problems import Problem, announce
from fleetrisk.models.pls import tables
from fleetrisk.models.pls.algorithm import Estimate, Fault, Settings, estimate
from fleetrisk.models.pls.bootstrap import FEWEST_GROUPS, PLSBootstrap, run_bootstrap
from fleetrisk.models.pls.checks import check_table
from fleetrisk.models.pls.faults import explain
from fleetrisk.models.pls.moments import sample_of
from fleetrisk.models.pls.resampling import Fitted, seed_from
from fleetrisk.models.pls.rows import Rows, new_rows, require_table, training_rows
from fleetrisk.models.pls.structure import Structure, read_structure
from fleetrisk.parallel import Map, serial_map

FORMAT = 1
_STORED = ("n_rows_", "n_dropped_", "n_filled_", "converged_", "_supervised")


class PLSPathModel(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Composites of indicators, joined by paths, with two-stage moderation. See docs/pls.md.

    `constructs` maps names to columns, `paths` holds (source, target), and `moderation` (source, moderator, target).
    """

    def __init__(
        self,
        constructs: Mapping[str, Sequence[str]],
        paths: Sequence[tuple[str, str]],
        moderation: Sequence[tuple[str, str, str]] = (),
        mode_b: Sequence[str] = (),
        *,
        missing: str = "refuse",
        refit_weights: bool = True,
        max_iter: int = 300,
        tol: float = 1e-7,
    ) -> None:
        self.constructs = constructs
        self.paths = paths
        self.moderation = moderation
        self.mode_b = mode_b
        self.missing = missing
        self.refit_weights = refit_weights
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """`y` stands for the outcome's indicators where X lacks them. Given `y`, no outcome is ever scored."""
        structure, settings = self._read_options()
        rows = training_rows(structure, X, y, self.missing)
        used = len(rows.values)
        fit, faults = estimate(structure, sample_of(structure, rows.values), np.ones((1, used), np.int8), settings)
        problems = []
        if (kind := faults.kind[0]) != Fault.NONE:
            message = explain(structure, fit, settings, kind, faults.construct[0])
            if kind != Fault.NOT_CONVERGED:
                raise InputError(message)
            problems.append(Problem("convergence", message))
        self.n_rows_, self.n_dropped_, self.n_filled_ = used, len(X) - used, rows.filled
        self.converged_, self._supervised = not problems, y is not None
        self._publish(Fitted(structure, settings, fit), rows.centre, rows.scale, problems)
        announce(problems)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Scores of constructs, then of interactions. Each reads only its own indicators, and only its own row."""
        check_is_fitted(self)
        require_table(X)
        structure, _, fit = self._fitted
        absent = [each for each in structure.outcomes if not X.columns.isin(structure.indicators_of([each])).any()]
        left_out = structure.outcomes if self._supervised else absent
        scored = [each for each in range(structure.constructs) if each not in left_out]
        first: dict[int, np.ndarray] = {}
        scores = np.empty((len(scored) + len(structure.factors), len(X)))
        for row, construct in zip(scores, scored, strict=False):
            block = structure.blocks[construct]
            items = np.array(list(new_rows(structure, X, structure.indicators[block], self.missing).values()))
            items = (items - self._centre[block, None]) / self._scale[block, None]
            if self.missing == "mean" and construct not in structure.outcomes:
                items[np.isnan(items)] = 0
            row[:], first[construct] = fit.weights[0, block] @ items, fit.first_weights[0, block] @ items
        means = fit.mean[0, len(structure.indicators) :]
        for row, (source, moderator), mean in zip(scores[len(scored) :], structure.factors, means, strict=True):
            row[:] = first[source] * first[moderator] - mean
        return pd.DataFrame(scores.T, X.index, structure.named(scored) + structure.names[structure.constructs :])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        structure = self._fitted.structure
        hidden = structure.named(structure.outcomes) if self._supervised else []
        return np.array([name for name in structure.names if name not in hidden], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Scores always come as a pandas DataFrame."""
        require_one_of("transform", transform, (None, "default", "pandas"))
        return self

    def bootstrap(
        self,
        X: pd.DataFrame,
        y: Any = None,
        *,
        groups: Any = None,
        resamples: int = 5000,
        level: float = 0.95,
        random_state: Any = 0,
        spread: Map = serial_map,
    ) -> PLSBootstrap:
        """Refits both stages on resamples of the fit's rows, or of whole `groups`: a column, or row labels."""
        check_is_fitted(self)
        if not isinstance(resamples, Integral) or resamples < 2:
            raise InputError(f"resamples is {resamples!r}, but must be a whole number, 2 or more.")
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"level is {level!r}, but must lie between 0 and 1, such as 0.95.")
        if not self.converged_:
            raise InputError(f"A fit must converge before its bootstrap. {self.problems_[0].message}")
        rows = self._same_rows(X, y)
        coded = None if groups is None else _read_groups(X, groups, rows.used)
        result = run_bootstrap(self._fitted, rows.values, coded, resamples, level, seed_from(random_state), spread)
        announce(result.problems)
        return result

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, without any row. `from_dict` gives the same scores and tables."""
        check_is_fitted(self)
        structure, settings, fit = self._fitted
        options = {
            # Pairs, since a JSON writer may sort keys.
            "constructs": [
                [structure.names[each], plain(structure.indicators_of([each]))] for each in range(structure.constructs)
            ],
            "paths": [structure.named(path) for path in structure.first_stage.paths],
            "moderation": [structure.named(moderation[:3]) for moderation in structure.moderations],
            "mode_b": structure.named(structure.mode_b),
            "missing": self.missing,
        }
        return {
            "model": type(self).__name__,
            "format": FORMAT,
            "options": options | settings._asdict(),
            "estimate": {name: value.tolist() for name, value in asdict(fit).items()},
            "centre": self._centre.tolist(),
            "scale": self._scale.tolist(),
            "facts": {name: getattr(self, name) for name in _STORED},
            "problems": [list(problem) for problem in self.problems_],
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        if (stored.get("model"), stored.get("format")) != (cls.__name__, FORMAT):
            raise InputError(f"This is no stored {cls.__name__} of format {FORMAT}. Use the release that wrote it.")
        model = cls(**stored["options"] | {"constructs": dict(stored["options"]["constructs"])})
        model.__dict__.update({name: stored["facts"][name] for name in _STORED})
        fit = Estimate(**{name: np.array(value) for name, value in stored["estimate"].items()})
        problems = [Problem(*problem) for problem in stored["problems"]]
        centre, scale = np.array(stored["centre"]), np.array(stored["scale"])
        model._publish(Fitted(*model._read_options(), fit), centre, scale, problems)
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "refuse"
        return tags

    def _read_options(self) -> tuple[Structure, Settings]:
        require_one_of("missing", self.missing, ("refuse", "drop", "mean"))
        require_one_of("refit_weights", self.refit_weights, (True, False))
        if not isinstance(self.max_iter, Integral) or self.max_iter < 1:
            raise InputError(f"max_iter is {self.max_iter!r}, but must be a whole number, 1 or more.")
        if not isinstance(self.tol, Real) or not self.tol > 0:
            raise InputError(f"tol is {self.tol!r}, but must be a number above 0.")
        settings = Settings(bool(self.refit_weights), int(self.max_iter), float(self.tol))
        return read_structure(self.constructs, self.paths, self.moderation, self.mode_b), settings

    def _publish(self, fitted: Fitted, centre: np.ndarray, scale: np.ndarray, problems: list[Problem]) -> None:
        structure, _, fit = self._fitted = fitted
        self._centre, self._scale, self.problems_, self.n_iter_ = centre, scale, problems, int(fit.iterations[0])
        self.indicators_ = tables.indicator_table(structure, fit)
        self.reliability_ = tables.reliability_table(structure, fit)
        self.paths_, self.r2_ = tables.structural_tables(structure, fit, self.n_rows_)
        self.effects_ = tables.effect_table(structure, fit)
        ave = self.reliability_["ave"].to_numpy()
        self.fornell_larcker_, self.htmt_, self.discriminant_ = tables.discriminant_tables(structure, fit, ave)
        self.checks_ = check_table(self.indicators_, self.reliability_, self.discriminant_, self.paths_)

    def _same_rows(self, X: pd.DataFrame, y: Any) -> Rows:
        structure, _, fit = self._fitted
        rows, count = training_rows(structure, X, y, self.missing), len(structure.indicators)
        correlation = (rows.values.T @ rows.values)[1:, 1:] / (len(rows.values) - 1)
        if len(rows.values) != self.n_rows_ or not np.allclose(correlation, fit.correlation[0, :count, :count]):
            raise InputError("bootstrap needs the rows that fit was given, and these differ. Fit on them first.")
        return rows


def _read_groups(X: pd.DataFrame, groups: Any, used: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    if isinstance(groups, str):
        if groups not in X.columns:
            raise InputError(f"groups names {groups!r}, which is not a column of the table.")
        groups = X[groups]
    require_same_order(X, groups=groups)
    codes, labels = factorize(one_per_row(groups, "groups", len(X))[used])
    if len(labels) < FEWEST_GROUPS:
        raise InputError(f"Resampling by group needs at least {FEWEST_GROUPS} groups, but groups has {len(labels)}.")
    return codes, labels
