"""The `map`-like argument through which engine-free code is spread over a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from threadpoolctl import threadpool_limits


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


def on_one_thread[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """How every map runs a job: several threads would wait on each other at each small product."""
    with threadpool_limits(1):
        return function(*arguments)


def serial_map[Job, Result](function: Callable[..., Result], jobs: Sequence[Job], /, *shared: Any) -> Iterator[Result]:
    return (on_one_thread(function, job, *shared) for job in jobs)
