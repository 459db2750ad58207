"""Text as blocks of whole lines, from a whole file or from a range of its bytes."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import IO

import numpy as np

from fleetrisk.errors import InputError
from fleetrisk.sources.formats.cells import Rows, Span, Unit

LONGEST_LINE = 8 << 20
BLOCK_BYTES = 4 << 20
_FEED, _RETURN = 10, 13


@dataclass(frozen=True)
class Block:
    raw: bytes
    encoding: str
    first: int
    """The place of its first line."""
    in_bytes: bool
    """Whether places are offsets, as the lines above a range are not counted; else they are line numbers."""

    @cached_property
    def text(self) -> tuple[bytes, bool]:
        """As UTF-8, and whether some bytes had to be replaced."""
        if self.raw.isascii():
            return self.raw, False
        try:
            decoded = self.raw.decode(self.encoding)
        except UnicodeError:
            return self.raw.decode(self.encoding, "replace").encode(), True
        return self.raw if self.encoding == "utf-8" else decoded.encode(), False

    @cached_property
    def line_feeds(self) -> int:
        return int(np.count_nonzero(np.frombuffer(self.raw, np.uint8) == _FEED))

    @cached_property
    def _starts(self) -> Rows:
        codes = np.frombuffer(self.raw, np.uint8)
        starts = np.flatnonzero(codes == _FEED) + 1
        if b"\r" in self.raw and len(bare := np.flatnonzero((codes[:-1] == _RETURN) & (codes[1:] != _FEED))):
            starts = np.union1d(starts, bare + 1)
        return np.concatenate([[0], starts[starts < len(codes)]])

    @property
    def unit(self) -> Unit:
        return "byte" if self.in_bytes else "row"

    def filled_lines(self) -> Rows:
        """The indices of those that are not empty."""
        return np.flatnonzero(~np.isin(np.frombuffer(self.raw, np.uint8)[self._starts], (_FEED, _RETURN)))

    def places(self, lines: Rows) -> Rows:
        return self.first + (self._starts[lines] if self.in_bytes else lines)

    @property
    def unended(self) -> int | None:
        """The place of a last line that no line break ends."""
        return None if self.raw.endswith((b"\n", b"\r")) else int(self.places(np.array([len(self._starts) - 1]))[0])

    def then(self, raw: bytes) -> Block:
        return Block(
            raw, self.encoding, self.first + (len(self.raw) if self.in_bytes else self.line_feeds), self.in_bytes
        )

    def parted(self, last_lines: int) -> tuple[Block, bytes]:
        """Itself without its last lines, and those."""
        cut = int(self._starts[-last_lines])
        return Block(self.raw[:cut], self.encoding, self.first, self.in_bytes), self.raw[cut:]


@lru_cache
def extends_ascii(encoding: str) -> bool:
    """Whether a line feed is one byte that nothing else holds, and no line depends on the one before."""
    return b"a\n".decode(encoding, "replace") == "a\n" and not encoding.startswith(("iso2022", "utf-7", "hz"))


class Lines:
    """Reads on from the line after `skip`. With a span, reads those lines alone that start in it.

    A span's ends move forward to a line of which `starts_row` approves, so that neighbours agree on where they meet.
    """

    def __init__(
        self,
        stream: IO[bytes],
        encoding: str,
        has_line_feeds: bool,
        skip: int = 0,
        span: Span | None = None,
        starts_row: Callable[[bytes], bool] = bool,
    ) -> None:
        self._stream: IO[bytes] | IO[str] = stream
        self._left: float = np.inf
        if not (has_line_feeds and extends_ascii(encoding)):
            self._stream, encoding = io.TextIOWrapper(stream, encoding), "utf-8"
        self.block = Block(b"", encoding, skip + 1, in_bytes=False)
        """The last one given. A reader that leaves some of its lines for the next one puts the rest here."""
        for _ in range(skip):
            self._line()
        if span and self._stream is not stream:
            self._left = 0 if span[0] else np.inf  # such text cannot be entered midway, so the first span has it all
        elif span:
            body = stream.tell()
            start, stop = (self._row_after(stream, at, starts_row) if at > body else body for at in span)
            stream.seek(start)
            self._left = stop - start
            if start > body:
                self.block = Block(b"", encoding, start, in_bytes=True)

    @property
    def ends_midway(self) -> bool:
        return not self._left and bool(self._stream.read(1))

    def read(self, size: int, carried: bytes = b"") -> Block | None:
        size = int(min(size, self._left))
        if size and isinstance(getattr(self._stream, "raw", None), io.FileIO):  # looking ahead saves a copy
            start = self._stream.tell()
            self._stream.seek(start + size - 1)
            size += max(0, len(self._line()) - 1)
            self._stream.seek(start)
        if not (text := self._stream.read(size)):
            return None
        raw = text.encode() if isinstance(text, str) else text
        rest = b"" if raw.endswith(b"\n") else self._line()
        self._left -= len(raw) + len(rest)
        self.block = self.block.then(b"".join([carried, raw, rest]) if carried or rest else raw)
        return self.block

    def _line(self) -> bytes:
        line = self._stream.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise too_long()
        return line.encode() if isinstance(line, str) else line

    def _row_after(self, stream: IO[bytes], offset: int, starts_row: Callable[[bytes], bool]) -> int:
        stream.seek(offset - 1)
        self._line()
        while (line := self._line()) and not starts_row(line):
            pass
        return stream.tell() - len(line)


def too_long() -> InputError:
    return InputError(f"a line is over {LONGEST_LINE >> 20} MB long, which is the limit: is it a table at all?")


def first_bytes(stream: IO[bytes], size: int) -> tuple[bytes, bool]:
    """And whether they are all. They hold the first line whole."""
    head = stream.read(size)
    if len(head) == size and b"\n" not in head and b"\r" not in head:
        head += stream.readline(LONGEST_LINE)
        if len(head) > LONGEST_LINE and b"\0" not in head:
            raise too_long()
    return head, len(head) < size
