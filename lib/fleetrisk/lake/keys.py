"""Checks that keep a join from multiplying rows or quietly matching few."""

from pyspark.sql import DataFrame

from fleetrisk.errors import InputError


def require_unique(rows: DataFrame, source: str, key: dict[str, str], advice: str) -> None:
    """`key` gives the SQL of each of its columns."""
    keys = rows.selectExpr(*(f"{sql} AS {name}" for name, sql in key.items()))
    if repeated := keys.groupBy(*key).count().where("count > 1").orderBy(*key).first():
        example = " and ".join(f"{name} {str(repeated[name])!r}" for name in key if repeated[name] is not None)
        raise InputError(f"sources.{source}: {example} has {repeated['count']} rows: {advice}")
