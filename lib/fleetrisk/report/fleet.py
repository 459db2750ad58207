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
QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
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


def score_tables(lake: Lake, version: int, as_of: str) -> Tables:
    def query(sql: str) -> Records:
        views = (
            f"WITH day AS (SELECT * FROM scores WHERE as_of = DATE '{date.fromisoformat(as_of)}'), "
            "scored AS (SELECT * FROM day WHERE p_major IS NOT NULL) "
        )
        return records_of(lake.query(views + sql, {"scores": version}).to_pandas())

    bins = query(
        f"SELECT least(floor(p_major * {SCORE_BINS}), {SCORE_BINS - 1}) AS bin, count(*) AS n "
        "FROM scored GROUP BY 1 ORDER BY 1"
    )
    return {
        "riskiest_vehicles": query(
            "SELECT vehicle_id, p_major, p_general, p_minor, km, trips, ping_interval_s, unobserved_share "
            f"FROM scored ORDER BY p_major DESC, vehicle_id LIMIT {RISKIEST}"
        ),
        "score_statuses": query("SELECT status, count(*) AS vehicles FROM day GROUP BY 1 ORDER BY 2 DESC, 1"),
        "score_distribution": [
            {"p_major_from": row["bin"] / SCORE_BINS, "p_major_to": (row["bin"] + 1) / SCORE_BINS, "vehicles": row["n"]}
            for row in bins
        ],
        "feed_correlations": [row for measure in _FEED_BANDS for row in query(_rank_correlation(measure))],
        "scores_by_feed": [row for measure in _FEED_BANDS for row in query(_by_band(measure))],
    }


def _rank_correlation(measure: str) -> str:
    def midrank(column: str) -> str:
        return f"rank() OVER (ORDER BY {column}) + (count(*) OVER (PARTITION BY {column}) - 1) / 2.0"

    return (
        f"SELECT '{measure}' AS measure, count(*) AS vehicles, round(corr(x, y), 6) AS rank_correlation "
        f"FROM (SELECT {midrank(measure)} AS x, {midrank('p_major')} AS y FROM scored WHERE {measure} IS NOT NULL)"
    )


def _by_band(measure: str) -> str:
    *closed, (_, last) = _FEED_BANDS[measure].items()
    cases = " ".join(f"WHEN {measure} <= {top} THEN '{band}'" for top, band in closed)
    return (
        f"SELECT '{measure}' AS measure, CASE {cases} ELSE '{last}' END AS band, count(*) AS vehicles, "
        f"round(avg(p_major), 6) AS mean_p_major FROM scored WHERE {measure} IS NOT NULL "
        f"GROUP BY 2 ORDER BY min({measure})"
    )
