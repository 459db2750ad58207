"""numba's compiler, with a cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """numba notices changes only to a function's own file, so the cache's name covers its whole folder."""

    def compile_lazily(function: Function) -> Function:
        function.__qualname__ += f"_{_source_hash(Path(function.__code__.co_filename).parent)}"
        return njit(cache=True, nogil=True, **options)(function)

    return compile_lazily


@cache
def _source_hash(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]
