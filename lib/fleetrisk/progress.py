"""How long steps announce themselves. Silent unless a display, such as the command line's, is installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Update = Callable[[int, int], None]
"""Takes the units done and the units in all."""

Display = Callable[[str], AbstractContextManager[Update]]

_displays: list[Display] = [lambda _title: nullcontext(lambda _done, _total: None)]


def step(title: str) -> AbstractContextManager[Update]:
    return _displays[-1](title)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    _displays.append(display)
    try:
        yield
    finally:
        _displays.pop()
