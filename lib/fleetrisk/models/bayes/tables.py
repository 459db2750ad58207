"""The posterior as ArviZ data and as plain tables, and what those say is wrong."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fleetrisk.models.bayes.density import Posterior, to_raw
from fleetrisk.models.bayes.sampling import Chain
from fleetrisk.models.ordinal.labels import some
from fleetrisk.models.ordinal.problems import Problem
from fleetrisk.models.ordinal.sample import Sample, cut_names

if TYPE_CHECKING:
    from xarray import DataTree

INTERCEPT = "(intercept)"
MCSE_RULE = 0.05
MOST_R_HAT = 1.01
_NARROWED = 0.7
"""An interval no narrower than this share of the prior's owes its width to the prior."""
_INFORMATIVE_MARGIN = 0.25
"""How far a 95% interval may reach from the mean. Its width would flatter one that is cut short by 0."""


def inference_data(sample: Sample, posterior: Posterior, chains: list[Chain]) -> DataTree:
    import arviz

    data, terms = posterior.data, sample.design.terms
    form, values = data.form, np.stack([chain.values for chain in chains])
    beta, alpha = form.split(values[..., : form.size] @ to_raw(form, sample.design).T)
    sigma, alpha_sd = np.split(values[..., form.size :], [data.scales], axis=-1)
    cuts = cut_names(sample.levels, sample.present)[1:]
    variables = {"beta": beta, "alpha": alpha, "sigma": sigma, "alpha_sd": alpha_sd}
    statistics = {name: np.stack([chain.statistics[name] for chain in chains]) for name in chains[0].statistics}
    return arviz.from_dict(
        {"posterior": {name: draws for name, draws in variables.items() if draws.size}, "sample_stats": statistics},
        coords={
            "term": [INTERCEPT, *(terms[column] for column in form.columns)],
            "threshold_term": [INTERCEPT, *(terms[column] for column in form.gap_columns)],
            "cut": cuts,
            "effect": cuts if data.effect == "thresholds" else ["propensity"],
        },
        dims={"beta": ["term"], "alpha": ["cut", "threshold_term"], "sigma": ["effect"], "alpha_sd": ["cut"]},
    )


def credible_columns(draws: np.ndarray) -> pd.DataFrame:
    """Equal-tailed intervals for each row of draws, and the highest of 90 and 95% at which they exclude 0."""
    low_95, low_90, high_90, high_95 = np.quantile(draws, [0.025, 0.05, 0.95, 0.975], axis=1)
    credible = np.select([low_95 * high_95 > 0, low_90 * high_90 > 0], [95, 90], 0)
    limits = {"low_95": low_95, "low_90": low_90, "high_90": high_90, "high_95": high_95}
    return pd.DataFrame(limits | {"credible": credible})


def summary_table(idata: DataTree) -> pd.DataFrame:
    import arviz

    table, posterior = arviz.summary(idata, ci_prob=0.95, ci_kind="hdi", round_to="none"), idata["posterior"].dataset
    draws = np.vstack([each.to_numpy().reshape(each.shape[0] * each.shape[1], -1).T for each in posterior.values()])
    parts = [("beta", None, term) for term in posterior["term"].values.tolist()]
    cuts = posterior["cut"].values.tolist()
    parts += [("alpha", cut, term) for cut in cuts for term in posterior["threshold_term"].values.tolist()]
    if "sigma" in posterior:
        parts += [("sigma", effect, None) for effect in posterior["effect"].values.tolist()]
    parts += [("alpha_sd", cut, None) for cut in cuts if "alpha_sd" in posterior]
    extra = pd.concat([credible_columns(draws), pd.DataFrame(parts, columns=["kind", "cut", "term"])], axis=1)
    # The interval of a standard deviation excludes 0 whatever the data say.
    extra.loc[extra["term"].isna(), "credible"] = 0
    ratio = table["mcse_mean"] / table["sd"]
    table = table.assign(
        mcse_ratio=ratio, mcse_ok=ratio < MCSE_RULE, **{name: extra[name].to_numpy() for name in extra}
    )
    return table.rename_axis("parameter")


def sampling_problems(summary: pd.DataFrame, divergences: int, draws: int) -> list[Problem]:
    found = []
    unsettled = summary.index[(summary["r_hat"] > MOST_R_HAT) | ~summary["mcse_ok"]].tolist()
    if unsettled:
        message = (
            f"The chains have not settled for {some(unsettled, 4)}: R-hat is over {MOST_R_HAT}, or the Monte Carlo "
            f"error is over {MCSE_RULE:.0%} of the posterior SD. Raise draws (now {draws}), or narrow the priors."
        )
        found.append(Problem("non_convergence", message))
    if divergences:
        message = f"{divergences} draws diverged, which can bias the rest. Raise target_accept, or use tighter priors."
        found.append(Problem("divergences", message))
    return found


def scale_table(posterior: Posterior, summary: pd.DataFrame) -> pd.DataFrame:
    """For each group standard deviation: the groups that can speak of it, and its prior beside its posterior."""
    data, priors, rows = posterior.data, posterior.priors, []
    starts = np.searchsorted(data.group, np.arange(data.groups))
    for gap, (_, sigma) in enumerate(summary.query("kind == 'sigma'").iterrows()):
        on_thresholds = data.effect == "thresholds"
        touched = data.level > (gap if on_thresholds else -1)
        side = np.minimum(data.level, gap + 2) if on_thresholds else data.level
        lowest = np.minimum.reduceat(np.where(touched, side, data.form.cuts), starts)
        low, high = sigma["low_95"], sigma["high_95"]
        margin = max(high - sigma["mean"], sigma["mean"] - low)
        narrow = margin < _INFORMATIVE_MARGIN * (1 if on_thresholds else max(1, low))
        informative = int((np.add.reduceat(touched.astype(int), starts) > 1).sum())
        prior_width = priors.sigma_quantile(0.975) - priors.sigma_quantile(0.025)
        rows.append(
            {
                "effect": sigma["cut"],
                "groups": data.groups,
                "informative_groups": informative,
                "discordant_groups": int((np.maximum.reduceat(side, starts) > lowest).sum()),
                "prior_low": priors.sigma_quantile(0.025),
                "prior_high": priors.sigma_quantile(0.975),
                "mean": sigma["mean"],
                "low_95": low,
                "high_95": high,
                "identified": bool(narrow and informative and high - low < _NARROWED * prior_width),
            }
        )
    return pd.DataFrame(rows)


def scale_problems(scales: pd.DataFrame) -> list[Problem]:
    return [
        Problem(
            "weak_scale",
            f"The data say little about the group effect on {row.effect}. Of {row.groups} groups, "
            f"{row.informative_groups} have two rows that it touches, and in {row.discordant_groups} those differ. "
            f"Its standard deviation may be anything from {row.low_95:.2f} to {row.high_95:.2f} (prior: "
            f"{row.prior_low:.2f} to {row.prior_high:.2f}), and that depends on the prior.",
        )
        for row in scales.itertuples()
        if not row.identified
    ]
