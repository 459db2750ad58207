"""`parallel.Map` as Ray tasks. Only `session` may import this, once it has set Ray's environment."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import ray

from fleetrisk.errors import FleetriskError
from fleetrisk.parallel import WithGpu, on_one_thread


@ray.remote(num_cpus=1, max_calls=0)  # by default a task with a GPU gets a new process each time
def _run(function: Callable[..., Any], job: Any, *shared: Any) -> Any:
    return on_one_thread(function, job, *shared)


class RayMap:
    """A value that was shared before, or that a task returned, is not stored again: so it must not be changed."""

    def __init__(self) -> None:
        self._stored: dict[int, ray.ObjectRef] = {}

    def __call__[Job, Result](
        self, function: Callable[..., Result], jobs: Sequence[Job], /, *shared: Any
    ) -> Iterator[Result]:
        references = [self._stored.get(id(value)) or self._remember(value, ray.put(value)) for value in shared]
        on_gpu = isinstance(function, WithGpu) and ray.cluster_resources().get("GPU", 0) >= function.share
        task = _run.options(num_gpus=function.share) if isinstance(function, WithGpu) and on_gpu else _run
        pending = deque(task.remote(function, job, *references) for job in jobs)
        # Unlike a generator, `map` goes on to the next task after one has raised.
        return map(self._fetch, (pending.popleft() for _ in jobs))

    def _fetch(self, reference: ray.ObjectRef) -> Any:
        try:
            result = ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise FleetriskError(f"Ray could not finish a task: {error}") from error
        self._remember(result, reference)
        return result

    def _remember(self, value: Any, reference: ray.ObjectRef) -> ray.ObjectRef:
        with suppress(TypeError):  # numbers, lists and tuples take no weak reference, and are sent each time
            weakref.finalize(value, self._stored.pop, id(value), None)
            self._stored[id(value)] = reference
        return reference
