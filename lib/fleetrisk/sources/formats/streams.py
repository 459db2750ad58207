"""The bytes of a file or of a zip's member, unpacked as they are read and only so far."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from fleetrisk.config.places import on_s3
from fleetrisk.errors import InputError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
MOST_EXPANSION = 500
"""Real feeds that repeat themselves expand up to about 100 times."""
_HARMLESS_BYTES = 32 << 20
_NO_TABLE = re.compile(
    r"(^|/)(__MACOSX|\.)|(readme|licen[cs]e|notes|metadata)[^/]*$|(/|\.(pdf|docx?|html?|md|xml|png|sas|sas7bcat))$",
    re.I,
)


@dataclass(frozen=True)
class Blob:
    path: Path
    member: str | None = None

    @property
    def suffix(self) -> str:
        """That of the content: `.csv` for `a.csv.gz`."""
        stem, dot, ending = (self.member or self.path.name).lower().rpartition(".")
        return PurePosixPath(stem).suffix if dot + ending in CODECS else dot + ending

    @property
    def codec(self) -> str | None:
        return CODECS.get("." + (self.member or self.path.name).lower().rpartition(".")[2])

    @property
    def is_plain(self) -> bool:
        return not self.member and not self.codec

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file, self._stored(file) as stored:
            if self.codec is None:
                yield stored
                return
            with pa.CompressedInputStream(pa.PythonFile(stored, "r"), self.codec) as unpacked:
                yield io.BufferedReader(_Bounded(unpacked, file.tell))

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        with self.open() as stream:
            yield stream if self.is_plain else io.BytesIO(stream.read())

    @contextmanager
    def _stored(self, file: IO[bytes]) -> Iterator[IO[bytes]]:
        if self.member is None:
            yield io.BufferedReader(file) if on_s3(self.path) else file  # type: ignore[type-var]  # for readline
            return
        with zipfile.ZipFile(file) as archive:
            if archive.getinfo(self.member).flag_bits & 1:
                raise InputError("it is locked by a password: unpack it")
            with archive.open(self.member) as stream:
                yield stream


class _Bounded(io.RawIOBase):
    def __init__(self, unpacked: pa.NativeFile, consumed: Callable[[], int]) -> None:
        self._unpacked, self._consumed, self._given = unpacked, consumed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._unpacked.readinto(buffer)
        self._given += count
        if self._given > _HARMLESS_BYTES:
            require_modest_expansion(self._consumed(), self._given)
        return count


def require_modest_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(_HARMLESS_BYTES, MOST_EXPANSION * packed):
        raise InputError(f"it expands over {MOST_EXPANSION} times, which is the limit: if it is sound, unpack it")


def members(path: Path) -> list[str]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        # Python unpacks no more of a member than its stated size.
        require_modest_expansion(path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        return sorted(name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name)


def without_papers(names: list[str]) -> list[str]:
    """Less the notes, licences and code books that downloads hold beside their tables."""
    return [name for name in names if not _NO_TABLE.search(name)] or names


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """For a file that is read whole, and so may be a zip of one."""
    inside: list[str | None] = [*without_papers(members(path))] if path.suffix.lower() == ".zip" else [None]
    if len(inside) != 1:
        raise InputError(f"the archive holds {len(inside)} files, not one: unpack it")
    with Blob(path, inside[0]).open() as stream:
        yield stream
