"""JSON Lines, or one array of records, bare or in an object. A nested field is a column named like `position.lat`."""

import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.faults import wrong_encoding
from fleetrisk.sources.formats.cells import (
    Cells,
    Chunk,
    Span,
    Wanted,
    flattened,
    no_cells,
    number_text,
    require_few_columns,
)
from fleetrisk.sources.formats.header import named
from fleetrisk.sources.formats.lines import BLOCK_BYTES, Block, Lines, first_bytes
from fleetrisk.sources.formats.streams import Blob

FORMAT = "JSON Lines"
LARGEST_ARRAY = 128 << 20
_HEAD_BYTES = 1 << 16
_DEEPEST = 32
_TOO_DEEP = f"its fields nest over {_DEEPEST} deep, which is the limit"
_LIST_ITEMS = 3
"""The first numbers of a list are columns, as in `coordinates.1`. Other lists are left out."""
_MOST_CELLS = 50_000_000

Columns = dict[str, pa.Array]


def json_lines(blob: Blob, part: Part, expected: Collection[str], span: Span | None) -> Cells:
    with blob.open() as stream:
        start = stream.read(1 << 10).decode(part.encoding, "replace").lstrip("\ufeff \t\r\n")
    if "\0" in start:
        raise wrong_encoding(wide=True)
    if start.startswith("["):
        return no_cells(FORMAT) if span and span[0] else _array(_document(blob, part), part)
    with blob.open() as stream:
        head, is_all = first_bytes(stream, _HEAD_BYTES)
    if (records := _enveloped(blob, part, expected, head)) is not None:
        return no_cells(FORMAT) if span and span[0] else _array(records, part)
    parser = _Parser(part.decimal)

    def chunks(_wanted: Wanted, size: int = BLOCK_BYTES, span: Span | None = span) -> Iterator[Chunk]:
        with nullcontext(io.BytesIO(head)) if is_all else blob.open() as stream:
            lines = Lines(stream, part.encoding, has_line_feeds=True, span=span)
            while block := lines.read(size):
                yield parser.chunk(block)

    if (first := next(chunks({}, _HEAD_BYTES, None), None)) and first.malformed and not parser.header:
        raise InputError(f"{first.malformed[0][1][:60]!r} is no JSON record: give one record a line, or an array")
    if not parser.header and re.search(rb"\[\s*\{", head):
        raise InputError("its records lie in lists within other records: give one record a line, or one array")
    return Cells(parser.header, chunks, FORMAT, may_grow=True)


def _enveloped(blob: Blob, part: Part, expected: Collection[str], head: bytes) -> list[Any] | None:
    """The records of an API's answer, as in {"data": [...], "next": null}, which is one object on any lines."""
    line, _, rest = head.strip().partition(b"\n")
    if blob.suffix != ".json" or not line or (rest and not line.rstrip().endswith((b"{", b"["))):
        return None
    if not rest:
        with blob.open() as stream:
            lines = Lines(stream, part.encoding, has_line_feeds=True)
            if lines.read(len(head)) and (more := lines.read(_HEAD_BYTES)) and more.raw.strip():
                return None
    try:
        answer = _document(blob, part)
    except json.JSONDecodeError:
        return None
    if not isinstance(answer, dict):
        return None
    lists = [one for one in answer.values() if isinstance(one, list) and all(isinstance(item, dict) for item in one)]
    filled = [one for one in lists if one] or lists[: bool(expected)]

    def known(records: list[Any]) -> int:
        return named([name for record in records[:1] for name, _ in _fields(record)], expected)

    return filled[0] if len(filled) == 1 and known(filled[0]) >= known([answer]) else None


def _document(blob: Blob, part: Part) -> Any:
    with blob.open() as stream:
        text = stream.read(LARGEST_ARRAY + 1)
    if len(text) > LARGEST_ARRAY:
        raise InputError(f"a JSON array may hold {LARGEST_ARRAY >> 20} MB: export it with one record a line")
    return _loaded(text.decode(part.encoding).removeprefix("\ufeff"))


def _array(records: list[Any], part: Part) -> Cells:
    if not all(isinstance(record, dict) for record in records):
        raise InputError("its array must hold records, as in [{...}, {...}]")
    columns = _as_text(records, part.decimal)
    return Cells(list(columns), lambda _wanted: iter([Chunk(dict(enumerate(columns.values())))]), "JSON")


class _Parser:
    """Python reads a block with fields or types that are new, and Arrow those that are like the earlier ones.

    Left to infer, Arrow would take text for times and drop their offsets.
    """

    def __init__(self, decimal: str | None) -> None:
        self.header: list[str] = []
        self._decimal, self._schema = decimal, pa.schema([])

    def chunk(self, block: Block) -> Chunk:
        text, was_damaged = block.text
        if was_damaged:
            raise wrong_encoding()
        text, lines = text.removeprefix(b"\xef\xbb\xbf"), block.filled_lines()
        malformed: list[tuple[int, str]] = []
        if (columns := self._by_arrow(text, len(lines))) is None:
            records = {}
            for number, line in enumerate(text.splitlines()):
                record = None
                with suppress(json.JSONDecodeError):
                    record = _loaded(line.decode())
                if isinstance(record, dict):
                    records[number] = record
                elif line.strip():
                    malformed.append((int(block.places(np.array([number]))[0]), line.decode()))
            columns, lines = _as_text(list(records.values()), self._decimal), np.array(list(records), np.int64)
            self._learn(list(records.values()))
        known = set(self.header)
        self.header += [name for name in columns if name not in known]
        require_few_columns(len(self.header))
        absent = pa.nulls(len(lines), pa.string())
        arrays = {at: columns.get(name, absent) for at, name in enumerate(self.header)}
        return Chunk(arrays, lambda rows: block.places(lines[rows]), block.unit, malformed, block.unended)

    def _learn(self, records: list[dict[str, Any]]) -> None:
        with suppress(pa.ArrowException, TypeError):
            seen = pa.schema(list(pa.infer_type(records)))
            self._schema = pa.unify_schemas([self._schema, seen], promote_options="permissive")

    def _by_arrow(self, text: bytes, rows: int) -> Columns | None:
        if not 0 < rows * len(self.header) <= _MOST_CELLS:
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                pyarrow.json.ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error"),
            )
        except pa.ArrowException:
            return None
        columns, table = {}, flattened(table)
        for name, column in zip(table.column_names, table.columns, strict=True):
            cells = column.combine_chunks()
            if cells.type == pa.float64() and (pc.max(pc.abs(cells)).as_py() or 0) >= 2**53:
                return None  # an id that a float would round
            if not pa.types.is_list(cells.type):
                columns[name] = cells
            elif cells.type.value_type in (pa.float64(), pa.int64()):
                first = pc.list_slice(cells, 0, _LIST_ITEMS, return_fixed_size_list=True)
                count = min(_LIST_ITEMS, pc.max(pc.list_value_length(cells)).as_py() or 0)
                columns |= {f"{name}.{at + 1}": pc.list_element(first, at) for at in range(count)}
        return columns if len(table) == rows else None


def _loaded(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def _fields(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth > _DEEPEST:
        raise InputError(_TOO_DEEP)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, f"{name}.{key}" if depth else key, depth + 1)
    elif not isinstance(value, list):
        yield name, value
    else:
        for at, item in enumerate(value, start=1):
            leaves = list(_fields(item, f"{name}.{at}", depth + 1))
            if at <= _LIST_ITEMS and type(item) in (int, float):
                yield from leaves


def _as_text(records: list[dict[str, Any]], decimal: str | None) -> Columns:
    columns: dict[str, list[str | None]] = {}
    for row, record in enumerate(records):
        for name, value in _fields(record):
            if name not in columns:
                require_few_columns(len(columns) + 1)
                if len(columns) * len(records) > _MOST_CELLS:
                    raise InputError(f"its records have few fields in common, such as {name[:60]!r}: it is no table")
                columns[name] = [None] * len(records)
            if isinstance(value, float):
                columns[name][row] = number_text(value, decimal)
            elif value is not None:
                columns[name][row] = value if isinstance(value, str) else json.dumps(value)
    return {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
