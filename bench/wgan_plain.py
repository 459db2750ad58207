"""The peer in bench/wgan.py: the same WGAN-GP as one would write it for one network, with modules and autograd."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from fleetrisk.balance.wgan.layers import SQUARES_DECAY
from fleetrisk.balance.wgan.recipe import Job, Recipe
from fleetrisk.balance.wgan.stack import AVERAGE_DECAY, CRITIC_GAIN, CRITIC_SLOPE, MARGIN


def network(sizes: tuple[int, ...], slope: float) -> nn.Sequential:
    layers = [part for shape in pairwise(sizes) for part in (nn.Linear(*shape), nn.LeakyReLU(slope, inplace=True))]
    return nn.Sequential(*layers[:-1])


def train_plain(job: Job, recipe: Recipe, device: torch.device, penalty_rows: int) -> np.ndarray:
    """The averaged generator's weights, laid out as ours. It never waits for the device, and checks no quality."""
    torch.manual_seed(job.seed)
    rows, size = torch.from_numpy(job.rows).to(device), recipe.batch_size
    low, high = rows.amin(dim=0) - MARGIN, rows.amax(dim=0) + MARGIN
    span = high - low
    generator = network((recipe.noise, *recipe.generator, rows.shape[1]), 0).to(device)
    critic = network((rows.shape[1], *recipe.critic, 1), CRITIC_SLOPE).to(device)
    with torch.no_grad():
        generator[-1].bias.copy_((-low / high).log())
        for layer in critic[:-1:2]:
            layer.weight.mul_(CRITIC_GAIN)
    average = deepcopy(generator).requires_grad_(False)
    own, critics, averaged = (list(module.parameters()) for module in (generator, critic, average))
    generator_adam, critic_adam = (
        torch.optim.Adam(parameters, job.learning_rate, (0.0, SQUARES_DECAY), fused=True)
        for parameters in (own, critics)
    )

    def fakes() -> torch.Tensor:
        return torch.addcmul(low, generator(torch.randn(size, recipe.noise, device=device)).sigmoid(), span)

    for step in range(1, recipe.max_steps + 1):
        for _ in range(recipe.critic_steps):
            with torch.no_grad():
                real, fake = rows[torch.randint(len(rows), (size,), device=device)], fakes()
                blend = torch.lerp(real[:penalty_rows], fake[:penalty_rows], torch.rand(penalty_rows, 1, device=device))
            scores = critic(torch.cat([real, fake]))
            [slopes] = torch.autograd.grad(critic(blend.requires_grad_()).sum(), blend, create_graph=True)
            penalty = (slopes.norm(dim=1) - 1).relu().square().mean()
            critic_adam.zero_grad()
            (scores[size:].mean() - scores[:size].mean() + job.penalty * penalty).backward(inputs=critics)
            critic_adam.step()
        generator_adam.zero_grad()
        (-critic(fakes()).mean()).backward(inputs=own)
        generator_adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(averaged, own, max(1 - AVERAGE_DECAY, 5 / (4 + step)))
    return torch.cat([parameter.t().flatten() for parameter in averaged]).cpu().numpy()
