"""Batches of rows into a file, one batch at a time. No text of a user's can become a formula."""

import codecs
import json
import math
import shutil
from collections.abc import Callable
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fleetrisk.errors import InputError

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_575, 16_384, 32_767
"""Excel's limits, the header row aside."""
_EXACT_DIGITS = 15
_FIRST_SHEET_YEAR = 1901
_CELLS_AT_ONCE = 200_000
_FORMULA = r"^([\s\pZ]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r])"
_SIGNED_NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def write_parquet(rows: pa.RecordBatchReader, path: Path, _timezone: str) -> None:
    with pyarrow.parquet.ParquetWriter(path, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)


def write_csv(rows: pa.RecordBatchReader, path: Path, timezone: str) -> None:
    names = _defused(pa.array(rows.schema.names, pa.string())).to_pylist()

    def cells(batch: pa.RecordBatch) -> pa.Table:
        return pa.table([_csv_cells(_flat(column, timezone)) for column in batch.columns], names)

    is_ascii = all(name.isascii() for name in names)
    with pyarrow.csv.CSVWriter(path, cells(pa.RecordBatch.from_pylist([], rows.schema)).schema) as writer:
        for table in map(cells, rows):
            texts = (column for column in table.columns if column.type == pa.string())
            is_ascii &= all(pc.all(pc.string_is_ascii(column), min_count=0).as_py() for column in texts)
            writer.write_table(table)
    if not is_ascii:
        _mark_as_utf8(path)


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        spelt = pc.strftime(column, "%Y-%m-%d %H:%M:%S" + ("%Ez" if column.type.tz else ""))
        return pc.replace_substring_regex(spelt, r"\.0+($|[-+])|(\.\d{3})0+($|[-+])", r"\1\2\3")
    return _defused(column) if column.type == pa.string() else column


def _defused(text: pa.Array) -> pa.Array:
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)


def _mark_as_utf8(path: Path) -> None:
    """Excel garbles other letters without the mark. Some programs stumble on it, so a file of ASCII gets none."""
    with path.open("r+b") as file, TemporaryFile(dir=path.parent) as copy:
        shutil.copyfileobj(file, copy)
        file.seek(0)
        copy.seek(0)
        file.write(codecs.BOM_UTF8)
        shutil.copyfileobj(copy, file)


def write_xlsx(rows: pa.RecordBatchReader, path: Path, timezone: str) -> None:
    import xlsxwriter

    with TemporaryDirectory(prefix=".", dir=path.parent) as scratch, path.open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for place, field in enumerate(rows.schema):
            sheet.set_column(
                place, place, min(max(len(field.name) + 3, 20 if pa.types.is_timestamp(field.type) else 12), 40)
            )
            sheet.write_string(0, place, field.name, bold)
        writers = [_cell_writer(book, sheet, field) for field in rows.schema]
        row, step = 0, _CELLS_AT_ONCE // len(writers) + 1
        for batch in (whole.slice(at, step) for whole in rows for at in range(0, len(whole), step)):
            columns = (_wall_clock(_flat(column, timezone)).to_pylist() for column in batch.columns)
            for values in zip(*columns, strict=True):
                row += 1
                for place, value in enumerate(values):
                    if value is not None:
                        writers[place](row, place, value)
        sheet.autofilter(0, 0, row, len(writers) - 1)
        book.close()


def _cell_writer(book: Any, sheet: Any, field: pa.Field) -> Callable[[int, int, Any], object]:
    """Each cell's type is stated, so that the library takes no text for a formula, a link or a number."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    as_text = book.add_format({"num_format": "@"})  # stays text when it is edited, too
    as_date = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss" if pa.types.is_timestamp(kind) else "yyyy-mm-dd"})

    def text(row: int, place: int, value: object) -> None:
        if sheet.write_string(row, place, str(value), as_text):
            raise InputError(
                f"row {row:,} of {field.name} is longer than the {CELL_CHARACTERS:,} characters of a spreadsheet's "
                "cell: write .csv or .parquet"
            )

    def number(row: int, place: int, value: float) -> None:
        fits = abs(value) < 10**_EXACT_DIGITS if isinstance(value, int) else math.isfinite(value)
        (sheet.write_number if fits else text)(row, place, value)

    def moment(row: int, place: int, value: date) -> None:
        sheet.write_datetime(row, place, value, as_date) if value.year >= _FIRST_SHEET_YEAR else text(row, place, value)

    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return number
    if pa.types.is_boolean(kind):
        return sheet.write_boolean
    return moment if pa.types.is_timestamp(kind) or pa.types.is_date(kind) else text


def _wall_clock(column: pa.Array) -> pa.Array:
    """A spreadsheet knows no time zone."""
    return pc.local_timestamp(column) if pa.types.is_timestamp(column.type) else column


def _flat(column: pa.Array, timezone: str) -> pa.Array:
    """One plain value to a cell: lists and maps as JSON, times on the fleet's clock, and no NaN."""
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_nested(column.type):
        values = column.to_pylist(maps_as_pydicts="lossy")
        return pa.array([v if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in values], "string")
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz and timezone), safe=False)
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    is_text = column.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view(), pa.null())
    return column.cast(pa.string()) if is_text else column
