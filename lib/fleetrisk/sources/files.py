"""Finding a source's files, and dealing them out as work of even size."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fleetrisk.config.places import on_s3
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.formats import file_errors, row_groups
from fleetrisk.sources.listing import listing, no_match

_BYTES_PER_TEXT_ROW = 60
_COMPRESSION_RATIO = {".gz": 4, ".zip": 4, ".bz2": 5, ".xlsx": 2}
_ROWS_PER_OPENING = 10_000
"""Opening a file takes about as long as reading this many rows."""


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

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(f"{self.source}/{self.name}".encode()).hexdigest()[:20]

    @cached_property
    def row_groups(self) -> list[int]:
        with file_errors(self.name):
            return row_groups(self.path)

    @property
    def estimated_rows(self) -> int:
        as_text = self.size * _COMPRESSION_RATIO.get(self.path.suffix.lower(), 1)
        return sum(self.row_groups) or as_text // _BYTES_PER_TEXT_ROW


@dataclass(frozen=True)
class Piece:
    """A file, or some row groups of one."""

    file: SourceFile
    estimated_rows: int
    row_groups: tuple[int, ...] | None = None


def find_files(folder: Path, source: str, parts: Sequence[Part], may_be_empty: bool = False) -> list[SourceFile]:
    files: dict[str, SourceFile] = {}
    for index, part in enumerate(parts):
        found = listing(folder, part.path)
        if not found and not may_be_empty:
            raise no_match(folder, source, part.path)
        for path, size, modified_ns in found:
            name = str(path) if on_s3(path) else os.path.relpath(path, folder)
            if name in files:
                raise InputError(f"sources.{source}: two parts match {name}; narrow their paths")
            files[name] = SourceFile(source, part, index, path, name, size, modified_ns)
    return list(files.values())


def group_pieces(files: Sequence[SourceFile], most_rows: int, least_groups: int = 1) -> list[list[Piece]]:
    """Joins small files and splits Parquet by row group, keeping the files' order."""
    pieces = [piece for file in files for piece in _pieces(file, most_rows // 4)]
    costs = [piece.estimated_rows + _ROWS_PER_OPENING for piece in pieces]
    # A whole number of groups to each core, so that none idles at the end.
    count = least_groups * -(-sum(costs) // (most_rows * least_groups))
    groups: dict[int, list[Piece]] = {}
    done, total = 0, sum(costs)
    for piece, cost in zip(pieces, costs, strict=True):
        groups.setdefault((done + cost // 2) * count // total, []).append(piece)
        done += cost
    return list(groups.values())


def _pieces(file: SourceFile, most_rows: int) -> Iterator[Piece]:
    if not (sizes := file.row_groups):
        yield Piece(file, file.estimated_rows)
    first, rows = 0, 0
    for index, size in enumerate(sizes):
        rows += size
        if rows >= most_rows or index == len(sizes) - 1:
            yield Piece(file, rows, tuple(range(first, index + 1)))
            first, rows = index + 1, 0
