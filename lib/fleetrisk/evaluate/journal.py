"""Keeps each finished fit on disk, under a hash of all that it depends on, so that a killed study resumes."""

import json
import site
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import distributions
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from fleetrisk.config.places import make_folder, remove_folder

Entry = dict[str, Any]
"""Arrays, and values that JSON can hold."""
_PLAIN = "plain"


def digest(*parts: Any) -> str:
    hashed = sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hashed.update(repr((part.shape, part.dtype) if is_array else part).encode())
        hashed.update(part.tobytes("F") if is_array else b"")
    return hashed.hexdigest()


@dataclass
class Journal:
    folder: Path | None = None
    """Without one, nothing is kept."""
    resumed: int = 0
    """Fits that an earlier run left, each counted once."""
    _seen: set[str] = field(default_factory=set, repr=False)

    def get(self, key: str) -> Entry | None:
        if self.folder is None:
            return None
        try:
            with (self.folder / key).open("rb") as file, np.load(file, allow_pickle=False) as stored:
                entry = dict(stored)
        except OSError, ValueError, EOFError, BadZipFile:  # never written, or cut short by the kill
            return None
        self.resumed += key not in self._seen
        self._seen.add(key)
        return json.loads(entry.pop(_PLAIN).item()) | entry

    def put(self, key: str, entry: Entry) -> None:
        if self.folder is not None:
            self._seen.add(key)
            arrays: Entry = {name: value for name, value in entry.items() if isinstance(value, np.ndarray)}
            arrays[_PLAIN] = json.dumps({name: value for name, value in entry.items() if name not in arrays})
            np.savez(packed := BytesIO(), **arrays)  # a file on S3 cannot seek while it is written
            (self.folder / key).write_bytes(packed.getvalue())


_current: ContextVar[Journal | None] = ContextVar("journal", default=None)


def current() -> Journal:
    return _current.get() or Journal()


@contextmanager
def kept_in(folder: Path) -> Iterator[Journal]:
    """Experiments prepared inside the block keep their fits in `folder`, which is removed if the block ends well."""
    # Fits made by other releases of the libraries are not mixed with today's. Not all of sys.path counts, as Ray and
    # others add their vendored packages to it when they are imported.
    installed = distributions(path=[*site.getsitepackages(), site.getusersitepackages()])
    own = folder / digest(sorted({f"{package.name} {package.version}" for package in installed}))[:16]
    make_folder(own)
    journal = Journal(own)
    token = _current.set(journal)
    try:
        yield journal
    finally:
        _current.reset(token)
    remove_folder(folder)
