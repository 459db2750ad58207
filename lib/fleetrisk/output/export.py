"""A table of the lake or of the report as a file. It needs neither Spark nor Ray."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fleetrisk import progress
from fleetrisk.config import Config
from fleetrisk.config.base import nearest
from fleetrisk.errors import InputError
from fleetrisk.output.destination import Destination
from fleetrisk.store import Lake, last_build, last_run

_SORT_KEYS = (
    *("source", "file", "as_of", "rank", "vehicle_id", "year", "month", "day", "date", "start_time", "cover_start"),
    *("claim_id", "region", "sequence", "finished_at"),
)
_MOST_SORTED_CELLS = 20_000_000
"""Sorting holds the whole table, so a larger one keeps the order in which it is stored."""


@dataclass(frozen=True)
class Exported:
    path: Path
    rows: int
    columns: int


def export(config: Config, table: str, to: Path | str) -> Exported:
    """Writes the table as the last finished job left it. `to` is a .csv, .xlsx or .parquet file."""
    destination, lake = Destination(config, to), Lake(config.lake)
    versions, study = _published(lake), config.study.name if config.study else "fleet"
    name = f"study_input/{study}" if table == "study_input" else table
    with progress.step(f"Writing {destination.path.name}"):
        if name in versions:
            return _from_lake(lake, name, versions[name], destination)
        reported = _reported(config.reports / study / "results.json")
        if name not in reported:
            unscored = "run `fleetrisk score` first" if name == "scores" else None
            raise InputError(f"there is no table {table!r}; {unscored or nearest(name, [*versions, *reported])}")
        frame = pd.DataFrame(reported[name], dtype=object)
        destination.write_frame(frame)
        return Exported(destination.path, *frame.shape)


def _published(lake: Lake) -> dict[str, int | None]:
    """A newer version may be a running job's, or a killed one's."""
    built, scoring = last_build(lake).versions, last_run(lake, "score")
    versions = (scoring.versions if scoring else {}) | built | dict.fromkeys(("models", "runs"))
    return {name: versions[name] for name in sorted(versions) if lake.version(name) is not None}


def _from_lake(lake: Lake, table: str, version: int | None, destination: Destination) -> Exported:
    versions = {table: lake.version(table) if version is None else version}
    source = f'FROM "{Path(table).name}"'
    count = lake.query(f"SELECT count(*) {source}", versions)[0][0].as_py()
    names = lake.query(f"SELECT * {source} LIMIT 0", versions).column_names
    keys = [f'"{key}"' for key in _SORT_KEYS if key in names]
    order = f"ORDER BY {', '.join(keys)}" if keys and count * len(names) <= _MOST_SORTED_CELLS else ""
    destination.write(lake.stream(f"SELECT * {source} {order}", versions), count)
    return Exported(destination.path, count, len(names))


def _reported(results: Path) -> dict[str, list[dict[str, object]]]:
    tables = json.loads(results.read_bytes()) if results.is_file() else {}
    return {name: records for name, records in tables.items() if records}
