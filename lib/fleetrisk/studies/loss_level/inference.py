"""Tables from the fitted forms: coefficients, the states' effects, marginal effects and checks of the fit."""

import numpy as np
import pandas as pd

from fleetrisk.prepare.encoding import as_numbers
from fleetrisk.studies.logit import WALD, Logit, widened_p_values
from fleetrisk.studies.loss_level.forms import ALL, FIXED, RANDOM, Specification

MAIN_FACTORS = 4
_BANDS = 5
_MOST_ROWS = 5000
_QUANTILES = (np.arange(50) + 0.5) / 50


def _widened(table: pd.DataFrame, specification: Specification) -> pd.DataFrame:
    """A fit with an intercept for each state cannot also cluster by vehicle, so it borrows the main fit's allowance."""
    factor = table["term"].map(specification.main.slopes.groupby("term")["widening"].max()).fillna(1).clip(lower=1)
    estimate = table["estimate"]
    return table.assign(
        std_error=table["std_error"] * factor,
        ci_low=estimate - (estimate - table["ci_low"]) * factor,
        ci_high=estimate + (table["ci_high"] - estimate) * factor,
        p_value=widened_p_values(table["p_value"], factor),
    )


def coefficients(specification: Specification) -> pd.DataFrame:
    """Every form's parameters. After selection by significance, errors and p-values would mislead, and are left out."""
    parts = []
    for (form, terms), logit in specification.forms.items():
        table = logit.parameters(logit.fit)
        table = _widened(table, specification) if terms == ALL else table.assign(**dict.fromkeys(WALD[1:], np.nan))
        parts.append(table.assign(form=form, terms=terms)[["form", "terms", *table.columns]])
    return pd.concat(parts, ignore_index=True)


def explaining_form(specification: Specification) -> Logit:
    """The random-effects form, unless it is ruled out or its fit failed."""
    mixed = specification.forms.get((RANDOM, ALL))
    return mixed if mixed and mixed.fit.converged_ else specification.main


def state_tables(specification: Specification) -> dict[str, pd.DataFrame]:
    logit = explaining_form(specification)
    if logit.states is None:
        return {}
    fit, (low, high) = logit.fit, logit.fit.group_sd_interval()
    spread = {"sd": fit.group_sd_, "sd_low": low, "sd_high": high}
    spread |= {name.replace("sd", "variance"): value**2 for name, value in spread.items()}
    effects = fit.group_effects().rename_axis("state").reset_index()
    effects.insert(1, "rows", effects["state"].map(pd.Series(logit.states).value_counts()))
    return {
        "state_variance": pd.DataFrame([{"states": len(effects)} | spread | {"p_value": fit.group_p_value_}]),
        "state_effects": effects.sort_values("rows", ascending=False, kind="stable", ignore_index=True),
    }


def shown_terms(specification: Specification) -> list[str]:
    """The significant terms, clearest first, and at least a few."""
    own = {term.name for term in specification.main.terms.chosen if term.feature != specification.state}
    ranked = specification.p_values.dropna().loc[lambda p: p.index.isin(own)]
    return list(ranked.index[: max(MAIN_FACTORS, (ranked < specification.significance).sum())])


def marginal_effects(specification: Specification, reference: str | None) -> pd.DataFrame:
    """Over all rows, where `state` is missing, and for each state. They come from the fit on all terms."""
    logit, shown = explaining_form(specification), shown_terms(specification)
    if not shown:
        return pd.DataFrame()
    features = list({logit.terms.column_of(term): 0 for term in logit.terms.chosen if term.name in shown})
    # Averaging over the random intercept's normal would count a rare state as much as a common one.
    parts = [specification.main.fit.marginal_effects(features=features).assign(group=None)]
    if specification.state:
        by = "group" if logit.states is not None else logit.data.frame[specification.state].to_numpy()
        parts.append(logit.fit.marginal_effects(by, features=features))
    table = pd.concat(parts, ignore_index=True).rename(columns={"group": "state"})
    table["term"] = table["term"].map({label: term.name for label, term in logit.terms.by_label.items()})
    table = _widened(table[table["term"].isin(shown)], specification)
    table["significant"] = table["term"].isin(specification.significant)
    table["reference"] = table["state"].notna() & (table["state"] == reference)
    base = table[table["reference"]].set_index(["term", "level"])["estimate"].rename("base")
    table["against_reference"] = (table["estimate"] - table.join(base, on=["term", "level"])["base"]).where(
        table["state"].notna()
    )
    size = table["estimate"].abs()
    table["contribution"] = size / size.groupby([table["state"], table["level"]], dropna=False).transform("sum")
    table = table.sort_values("term", key=lambda terms: terms.map(shown.index), kind="stable", ignore_index=True)
    return table[["term", "state", "level", *WALD, "significant", "reference", "against_reference", "contribution"]]


def main_factors(specification: Specification) -> pd.DataFrame:
    """Each level's share in fifths of a factor: as `observed`, and `adjusted` by the model for the other terms."""
    logit = specification.forms.get((FIXED, ALL), specification.main)
    data, described = logit.data, logit.terms.describe().set_index("term")["standard_deviation"]
    weights = np.ones(len(data.target)) if data.weights is None else data.weights
    step, rows = len(weights) // _MOST_ROWS + 1, []
    for name in [name for name in shown_terms(specification) if pd.notna(described[name])][:MAIN_FACTORS]:
        values = as_numbers(data.frame[name])
        edges = np.unique(np.nanquantile(values, np.arange(1, _BANDS) / _BANDS))
        bands = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
        for band in np.unique(bands[bands >= 0]):
            own, middle = bands == band, float(np.median(values[bands == band]))
            observed = np.bincount(data.target[own], weights[own], len(data.levels)) / weights[own].sum()
            moved = logit.predict_proba(data.frame.iloc[::step].assign(**{name: middle}))
            shares = zip(data.levels, observed, np.average(moved, axis=0, weights=weights[::step]), strict=True)
            rows += [(name, name in specification.significant, middle, int(own.sum()), *share) for share in shares]
    return pd.DataFrame(rows, columns=["term", "significant", "value", "rows", "level", "observed", "adjusted"])


def residual_tables(specification: Specification, seed: int) -> dict[str, pd.DataFrame]:
    check = explaining_form(specification).fit.check_fit(random_state=seed)
    quantiles = pd.DataFrame({"expected": _QUANTILES, "observed": np.quantile(check.residuals["residual"], _QUANTILES)})
    return {"residual_checks": check.tests, "level_frequencies": check.frequencies, "residual_quantiles": quantiles}
