"""Trains a stack until each of its networks has stopped improving. The host reads the device only at checks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from fleetrisk.balance.wgan.judge import Judge
from fleetrisk.balance.wgan.layers import Layers
from fleetrisk.balance.wgan.recipe import CHECK_EVERY, Job, Recipe, Trained, badness
from fleetrisk.balance.wgan.stack import Stack, ends, padded
from fleetrisk.errors import InputError

LEAST_GAIN = 0.01
"""The share by which the badness must fall to count as an improvement."""
_STEPS_PER_DRAW = 5


def find_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError, TypeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device is {name!r}: use auto, cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {name!r}, but torch sees {torch.cuda.device_count()} GPUs: use auto or cpu")
    return device


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Threads meet after every small product, so on a busy machine several can be many times slower than one."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@dataclass
class _Run:
    job: Job
    first_row: int
    random: torch.Generator
    """Its own, so that it draws the same whichever networks share the stack."""
    history: list[list[float]] = field(default_factory=list)
    weights: Tensor = field(default_factory=torch.Tensor)
    best: int = 0
    least: float = np.inf
    mark: float = np.inf
    """The badness at the last improvement, which came at `marked_step`."""
    marked_step: int = 0

    def goes_on(self, check: list[float], generators: Layers, place: int, recipe: Recipe) -> bool:
        step, *_, distance, nearest_ratio = check
        self.history.append(check)
        if not np.isfinite(check[:-1]).all():
            if len(self.history) == 1:
                raise InputError(f"training diverged at once: lower learning_rate from {self.job.learning_rate:g}")
            return False
        copies, found = nearest_ratio < recipe.min_nearest_ratio, badness(distance, nearest_ratio)
        if len(self.history) == 1 or (found < self.least and not copies):
            self.best, self.least = len(self.history) - 1, found
            self.weights = generators.unpadded(place, self.job.rows.shape[1])
        if found < self.mark * (1 - LEAST_GAIN):
            self.mark, self.marked_step = found, int(step)
        return not copies and step - self.marked_step < recipe.patience


def train(jobs: Sequence[Job], recipe: Recipe, device: torch.device, threads: int = 1) -> list[Trained]:
    with _threads(threads), torch.inference_mode():
        return _train(jobs, recipe, device) if jobs else []


def _train(jobs: Sequence[Job], recipe: Recipe, device: torch.device) -> list[Trained]:
    stack = Stack(jobs, recipe, device)
    judge = Judge(jobs, recipe.noise, stack.width, device)
    table = padded([job.rows for job in jobs], stack.width, device)
    starts = np.cumsum([0, *(len(job.rows) for job in jobs)]).tolist()
    # The seed itself has drawn the first weights.
    runs = [_Run(job, starts[at], torch.Generator(device).manual_seed(job.seed + 1)) for at, job in enumerate(jobs)]
    active, done = runs, 0
    while active and done < recipe.max_steps:
        steps = min(CHECK_EVERY, recipe.max_steps - done)
        losses = torch.stack([stack.step(*batch) for batch in _batches(active, table, recipe, steps)]).mean(dim=0)
        done += steps
        checks = torch.cat([losses, judge.rate(stack.average)], dim=1).tolist()
        going = [at for at, run in enumerate(active) if run.goes_on([done, *checks[at]], stack.average, at, recipe)]
        if 0 < len(going) < len(active):
            places = torch.tensor(going, device=device)
            stack.keep(places)
            judge.keep(places)
        active = [active[at] for at in going]
    return [Trained(run.weights.cpu().numpy(), np.array(run.history), run.best) for run in runs]


def _batches(runs: Sequence[_Run], table: Tensor, recipe: Recipe, steps: int) -> Iterator[tuple[Tensor, ...]]:
    """What `Stack.step` takes. Several steps' worth are drawn at once, as each network's draws are calls of its own."""
    shape, rows = (len(runs), _STEPS_PER_DRAW), recipe.critic_steps * recipe.batch_size
    picks = table.new_empty(*shape, rows, dtype=torch.long)
    blends = table.new_empty(*shape, recipe.critic_steps * recipe.penalty_rows, 1)
    noise = table.new_empty(*shape, rows + recipe.batch_size, recipe.noise)
    for step in range(steps):
        if (at := step % _STEPS_PER_DRAW) == 0:
            for place, run in enumerate(runs):
                picks[place].random_(run.first_row, run.first_row + len(run.job.rows), generator=run.random)
                blends[place].uniform_(generator=run.random)
                noise[place].normal_(generator=run.random)
        yield torch.nn.functional.embedding(picks[:, at], table), noise[:, at], blends[:, at]


def draw(trained: Trained, recipe: Recipe, real: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The generator's raw rows, in the z-scores of the rows `real` that it learnt from."""
    generator = Layers((recipe.noise, *recipe.generator, real.shape[1]), torch.tensor(trained.weights).unsqueeze(0))
    random = torch.Generator().manual_seed(int(rng.integers(2**63)))
    noise = torch.randn(1, count, recipe.noise, generator=random, dtype=torch.float32)
    low, high = ends(real)
    with _threads(1):
        return low + (high - low) * generator.output(generator.hidden(noise, 0)[-1])[0].sigmoid().numpy()
