"""Sends WGANs to the cluster in stacks, and keeps each finished stack in the journal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fleetrisk import progress
from fleetrisk.balance.wgan.recipe import Job, Recipe, Trained
from fleetrisk.evaluate.journal import Entry, digest
from fleetrisk.evaluate.tasks import Runner
from fleetrisk.parallel import WithGpu

STACK = {"cpu": 4, "cuda": 32}
"""A core gains nothing from more networks at once."""


def split(networks: int, size: int) -> list[np.ndarray]:
    """Each stack's places. Their number is even, for two workers' sake, and never depends on how many there are."""
    return np.array_split(np.arange(networks), min(networks, 2 * -(-networks // (2 * size))))


def _device_type(name: str) -> str:
    from fleetrisk.balance.wgan.training import find_device

    return find_device(name).type


def _train(jobs: list[Job], recipe: Recipe, device: str) -> Entry:
    from fleetrisk.balance.wgan.training import find_device, train

    trained = train(jobs, recipe, find_device(device))
    return {f"{name}_{at}": value for at, network in enumerate(trained) for name, value in vars(network).items()}


@dataclass(frozen=True)
class Trainer:
    run: Runner
    gpu_share: float
    stack: int | None

    def _placed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return WithGpu(function, self.gpu_share) if self.gpu_share else function

    @property
    def _device(self) -> str:
        return "auto" if self.gpu_share else "cpu"

    @cached_property
    def _size(self) -> int:
        """A task is asked for its device, since the driver may lack the GPUs that the workers have."""
        return self.stack or STACK[next(self.run.spread(self._placed(_device_type), [self._device]))]

    def __call__(self, title: str, jobs: Sequence[Job], recipe: Recipe) -> list[Trained]:
        if not jobs:
            return []
        with progress.step(title) as update:
            stacks = [[jobs[at] for at in places] for places in split(len(jobs), self._size)]
            keys = [digest(recipe, *(part for job in stack for part in vars(job).values())) for stack in stacks]
            kept = [self.run.journal.get(key) for key in keys]
            lacking = [stack for stack, entry in zip(stacks, kept, strict=True) if entry is None]
            results = self.run.spread(self._placed(_train), lacking, recipe, self._device)
            trained: list[Trained] = []
            for stack, key, entry in zip(stacks, keys, kept, strict=True):
                if entry is None:
                    entry = next(results)
                    self.run.journal.put(key, entry)
                trained += [
                    Trained(*(entry[f"{n}_{at}"] for n in ("weights", "history", "best"))) for at in range(len(stack))
                ]
                update(len(trained), len(jobs))
        return trained
