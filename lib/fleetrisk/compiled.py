"""numba's compiler, with a cache that cannot go stale."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import __version__ as numba_version
from numba import config, njit
from numba.extending import register_jitable


def compiled[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """numba notices changes only to a function's own file, so the cache's name covers its whole subpackage."""

    def compile_lazily(function: Function) -> Function:
        function.__qualname__ += f"_{_source_hash(function.__module__.split('.')[1])}"
        decorate = njit(cache=True, nogil=True, **options)
        try:
            return decorate(function)
        except RuntimeError:  # neither the install nor the home folder is writable, as in most containers
            config.CACHE_DIR = _private_folder()  # type: ignore[attr-defined]
            return decorate(function)

    return compile_lazily


def inner[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """For what only kernels call. It is cached as a part of them, and compiles sooner with no way in from Python."""
    return register_jitable(no_cfunc_wrapper=True, **options)


def _private_folder() -> str:
    """The same for each process of this user, unless another could have written to it: a cache holds code."""
    folder = Path(tempfile.gettempdir(), f"fleetrisk-kernels-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    is_private = found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
    return str(folder) if is_private else tempfile.mkdtemp()


@cache
def _source_hash(subpackage: str) -> str:
    """With numba's version: it reuses old file names, and a kill could leave its new index naming old code."""
    sources = Path(__file__), *sorted(Path(__file__).with_name(subpackage).rglob("*.py"))
    return hashlib.sha256(numba_version.encode() + b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
