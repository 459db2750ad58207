"""The one join of census and weather figures by region, for claims and for road segments."""

from collections.abc import Iterable

from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.config.columns import LEAST_MATCHED
from fleetrisk.errors import InputError
from fleetrisk.lake.keys import require_unique


def region_key(column: str) -> str:
    """A code meets its twin that lost its leading zeros, or that has the US Census Bureau's prefix, `0500000US`.

    Spark and the lake's query engine both read this SQL.
    """
    return f"regexp_replace(lower(trim({column})), '^(?:[0-9]+us)?0*([0-9]+)$', '$1')"


def one_row_per_region(rows: DataFrame, source: str, files: int) -> DataFrame:
    """Several files may each hold some of a region's figures, so long as they agree."""
    key = region_key("region")
    if files == 1:
        rows = rows.distinct()
        require_unique(rows, source, {"region": key}, "give each region one row")
        return rows
    # Cell by cell, since an aggregate for each of a census table's hundreds of columns takes long to compile.
    figures = [name for name in rows.columns if name != "region"]
    cells = ", ".join(f"'{name}', string(`{name}`)" for name in figures)
    by_region = rows.sparkSession.sql(
        f"""
        WITH merged AS (
          SELECT {key} AS key, figure, min(region) AS region, min(value) AS value, max(value) AS other
          FROM (SELECT region, explode(map({cells})) AS (figure, value) FROM {{rows}})
          WHERE value IS NOT NULL GROUP BY ALL
        )
        SELECT min(region) AS region, map_from_entries(collect_list(struct(figure, value))) AS cells,
          min(if(value = other, NULL, struct(figure, value, other))) AS clash
        FROM merged GROUP BY key
        """,
        rows=rows,
    ).localCheckpoint()
    if odd := by_region.where("clash IS NOT NULL").select("region", "clash.*").orderBy("region").first():
        raise InputError(
            f"sources.{source}: region {odd.region!r} has both {odd.value!r} and {odd.other!r} for {odd.figure}: "
            "give each region one row, or rename or drop that column under `columns`"
        )
    types = dict(rows.dtypes)
    return by_region.selectExpr("region", *(f"CAST(cells['{name}'] AS {types[name]}) AS `{name}`" for name in figures))


def with_regional(rows: DataFrame, tables: Iterable[DataFrame]) -> DataFrame:
    """Adds each table's figures by the rows' `region`. No row is lost or repeated."""
    for table in tables:
        figures = [f"`{name}`" for name in table.columns if name != "region"]
        keyed = table.selectExpr(f"{region_key('region')} AS region_key", *figures)
        rows = rows.join(keyed, sf.expr(f"{region_key('region')} = region_key"), "left").drop("region_key")
    return rows


def count_matches(rows: DataFrame, unit: str, table: DataFrame, source: str) -> list[dict[str, object]]:
    """How many of the rows, and of their regions, the table knows."""
    marked = with_regional(rows.select("region"), [table.selectExpr("region", "true AS matched")])
    regions = marked.groupBy(sf.expr(region_key("region")).alias("key"), "matched").count().collect()
    named = [region for region in regions if region.key is not None]
    matched = [region for region in named if region.matched]
    if not named:
        raise InputError(f"sources.{source} joins on the `region` of {unit}, and they have none")
    if len(matched) < LEAST_MATCHED * min(len(named), table.count()):
        theirs = table.agg(sf.max("region")).collect()[0][0]
        raise InputError(
            f"only {len(matched):,} of the {len(named):,} regions of {unit} are in {source}: {unit} have "
            f"{min(region.key for region in named if not region.matched)!r}, {source} has {theirs!r}. "
            f"Check `region` in both."
        )
    return [
        {"join": f"regions of {unit} that are in {source}", "rows": len(named), "matched": len(matched)},
        {
            "join": f"{unit} whose region is in {source}",
            "rows": sum(region["count"] for region in regions),
            "matched": sum(region["count"] for region in matched),
        },
    ]
