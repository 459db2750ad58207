"""numba's compiler, with a cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """numba notices changes only to a function's own file, so the cache's name covers its whole subpackage."""

    def compile_lazily(function: Function) -> Function:
        function.__qualname__ += f"_{_source_hash(function.__module__.split('.')[1])}"
        return njit(cache=True, nogil=True, **options)(function)

    return compile_lazily


@cache
def _source_hash(subpackage: str) -> str:
    sources = sorted(Path(__file__).with_name(subpackage).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
