"""The Bayesian generalized ordered probit, with or without a crash effect."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fleetrisk.errors import InputError
from fleetrisk.models.bayes import association, criteria, sampling, tables
from fleetrisk.models.bayes.density import Posterior
from fleetrisk.models.bayes.likelihood import Effect, Observations
from fleetrisk.models.bayes.priors import Priors, read_priors
from fleetrisk.models.bayes.surface import Draws
from fleetrisk.models.ordinal.effects import average_effects, sets_of
from fleetrisk.models.ordinal.estimator import OrdinalClassifier, blas_threads, require_count
from fleetrisk.models.ordinal.labels import require_one_of, some
from fleetrisk.models.ordinal.options import check_groups
from fleetrisk.models.ordinal.problems import Problem, announce
from fleetrisk.models.ordinal.sample import Sample
from fleetrisk.models.ordinal.thresholds import GapCuts
from fleetrisk.parallel import Map, serial_map

if TYPE_CHECKING:
    from xarray import DataTree

_KEPT_DRAWS = 1000


class _Training(NamedTuple):
    sample: Sample
    target: sampling.Target
    values: np.ndarray


class BayesianOrderedProbit(OrdinalClassifier):
    """U = x'beta + e with e ~ N(0, 1); mu_1 = 0 and mu_(k+1) = mu_k + exp(x'alpha_k + d_k), d_k ~ N(0, sigma_k^2).

    group_effect: where the effect of `groups` acts: on the "thresholds" as above, on the "propensity" U, or None.
        With None, `groups` still says what leave-one-out leaves out.
    threshold_features: the columns that move the thresholds. By default all; [] gives the plain ordered probit.
    priors: "default", "paper" (N(0, 10^4) and Gamma(0.001, 0.001), which can run away), or a `Priors`.
    levels, unseen: as in OrdinalRegression.
    weight_type: only "frequency". Survey weights have no likelihood, and are refused.
    draws, tune: kept and warm-up draws of each chain.
    """

    def __init__(
        self,
        *,
        group_effect: Effect = "thresholds",
        threshold_features: Sequence[str | int] | None = None,
        priors: Priors | str | dict[str, Any] = "default",
        levels: Sequence[Any] | None = None,
        weight_type: str = "frequency",
        unseen: Literal["error", "average"] = "error",
        chains: int = 4,
        draws: int = 1000,
        tune: int = 300,
        target_accept: float = 0.8,
        random_state: int | None = None,
    ) -> None:
        self.group_effect = group_effect
        self.threshold_features = threshold_features
        self.priors = priors
        self.levels = levels
        self.weight_type = weight_type
        self.unseen = unseen
        self.chains = chains
        self.draws = draws
        self.tune = tune
        self.target_accept = target_accept
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, map: Map = serial_map) -> Self:
        """`map` runs the chains. The draws do not depend on where or in what order it does."""
        fit_together([self], X, y, groups, sample_weight, map)
        return self

    def _check_options(self) -> None:
        require_one_of("group_effect", self.group_effect, ["thresholds", "propensity", None])
        require_one_of("unseen", self.unseen, ["error", "average"])
        for name, least in (("chains", 2), ("draws", 50), ("tune", 50)):
            require_count(name, getattr(self, name), least)
        require_count("random_state", 0 if self.random_state is None else self.random_state, 0)
        if not 0 < self.target_accept < 1:
            raise InputError(f"target_accept is {self.target_accept}, but must lie between 0 and 1.")

    def _prepare(
        self, X: Any, y: Any, groups: Any, sample_weight: Any
    ) -> tuple[Sample, sampling.Target, list[Problem]]:
        self._check_options()
        priors, sample = read_priors(self.priors), Sample.read(X, y, self.levels, groups, sample_weight)
        if self.weight_type != "frequency" or (sample.weights is not None and (sample.weights % 1).any()):
            raise InputError(
                "The Bayesian model takes whole counts as weights, and no survey weights. "
                "Fit it unweighted, or use OrdinalRegression(weight_type='survey')."
            )
        if sample.cuts < 2:
            raise InputError("y has two levels, and this model needs three or more. Use OrdinalRegression for two.")
        effect = None if groups is None else self.group_effect
        if effect:
            check_groups(sample, survey=False)
        usable, collinear = sample.usable_columns(allow_collinear=False)
        moving = usable
        if self.threshold_features is not None:
            named = sample.design.columns_of(self.threshold_features, "threshold_features")
            moving = tuple(column for column in usable if column in named)
        everything = slice(0, len(sample))
        rows = np.repeat(np.arange(len(sample)), sample.weight(everything).astype(np.int64))
        group = np.arange(len(rows)) if sample.group is None else sample.group[rows]
        x = sample.design.block(sample.columns, everything)[:, rows]
        data = Observations(GapCuts(sample.cuts, usable, moving), effect, x, sample.level[rows], group)
        posterior = Posterior.of(data, sample.design, priors)
        target = sampling.Target(posterior, *sampling.locate(posterior), self.draws, self.tune, self.target_accept)
        return sample, target, sample.empty_levels() + collinear

    def _assemble(self, sample: Sample, target: sampling.Target, chains: list[sampling.Chain]) -> list[Problem]:
        data = target.posterior.data
        values = np.vstack([chain.values[:, : data.form.size + data.scales] for chain in chains])
        kept = values[np.linspace(0, len(values) - 1, min(len(values), _KEPT_DRAWS)).astype(int)]
        self._draws = Draws(sample.design, sample.levels, sample.present, data.form, data.effect, kept)
        self._training: _Training | None = _Training(sample, target, values)
        self._criteria: criteria.Criteria | None = None
        self.idata_ = tables.inference_data(sample, target.posterior, chains)
        self._summary = tables.summary_table(self.idata_)
        self.divergences_ = int(sum(chain.statistics["diverging"].sum() for chain in chains))
        problems = tables.sampling_problems(self._summary, self.divergences_, self.draws)
        self.converged_ = not problems
        self._association = pd.Series(association.within_group_association(sample))
        sample.forget_blocks()
        if self._association["direction"] == "negative":
            problems.append(
                Problem("negative_association", association.negative_association_message(self._association))
            )
        return problems + tables.scale_problems(tables.scale_table(target.posterior, self._summary))

    def _rows(self) -> _Training:
        check_is_fitted(self, "classes_")
        return self._needs_rows(self._training)

    def summary(self) -> pd.DataFrame:
        """ArviZ's columns; Monte Carlo error against the 5% rule; and 90 and 95% intervals, in the units of X."""
        self._rows()
        return self._summary.copy()

    def to_arviz(self, log_likelihood: bool = False) -> DataTree:
        """With `log_likelihood`, it also holds every group's under every draw, which can be large."""
        from arviz import dict_to_dataset

        _, target, values = self._rows()
        idata = self.idata_.copy()
        if log_likelihood:
            with blas_threads(1):
                logliks = np.hstack(
                    [part for part, *_ in criteria.pointwise(target.posterior.data, target.spacing, values)]
                )
            by_chain = logliks.reshape(-1, target.draws, logliks.shape[1])
            idata["log_likelihood"] = dict_to_dataset({"y": by_chain}, dims={"y": ["group"]})
        return idata

    def _assessed(self) -> criteria.Criteria:
        _, target, values = self._rows()
        if self._criteria is None:
            efficiency = min(1.0, self._summary["ess_bulk"].mean() / len(values))
            with blas_threads(1):
                self._criteria = criteria.information_criteria(
                    target.posterior.data, target.spacing, values, efficiency
                )
        return self._criteria

    def criteria(self) -> pd.Series:
        """DIC with Dbar and pD, given the group effects; WAIC and LOO by group, with them integrated out."""
        return pd.Series(self._assessed().totals)

    def scale_evidence(self) -> pd.DataFrame:
        """Whether the data identify each group standard deviation. Empty without a group effect."""
        return tables.scale_table(self._rows().target.posterior, self._summary)

    def association(self) -> pd.Series:
        """The correlation of levels within groups, given the predictors, and its test."""
        self._rows()
        return self._association.copy()

    def marginal_effects(self, by: Any = None, *, features: Sequence[str | int] | None = None) -> pd.DataFrame:
        """The average effect of each term on each level's probability in a new group; by a label per row if given."""
        sample = self._rows().sample
        with blas_threads(1):
            table, draws = average_effects(sample, self._draws, self._draws.form.columns, features, sets_of(sample, by))
        table = table.assign(mean=draws.mean(axis=1), sd=draws.std(axis=1, ddof=1))
        return pd.concat([table, tables.credible_columns(draws)], axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Posterior mean probabilities for rows of new groups, with a column per level of `classes_`."""
        check_is_fitted(self, "classes_")
        with blas_threads(1):
            return self._draws.probabilities(X, self.unseen)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, from which `from_dict` predicts the same without a sampler."""
        check_is_fitted(self, "classes_")
        header = self._header(priors=self.priors if isinstance(self.priors, str) else asdict(read_priors(self.priors)))
        return header | {"draws": self._draws.to_dict(), "problems": [list(problem) for problem in self.problems_]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        model = cls(**cls._options_in(stored))
        model._draws, model._training = Draws.from_dict(stored["draws"]), None
        model.problems_ = [Problem(*problem) for problem in stored["problems"]]
        model._describe_inputs(model._draws.design, model._draws.levels, stored["named"])
        return model


def fit_together(
    models: Sequence[BayesianOrderedProbit],
    X: Any,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    map: Map = serial_map,
) -> None:
    """Fits several variants in place, with all their chains in one call of `map`. Each ends as it would alone."""
    with blas_threads(1):
        prepared = [model._prepare(X, y, groups, sample_weight) for model in models]
        seeds = [np.random.SeedSequence(model.random_state).generate_state(model.chains).tolist() for model in models]
        runs = sampling.run_all([target for _, target, _ in prepared], seeds, map)
        for model, (sample, _, problems), (target, chains, sampled) in zip(models, prepared, runs, strict=True):
            model.problems_ = problems + sampled + model._assemble(sample, target, chains)
            model.converged_ &= not sampled
            model._describe_inputs(sample.design, sample.levels, isinstance(X, pd.DataFrame))
    announce([problem for model in models for problem in model.problems_])


def compare_fits(fits: Mapping[str, BayesianOrderedProbit]) -> pd.DataFrame:
    """The criteria of each fit, best first by leave-one-group-out, with its distance from the best."""
    rows = [fit._rows().target.posterior.data for fit in fits.values()]
    if not rows or not all(
        np.array_equal(r.level, rows[0].level) and np.array_equal(r.group, rows[0].group) for r in rows
    ):
        raise InputError("Comparison needs fits of the same rows and groups. Pass groups with group_effect=None too.")
    table = pd.DataFrame({name: fit.criteria() for name, fit in fits.items()}).T.rename_axis("model")
    if doubtful := table.index[table["unreliable_groups"] > 0].tolist():
        announce([Problem("loo", f"Leave-one-out is unreliable for {some(doubtful)}: some groups weigh too heavily.")])
    table = table.sort_values("elpd_loo", ascending=False, kind="stable")
    behind = np.array(
        [fits[table.index[0]]._assessed().elpd_loo - fits[name]._assessed().elpd_loo for name in table.index]
    )
    return table.assign(
        elpd_diff=behind.sum(axis=1), elpd_diff_se=np.sqrt(behind.shape[1] * behind.var(axis=1, ddof=1))
    )
