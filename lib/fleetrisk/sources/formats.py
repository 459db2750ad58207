"""Each file format as a header and batches of cells, before any meaning is given to them."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from fleetrisk.config.base import nearest
from fleetrisk.config.places import for_arrow, on_s3
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.header import HEAD_ROWS, find_header, fit
from fleetrisk.sources.text import holds_any

MISSING = ("", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "#N/A", "\\N")
_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 20
_BLOCK_BYTES = 8 << 20
_BATCH_ROWS = 1 << 18
_PARQUET = (".parquet", ".parq", ".pq")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_WRONG_ENCODING = "the text is not in the encoding given (UTF-8 by default): set `encoding`, as cp1252, utf-16 or gbk"


@dataclass
class Cells:
    header: list[str]
    batches: Callable[[Sequence[int], Collection[int]], Iterator[list[pa.Array]]]
    """Takes the positions to read, and those among them that are worth reading as dictionaries."""
    separator: str | None = None
    malformed: list[str] = field(default_factory=list)
    """Lines with the wrong number of cells, added as batches are read."""


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    """Puts the file's name to whatever goes wrong in reading it."""
    try:
        yield
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error, csv.Error, CalamineError) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(f"{name}: {_WRONG_ENCODING}") from None
        problem = str(error) if isinstance(error, InputError) else f"cannot be read; is it damaged or cut? ({error})"
        raise InputError(f"{name}: {problem}") from None


def row_groups(path: Path) -> list[int]:
    """The rows in each part of the file that can be read alone."""
    if path.suffix.lower() not in _PARQUET:
        return []
    metadata = _footer(path)
    return [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]


def open_cells(path: Path, part: Part, expected: Collection[str], groups: Sequence[int] | None = None) -> Cells:
    if path.suffix.lower() in _PARQUET:
        return _parquet(path, groups)
    if path.suffix.lower() in _SPREADSHEETS:
        return _spreadsheet(path, part, expected)
    return _delimited(path, part, expected)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        compression = {".gz": "gzip", ".bz2": "bz2"}.get(path.suffix.lower())
        with for_arrow(path) as file, pa.input_stream(file, compression=compression) as stream:
            yield stream
        return
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise InputError(f"the archive holds {len(members)} files, not one: unpack it")
        with archive.open(members[0]) as stream:
            yield stream


def _footer(path: Path) -> pyarrow.parquet.FileMetaData:
    with for_arrow(path) as file:
        return pyarrow.parquet.read_metadata(file)


def _parquet(path: Path, groups: Sequence[int] | None) -> Cells:
    metadata = _footer(path)
    names = metadata.schema.to_arrow_schema().names
    # Spark and Hive write instants as INT96, which Arrow takes for wall-clock times.
    instants = {column.name for column in metadata.schema if column.physical_type == "INT96"}

    def batches(positions: Sequence[int], repetitive: Collection[int]) -> Iterator[list[pa.Array]]:
        wanted = [names[at] for at in positions]
        dictionaries = [names[at] for at in repetitive]
        with (
            for_arrow(path) as source,
            pyarrow.parquet.ParquetFile(
                source, metadata=metadata, read_dictionary=dictionaries, coerce_int96_timestamp_unit="us"
            ) as file,
        ):
            for batch in file.iter_batches(_BATCH_ROWS, groups, list(dict.fromkeys(wanted)), use_threads=False):
                yield [
                    batch[name].cast(pa.timestamp("us", "UTC")) if name in instants else batch[name] for name in wanted
                ]

    return Cells(names, batches)


def _spreadsheet(path: Path, part: Part, expected: Collection[str]) -> Cells:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file) if on_s3(path) else CalamineWorkbook.from_path(path)
    if part.sheet is not None and part.sheet not in book.sheet_names:
        raise InputError(f"there is no sheet {part.sheet!r}; {nearest(part.sheet, book.sheet_names)}")
    sheets = {}
    for name in [part.sheet] if part.sheet else book.sheet_names:
        rows = [
            [_cell_text(cell, part.decimal) for cell in row]
            for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        ]
        if any(cell.strip() for row in rows[:HEAD_ROWS] for cell in row):
            sheets[name] = rows
    named = {name: fit(rows[:HEAD_ROWS], expected)[0] for name, rows in sheets.items()}
    best = [name for name in sheets if 2 * named[name] >= max(named.values())]
    if len(best) > 1:
        raise InputError(f"it has the sheets {', '.join(best)}: set `sheet`")
    if not best:
        return _nothing()
    rows = sheets[best[0]]
    at = find_header(rows[:HEAD_ROWS], expected)
    body = rows[at + part.header_rows :]

    def batches(positions: Sequence[int], _repetitive: Collection[int]) -> Iterator[list[pa.Array]]:
        yield [pa.array([row[position] or None for row in body], pa.string()) for position in positions]

    return Cells(rows[at], batches)


def _cell_text(cell: object, decimal: str | None) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # A number cell must not come out as 12.345, which could pass for twelve thousand.
    text = str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", str(cell))
    return text.replace(".", decimal or ".")


def _delimited(path: Path, part: Part, expected: Collection[str]) -> Cells:
    with open_bytes(path) as stream:
        head = stream.read(_HEAD_BYTES).decode(part.encoding, errors="replace").removeprefix("\ufeff")
    if "\0" in head:
        raise InputError(f"it is not CSV, Parquet or a spreadsheet, or {_WRONG_ENCODING}")
    lines = list(islice(io.StringIO(head, newline=""), HEAD_ROWS))
    cuts = {mark: list(csv.reader(lines, delimiter=mark)) for mark in part.separator or _SEPARATORS}
    if not all(any(cell.strip() for row in rows for cell in row) for rows in cuts.values()):
        return _nothing()
    separator = max(cuts, key=lambda mark: fit(cuts[mark], expected))
    lexer = csv.reader(lines, delimiter=separator)
    at = find_header(cuts[separator], expected)
    header, *_ = islice(lexer, at, at + part.header_rows)
    if any("\ufffd" in name for name in header):
        raise InputError(_WRONG_ENCODING)
    malformed: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{separator} \t\r\n\x1a"):
            malformed.append(row.text)
        return "skip"

    def batches(positions: Sequence[int], _repetitive: Collection[int]) -> Iterator[list[pa.Array]]:
        if len(lines) == lexer.line_num:
            return
        names = [str(position) for position in range(len(header))]
        wanted = {names[-1]: pa.binary()} | {names[position]: pa.string() for position in positions}
        with open_bytes(path) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    skip_rows=lexer.line_num,
                    column_names=names,
                    encoding=part.encoding,
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
                pyarrow.csv.ConvertOptions(
                    column_types=wanted,
                    include_columns=list(wanted),
                    null_values=MISSING,
                    strings_can_be_null=True,
                ),
            ):
                for column in [*batch.columns, pa.array(malformed, pa.string())]:
                    _require_closed_quotes(column, separator, len(header))
                yield [batch[names[position]] for position in positions]
        _require_closed_quotes(pa.array(malformed, pa.string()), separator, len(header))

    return Cells(header, batches, separator, malformed)


def _require_closed_quotes(cells: pa.Array, separator: str, width: int) -> None:
    """A stray quote swallows the rows below it into one cell or one malformed row, and they would go uncounted."""
    if holds_any(cells, b"\n"):
        mark = f"\\x{ord(separator):02x}"
        whole_row = rf"\n([^{mark}\n]*{mark}){{{min(max(width - 1, 1), 100)}}}"
        if swallowed := cells.filter(pc.match_substring_regex(cells, whole_row)):
            raise InputError(f"a quote is opened and not closed near {str(swallowed[0])[:60]!r}")


def _nothing() -> Cells:
    """A feed may land an empty file on a quiet day."""
    return Cells([], lambda _positions, _repetitive: iter(()))
