"""The generalized ordered logit and probit, with an optional random intercept."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc
from sklearn.utils.validation import check_is_fitted

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal import delta, diagnosis, options, proportional, residuals
from fleetrisk.models.ordinal.estimator import OrdinalClassifier, blas_threads, require_count
from fleetrisk.models.ordinal.fitted import Fitted
from fleetrisk.models.ordinal.fitting import Fitter, Solution
from fleetrisk.models.ordinal.inference import Errors, log_wald_interval, profile_interval, wald_table
from fleetrisk.models.ordinal.labels import require_one_of, require_same_order
from fleetrisk.models.ordinal.links import LINKS
from fleetrisk.models.ordinal.problems import Problem, announce
from fleetrisk.models.ordinal.sample import Sample

_STATISTICS = (
    "loglik_",
    "aic_",
    "bic_",
    "n_parameters_",
    "n_obs_",
    "n_iter_",
    "nodes_",
    "converged_",
    "group_p_value_",
)


class _Training(NamedTuple):
    fitter: Fitter
    errors: Errors
    solution: Solution


class OrdinalRegression(OrdinalClassifier):
    """P(y <= j) = F(theta_j - x'beta_j - u), with u ~ N(0, group_sd^2). A positive slope means higher levels.

    link: "logit" or "probit".
    nonparallel: the columns with a slope per cut; "all"; or "auto" to choose them by test.
    levels: y's levels from lowest to highest. Needless for integers and ordered Categoricals.
    alpha: adds alpha / 2 times the squared standardised slopes to minus the log-likelihood. It is for prediction:
        with it there are no standard errors, tests, AIC or BIC.
    nodes: of the adaptive quadrature; 1 is Laplace's approximation. By default 10, doubled until it is enough.
    weight_type: whether `sample_weight` holds "frequency" (the default) or "survey" weights.
    cov_type: "model", "robust" or "cluster". "auto" follows the weights and clusters given.
    unseen: what a category that the fit never saw gives in prediction: an "error", or the "average" effect.
    n_threads: the most threads that linear algebra may use.
    """

    def __init__(
        self,
        *,
        link: Literal["logit", "probit"] = "logit",
        nonparallel: Sequence[str | int] | str | bool | None = None,
        levels: Sequence[Any] | None = None,
        alpha: float = 0.0,
        nodes: int | None = None,
        weight_type: Literal["frequency", "survey"] | None = None,
        cov_type: Literal["auto", "model", "robust", "cluster"] = "auto",
        unseen: Literal["error", "average"] = "error",
        max_iter: int = 100,
        n_threads: int = 1,
    ) -> None:
        self.link = link
        self.nonparallel = nonparallel
        self.levels = levels
        self.alpha = alpha
        self.nodes = nodes
        self.weight_type = weight_type
        self.cov_type = cov_type
        self.unseen = unseen
        self.max_iter = max_iter
        self.n_threads = n_threads

    def _check_options(self) -> None:
        require_one_of("link", self.link, list(LINKS))
        require_one_of("weight_type", self.weight_type, [None, "frequency", "survey"])
        require_one_of("cov_type", self.cov_type, ["auto", "model", "robust", "cluster"])
        require_one_of("unseen", self.unseen, ["error", "average"])
        require_count("max_iter", self.max_iter, 1)
        require_count("n_threads", self.n_threads, 1)
        require_count("nodes", 1 if self.nodes is None else self.nodes, 1)
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha < np.inf):
            raise InputError(f"alpha is {self.alpha!r}, but must be a number, 0 or more.")
        if self.alpha and self._chooses_slopes:
            raise InputError("nonparallel='auto' chooses by tests, which alpha rules out. Name the columns instead.")

    @property
    def _chooses_slopes(self) -> bool:
        return isinstance(self.nonparallel, str) and self.nonparallel == "auto"

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, clusters: Any = None) -> Self:
        """`groups` share a random intercept. `clusters` are the sampling units of clustered standard errors."""
        self._check_options()
        sample, survey = Sample.read(X, y, self.levels, groups, sample_weight), self.weight_type == "survey"
        if survey and sample.weights is not None:
            sample.weights /= sample.weights.mean()
        require_same_order(X, clusters=clusters)
        options.check_groups(sample, survey)
        errors = options.choose_errors(sample, self.cov_type, survey, clusters)
        fitter = Fitter(sample, LINKS[self.link], self.alpha, self.nodes, survey, self.max_iter)
        with blas_threads(self.n_threads):
            usable, collinear = sample.usable_columns(allow_collinear=self.alpha > 0)
            solution = fitter.solve(options.starting_form(sample, usable, self.nonparallel))
            if self._chooses_slopes and sample.cuts > 1:
                solution = proportional.choose_slopes(fitter, errors, solution)
            self._training: _Training | None = _Training(fitter, errors, solution)
            self._conclude(fitter, errors, solution)
        sample.forget_blocks()
        self.problems_ = sample.empty_levels() + collinear + self.problems_
        if self.weight_type is None and not self.alpha:
            self.problems_ += options.undeclared_weights(sample)
        self._publish(named=isinstance(X, pd.DataFrame))
        announce(self.problems_)
        return self

    def _conclude(self, fitter: Fitter, errors: Errors, solution: Solution) -> None:
        sample = fitter.sample
        fitted = Fitted(self.link, sample.design, sample.levels, sample.present, solution.form, solution.params)
        if sample.group is not None:
            fitted.group_labels = sample.group_labels
            fitted.group_effects = fitter.mixed(solution.form, solution.nodes).group_effects(solution.params)
            fitted.between = diagnosis.between_groups(sample, solution.form.parallel + solution.form.free)
        self.converged_ = solution.peak.status != "stopped" and solution.nodes_suffice
        if self.converged_ and not self.alpha:
            fitted.covariance, fitted.degrees = errors.covariance(fitter, solution), errors.degrees
        fitted.loose = np.flatnonzero(diagnosis.undetermined(fitter, solution, fitted.to_raw)).tolist()
        terms = fitted.describe()["position"]
        self.problems_ = diagnosis.problems_of(fitter, solution, terms.index[terms.isin(fitted.loose)].tolist())
        if errors.sandwich and fitted.covariance is not None:
            thin = np.isin(solution.form.column_of, diagnosis.thinly_supported(sample, errors))
            fitted.thin = [position for position in np.flatnonzero(thin).tolist() if position not in fitted.loose]
            self.problems_ += diagnosis.thin_problems(terms.index[terms.isin(fitted.thin)].tolist())
        self._fitted, self._intervals = fitted, dict[float, tuple[float, float]]()
        self.loglik_, self.n_obs_, self.n_parameters_ = solution.loglik, sample.total_weight, len(solution.params)
        self.n_iter_, self.nodes_ = solution.peak.iterations, solution.nodes
        deviance = -2 * solution.loglik if fitted.covariance is not None and not fitter.survey else np.nan
        self.aic_ = deviance + 2 * self.n_parameters_
        self.bic_ = deviance + float(np.log(self.n_obs_)) * self.n_parameters_
        # A variance of 0 lies on the edge of what is possible, which halves the usual p-value.
        ratio = np.nan if errors.sandwich else -2 * solution.loglik_without_groups - deviance
        self.group_p_value_ = 1.0 if ratio <= 0 else float(chdtrc(1, ratio)) / 2

    def _publish(self, named: bool) -> None:
        fitted, form = self._fitted, self._fitted.form
        self._describe_inputs(fitted.design, fitted.levels, named)
        table = form.table(fitted.to_raw @ fitted.params)
        self.thresholds_, self.coef_, self.group_sd_ = table[:, 0], table[:, 1:], fitted.group_sd
        self.nonparallel_ = [name for name, span in fitted.design.spans.items() if set(span) & set(form.free)]

    def _model(self) -> Fitted:
        check_is_fitted(self, "classes_")
        return self._fitted

    def _rows(self) -> _Training:
        check_is_fitted(self, "classes_")
        return self._needs_rows(self._training)

    def predict_proba(self, X: Any, groups: Any = None, *, plug_in: bool = False) -> np.ndarray:
        """A column per level of `classes_`, averaged over what is unknown of each row's group effect.

        Rows of a new group, or without `groups`, get the population average. With `plug_in` the effect is fixed at
        its most likely value, which is 0 for a new group.
        """
        with blas_threads(self.n_threads):
            return self._model().probabilities(X, groups, plug_in, self.unseen)

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        likeliest = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[likeliest]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row per parameter. `group_sd` has a profile interval and a likelihood-ratio p-value."""
        table = self._model().table(level)
        if self._fitted.group_labels:
            table.loc[table["kind"] == "group_sd", ["z", "p_value", "ci_low", "ci_high"]] = (
                np.nan,
                self.group_p_value_,
                *self.group_sd_interval(level),
            )
        return table

    def cov_params(self) -> pd.DataFrame:
        terms = self._model().describe().query("position >= 0")["position"]
        return pd.DataFrame(self._fitted.raw_covariance()[np.ix_(terms, terms)], terms.index, terms.index)

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The factor by which one unit multiplies the odds of a higher level, within a group if there are groups."""
        if self._model().link != "logit":
            raise InputError("Only the logit link has odds ratios. Use marginal_effects(), or link='logit'.")
        slopes = self._fitted.table(level).query("kind == 'slope'").rename(columns={"estimate": "odds_ratio"})
        with np.errstate(over="ignore"):
            ratios = {name: np.exp(slopes[name]) for name in ("odds_ratio", "ci_low", "ci_high")}
        return slopes.drop(columns=["std_error", "z", "kind"]).assign(**ratios)

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's most likely intercept, and its spread given the estimated parameters.

        The interval also allows for the error in what all groups share. There is none where `group_sd` is 0.
        """
        if not self._model().group_labels:
            raise InputError("The model was fitted without groups. Pass groups= to fit.")
        mode, sd, _ = self._fitted.group_effects
        groups, prior = len(mode), self._fitted.group_sd or np.nan
        shared_error = np.maximum(1 - (sd / prior) ** 2, 0) * prior / np.sqrt(groups - 1)
        table = wald_table(mode, np.hypot(sd, shared_error), groups - 1, level)
        table = table.drop(columns=["z", "p_value"]).assign(std_error=sd)
        return table.set_axis(pd.Index(self._fitted.group_labels, name="group"))

    def group_sd_interval(self, level: float = 0.95) -> tuple[float, float]:
        """By profile likelihood; with sandwich errors, by Wald's method on the log scale."""
        fitted = self._model()
        if level not in self._intervals and fitted.group_labels and fitted.covariance is not None and self._training:
            fitter, errors, solution = self._training
            with blas_threads(self.n_threads):
                self._intervals[level] = (
                    log_wald_interval(fitted.group_sd, fitted.raw_covariance()[-1, -1], errors.degrees, level)
                    if errors.sandwich
                    else profile_interval(fitter, solution, level)
                )
        return self._intervals.get(level, (np.nan, np.nan))

    def marginal_effects(
        self, by: Any = None, *, features: Sequence[str | int] | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The average effect of each term on each level's probability, over the rows of the fit.

        Group effects are averaged out. With by="group", each group's rows are averaged at its own effect; with a
        label per row, the rows of each label are.
        """
        fitter, _, solution = self._rows()
        with blas_threads(self.n_threads):
            return delta.marginal_effects(fitter, solution, self._fitted, by, features, level)

    def _testable(self) -> _Training:
        training = self._rows()
        if self._fitted.covariance is None:
            raise InputError("A penalised or unconverged fit has no tests. Fit with alpha=0, and see problems_.")
        if self._fitted.form.cuts < 2:
            raise InputError("Two levels have one threshold, so there are no slopes to compare.")
        return training

    def brant_test(self) -> pd.DataFrame:
        """Brant's test of equal slopes at every cut, for all features together and for each."""
        fitter, errors, solution = self._testable()
        with blas_threads(self.n_threads):
            return proportional.brant_test(fitter, errors, solution.form)

    def parallel_test(self) -> pd.DataFrame:
        """Likelihood-ratio tests of freeing all parallel features, and each; Wald tests with sandwich errors."""
        with blas_threads(self.n_threads):
            return proportional.refit_tests(*self._testable())

    def check_fit(
        self, X: Any = None, y: Any = None, *, simulations: int = 250, random_state: int | None = 0
    ) -> residuals.FitCheck:
        """Uniformity and dispersion of simulated residuals, and the level frequencies against simulated ones.

        It checks the rows of the fit, or held-out `X` and `y`, whose rows it takes as independent.
        """
        require_count("simulations", simulations, 20)
        rng = np.random.default_rng(random_state)
        if X is not None or y is not None:
            with blas_threads(self.n_threads):
                return residuals.check_held_out(self._model(), X, y, self.unseen, simulations, rng)
        fitter = self._rows().fitter
        with blas_threads(self.n_threads):
            return residuals.check_training(fitter.sample, self._fitted, fitter.survey, simulations, rng)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, without the rows of the fit. `from_dict` predicts and summarises the same."""
        fitted, numbers = self._model(), {name: getattr(self, name) for name in _STATISTICS}
        return self._header() | {
            "fitted": fitted.to_dict(),
            "statistics": {name: value for name, value in numbers.items() if np.isfinite(value)},
            "group_sd_interval": [repr(float(limit)) for limit in self.group_sd_interval()],  # JSON has no infinity
            "problems": [list(problem) for problem in self.problems_],
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        model = cls(**cls._options_in(stored))
        model.__dict__.update({name: stored["statistics"].get(name, np.nan) for name in _STATISTICS})
        model._fitted, model._training = Fitted.from_dict(stored["fitted"]), None
        low, high = map(float, stored["group_sd_interval"])
        model._intervals, model.problems_ = {0.95: (low, high)}, [Problem(*problem) for problem in stored["problems"]]
        model._publish(stored["named"])
        return model
