"""`parallel.Map` as Ray tasks. Only `session` may import this, once it has set Ray's environment."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from fleetrisk.errors import FleetriskError
from fleetrisk.parallel import Job, Result


@ray.remote(num_cpus=1)
def _run(function: Callable[..., Any], job: Any, *shared: Any) -> Any:
    with threadpool_limits(1):
        return function(job, *shared)


class RayMap:
    """A value that was shared before, or that a task returned, is not stored again: so it must not be changed."""

    def __init__(self) -> None:
        self._stored: dict[int, ray.ObjectRef] = {}

    def __call__(self, function: Callable[..., Result], jobs: Sequence[Job], /, *shared: Any) -> Iterator[Result]:
        references = [self._stored.get(id(value)) or self._remember(value, ray.put(value)) for value in shared]
        return self._gather(deque(_run.remote(function, job, *references) for job in jobs))

    def _gather(self, pending: deque[ray.ObjectRef]) -> Iterator[Any]:
        while pending:
            reference = pending.popleft()
            try:
                result = ray.get(reference)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except ray.exceptions.RayError as error:
                raise FleetriskError(f"Ray could not finish a task: {error}") from error
            self._remember(result, reference)
            yield result

    def _remember(self, value: Any, reference: ray.ObjectRef) -> ray.ObjectRef:
        with suppress(TypeError):  # numbers, lists and tuples take no weak reference, and are sent each time
            weakref.finalize(value, self._stored.pop, id(value), None)
            self._stored[id(value)] = reference
        return reference
