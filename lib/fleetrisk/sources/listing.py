"""The files that a path, folder or glob names, less the markers and lock files that tools leave beside them."""

import glob
import re
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fleetrisk.config.places import locate, on_s3, s3_errors, s3_of
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources.delta import NeedsSpark, TableFile, is_delta_table, live_files

_HIDDEN = ("_", "~$", ".")


class Listed(NamedTuple):
    path: Path
    size: int
    modified_ns: int
    table: TableFile | None = None


def is_table(folder: Path, part: Part) -> bool:
    """Whether the part's rows are a table's, which go when the table drops them, and not a landing folder's."""
    if part.table or not on_s3(part.path):
        return bool(part.table) or is_delta_table(locate(folder, part.path))
    with s3_errors(target := locate(folder, part.path)):
        return is_delta_table(target)


def part_listing(folder: Path, part: Part) -> list[Listed]:
    if part.table:
        raise NeedsSpark(f"only Spark reads the catalogue's table {part.table}")
    if is_table(folder, part):
        return [Listed(*file) for file in live_files(locate(folder, part.path))]
    return listing(folder, part.path)


def listing(folder: Path, pattern: str) -> list[Listed]:
    found = _on_s3(folder, pattern) if on_s3(pattern) else _on_disk(folder, pattern)
    if [file.path for file in found] != [locate(folder, pattern)]:
        one_of_each_folder = {str(file.path).rpartition("/")[0]: file.path for file in found}
        for parent in {parent for path in one_of_each_folder.values() for parent in path.parents}:
            if is_delta_table(parent):
                raise InputError(f"{parent} is a Delta table, whose files include deleted rows: give that as `path`")
    return found


def no_match(folder: Path, source: str, pattern: str) -> InputError:
    return InputError(f"sources.{source}.path: no file matches {locate(folder, pattern)}")


def _on_disk(folder: Path, pattern: str) -> list[Listed]:
    if (target := locate(folder, pattern)).is_file():
        root, matches = target.parent, [target.name]
    else:
        root, pattern = (target, "**") if target.is_dir() else (folder, str(Path(pattern).expanduser()))
        found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        matches = sorted((match for match in found if not _is_hidden(match, pattern)), key=lambda one: one.split("/"))
    listed = []
    for path in (root / match for match in matches):
        with suppress(FileNotFoundError):  # a broken link, or a file that has just expired
            if stat.S_ISREG((status := path.stat()).st_mode):
                listed.append(Listed(path, status.st_size, status.st_mtime_ns))
    return listed


def _on_s3(folder: Path, pattern: str) -> list[Listed]:
    s3 = s3_of(target := locate(folder, pattern))
    with s3_errors(target):
        found = s3.glob(pattern, detail=True) if re.search(r"[*?[]", pattern) else s3.find(pattern, detail=True)
    # S3 stamps whole seconds, so the fraction is made to tell two contents apart.
    return [
        Listed(
            locate(folder, f"s3://{key}"),
            status["size"],
            int(status["LastModified"].timestamp()) * 10**9 + zlib.crc32(status["ETag"].encode()) % 10**9,
        )
        for key, status in sorted(found.items())
        if status["type"] == "file" and not key.endswith("/") and not _is_hidden(key, pattern)
    ]


def _is_hidden(match: str, pattern: str) -> bool:
    return any(step.startswith(_HIDDEN) and step not in pattern.split("/") for step in match.split("/"))
