"""Names and numbers as a reader sees them."""

from typing import Any

_HEADINGS = {
    "auc": "AUC",
    "rps": "RPS",
    "cramers_v": "Cramér's V",
    "vif": "VIF",
    "g_mean": "G-mean",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "raw_g_mean": "G-mean of own labels",
    "honest_g_mean": "honest G-mean",
    "optimistic_g_mean": "optimistic G-mean",
    "honest_auc": "honest AUC",
    "optimistic_auc": "optimistic AUC",
    "f1": "F1",
    "id_ness": "ID-ness",
    "vehicle_id": "vehicle",
    "vehicle_years": "vehicle-years",
    "p_minor": "minor",
    "p_general": "general",
    "p_major": "major",
    "mean_p_major": "mean chance of major",
    "p_value": "p",
    "q_value": "q",
    "ping_interval_s": "ping interval",
    "elpd_loo": "LOO log score",
    "elpd_diff": "behind the best",
    "elpd_diff_se": "its error",
    "waic": "WAIC",
    "dic": "DIC",
    "dbar": "Dbar",
    "pd": "effective parameters (pD)",
    "sd": "SD",
    "low_95": "2.5%",
    "high_95": "97.5%",
    "prior_high": "prior's 97.5%",
    "highest_r_hat": "highest R-hat",
    "highest_mcse_ratio": "highest Monte Carlo error",
    "aic": "AIC",
    "bic": "BIC",
    "ccf": "CCF",
    "ccf_real": "CCF of real rows",
    "lrel": "Lrel",
    "wasserstein": "Wasserstein estimate",
    "detection_auc": "detection AUC",
    "highest_vif": "highest VIF",
    "ci_low": "2.5%",
    "ci_high": "97.5%",
    "gini": "Gini",
    "gini_behind": "Gini behind ours",
    "gini_added": "Gini added",
    "psi": "PSI",
    "actual_to_expected": "actual over expected",
    "top_fifth_lift": "lift of top fifth",
    "mean_loss": "mean expected loss",
    "vehicle_months": "vehicle-months",
    "rho_a": "rho A",
    "rho_c": "rho C",
    "ave": "AVE",
    "htmt": "HTMT",
    "f2": "f²",
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "p_adjusted": "adjusted p",
    "p_log_odds": "p on log odds",
    "mean_abs_shap": "mean |SHAP|",
    "fornell_larcker": "Fornell-Larcker",
    "path_vif": "path VIF",
    "indicator_vif": "indicator VIF",
    "df": "degrees of freedom",
    "p05": "5%",
    "p25": "25%",
    "p75": "75%",
    "p95": "95%",
}


def heading(name: str) -> str:
    """For a name of ours. A user's `pd` or `sd` means something else."""
    return _HEADINGS.get(name, label(name))


def label(name: str) -> str:
    return name.replace("_", " ")


def theirs(name: str) -> str:
    """A user's name as the key of a shown record, where it must not be taken for one of ours."""
    return f"{name} "


def sentence(text: str) -> str:
    """Unlike `str.capitalize`, leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def show(value: Any, form: str = "") -> str:
    """`form` is a format specification, or "p" for a p-value."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if form == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    form = form or ("," if isinstance(value, int) else ",.0f" if abs(value) >= 1000 else ".3g")
    return format(value, form).replace("-", "\N{MINUS SIGN}")
