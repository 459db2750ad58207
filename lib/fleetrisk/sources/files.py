"""Finding a source's files, and dealing them out as work of even size."""

import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.formats import file_errors, row_groups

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
    """The path from the config's folder, which survives moving the whole project."""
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


def find_paths(folder: Path, pattern: str) -> list[Path]:
    """The files that a path, folder or glob names, less the markers and lock files that tools leave beside them."""
    target = folder / Path(pattern).expanduser()
    if target.is_file():
        return [target]
    root, pattern = (target, "**") if target.is_dir() else (folder, str(Path(pattern).expanduser()))
    literal = set(Path(pattern).parts)
    matches = (Path(match) for match in glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    paths = sorted(
        root / match
        for match in matches
        if (root / match).is_file() and not any(step.startswith(("_", "~$")) for step in set(match.parts) - literal)
    )
    for parent in {parent for folder in {path.parent for path in paths} for parent in (folder, *folder.parents)}:
        if (parent / "_delta_log").is_dir():
            raise InputError(f"{parent} is a Delta table, whose files include deleted rows: export it as Parquet")
    return paths


def find_files(folder: Path, source: str, parts: Sequence[Part], may_be_empty: bool = False) -> list[SourceFile]:
    files: dict[str, SourceFile] = {}
    for index, part in enumerate(parts):
        paths = find_paths(folder, part.path)
        if not paths and not may_be_empty:
            raise InputError(f"sources.{source}.path: no file matches {folder / part.path}")
        for path in paths:
            name, status = os.path.relpath(path, folder), path.stat()
            if name in files:
                raise InputError(f"sources.{source}: two parts match {name}; narrow their paths")
            files[name] = SourceFile(source, part, index, path, name, status.st_size, status.st_mtime_ns)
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
