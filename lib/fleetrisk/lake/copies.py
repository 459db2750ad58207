"""Tables that only Spark can read, copied into the lake as plain files. A day is copied again only if it changed."""

from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sf

from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.config.names import column_name
from fleetrisk.config.places import locate, on_s3
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.lake.delta import for_hadoop, save
from fleetrisk.lake.records import with_plain_names
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources.delta import PIECE, is_delta_table, live_files, local_or_s3
from fleetrisk.sources.layout import their_names

_DATED = (types.DateType, types.TimestampType, types.TimestampNTZType)
_PLAIN = (*_DATED, types.NumericType, types.BooleanType)


def rows_of(work: Workspace, source: str, part: Part) -> DataFrame:
    """Spark takes the name as an identifier, never as SQL."""
    try:
        if part.table:
            return work.spark.table(part.table)
        return work.spark.read.format("delta").load(for_hadoop(str(locate(work.config.folder, part.path))))
    except AnalysisException as error:
        problem = str(error).split("SQLSTATE")[0].strip()
        if not part.table:
            raise InputError(f"sources.{source}.path: {problem}") from None
        raise InputError(
            f"sources.{source}.table: Spark has no table or view {part.table!r}. A catalogue comes with spark-submit's "
            f"settings, or with a session that is already running; a Delta table's folder goes under `path`. {problem}"
        ) from None


def location(work: Workspace, name: str) -> Path | None:
    """Of a Delta table in Spark's own catalogue. Another catalogue may hide rows or columns that the files have."""
    # DESCRIBE takes no parameter, and in hexadecimal the name stays text.
    described = work.spark.sql(f"DESCRIBE TABLE EXTENDED IDENTIFIER(string(x'{name.encode().hex()}'))").collect()
    labels = [label for label, *_ in described]
    if "# Detailed Table Information" not in labels:
        return None
    details = {label: value for label, value, _ in described[labels.index("# Detailed Table Information") :]}
    address = local_or_s3(details.get("Location", ""))
    if details.get("Provider", "").lower() != "delta" or details.get("Catalog") != "spark_catalog":
        return None
    if not (address.startswith("/") or on_s3(address)):
        return None
    return root if is_delta_table(root := locate(work.config.folder, address)) else None


def refresh(work: Workspace, copy: str, rows: DataFrame, part: Part) -> None:
    """The copy is a Delta table with a partition for each day, named after the day's contents."""
    rows = _needed(rows, part)
    contents = sf.xxhash64(*(term for name in rows.columns for term in (rows[name], rows[name].isNull())))
    dated = rows.withColumn("_day", sf.coalesce(_day(rows, part).cast("string"), sf.lit("undated")))
    days = dated.groupBy("_day").agg(sf.count("*"), sf.sum(contents.cast("decimal(20)")).cast("string")).collect()
    pieces = {f"{day}_{fingerprint(rows.schema.json(), count, total)}": day for day, count, total in days}
    exists = work.lake.version(copy) is not None
    held = {file.table.partition[PIECE] for file in live_files(work.lake.root / copy)} if exists else set()
    if exists and held == pieces.keys():
        return
    fresh = [(day, piece) for piece, day in pieces.items() if piece not in held]
    names = work.spark.createDataFrame(fresh, f"_day string, {PIECE} string")
    rows = dated.join(sf.broadcast(names), "_day").drop("_day").hint("rebalance", PIECE)
    writer = rows.write.format("delta").mode("overwrite").partitionBy(PIECE)
    if held & pieces.keys():
        writer = writer.option("replaceWhere", f"{PIECE} IN ({', '.join(map(repr, held ^ pieces.keys()))})")
    else:
        writer = writer.option("overwriteSchema", "true")
    save(work.lake, copy, rows, writer)
    work.lake.open(copy).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)


def _needed(rows: DataFrame, part: Part) -> DataFrame:
    """A column that is not read is left empty: it may be personal, and its changes are none of ours."""
    rows = with_plain_names(rows, f"the table {part.path}")
    read = {name for column in part.declared for name in _theirs(part, column.name)}
    read |= {name for at, name in enumerate(rows.columns, start=1) if str(at) in read}

    def kept(field: types.StructField) -> Column:
        cells = rows[field.name] if part.takes_other_columns or field.name in read else sf.lit(None).cast("string")
        return (cells if isinstance(field.dataType, _PLAIN) else cells.cast("string")).alias(field.name)

    return rows.select(*map(kept, rows.schema))


def _theirs(part: Part, ours: str) -> list[str]:
    return [column_name(name) for name in their_names(ours, part)]


def _day(rows: DataFrame, part: Part) -> Column:
    """Any split of the rows is right. One by time keeps a change to its own days."""
    times = [name for column in part.declared if column.kind == "time" for name in _theirs(part, column.name)]
    if not times or times[0] not in rows.columns:
        return sf.lit(None)
    cells = rows[times[0]]
    return (cells if isinstance(rows.schema[times[0]].dataType, _DATED) else cells.cast("string")).try_cast("date")
