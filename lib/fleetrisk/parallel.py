"""The `map`-like argument through which engine-free code is spread over a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


class Map(Protocol):
    def __call__[Job, Result](
        self, function: Callable[..., Result], jobs: Sequence[Job], /, *shared: Any
    ) -> Iterator[Result]:
        """Yields `function(job, *shared)` in the order of `jobs`. Each `shared` value travels to workers once."""


@dataclass(frozen=True)
class WithGpu[Result]:
    """A function whose tasks each take this share of a GPU, where the cluster has any."""

    function: Callable[..., Result]
    share: float

    def __call__(self, *arguments: Any) -> Result:
        return self.function(*arguments)


def serial_map[Job, Result](function: Callable[..., Result], jobs: Sequence[Job], /, *shared: Any) -> Iterator[Result]:
    return (function(job, *shared) for job in jobs)
