"""Thousands of small files are mostly alike, so what was worked out for one serves the next."""

from collections.abc import Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Last(Generic[_T]):
    """The last result, for keys that cannot be hashed. Tuples compare identical items at no cost."""

    def __init__(self) -> None:
        self._held: tuple[tuple[object, ...], _T] | None = None

    def get(self, key: tuple[object, ...], work_out: Callable[[], _T]) -> _T:
        if (held := self._held) is None or held[0] != key:
            held = self._held = key, work_out()
        return held[1]
