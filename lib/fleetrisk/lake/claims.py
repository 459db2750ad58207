"""One row for each claim, with its loss level, its features, and the reason if the severity fit leaves it out."""

from collections.abc import Collection
from datetime import date

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.config.columns import DAMAGES
from fleetrisk.config.sources import ClaimTerms
from fleetrisk.errors import InputError
from fleetrisk.lake.features import DRIVING_COLUMNS
from fleetrisk.lake.keys import require_unique
from fleetrisk.telematics.catalogue import RATIOS

_AMOUNTS = (*DAMAGES, "amount", "reserve")
_ROUNDING = 1.5
"""What three damages, each rounded to a whole unit, may be off their total."""
_DETAILS = ("pre_collision_state", "peril", "status", "valuation_date")
CLAIM_COLUMNS = ("claim_id", "vehicle_id", "date", "loss_level", "incurred", "exclusion", *_DETAILS[:3])
EXCLUSIONS = (
    "other peril",
    "immature",
    "suspicious",
    "no compensable loss",
    "outside cover",
    "outside the vehicle filter",
    "no driving before the claim",
    "too many variables missing",
)
"""In the order in which they are tried."""


def grade(rows: DataFrame, terms: ClaimTerms) -> DataFrame:
    """The `claims` table."""
    heads = [f"coalesce({name}, 0)" for name in DAMAGES]
    gap = f"abs(amount - ({' + '.join(heads)}))"
    if odd := rows.where(f"coalesce({', '.join(DAMAGES)}) IS NOT NULL AND {gap} > {_ROUNDING}").first():
        raise InputError(
            f"sources.claims: the damages of claim {odd.claim_id!r} do not add up to its amount, {odd.amount:,.2f}: "
            "set the columns that should not count to null under `columns`"
        )
    claims = _one_row_each(rows, terms)
    factor = _price_factor(claims, terms)

    def incurred(itemised: str) -> str:
        paid = f"if(coalesce({', '.join(DAMAGES)}) IS NULL, coalesce(amount, 0), {itemised})"
        # In whole cents, so that 0.1 + 0.2 lands on a threshold and not beside it.
        return f"round(({paid} + coalesce(reserve, 0)) * {factor}, 2)"

    level = f"""CASE WHEN incurred <= 0 THEN NULL
        WHEN incurred > {terms.major_above!r} THEN 'major'
        WHEN {incurred(f"greatest({', '.join(heads)})")} < {terms.minor_below!r} THEN 'minor'
        ELSE 'general' END"""
    return claims.selectExpr("*", f"{incurred(' + '.join(heads))} AS incurred").selectExpr(
        "*", f"{level} AS loss_level"
    )


def _one_row_each(rows: DataFrame, terms: ClaimTerms) -> DataFrame:
    sql = rows.sparkSession.sql
    advice = "set `repeats` to transactions, snapshots or duplicates"
    if terms.repeats == "duplicates":
        rows, advice = rows.distinct(), "its rows differ, so they are not `duplicates`"
    elif terms.repeats == "snapshots":
        rows = sql(
            """SELECT DISTINCT * EXCEPT (newness) FROM (
              SELECT *, rank() OVER (PARTITION BY claim_id ORDER BY valuation_date DESC NULLS LAST) AS newness
              FROM {rows}
            ) WHERE newness = 1""",
            rows=rows,
        )
        advice = "`snapshots` need a `valuation_date` that tells the latest"
    elif terms.repeats == "transactions":
        merged = [f"double(sum(CAST({name} AS DECIMAL(30, 6)))) AS {name}" for name in _AMOUNTS]
        merged += [
            f"max(if({name} IS NULL, NULL, struct(valuation_date AS at, {name}))).{name} AS {name}" for name in _DETAILS
        ]
        merged += ["max(suspicious) AS suspicious", "min(report_date) AS report_date"]
        grouped = f"SELECT claim_id, vehicle_id, date, {', '.join(merged)} FROM {{rows}} GROUP BY ALL"
        rows, advice = (
            sql(grouped, rows=rows).select(rows.columns),
            "its `transactions` differ in vehicle or accident date",
        )
    require_unique(rows, "claims", {"claim_id": "claim_id"}, advice)
    return rows


def _price_factor(claims: DataFrame, terms: ClaimTerms) -> str:
    """To the prices of the index's last year."""
    if not (index := terms.price_index):
        return "1"
    if unlisted := claims.where(f"year(date) NOT IN ({', '.join(map(str, index))})").first():
        raise InputError(
            f"sources.claims.price_index lacks {unlisted.date.year}, the year of claim {unlisted.claim_id!r}"
        )
    return (
        f"CASE year(date) {' '.join(f'WHEN {year} THEN {index[max(index)] / at!r}D' for year, at in index.items())} END"
    )


def with_exclusions(joined: DataFrame, claims: DataFrame, terms: ClaimTerms, max_missing_share: float) -> DataFrame:
    """The `claim_features` table, from the claims joined to their features."""
    shown = [name for name in joined.columns if name not in (*claims.columns, "covered")]
    variables = [name for name in shown if name in RATIOS or name not in DRIVING_COLUMNS]
    seen = joined.selectExpr(
        "max(greatest(date, report_date, valuation_date))",
        "max(trips) > 0",
        *(f"count(`{name}`)" for name in variables),
    ).first()
    assert seen is not None
    latest, any_driving, *counts = seen
    known = [name for name, count in zip(variables, counts, strict=True) if count]
    tests = (
        "NOT coalesce(of_listed_peril, false)",
        f"datediff(DATE'{terms.valued_on or latest or date.max}', date) < {terms.immature_days}"
        if terms.immature_days
        else "false",
        "suspicious",
        "loss_level IS NULL",
        "NOT covered",
        "NOT in_filter",
        "trips = 0" if any_driving else "false",
        too_much_missing(known, max_missing_share),
    )
    exclusion = " ".join(f"WHEN {test} THEN '{name}'" for name, test in zip(EXCLUSIONS, tests, strict=True))
    columns = [
        f"CASE {exclusion} END AS exclusion" if name == "exclusion" else f"`{name}`"
        for name in (*CLAIM_COLUMNS, *shown)
    ]
    with_vehicle_filter(joined.select("vehicle_id", *shown), terms.vehicle_filter)  # scoring has no claim's columns
    filtered = with_vehicle_filter(joined, terms.vehicle_filter)
    listed = sf.lit(True) if terms.perils is None else sf.col("peril").isin([peril.lower() for peril in terms.perils])
    return filtered.withColumn("of_listed_peril", listed).selectExpr(*columns)


def too_much_missing(variables: Collection[str], most_share: float) -> str:
    """As an SQL condition. It counts an array, since a long chain of additions overflows the parser's stack."""
    flags = ", ".join(["false", *(f"`{name}` IS NULL" for name in variables)])
    return f"size(array_remove(array({flags}), false)) > {most_share * len(variables) + 1e-9!r}"


def with_vehicle_filter(features: DataFrame, condition: str | None) -> DataFrame:
    try:
        return features.selectExpr("*", f"coalesce(boolean({condition or 'true'}), false) AS in_filter")
    except AnalysisException as error:
        raise InputError(f"sources.claims.vehicle_filter: {str(error).split('SQLSTATE')[0].strip()}") from None
