"""Blocks of delimited lines as chunks of cells, by Arrow's parser."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fleetrisk.sources.faults import Undecided, wrong_encoding
from fleetrisk.sources.formats.cells import MISSING, Chunk, Rows, Wanted
from fleetrisk.sources.formats.lines import BLOCK_BYTES, LONGEST_LINE, Block, Lines
from fleetrisk.sources.formats.totals import is_total

_TAIL_BYTES = 1 << 12
_STAND_IN = "\x1f"
"""For a separator of more than one byte, which Arrow does not take."""


@dataclass
class _Parsed:
    block: Block
    table: pa.Table
    invalid: list[pyarrow.csv.InvalidRow]
    has_quotes: bool
    carried: bytes = b""
    """The lines of a last row whose quote is still open. They are no longer in the block."""

    @property
    def records(self) -> int:
        return len(self.table) + len(self.invalid)


class Parser:
    """Blocks are cut at line ends, whatever the quotes. Arrow then tells whether the cut fell within a cell."""

    def __init__(self, header: Sequence[str], separator: str, quoted: bool | None, header_line: str) -> None:
        self._header, self._separator, self._quoted = header, separator, quoted
        self._mark = separator if separator.isascii() else _STAND_IN
        self._names = [str(at) for at in range(len(header))]
        # Too wide to be a row, whether it starts within a quote, and closes it, or outside of one.
        self._end_line = 'x"' + self._mark * len(header)
        self._blocks = self._untyped = 0
        self._header_line = header_line.encode() if len(header) > 1 else b""

    def starts_row(self, line: bytes) -> bool:
        """Whether the line reads as a whole row. Within a quoted cell, such a line is refused anyway."""
        mark = self._separator.encode()
        if b'"' not in line or self._quoted is False:
            return line.count(mark) >= len(self._names) - 1 if mark.isascii() else True
        cell = rb'(?:"(?:[^"]|"")*+"|[^"%b]*+)' % re.escape(mark)
        return bool(re.fullmatch(rb"%b(?:%b%b){%d}\s*" % (cell, re.escape(mark), cell, len(self._names) - 1), line))

    def chunks(self, lines: Lines, wanted: Wanted) -> Iterator[Chunk]:
        carried = b""
        while block := lines.read(BLOCK_BYTES, carried):
            parsed = self._typed(block, wanted)
            lines.block, carried = parsed.block, parsed.carried
            if len(carried) > LONGEST_LINE:
                break
            if (
                parsed.has_quotes
                and not self._quoted
                and parsed.records < parsed.block.line_feeds + bool(parsed.block.unended)
            ):
                self._require_no_swallowed_rows(parsed.block)
            if parsed.records:
                yield self._chunk(parsed, block.text[1])
        if carried:
            raise self._open_quote(carried.decode(errors="replace"), lines.block.then(carried), lines.ends_midway)

    def _typed(self, block: Block, wanted: Wanted) -> _Parsed:
        """Numbers come typed unless a cell is not one. A file where that is common is left as text."""
        types = {self._names[at]: kind or pa.string() for at, kind in wanted.items()}
        as_text = {name: pa.string() if kind == pa.float64() else kind for name, kind in types.items()}
        self._blocks += 1
        if types != as_text and 4 * self._untyped < self._blocks:
            try:
                return self._parse(block, types)
            except pa.ArrowInvalid:
                self._untyped += 1
        return self._parse(block, as_text)

    def _parse(self, block: Block, types: Mapping[str, pa.DataType]) -> _Parsed:
        text, _ = block.text
        # Files that were joined repeat their header. Where numbers parse there is none, so no time goes on looking.
        if self._header_line and pa.float64() not in types.values() and self._header_line in text:
            text = re.sub(rb"(?m)^(?:\xef\xbb\xbf)?%b(?=\r?$)" % re.escape(self._header_line), b" ", text)
        if self._mark != self._separator:
            text = text.replace(self._separator.encode(), self._mark.encode())
        has_quotes = self._quoted is not False and b'"' in text
        if has_quotes:
            text += (b"" if text.endswith(b"\n") else b"\n") + self._end_line.encode()
        invalid: list[pyarrow.csv.InvalidRow] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            invalid.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=self._names),
            pyarrow.csv.ParseOptions(
                delimiter=self._mark,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types) or self._names[:1],
                null_values=MISSING,
                strings_can_be_null=True,
            ),
        )
        if has_quotes and (unclosed := invalid.pop().text.removesuffix(self._end_line)):
            block, carried = block.parted(len(unclosed.encode().splitlines()))
            return _Parsed(block, table, invalid, has_quotes, carried)
        return _Parsed(block, table, invalid, has_quotes)

    def _chunk(self, parsed: _Parsed, was_damaged: bool) -> Chunk:
        block, table, places = parsed.block, parsed.table, _Places(parsed, self._mark)
        arrays = {
            int(name): column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        for at, cells in arrays.items() if was_damaged else ():
            marked = pc.match_substring(cells.cast(pa.string()), "\ufffd").fill_null(False).to_numpy(False)
            if len(rows := np.flatnonzero(marked)[:1]):
                name, value = self._header[at], cells[rows[0]].as_py()[:60]
                raise wrong_encoding(f"column {name!r}, {block.unit} {places.of_rows(rows)[0]:,}: {value!r}", name)
        malformed = [
            (int(places.of_records[row.number - 1]), row.text)
            for row in parsed.invalid
            if row.text.strip(f"{self._mark} \t\r\n\x1a")
        ]
        total = None
        if (found := self._total(block)) and (row := len(table) - 1 - found[1]) > 0:
            total = int(places.of_rows(np.array([row]))[0]), found[0]
            arrays = {at: cells[:row] for at, cells in arrays.items()}
        return Chunk(arrays, places.of_rows, block.unit, malformed, block.unended, total)

    def _total(self, block: Block) -> tuple[str, int] | None:
        """A last row of totals, and the number of empty rows below it."""

        def cells(line: bytes) -> list[str]:
            return next(csv.reader([line.decode(errors="replace")], delimiter=self._separator), [])

        text, blank = block.text[0], b"\r\n" + self._mark.encode()
        tail, empty = text[-_TAIL_BYTES:].splitlines(), 0
        while tail and not tail[-1].strip(blank):
            empty += len(cells(tail.pop())) == len(self._names)
        if not tail or len(row := cells(tail[-1])) != len(self._names) or not is_total(row, ()):
            return None
        above = (label for line in text.rstrip(blank).splitlines()[:-1] for label in cells(line)[:1])
        return (tail[-1].decode(errors="replace"), empty) if is_total(row, above) else None

    def _require_no_swallowed_rows(self, block: Block) -> None:
        """A stray quote swallows the rows below it into one cell or one malformed row, and they would go uncounted."""
        if not block.raw.strip():
            return
        parsed, mark = self._parse(block, dict.fromkeys(self._names, pa.string())), f"\\x{ord(self._mark):02x}"
        whole_row = rf"\n([^{mark}\n]*{mark}){{{min(max(len(self._names) - 1, 1), 100)}}}"
        texts = [chunk for column in parsed.table.columns for chunk in column.chunks]
        cells = pa.chunked_array([*texts, pa.array([row.text for row in parsed.invalid], pa.string())])
        cells = cells.filter(pc.match_substring(cells, "\n"))
        if swallowed := cells.filter(pc.match_substring_regex(cells, whole_row)):
            raise self._open_quote(swallowed[0].as_py(), None, may_be_sound=True)

    def _open_quote(self, text: str, block: Block | None, may_be_sound: bool) -> Undecided:
        where = f"at {block.unit} {block.first:,}, " if block else ""
        otherwise = "to true if cells do hold such lines" if may_be_sound else "copy the file again if it was cut short"
        return Undecided(
            f"a quote is opened and not closed {where}near {text[:60]!r}: mend it, set `quoted` to false if quotes "
            f"are plain characters here, or {otherwise}",
            "quoted",
            ("false", "true") if may_be_sound else ("false",),
        )


@dataclass
class _Places:
    """Worked out only when a row is refused."""

    parsed: _Parsed
    separator: str

    @cached_property
    def of_records(self) -> Rows:
        block = self.parsed.block
        if len(lines := block.filled_lines()) != self.parsed.records:
            lexer = csv.reader((line.decode() for line in block.text[0].splitlines(True)), delimiter=self.separator)
            ends = np.array([(lexer.line_num, bool(row)) for row in lexer])
            lines = np.concatenate([[0], ends[:-1, 0]])[ends[:, 1] > 0]
        # The two lexers could differ over a strange quote, which must not stop the reading.
        return block.places(np.resize(lines, self.parsed.records))

    def of_rows(self, rows: Rows) -> Rows:
        return np.delete(self.of_records, [row.number - 1 for row in self.parsed.invalid])[rows]
