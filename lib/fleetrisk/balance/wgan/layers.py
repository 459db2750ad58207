"""Fully connected networks of one shape, held so that a layer of them all is one batched product."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

SQUARES_DECAY = 0.9
_EPSILON = 1e-8


class Layers:
    """`flat` has a row for each network. `weights` (network, in, out) and `biases` (network, 1, out) are its views."""

    def __init__(self, sizes: Sequence[int], flat: Tensor) -> None:
        self.sizes, self.flat = tuple(sizes), flat
        parts = flat.split([size for fan_in, out in pairwise(sizes) for size in (fan_in * out, out)], dim=1)
        self.weights = [part.unflatten(1, shape) for part, shape in zip(parts[::2], pairwise(sizes), strict=True)]
        self.biases = [part.unsqueeze(1) for part in parts[1::2]]

    @classmethod
    def zeros(cls, sizes: Sequence[int], networks: int, device: torch.device) -> Self:
        size = sum((fan_in + 1) * out for fan_in, out in pairwise(sizes))
        return cls(sizes, torch.zeros(networks, size, dtype=torch.float32, device=device))

    def initialise(self, network: int, sizes: Sequence[int], random: torch.Generator, gain: float = 1) -> None:
        """As `torch.nn.Linear` does, with the hidden layers' weights times `gain`.

        Where the network's own `sizes` are smaller than the stack's, the rest stays 0.
        """
        for weight, bias, (fan_in, out) in zip(self.weights, self.biases, pairwise(sizes), strict=True):
            drawn = torch.empty(fan_in + 1, out).uniform_(-(fan_in**-0.5), fan_in**-0.5, generator=random)
            weight[network, :fan_in, :out], bias[network, :, :out] = drawn[:-1], drawn[-1:]
        for weight in self.weights[:-1]:
            weight[network].mul_(gain)

    def unpadded(self, network: int, outputs: int) -> Tensor:
        parts = [part[network] for pair in zip(self.weights, self.biases, strict=True) for part in pair]
        return torch.cat([part.flatten() for part in (*parts[:-2], parts[-2][:, :outputs], parts[-1][:, :outputs])])

    def hidden(self, inputs: Tensor, slope: float) -> list[Tensor]:
        """What each layer takes in: `inputs`, and then each hidden layer's leaky ReLU."""
        seen = [inputs]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            seen.append(torch.nn.functional.leaky_relu_(torch.bmm(seen[-1], weight).add_(bias), slope))
        return seen

    def output(self, last_hidden: Tensor) -> Tensor:
        return torch.bmm(last_hidden, self.weights[-1]).add_(self.biases[-1])

    def backward(self, seen: Sequence[Tensor], by_output: Tensor, slope: float) -> list[Tensor]:
        """A sum's gradient by each layer's output before its activation, given that by the last layer's."""
        deltas = [by_output]
        for weight, activation in zip(self.weights[:0:-1], seen[:0:-1], strict=True):
            back = deltas[0] * weight.mT if weight.shape[2] == 1 else torch.bmm(deltas[0], weight.mT)
            deltas.insert(0, through_activation(back, activation, slope, out=back))
        return deltas


def through_activation(values: Tensor, activation: Tensor, slope: float, out: Tensor) -> Tensor:
    """`values` times the leaky ReLU's derivative, in one pass."""
    return torch.ops.aten.leaky_relu_backward.grad_input(values, activation, slope, False, grad_input=out)


class Learning(Layers):
    """Layers with WGAN-GP's Adam, which has no momentum. Unlike torch's, it takes a rate for each network."""

    def __init__(self, sizes: Sequence[int], flat: Tensor) -> None:
        super().__init__(sizes, flat)
        self.gradient = Layers(sizes, torch.zeros_like(flat))
        self.squares, self.updates = torch.zeros_like(flat), 0
        # Added at each update, it also keeps an idle weight's squares from decaying into slow subnormal numbers.
        self._floor = flat.new_full((1, 1), _EPSILON**2)
        self._scratch = torch.empty_like(flat)

    def set_gradient(self, seen: Sequence[Tensor], deltas: Sequence[Tensor], biased: slice = slice(None)) -> None:
        """Only the `biased` rows count towards the biases."""
        for weight, bias, inputs, delta in zip(self.gradient.weights, self.gradient.biases, seen, deltas, strict=True):
            torch.bmm(inputs.mT, delta, out=weight)
            torch.sum(delta[:, biased], dim=1, keepdim=True, out=bias)

    def descend(self, rates: Tensor) -> None:
        self.updates += 1
        gradient = self.gradient.flat
        torch.add(self._floor, self.squares, alpha=SQUARES_DECAY, out=self.squares)
        self.squares.addcmul_(gradient, gradient, value=1 - SQUARES_DECAY)
        direction = torch.rsqrt(self.squares, out=self._scratch).mul_(gradient)
        self.flat.addcmul_(direction, rates, value=-((1 - SQUARES_DECAY**self.updates) ** 0.5))

    def only(self, networks: Tensor) -> Self:
        kept = type(self)(self.sizes, self.flat[networks])
        kept.squares, kept.updates = self.squares[networks], self.updates
        return kept
