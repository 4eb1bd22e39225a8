"""A multilayer perceptron whose parameters lie in one flat tensor, and whose first and last layers can grow.

On networks this small, autograd's bookkeeping and a loop over parameter tensors cost several times the arithmetic.
So the backward pass is written out, and the tests check it against autograd.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from lifelong.agents.parts.layout import Singles
from lifelong.core.compiled import kernel
from lifelong.percepts import Ints


class MLP:
    """ReLU layers and a linear output. It starts as zeros, and also holds anything else of that shape: a gradient."""

    def __init__(self, sizes: Sequence[int], flat: Tensor | None = None) -> None:
        """It may be given the tensor to lie in."""
        self.sizes = tuple(sizes)
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        counts = [rows * columns for rows, columns in shapes]
        self.flat = torch.zeros(self.count(sizes), dtype=torch.float32, device="cpu") if flat is None else flat
        blocks = [block.view(shape) for block, shape in zip(self.flat.split(counts), shapes, strict=True)]
        self.layers = [(block[:-1], block[-1]) for block in blocks]
        """Each layer's (inputs, outputs) weights and its bias, as views of `flat`."""
        self._transposed = [weight.T for weight, _ in self.layers]
        self._array, self._sizes = self.flat.numpy(), np.array(sizes, np.int64)

    @staticmethod
    def count(sizes: Sequence[int]) -> int:
        """Of the parameters."""
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))

    def randomise(self, rng: np.random.Generator) -> None:
        """Uniform within ±1/√inputs, as torch.nn.Linear starts."""
        for weight, bias in self.layers:
            bound = max(len(weight), 1) ** -0.5
            for tensor in weight, bias:
                tensor.copy_(torch.from_numpy(rng.uniform(-bound, bound, tensor.shape)))

    def take_over(self, smaller: MLP) -> None:
        """Copy in a network with no more inputs and outputs, leaving the other weights as they are."""
        for (weight, bias), (old_weight, old_bias) in zip(self.layers, smaller.layers, strict=True):
            weight[: len(old_weight), : len(old_bias)] = old_weight
            bias[: len(old_bias)] = old_bias

    def predict(self, inputs: Singles) -> Singles:
        """(outputs,) for one row. Inputs past the network's own are ignored."""
        return _predict(inputs, self._array, self._sizes)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        """Every layer's (rows, size) activations, from the inputs to the outputs."""
        activations = [inputs]
        for weight, bias in self.layers:
            if len(activations) > 1:
                activations[-1].relu_()
            activations.append(torch.addmm(bias, activations[-1], weight))
        return activations

    def backward(self, activations: list[Tensor], slope: Tensor, gradient: MLP) -> Tensor:
        """Write into `gradient` that of a loss whose derivative by the outputs is `slope`.

        Gives the derivative by the first layer's outputs, as `add_squared_gradients` does.
        """
        for layer, delta in self._deltas(activations, slope):
            weight, bias = gradient.layers[layer]
            torch.mm(activations[layer].T, delta, out=weight)
            torch.sum(delta, 0, out=bias)
        return delta

    def add_squared_gradients(self, activations: list[Tensor], slope: Tensor, total: MLP) -> Tensor:
        """Add to `total` the mean over rows of each row's own gradient, squared."""
        for layer, delta in self._deltas(activations, slope):
            weight, bias = total.layers[layer]
            weight += activations[layer].square().T @ delta.square() / len(delta)
            bias += delta.square().mean(0)
        return delta

    def _deltas(self, activations: list[Tensor], delta: Tensor) -> Iterator[tuple[int, Tensor]]:
        for layer in reversed(range(len(self.layers))):
            yield layer, delta
            if layer:
                delta = torch.mm(delta, self._transposed[layer]).mul_(activations[layer].sign())


@kernel
def _predict(inputs: Singles, flat: Singles, sizes: Ints) -> Singles:
    start = 0
    for layer in range(len(sizes) - 1):
        rows, columns = sizes[layer], sizes[layer + 1]
        block = flat[start : start + (rows + 1) * columns].reshape(rows + 1, columns)
        outputs = block[rows].copy()
        for row in range(rows):
            value = inputs[row]
            if value > 0 or (layer == 0 and value != 0):
                for column in range(columns):
                    outputs[column] += value * block[row, column]
        inputs, start = outputs, start + block.size
    return inputs
