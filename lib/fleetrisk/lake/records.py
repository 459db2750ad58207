"""The sources that are read whole: vehicles, claims, census, weather and a study's tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.config.columns import REGIONAL_SOURCES, SOURCE_COLUMNS, Column
from fleetrisk.config.names import column_name
from fleetrisk.errors import InputError
from fleetrisk.lake import claims, zones
from fleetrisk.lake.deliveries import KEPT_SOURCES, Deliveries
from fleetrisk.lake.features import DRIVING_COLUMNS, VEHICLE_COLUMNS
from fleetrisk.lake.inventory import file_names, new_records
from fleetrisk.lake.keys import require_unique
from fleetrisk.lake.regions import one_row_per_region
from fleetrisk.lake.tasks import Tallies, stage_table, table_schema
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import Piece, checked_tallies, group_pieces, table_columns
from fleetrisk.sources.amounts import require_claim_columns

_ROWS_PER_TASK = 1_000_000
_OURS = {
    *(column.name for column in SOURCE_COLUMNS["claims"]),
    *claims.CLAIM_COLUMNS,
    *DRIVING_COLUMNS,
    *VEHICLE_COLUMNS,
    *("as_of", "covered", "region_key", "in_filter", "of_listed_peril", "month", "cover_mask", "covered_days"),
} - {"region"}


def read_sources(work: Workspace, sources: Mapping[str, Deliveries]) -> dict[str, DataFrame]:
    """Stages and checks each source, and returns its rows as they are to be stored."""
    if not sources:
        return {}
    with work.step("Reading " + ", ".join(sorted(sources))):
        columns = {
            name: _with_instants(SOURCE_COLUMNS[name]) if name in KEPT_SOURCES else table_columns(found.present)
            for name, found in sorted(sources.items())
        }
        schemas = {name: table_schema(columns[name], found.table is not None) for name, found in sources.items()}
        groups = [group for found in sources.values() for group in group_pieces(found.present, _ROWS_PER_TASK)]
        timezone, staging = work.config.timezone, work.staging

        def stage(task: str, pieces: Sequence[Piece]) -> Tallies:
            name = pieces[0].file.source
            return stage_table(task, pieces, columns[name], schemas[name], timezone, staging)

        files = [file for found in sources.values() for file in found.present]
        tallies = checked_tallies(files, work.map(stage, groups))
        expired = [record for found in sources.values() for _, record in found.expired]
        staying = {record["file_id"] for record in expired}
        old = [file for file in work.files if file["source"] in sources and file["file_id"] not in staying]
        new = new_records(tallies, work.run.started_at)
        work.files = [file for file in work.files if file["source"] not in sources] + expired + new
        work.replace_rejects(old, new)

        tables: dict[str, DataFrame] = {}
        for name in sorted(columns, key=lambda name: name != "vehicles"):  # claims need their zones
            if not any(file["rows"] for file in work.files if file["source"] == name):
                raise InputError(f"sources.{name}: {sources[name].files[0].name} holds no rows; did its export fail?")
            rows = sources[name].with_expired(work, work.staged(f"sources/{name}", schemas[name]))
            rows = zones.with_local_dates(work, rows, tables.get("vehicles")) if name == "claims" else rows
            with sources[name].naming_the_expired(), _naming_the_files(sources[name]):
                tables[name] = _checked(work, sources[name], rows)
    return tables


@contextmanager
def _naming_the_files(found: Deliveries) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        source, files = f"sources.{found.source}", file_names([{"file": file.name} for file in found.files])
        raise InputError(str(error).replace(f"{source}: ", f"{source} ({files}): ", 1)) from None


def _with_instants(columns: Sequence[Column]) -> list[Column]:
    return [*columns, *(Column(f"{column.name}_instant", "time") for column in columns if column.keeps_instant)]


def _checked(work: Workspace, found: Deliveries, staged: DataFrame) -> DataFrame:
    rows = staged.drop("file_id") if found.table else staged
    if found.source == "claims":
        terms, records = work.config.sources.claim_terms(), {file["file_id"]: file for file in work.files}
        for file in found.files:
            if records[file.id]["rows"]:
                require_claim_columns(file, records[file.id]["columns"], terms)
        if terms.repeats == "transactions" and found.expired:
            _require_new_transactions(staged, [file.id for file, _ in found.expired])
        return claims.grade(rows, terms)
    if found.source == "vehicles":
        rows = zones.with_checked_zones(work, rows)
        rows, key = rows.distinct(), {"vehicle_id": "vehicle_id", "cover_start": "cover_start"}
        require_unique(rows, "vehicles", key, "give each vehicle one row, or one for each `cover_start`")
    return _regional(rows, found.source, len(found.files)) if found.source in REGIONAL_SOURCES else rows


def _require_new_transactions(rows: DataFrame, expired: list[str]) -> None:
    """Transactions have no key, so a ledger that was exported again under a new name would silently count twice."""
    gone = sf.col("file_id").isin(expired)
    old, new = rows.where(gone).drop("file_id"), rows.where(~gone).drop("file_id")
    if 2 * (repeated := old.intersectAll(new).count()) > old.count():
        raise InputError(f"sources.claims: {repeated:,} transactions of earlier files have arrived again")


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
