"""The usual network for small images (Young and Tian, 2019): sixteen 3 × 3 filters before the dense layers."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from lifelong.agents.dqn.network import MLP
from lifelong.agents.parts.layout import Picture, Singles

FILTERS, SIDE = 16, 3


class ConvNet:
    """Does all that an `MLP` of these `sizes` does. The inputs that are not the picture's join after the filters."""

    def __init__(self, sizes: Sequence[int], picture: Picture) -> None:
        windows = sliding_window_view(picture.slots, (SIDE, SIDE), (1, 2)).transpose(1, 2, 0, 3, 4)
        self._places, taps = windows.shape[0] * windows.shape[1], SIDE * SIDE * len(picture.slots)
        self._windows = torch.from_numpy(windows.reshape(-1).copy())
        self._others = torch.from_numpy(np.setdiff1d(np.arange(sizes[0]), picture.taken))
        dense = (self._places * FILTERS + len(self._others), *sizes[1:])
        self.sizes, self.flat = (
            tuple(sizes),
            torch.zeros(MLP.count(dense) + MLP.count((taps, FILTERS)), device="cpu", dtype=torch.float32),
        )
        self._dense = MLP(dense, self.flat[: MLP.count(dense)])
        self._filters = MLP((taps, FILTERS), self.flat[MLP.count(dense) :])

    def randomise(self, rng: np.random.Generator) -> None:
        self._dense.randomise(rng)
        self._filters.randomise(rng)

    def take_over(self, smaller: ConvNet) -> None:
        self._dense.take_over(smaller._dense)
        self._filters.take_over(smaller._filters)

    def predict(self, inputs: Singles) -> Singles:
        return self._dense.predict(self._features(torch.from_numpy(inputs[None]))[1][0].numpy())

    def _features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The (rows × places, taps) windows, and the inputs of the dense layers."""
        windows = inputs.index_select(1, self._windows).view(len(inputs) * self._places, -1)
        maps = self._filters.forward(windows)[-1].relu_().view(len(inputs), -1)
        return windows, torch.cat([maps, inputs.index_select(1, self._others)], 1)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        windows, features = self._features(inputs)
        return [windows, *self._dense.forward(features)]

    def backward(self, activations: list[Tensor], slope: Tensor, gradient: ConvNet) -> None:
        first = self._dense.backward(activations[1:], slope, gradient._dense)
        self._filters.backward(activations[:1], self._by_map(activations, first).view(-1, FILTERS), gradient._filters)

    def add_squared_gradients(self, activations: list[Tensor], slope: Tensor, total: ConvNet) -> None:
        """A filter's gradient is summed over the places before it is squared."""
        deltas = self._by_map(activations, self._dense.add_squared_gradients(activations[1:], slope, total._dense))
        weight, bias = total._filters.layers[0]
        weight += torch.bmm(activations[0].view(len(slope), self._places, -1).mT, deltas).square().mean(0)
        bias += deltas.sum(1).square().mean(0)

    def _by_map(self, activations: list[Tensor], first: Tensor) -> Tensor:
        """(rows, places, filters) the derivative, given that by the `first` dense layer's outputs."""
        count = self._places * FILTERS
        deltas = torch.mm(first, self._dense.layers[0][0][:count].T).mul_(activations[1][:, :count].sign())
        return deltas.view(len(first), self._places, FILTERS)
