"""A WGAN-GP step for many networks at once. Gradients are written out, and nothing here waits for the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fleetrisk.balance.wgan.layers import Layers, Learning, through_activation
from fleetrisk.balance.wgan.recipe import Job, Recipe

CRITIC_SLOPE = 0.2
CRITIC_GAIN = 6**0.5
"""He's initial scale, from which a critic separates modes sooner."""
MARGIN = 0.5
"""Standard deviations by which the sigmoid's range exceeds a column's, so that it reaches the ends unsaturated."""
AVERAGE_DECAY = 0.98


def ends(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The z-scores that a sigmoid's 0 and 1 stand for."""
    return rows.min(axis=0, keepdims=True) - MARGIN, rows.max(axis=0, keepdims=True) + MARGIN


def padded(parts: Sequence[np.ndarray], width: int, device: torch.device) -> Tensor:
    """The parts' rows in one tensor, with columns of 0 up to `width`."""
    whole = np.concatenate([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
    return torch.from_numpy(np.ascontiguousarray(whole, np.float32)).to(device)


class Stack:
    """Tensors are (network, row, column). A generator's sigmoid spans each column's range, and critics see z-scores."""

    def __init__(self, jobs: Sequence[Job], recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.width = recipe, max(job.rows.shape[1] for job in jobs)
        self.generator = Learning.zeros((recipe.noise, *recipe.generator, self.width), len(jobs), device)
        self.critic = Learning.zeros((self.width, *recipe.critic, 1), len(jobs), device)
        lows, highs = zip(*(ends(job.rows) for job in jobs), strict=True)
        self.low = padded(lows, self.width, device).unsqueeze(1)
        self.span = padded(highs, self.width, device).unsqueeze(1) - self.low
        for network, job in enumerate(jobs):
            random, width = torch.Generator().manual_seed(job.seed), job.rows.shape[1]
            self.generator.initialise(network, (recipe.noise, *recipe.generator, width), random)
            self.critic.initialise(network, (width, *recipe.critic, 1), random, CRITIC_GAIN)
        # Each generator starts at its columns' means.
        logits = [np.log(-low / high) for low, high in zip(lows, highs, strict=True)]
        self.generator.biases[-1].copy_(padded(logits, self.width, device).unsqueeze(1))
        self.average = Layers(self.generator.sizes, self.generator.flat.clone())
        """The generator's recent weights averaged, which circle the optimum less than the latest do."""
        self.rates = self.low.new_tensor([[job.learning_rate] for job in jobs])
        self.penalties = self.low.new_tensor([[[job.penalty]] for job in jobs])
        size = recipe.batch_size
        signs = [-1 / size] * size + [1 / size] * size + [1] * recipe.penalty_rows
        self._signs = self.low.new_tensor(signs).view(1, -1, 1)

    def keep(self, networks: Tensor) -> None:
        self.generator, self.critic = self.generator.only(networks), self.critic.only(networks)
        self.average = Layers(self.average.sizes, self.average.flat[networks])
        self.low, self.span = self.low[networks], self.span[networks]
        self.rates, self.penalties = self.rates[networks], self.penalties[networks]

    def step(self, real: Tensor, noise: Tensor, blend: Tensor) -> Tensor:
        """`real` and `blend` hold a batch for each critic update, and `noise` one more, for the generator's.

        Gives each network's critic loss, generator loss and Wasserstein estimate at the last critic update.
        """
        size = self.recipe.batch_size
        # The generator stands still while the critic learns, so one pass makes every batch.
        seen = self.generator.hidden(noise, 0)
        unit = self.generator.output(seen[-1]).sigmoid_()
        *fakes, last = torch.addcmul(self.low, unit, self.span).split(size, dim=1)
        for batch in zip(real.split(size, dim=1), fakes, blend.split(self.recipe.penalty_rows, dim=1), strict=True):
            features, excess = self.critic_gradient(*batch)
            self.critic.descend(self.rates)
        scores = self.critic.output(features[:, : 2 * size]).view(-1, 2, size).mean(dim=2)
        self.generator_gradient([layer[:, -size:] for layer in seen], unit[:, -size:], last)
        self.generator.descend(self.rates)
        self.average.flat.lerp_(self.generator.flat, max(1 - AVERAGE_DECAY, 5 / (4 + self.generator.updates)))
        wasserstein = scores[:, 0] - scores[:, 1]
        penalty = (self.penalties * excess.square()).mean(dim=(1, 2))
        return torch.stack([penalty - wasserstein, -scores[:, 1], wasserstein], dim=1)

    def critic_gradient(self, real: Tensor, fake: Tensor, blend: Tensor) -> tuple[Tensor, Tensor]:
        """Of mean D(fake) - mean D(real) + penalty * mean max(|dD/dx| - 1, 0)^2, at blends x of the two.

        The critic is piecewise linear. So the penalty's gradient is that of D's derivative in a fixed direction, and
        once a blend's activations are replaced by their derivatives in that direction, one product a layer serves all
        three terms. Gives the last hidden layer and each blend's excess slope.
        """
        critic, size, few = self.critic, self.recipe.batch_size, self.recipe.penalty_rows
        seen = critic.hidden(
            torch.cat([real, fake, torch.lerp(real[:, :few], fake[:, :few], blend)], dim=1), CRITIC_SLOPE
        )
        deltas = critic.backward(seen, self._signs.expand(len(real), -1, -1), CRITIC_SLOPE)
        blends = [layer[:, 2 * size :] for layer in seen]
        slopes = torch.bmm(deltas[0][:, 2 * size :], critic.weights[0].mT)
        norms = torch.linalg.vector_norm(slopes, dim=2, keepdim=True).clamp_(min=1)
        excess = norms - 1
        torch.mul(slopes, (excess / norms).mul_(self.penalties).mul_(2 / few), out=blends[0])
        for weight, before, after in zip(critic.weights, blends, blends[1:], strict=False):
            through_activation(torch.bmm(before, weight), after, CRITIC_SLOPE, out=after)
        critic.set_gradient(seen, deltas, biased=slice(2 * size))
        critic.gradient.biases[-1].zero_()  # it cancels, and Adam would magnify what rounding leaves
        return seen[-1], excess

    def generator_gradient(self, seen: Sequence[Tensor], unit: Tensor, fake: Tensor) -> None:
        """Of -mean D(fake), where `unit` is the sigmoid's output and `seen` what led to it."""
        critic, signs = self.critic, self._signs[:, : self.recipe.batch_size].expand(len(fake), -1, -1)
        deltas = critic.backward(critic.hidden(fake, CRITIC_SLOPE), signs, CRITIC_SLOPE)
        by_logit = torch.bmm(deltas[0], critic.weights[0].mT).mul_(self.span).mul_(unit).mul_(1 - unit)
        self.generator.set_gradient(seen, self.generator.backward(seen, by_logit, 0))
