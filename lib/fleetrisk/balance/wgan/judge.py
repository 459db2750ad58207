"""Rates each generator of a stack as it trains, on the device, and always with the same noise and real rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fleetrisk.balance.wgan.layers import Layers
from fleetrisk.balance.wgan.recipe import Job
from fleetrisk.balance.wgan.stack import padded

ROWS = 1024
DIRECTIONS = 64
_NEIGHBOUR_ROWS = 256


class Judge:
    def __init__(self, jobs: Sequence[Job], noise: int, width: int, device: torch.device) -> None:
        reals, noises, directions, spacings = [], [], [], []
        for job in jobs:
            rng = np.random.default_rng(job.seed)
            chosen = job.rows[rng.permutation(len(job.rows))[:ROWS]]
            reals.append(chosen[np.arange(ROWS) % len(chosen)])
            noises.append(rng.standard_normal((ROWS, noise), np.float32))
            drawn = rng.standard_normal((DIRECTIONS, chosen.shape[1]))
            directions.append(drawn / np.linalg.norm(drawn, axis=1, keepdims=True))
            gaps = torch.cdist(torch.from_numpy(chosen[:_NEIGHBOUR_ROWS]).double(), torch.from_numpy(chosen).double())
            spacings.append(float(gaps.fill_diagonal_(torch.inf).amin(dim=1).mean()))
        self.real = padded(reals, width, device).view(len(jobs), ROWS, width)
        self.noise = padded(noises, noise, device).view(len(jobs), ROWS, noise)
        self.directions = padded(directions, width, device).view(len(jobs), DIRECTIONS, width)
        self.spacing = self.real.new_tensor(spacings)
        self.margins = _sorted(self.real.mT.contiguous())
        self.slices = _sorted(torch.bmm(self.directions, self.real.mT))

    def keep(self, networks: Tensor) -> None:
        vars(self).update({name: tensor[networks] for name, tensor in vars(self).items()})

    def rate(self, generator: Layers) -> Tensor:
        """Each network's sliced Wasserstein distance to its real rows, and its nearest-row ratio.

        As in the rows that users get, each column's values are replaced by the real ones of the same rank.
        """
        order = _order(generator.output(generator.hidden(self.noise, 0)[-1]).mT.contiguous())
        fake = torch.empty_like(self.margins).scatter_(2, order, self.margins)
        distance = (_sorted(torch.bmm(self.directions, fake)) - self.slices).abs().mean(dim=(1, 2))
        nearest = torch.cdist(fake.mT[:, :_NEIGHBOUR_ROWS], self.real).amin(dim=2).mean(dim=1)
        return torch.stack([distance, nearest / self.spacing], dim=1)


def _sorted(values: Tensor) -> Tensor:
    """On a CPU, NumPy sorts many times as fast as torch."""
    return torch.from_numpy(np.sort(values.numpy())) if values.is_cpu else values.sort().values


def _order(values: Tensor) -> Tensor:
    return torch.from_numpy(np.argsort(values.numpy())) if values.is_cpu else values.argsort()
