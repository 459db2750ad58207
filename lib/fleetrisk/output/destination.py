"""The file that a command is asked to write."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.places import drafted, locate, on_s3
from fleetrisk.errors import InputError
from fleetrisk.output import formats

_WRITERS = {".csv": formats.write_csv, ".xlsx": formats.write_xlsx, ".parquet": formats.write_parquet}


class Destination:
    """Refuses a bad name at once. The file appears whole, or not at all."""

    def __init__(self, config: Config, to: Path | str) -> None:
        self.path, self._timezone = Path(to).expanduser(), config.timezone
        if self.path.parts[:1] in (("s3:",), ("s3a:",)):
            raise InputError("--to takes a local file: copy it to S3 afterwards")
        if self.path.suffix.lower() not in _WRITERS:
            raise InputError(f"cannot write {self.path.name}: end its name in .xlsx, .csv or .parquet")
        if not on_s3(config.lake) and self.path.resolve().is_relative_to(config.lake):
            raise InputError(f"{to} is inside the lake: write it elsewhere")
        for source, parts in config.sources:
            if any(_names(config.folder, part.path, self.path) for part in parts if part.path):
                raise InputError(f"{to} is where sources.{source} is read from: write to another file")

    def write(self, rows: pa.RecordBatchReader, count: int) -> None:
        suffix = self.path.suffix.lower()
        if suffix == ".xlsx" and (count > formats.SHEET_ROWS or len(rows.schema) > formats.SHEET_COLUMNS):
            raise InputError(
                f"the table has {count:,} rows and {len(rows.schema):,} columns, and a spreadsheet holds "
                f"{formats.SHEET_ROWS:,} and {formats.SHEET_COLUMNS:,}: write .csv or .parquet"
            )
        try:
            with drafted(self.path) as draft:
                _WRITERS[suffix](rows, draft, self._timezone)
        except OSError as error:
            raise InputError(f"cannot write {self.path} ({error.strerror or error}): check --to") from error

    def write_frame(self, frame: pd.DataFrame) -> None:
        table = pa.table([_array(cells) for _, cells in frame.items()], [str(name) for name in frame.columns])
        self.write(table.to_reader(), len(table))


def _array(cells: pd.Series) -> pa.Array:
    try:
        return pa.array(cells)
    except pa.ArrowInvalid, pa.ArrowTypeError:  # numbers among words
        return pa.array(cells.astype("string"))


def _names(folder: Path, pattern: str, path: Path) -> bool:
    """Whether a build would read the file, now or once it is there."""
    if on_s3(pattern):
        return False
    source, path = Path(os.path.realpath(locate(folder, pattern))), path.resolve()
    if "**" in pattern:
        return fnmatchcase(str(path), str(source).replace("**/", "*"))
    return path.is_relative_to(source) or path.match(str(source))
