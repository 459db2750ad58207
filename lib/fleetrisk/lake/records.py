"""The sources that are read whole: vehicles, claims, census, weather and a study's tables."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.config.columns import REGIONAL_SOURCES, SOURCE_COLUMNS
from fleetrisk.config.names import column_name
from fleetrisk.errors import InputError
from fleetrisk.lake import claims
from fleetrisk.lake.features import DRIVING_COLUMNS, VEHICLE_COLUMNS
from fleetrisk.lake.inventory import new_records
from fleetrisk.lake.keys import require_unique
from fleetrisk.lake.regions import one_row_per_region
from fleetrisk.lake.tasks import stage_table, table_schema
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import SourceFile, checked_tallies, group_pieces, table_columns

_ROWS_PER_TASK = 1_000_000
_OURS = {
    *(column.name for column in SOURCE_COLUMNS["claims"]),
    *claims.CLAIM_COLUMNS,
    *DRIVING_COLUMNS,
    *VEHICLE_COLUMNS,
    *("as_of", "covered", "region_key", "in_filter", "of_listed_peril"),
} - {"region"}


def read_sources(work: Workspace, sources: Mapping[str, Sequence[SourceFile]]) -> dict[str, DataFrame]:
    """Stages and checks each source, and returns its rows as they are to be stored."""
    if not sources:
        return {}
    with work.step("Reading " + ", ".join(sorted(sources))):
        columns = {name: table_columns(files) for name, files in sorted(sources.items())}
        groups = [group for files in sources.values() for group in group_pieces(files, _ROWS_PER_TASK)]
        timezone, staging = work.config.timezone, work.staging
        shares = work.map(
            lambda task, pieces: stage_table(task, pieces, columns[pieces[0].file.source], timezone, staging), groups
        )
        tallies = checked_tallies([file for files in sources.values() for file in files], shares)
        earlier = [file for file in work.files if file["source"] in sources]
        work.files = [file for file in work.files if file["source"] not in sources]
        work.files += new_records(tallies, work.run.started_at)
        if any(tally.refused for _, tally in tallies) or any(file["refused"] != "{}" for file in earlier):
            work.stale_rejects.append(f"source IN ({', '.join(map(repr, sources))})")

        tables = {}
        for name in columns:
            if not any(tally.rows for file, tally in tallies if file.source == name):
                raise InputError(f"sources.{name}: {sources[name][0].name} holds no rows; did its export fail?")
            rows = work.staged(f"sources/{name}", table_schema(columns[name]))
            if name == "claims":
                terms = work.config.sources.claim_terms()
                for file, tally in tallies:
                    if file.source == name and tally.rows:
                        claims.require_columns(file, tally.columns, terms)
                rows = claims.grade(rows, terms)
            elif name == "vehicles":
                rows = rows.distinct()
                key = {"vehicle_id": "vehicle_id", "cover_start": "cover_start"}
                require_unique(rows, name, key, "give each vehicle one row, or one for each `cover_start`")
            elif name in REGIONAL_SOURCES:
                rows = _regional(rows, name, len(sources[name]))
            tables[name] = rows
    return tables


def _regional(rows: DataFrame, source: str, files: int) -> DataFrame:
    """A figure keeps its name, unless that is one of ours."""
    rows = one_row_per_region(rows, source, files)
    renamed = {name: f"{source}_{name}" for name in rows.columns if name in _OURS}
    return rows.withColumnsRenamed(renamed)


def with_plain_names(rows: DataFrame, key: str) -> DataFrame:
    names = [column_name(name) or f"column_{at}" for at, name in enumerate(rows.columns, start=1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{key} gives the column {repeated[0]!r} twice: rename one with AS, or join with USING")
    return rows.toDF(*names)


def capacities(vehicles: DataFrame, timezone: str) -> DataFrame:
    """Each capacity holds from its period's start until the next one's; the first, for all earlier time too."""
    since = sf.coalesce(sf.unix_millis(sf.to_utc_timestamp("cover_start", timezone)), sf.lit(0))
    return vehicles.where("capacity > 0").select("vehicle_id", since.alias("since"), sf.col("capacity").alias("kg"))


def days_with_new_capacity(old: DataFrame | None, new: DataFrame | None, vehicle_days: DataFrame) -> list[int]:
    """The days with pings of vehicles whose capacities have changed. A renewal at the same capacity changes none."""
    steps = """
        SELECT vehicle_id, if(before IS NULL, NULL, cover_start) AS since, capacity FROM (
          SELECT *, lag(capacity) OVER (PARTITION BY vehicle_id ORDER BY cover_start) AS before
          FROM {0} WHERE capacity > 0
        ) WHERE NOT capacity <=> before"""
    none = vehicle_days.selectExpr("vehicle_id", "day AS cover_start", "0D AS capacity").limit(0)
    days = vehicle_days.sparkSession.sql(
        f"""
        WITH old AS ({steps.format("{old}")}), new AS ({steps.format("{new}")}),
        changed AS ((TABLE old EXCEPT TABLE new) UNION (TABLE new EXCEPT TABLE old))
        SELECT DISTINCT unix_date(day) FROM {{days}} pinged LEFT SEMI JOIN changed
          ON pinged.vehicle_id = changed.vehicle_id AND coalesce(day >= date_sub(since, 1), true)
        """,
        old=none if old is None else old,
        new=none if new is None else new,
        days=vehicle_days,
    )
    return [day for (day,) in days.collect()]
