"""The report's tables on frequency and expected loss."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.evaluate.lift import METRICS, Judged, Outcomes, lift_table, with_interval
from fleetrisk.models.frequency import FLAT, LevelCosts
from fleetrisk.studies.pricing.experience import Experience
from fleetrisk.studies.pricing.forecasts import Backtest

OURS, USUAL, ATTRIBUTES, FLEET = "frequency x levels", "Poisson x Gamma GLM", "vehicle attributes alone", "one price"
_CLAIMS_PER_BAND = 50


def _scores(judged: Judged, model: str, metrics: Sequence[str]) -> dict[str, float]:
    return {key: value for name in metrics for key, value in with_interval(name, judged.draws(model, name)).items()}


def frequency_leaderboard(judged: Judged, selected: str, rivals: Sequence[str]) -> pd.DataFrame:
    """`gain` is the share of the fleet rate's deviance that a model removes; the selected one's, less its optimism."""
    flat = judged.draws(FLAT, "deviance")
    gains = {model: 1 - judged.draws(model, "deviance") / flat for model in judged.scores}
    if selected in rivals:
        # What each resample's own winner gains there, and would lose again on the rows as they are.
        field = np.array([gains[model] for model in rivals])
        ahead = field[:, 1:] - field[:, :1]
        luck = ahead[field[:, 1:].argmax(axis=0), np.arange(ahead.shape[1])] - ahead[rivals.index(selected)]
        gains[selected] = gains[selected] - max(luck.mean(), 0)
    rows = [
        {"model": model, "selected": model == selected} | _scores(judged, model, METRICS) | with_interval("gain", gain)
        for model, gain in gains.items()
    ]
    return pd.DataFrame(rows).sort_values("deviance", kind="stable", ignore_index=True)


def loss_leaderboard(judged: Judged, prices: Mapping[str, np.ndarray], losses: Outcomes) -> pd.DataFrame:
    rows = []
    for model, rates in prices.items():
        behind = with_interval("gini_behind", judged.draws(OURS, "gini") - judged.draws(model, "gini"))
        lift = {"top_fifth_lift": lift_table(rates, losses, 5)["lift"].iloc[-1]}
        rows.append({"model": model, "selected": model == OURS} | _scores(judged, model, METRICS[:2]) | lift | behind)
    return pd.DataFrame(rows)


def telematics_gain(claims: tuple[Judged, str, str], losses: Judged) -> pd.DataFrame:
    """`claims` names the model with telematics and the one without."""
    rows = []
    for target, (judged, ours, plain) in {"claims": claims, "losses": (losses, OURS, ATTRIBUTES)}.items():
        if plain in judged.scores:
            both = judged.draws(ours, "gini"), judged.draws(plain, "gini")
            ginis = {"target": target, "with_telematics": both[0][0], "attributes_alone": both[1][0]}
            rows.append(ginis | with_interval("gini_added", both[0] - both[1]))
    return pd.DataFrame(rows)


def lifts(rates: Mapping[str, np.ndarray], seen: Outcomes, claims: float) -> pd.DataFrame:
    bands = 10 if claims >= 10 * _CLAIMS_PER_BAND else 5
    parts = {model: lift_table(own, seen, bands) for model, own in rates.items() if model != FLEET}
    return pd.concat(parts, names=["model", None]).reset_index("model").reset_index(drop=True)


def by_month(test: Backtest, rates: np.ndarray, prices: np.ndarray, losses: Outcomes) -> pd.DataFrame:
    data, rows, years = test.data, test.tested, losses.exposure
    table = {
        "month": data.frame["month"].to_numpy()[rows].astype("datetime64[M]").astype(str),
        "years": years,
        "claims": data.counts[rows].astype(int),
        "expected_claims": rates * years,
        "incurred": data.per_row(data.placed["incurred"].to_numpy())[rows],
        "capped_and_spread": losses.actual,
        "expected_loss": prices * years,
    }
    return pd.DataFrame(table).groupby("month", as_index=False).sum()


def costs_table(data: Experience, costs: LevelCosts) -> pd.DataFrame:
    amounts = data.claims["incurred"]
    levels = amounts.to_frame().assign(over=amounts > costs.cap).groupby(data.claims["level"])
    seen = levels.agg(claims=("incurred", "size"), mean=("incurred", "mean"), over_cap=("over", "sum"))
    priced = {"capped_mean": costs.capped_means, "cost": costs.means, "cap": costs.cap, "load": costs.load}
    return pd.DataFrame({"level": LOSS_LEVELS}).join(seen).assign(**priced)


def exposure_table(test: Backtest) -> pd.DataFrame:
    data, counts = test.data, test.data.counts
    parts = {
        "all": np.arange(len(counts)),
        "that would be scored": np.flatnonzero(data.scorable),
        "tested": test.tested,
    }
    rows = [(name, len(own), data.exposure[own].sum(), int(counts[own].sum())) for name, own in parts.items()]
    table = pd.DataFrame(rows, columns=["months", "vehicle_months", "years", "claims"])
    return table.assign(claim_rate=table["claims"] / table["years"])
