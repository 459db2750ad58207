"""A whole table from a user's file."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.columns import Column, Kind
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources import ARROW_TYPES, Piece, SourceFile, find_files, read
from fleetrisk.sources.formats import file_errors
from fleetrisk.sources.layout import open_file


def read_table(path: Path, config: Config, features: Collection[str], numbers: Collection[str]) -> pd.DataFrame:
    """Every row, or an error. All columns but `numbers` stay text, so that identifiers come back as they were."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    parts = [part for parts in config.sources.study_tables.values() for part in parts]
    agreed: dict[str, Any] = {
        key: values.pop() for key in ("encoding", "decimal") if len(values := {getattr(p, key) for p in parts}) == 1
    }
    # One source's code for no value may be a true value in another's column.
    missing = sorted(set.intersection(*(set(part.missing) for part in parts))) if parts else []
    [file] = find_files(path.absolute().parent, "predict", [Part(path=path.name, missing=missing, **agreed)])
    with file_errors(file.name):
        names = [name for name in map(column_name, open_file(file).header) if name]
    kinds: dict[str, Kind] = dict.fromkeys(names, "id")
    text = _read(replace(file, part=Part(path=path.name, **agreed)), kinds, config.timezone)
    given = text[[name for name in names if name not in features]]
    for name in set(names) & set(numbers):
        words = {word.lower() for word in text[name].dropna().unique() if word not in missing}
        kinds[name] = "flag" if words and words <= {"true", "false"} else "number"
    return _read(file, kinds, config.timezone).assign(**dict(given.items()))


def _read(file: SourceFile, kinds: dict[str, Kind], timezone: str) -> pd.DataFrame:
    schema = pa.schema({name: ARROW_TYPES[kind] for name, kind in kinds.items()})
    tables = [schema.empty_table()]
    for batch in read(Piece(file, file.estimated_rows), [Column(*pair) for pair in kinds.items()], timezone):
        for refusal in batch.refusals:
            first = refusal.rejects.slice(0, 1).to_pylist()[0]
            where = f" in column {first['column']!r}" if first["column"] else ""
            raise InputError(
                f"{file.name}: {refusal.reason.text}{where}, such as {(first['value'] or '')[:80]!r}: "
                "mend it, as every row must be predicted"
            )
        if batch.columns:
            tables.append(pa.table({name: batch.columns[name] for name in kinds}).cast(schema))
    return pa.concat_tables(tables).to_pandas()
