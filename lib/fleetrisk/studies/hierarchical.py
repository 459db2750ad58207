"""Injury levels of the drivers in a crash: Bayesian ordered probits with and without an effect of the crash."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.config.study import Hierarchical
from fleetrisk.errors import InputError
from fleetrisk.models.bayes.probit import BayesianOrderedProbit, compare_fits, fit_together
from fleetrisk.models.ordinal.problems import quietly
from fleetrisk.parallel import Map
from fleetrisk.studies.complete_rows import complete_rows, describe
from fleetrisk.studies.hierarchical_findings import findings_of
from fleetrisk.studies.leaks import without_leaks
from fleetrisk.studies.outcome import Outcome
from fleetrisk.studies.sample import Sample

_TRACED_PARAMETERS, _TRACED_DRAWS, _TRACED_CHAINS = 6, 200, 4
_SAMPLING = {"threshold_features", "priors", "levels", "chains", "draws", "tune", "target_accept"}


def run(sample: Sample, study: Hierarchical, spread: Map) -> Outcome:
    if sample.ungrouped:
        raise InputError(
            f"{sample.ungrouped:,} rows have no {study.group}: fill it in, or leave them out, in the query"
        )
    sample, leaks = without_leaks(sample, study, spread)
    rows = complete_rows(sample, study.reference)
    settings = study.model_dump(include=_SAMPLING)
    fits: dict[str, BayesianOrderedProbit] = {
        name: BayesianOrderedProbit(group_effect=None if name == "none" else name, random_state=study.seed, **settings)
        for name in study.models
    }
    with quietly():
        fit_together(list(fits.values()), rows.frame, rows.target, rows.groups, map=spread)
    with progress.step("Comparing the models"):
        assessed = dict(zip(fits, spread(_assess, list(fits.values())), strict=True))
    fits = {name: fit for name, (fit, _) in assessed.items()}
    with quietly():
        comparison = compare_fits(fits).reset_index().astype({"unreliable_groups": int})
    comparison["selected"] = comparison["model"] == _preferred(comparison)

    def of_each(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        chosen = comparison.loc[comparison["selected"], "model"].item()
        frames = [table.assign(model=name, preferred=name == chosen) for name, table in tables.items() if len(table)]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    tables = rows.tables | {
        "descriptives": describe(rows),
        "comparison": comparison,
        "estimates": of_each({name: fit.summary().reset_index() for name, fit in fits.items()}),
        "marginal_effects": of_each({name: effects for name, (_, effects) in assessed.items()}),
        "crash_effect": of_each({name: fit.scale_evidence() for name, fit in fits.items()}),
        "association": pd.DataFrame([next(iter(fits.values())).association().to_dict()]),
        "convergence": of_each({name: _convergence(fit) for name, fit in fits.items()}),
        "traces": of_each({name: pd.DataFrame(_traces(fit)) for name, fit in fits.items()}),
    }
    problems = {name: fit.problems_ for name, fit in fits.items()}
    return Outcome(leaks + findings_of(tables, problems, study), tables)


def _assess(fit: BayesianOrderedProbit) -> tuple[BayesianOrderedProbit, pd.DataFrame]:
    """The fit comes back with its criteria worked out, which takes as long as a chain."""
    fit.criteria()
    return fit, fit.marginal_effects()


def _preferred(comparison: pd.DataFrame) -> str:
    """The best by leave-one-crash-out, unless the model without a crash effect is within two standard errors of it."""
    close = comparison.query("elpd_diff <= 2 * elpd_diff_se")["model"].tolist()
    return "none" if "none" in close else close[0]


def _convergence(fit: BayesianOrderedProbit) -> pd.DataFrame:
    summary = fit.summary()
    worst = {
        "converged": fit.converged_,
        "highest_r_hat": summary["r_hat"].max(),
        "fewest_effective_draws": round(summary[["ess_bulk", "ess_tail"]].min(axis=None)),
        "highest_mcse_ratio": summary["mcse_ratio"].max(),
        "divergences": fit.divergences_,
    }
    return pd.DataFrame([worst])


def _traces(fit: BayesianOrderedProbit) -> Iterator[dict[str, Any]]:
    """Of the crash effect's scale, and then of the parameters that mix worst."""
    summary, posterior = fit.summary(), fit.idata_["posterior"].dataset
    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    # The summary lists the variables in this order.
    values = np.concatenate([each.to_numpy().reshape(chains, draws, -1) for each in posterior.values()], axis=2)
    shown = np.lexsort((summary["ess_bulk"], summary["kind"] != "sigma"))[:_TRACED_PARAMETERS]
    stride = -(-draws // _TRACED_DRAWS)
    for at in shown:
        for chain in range(min(chains, _TRACED_CHAINS)):
            thinned = [float(f"{value:.4g}") for value in values[chain, ::stride, at]]
            yield {"parameter": summary.index[at], "chain": chain + 1, "stride": stride, "draws": thinned}
