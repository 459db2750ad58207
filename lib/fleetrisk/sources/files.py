"""Finding a source's files, and dealing them out as work of even size."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from fleetrisk.config.places import on_s3
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.delta import TableFile
from fleetrisk.sources.faults import file_errors
from fleetrisk.sources.formats import PARQUET, Span, is_plain_text
from fleetrisk.sources.formats.parquet import row_groups
from fleetrisk.sources.listing import Listed, no_match, part_listing

_BYTES_PER_TEXT_ROW = 60
_BYTES_PER_ROW = {".gz": 15, ".zip": 15, ".zst": 15, ".bz2": 12, ".xlsx": 30}
_BYTES_PER_PARQUET_ROW = 16
_SMALL_PARQUET_BYTES = 2 << 20
"""Up to here the size must do as an estimate: reading thousands of footers would hold up the driver."""
_ROWS_PER_OPENING = 4_000
"""Opening a file takes about as long as reading this many rows."""
_MOST_SLICES = 4
"""Of a row group. Each slice decodes the rows before it too."""


@dataclass(frozen=True)
class SourceFile:
    source: str
    part: Part
    part_index: int
    path: Path
    name: str
    """The path from the config's folder, which survives moving the whole project; or the address on S3."""
    size: int
    modified_ns: int
    table: TableFile | None = None

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(f"{self.source}/{self.name}".encode()).hexdigest()[:20]

    @property
    def is_parquet(self) -> bool:
        return self.table is not None or self.name.lower().endswith(PARQUET)

    @cached_property
    def row_groups(self) -> list[int]:
        with file_errors(self.name):
            return row_groups(self.path)

    @property
    def estimated_rows(self) -> int:
        if self.is_parquet:
            return sum(self.row_groups) if self.size > _SMALL_PARQUET_BYTES else self.size // _BYTES_PER_PARQUET_ROW
        return self.size // _BYTES_PER_ROW.get(self.path.suffix.lower(), _BYTES_PER_TEXT_ROW)


@dataclass(frozen=True)
class Piece:
    """A file, or some of its rows (Parquet) or bytes (plain text)."""

    file: SourceFile
    estimated_rows: int
    span: Span | None = None


def find_files(
    folder: Path,
    source: str,
    parts: Sequence[Part],
    may_be_empty: bool = False,
    lister: Callable[[Path, Part], list[Listed]] = part_listing,
) -> list[SourceFile]:
    files: dict[str, SourceFile] = {}
    for index, part in enumerate(parts):
        found = lister(folder, part)
        if not found and not may_be_empty:
            raise no_match(folder, source, part.path)
        for path, size, modified_ns, table in found:
            name = str(path) if on_s3(path) else _relative(str(path), str(folder))
            if name in files:
                raise InputError(f"sources.{source}: two parts match {name}; narrow their paths")
            files[name] = SourceFile(source, part, index, path, name, size, modified_ns, table)
    return list(files.values())


def _relative(path: str, folder: str) -> str:
    inside = path.removeprefix(folder + os.sep)
    return inside if inside != path and ".." not in inside else os.path.relpath(path, folder)


def group_pieces(files: Sequence[SourceFile], most_rows: int, least_groups: int = 1) -> list[list[Piece]]:
    """Joins small files and splits large ones, keeping the files' order. `least_groups` is the number of cores."""
    share = -(-sum(file.estimated_rows for file in files) // least_groups)
    # Small pieces even out the groups, but each has a file to open.
    piece_rows = max(1, min(most_rows // 4, max(share // 4, most_rows // 32)))
    pieces = [piece for file in files for piece in _pieces(file, piece_rows, max(share, piece_rows))]
    costs = [piece.estimated_rows + _ROWS_PER_OPENING for piece in pieces]
    # A whole number of groups to each core, so that none idles at the end.
    count = least_groups * -(-sum(costs) // (most_rows * least_groups))
    groups: dict[int, list[Piece]] = {}
    done, total = 0, sum(costs)
    for piece, cost in zip(pieces, costs, strict=True):
        group = groups.setdefault((done + cost // 2) * count // total, [])
        if group and (last := group[-1]).file is piece.file and last.span and piece.span:
            piece = Piece(piece.file, group.pop().estimated_rows + piece.estimated_rows, (last.span[0], piece.span[1]))
        group.append(piece)
        done += cost
    return list(groups.values())


def _pieces(file: SourceFile, most_rows: int, core_share: int) -> Iterator[Piece]:
    rows = file.estimated_rows
    if rows > most_rows and file.is_parquet and any(file.row_groups):
        for start, stop in pairwise(_row_cuts(file.row_groups, most_rows, core_share)):
            yield Piece(file, stop - start, (start, stop))
    elif rows > most_rows and not file.is_parquet and not file.part.quoted and is_plain_text(file.path):
        count = -(-rows // most_rows)
        for span in pairwise(file.size * at // count for at in range(count + 1)):
            yield Piece(file, rows // count, span)
    else:
        yield Piece(file, rows)


def _row_cuts(groups: Sequence[int], most_rows: int, core_share: int) -> list[int]:
    """Between row groups; and within one that would keep a core busy after the others have finished."""
    cuts, row = [0], 0
    for size in filter(None, groups):
        slices = min(_MOST_SLICES, -(-size // core_share))
        cuts += [row + size * at // slices for at in range(1, slices)]
        row += size
        if row - cuts[-1] >= most_rows or slices > 1:
            cuts.append(row)
    return cuts if cuts[-1] == row else [*cuts, row]
