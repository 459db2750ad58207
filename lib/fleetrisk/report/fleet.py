"""Small tables about the whole fleet. The query engine aggregates, so their cost here does not grow with it."""

from datetime import date

import numpy as np
import pandas as pd

from fleetrisk.registry.results import Records, records_of
from fleetrisk.report.layout import Tables
from fleetrisk.store import Lake
from fleetrisk.telematics.catalogue import RATIOS

RISKIEST = 20
SCORE_BINS = 50
_MOST_RANKED = 100_000
QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_SHOWN = (
    *("vehicle_id", "p_major", "p_general", "p_minor", "km", "trips", "ping_interval_s", "unobserved_share"),
    *("rank", "rank_change", "expected_loss", "claim_rate", "reasons"),
)
_FEED_BANDS = {
    "ping_interval_s": {10: "up to 10 s", 30: "10 to 30 s", 120: "30 to 120 s", np.inf: "over 120 s"},
    "unobserved_share": {0.01: "up to 1%", 0.05: "1 to 5%", 0.2: "5 to 20%", np.inf: "over 20%"},
}


def ratio_tables(lake: Lake, version: int) -> Tables:
    """Quantiles to four decimals, from counts of rounded values: unlike a sketch's, they repeat exactly."""
    counts = " UNION ALL ".join(
        f"SELECT {place} AS place, round({ratio}, 4) AS value, count(*) AS n FROM vehicle_years "
        f"WHERE {ratio} IS NOT NULL GROUP BY 2"
        for place, ratio in enumerate(RATIOS)
    )
    rows = []
    for place, seen in lake.query(counts, {"vehicle_years": version}).to_pandas().groupby("place"):
        quantiles = np.quantile(seen["value"], list(QUANTILES.values()), weights=seen["n"], method="inverted_cdf")
        rows.append((RATIOS[place], seen["n"].sum(), *quantiles))
    return {"ratio_distributions": records_of(pd.DataFrame(rows, columns=["ratio", "vehicle_years", *QUANTILES]))}


def score_tables(lake: Lake, version: int, as_of: str, run_id: str | None = None) -> Tables:
    """Of `scores`, or of that run in `issued_scores`."""
    table, own = ("issued_scores", f" AND run_id = '{run_id}'") if run_id else ("scores", "")
    held = lake.query(f"SELECT * FROM {table} LIMIT 0", {table: version}).column_names
    lacking = "".join(f", CAST(NULL AS DOUBLE) AS {name}" for name in _SHOWN if name not in held)

    def query(sql: str) -> Records:
        views = (
            f"WITH day AS (SELECT *{lacking} FROM {table} WHERE as_of = DATE '{date.fromisoformat(as_of)}'{own}), "
            "scored AS (SELECT *, coalesce(expected_loss, p_major) AS score FROM day WHERE p_major IS NOT NULL) "
        )
        return records_of(lake.query(views + sql, {table: version}).to_pandas(integer_object_nulls=True))

    def distribution(column: str, name: str, top: float) -> Records:
        bins = query(
            f"SELECT least(floor({column} / {top!r} * {SCORE_BINS}), {SCORE_BINS - 1}) AS bin, count(*) AS n "
            "FROM scored GROUP BY 1 ORDER BY 1"
        )
        edges = [top * place / SCORE_BINS for place in range(SCORE_BINS + 1)]
        return [
            {f"{name}_from": edges[int(row["bin"])], f"{name}_to": edges[int(row["bin"]) + 1], "vehicles": row["n"]}
            for row in bins
        ]

    [highest], shown = query("SELECT max(expected_loss) AS loss, count(*) AS n FROM scored"), ", ".join(_SHOWN)
    return {
        "riskiest_vehicles": query(f"SELECT {shown} FROM scored ORDER BY score DESC, vehicle_id LIMIT {RISKIEST}"),
        "rising_vehicles": query(
            f"SELECT {shown} FROM scored WHERE rank_change > 0 ORDER BY rank_change DESC, vehicle_id LIMIT {RISKIEST}"
        ),
        "score_statuses": query("SELECT status, count(*) AS vehicles FROM day GROUP BY 1 ORDER BY 2 DESC, 1"),
        "score_distribution": distribution("p_major", "p_major", 1.0),
        "loss_distribution": distribution("expected_loss", "loss", highest["loss"]) if highest["loss"] else [],
        "feed_correlations": [
            row for measure in _FEED_BANDS for row in query(_rank_correlation(measure, highest["n"]))
        ],
        "scores_by_feed": [row for measure in _FEED_BANDS for row in query(_by_band(measure))],
    }


def _rank_correlation(measure: str, vehicles: int) -> str:
    """Ranking holds every row, so a large fleet is sampled. Metres times the golden ratio stand in for a hash."""
    sampled = f" AND km * 1618.0339887 % 1 < {_MOST_RANKED / vehicles!r}" if vehicles > _MOST_RANKED else ""

    def midrank(column: str) -> str:
        return f"rank() OVER (ORDER BY {column}) + (count(*) OVER (PARTITION BY {column}) - 1) / 2.0"

    return (
        f"SELECT '{measure}' AS measure, count(*) AS vehicles, round(corr(x, y), 6) AS rank_correlation "
        f"FROM (SELECT {midrank(measure)} AS x, {midrank('score')} AS y FROM scored "
        f"WHERE {measure} IS NOT NULL{sampled})"
    )


def _by_band(measure: str) -> str:
    *closed, (_, last) = _FEED_BANDS[measure].items()
    cases = " ".join(f"WHEN {measure} <= {top} THEN '{band}'" for top, band in closed)
    return (
        f"SELECT '{measure}' AS measure, CASE {cases} ELSE '{last}' END AS band, count(*) AS vehicles, "
        f"round(avg(p_major), 6) AS mean_p_major, round(avg(expected_loss), 2) AS mean_loss "
        f"FROM scored WHERE {measure} IS NOT NULL GROUP BY 2 ORDER BY min({measure})"
    )
