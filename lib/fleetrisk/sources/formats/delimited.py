"""CSV and other delimited text: its separator and its header."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from itertools import islice

from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.faults import wrong_encoding
from fleetrisk.sources.formats.cells import Cells, Chunk, Span, Wanted, no_cells, require_few_columns
from fleetrisk.sources.formats.census import without_marks
from fleetrisk.sources.formats.header import HEAD_ROWS, Rows, fit, heading, named
from fleetrisk.sources.formats.lines import LONGEST_LINE, Lines, first_bytes
from fleetrisk.sources.formats.parsing import Parser
from fleetrisk.sources.formats.streams import Blob

FORMAT = "delimited text"
_SEPARATORS = ",;\t|"
_RARE_SEPARATORS = "\x01\x1f^~¦ :"
"""Values hold these too, so they are tried only where no usual one cuts the lines."""
_HEAD_BYTES = 1 << 20
_SURE_NAMES = 3
"""A first line with this many of the expected names is the header, and no other is tried."""
_FEW_BYTES, _FEW_LINES = 1 << 13, 6
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SIGNATURES = {b"PAR1\x15": ".parquet", b"PK\3\4": ".zip or .xlsx", b"\x1f\x8b": ".gz", b"\xd0\xcf\x11\xe0": ".xls"}

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))


def delimited(blob: Blob, part: Part, expected: Collection[str], span: Span | None) -> Cells:
    with blob.open() as stream:
        head, is_all = first_bytes(stream, _HEAD_BYTES)
    if suffix := next((suffix for start, suffix in _SIGNATURES.items() if head.startswith(start)), None):
        raise InputError(f"it is not text, and formats go by the name: end its name in {suffix}")
    at: int | None = 0
    lines = _first_lines(head[:_FEW_BYTES], part, _FEW_LINES, len(head) <= _FEW_BYTES)
    if not (separator := _sure_separator(lines, part, expected)) or len(lines) < _FEW_LINES:
        at, lines = None, _first_lines(head, part, HEAD_ROWS, is_all)
        if not (separator := separator or _best_separator(lines, part, expected)):
            return no_cells(FORMAT)
    lexer, rows, ends = _lexer(lines, separator, part), [], [0]
    for row in lexer:
        rows.append(row)
        ends.append(lexer.line_num)
    found = heading(rows, part, expected, at)
    if damaged := [name for name in found.names if "\ufffd" in name]:
        raise wrong_encoding(f"the header {damaged[0]!r}")
    header_line = "".join(lines[ends[found.at] : ends[found.at + 1]]).rstrip("\r\n") if part.header_rows else ""
    parser = Parser(found.names, separator, part.quoted, header_line)

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        skip = ends[min(found.body, len(rows))]
        has_line_feeds = all(line.endswith("\n") for line in lines[: skip or 1])  # old Macintosh files have none
        with nullcontext(io.BytesIO(head)) if is_all else blob.open() as stream:
            body = Lines(stream, part.encoding, has_line_feeds, skip, span, parser.starts_row)
            yield from parser.chunks(body, wanted)

    header_row = ends[found.at] + 1 if part.header_rows else None
    cells = Cells(found.names, chunks, FORMAT, separator, header_row, looks_headerless=found.looks_headerless)
    return without_marks(cells) if found.from_census_bureau else cells


def _first_lines(head: bytes, part: Part, most: int, is_all: bool) -> list[str]:
    text = io.TextIOWrapper(io.BytesIO(head), part.encoding, errors="replace", newline="")
    lines = list(islice(text, most + 1))
    if lines and ("\0" in lines[0] or (head.startswith(_WIDE_MARKS) and "\ufffd" in lines[0])):
        raise wrong_encoding("it is no table of a kind that we know, or its text", wide=True)
    lines = lines[:most] if is_all or len(lines) == 1 else lines[:-1]
    return [line.removeprefix("\ufeff") for line in lines[:1]] + lines[1:]


def _lexer(lines: list[str], separator: str, part: Part) -> csv._reader:  # type: ignore[name-defined]
    require_few_columns(max((line.count(separator) for line in lines), default=0) // 4)  # some may be quoted
    return csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE if part.quoted is False else csv.QUOTE_MINIMAL)


def _sure_separator(lines: list[str], part: Part, expected: Collection[str]) -> str | None:
    if not lines or not part.header_rows or part.header_rows >= _FEW_LINES - 1:
        return None
    for mark in part.separator or _SEPARATORS:
        if mark in lines[0] and named(next(_lexer(lines, mark, part)), expected) >= _SURE_NAMES:
            return mark
    return None


def _best_separator(lines: list[str], part: Part, expected: Collection[str]) -> str | None:
    """None if there is nothing to separate."""

    def cuts(marks: str) -> dict[str, Rows]:
        return {mark: list(_lexer(lines, mark, part)) for mark in marks if any(mark in line for line in lines)}

    usual = cuts(part.separator or _SEPARATORS) or {(mark := part.separator or ","): list(_lexer(lines, mark, part))}
    if not all(map(_is_filled, usual.values())):
        return None
    fits = {mark: fit(rows, expected) for mark, rows in usual.items()}
    names, share, _ = max(fits.values())
    if not part.separator and names < 2 and share < 0.5:
        for mark, rows in cuts(_RARE_SEPARATORS).items():
            if _is_filled(rows) and (rare := fit(rows, expected)) >= (names, 0.8) and rare[1] >= 0.5:
                return mark
    return max(fits, key=lambda mark: fits[mark])


def _is_filled(rows: Rows) -> bool:
    return any(cell.strip() for row in rows for cell in row)
