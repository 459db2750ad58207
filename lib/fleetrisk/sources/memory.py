"""Thousands of small files are mostly alike, so what was worked out for one serves the next."""

from collections.abc import Callable


class Last[T]:
    """The last result, for keys that cannot be hashed. Tuples compare identical items at no cost."""

    def __init__(self) -> None:
        self._held: tuple[tuple[object, ...], T] | None = None

    def get(self, key: tuple[object, ...], work_out: Callable[[], T]) -> T:
        if (held := self._held) is None or held[0] != key:
            held = self._held = key, work_out()
        return held[1]
