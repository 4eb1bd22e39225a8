"""Ensembles of densely connected networks (Huang et al., 2017): each layer reads the input and all earlier layers."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.networks.soap import Soap
from lifelong.agents.concept.numerics import Singles, nested, transposed
from lifelong.core.compiled import kernel
from lifelong.snapshot import Columns

_F = np.float32


@dataclass(frozen=True)
class NetworkConfig:
    width: int
    depth: int = 2
    members: int = 1
    rate: float = 6e-3
    decay: float = 0.05
    averaging: int = 20
    """Over so many steps the weights that predict are averaged (Polyak and Juditsky, 1992)."""


@kernel
def _activate(sums: Singles, features: Singles, start: int) -> None:
    """Like SiLU, with an algebraic sigmoid. The slope takes the sum's place."""
    for e in range(sums.shape[0]):
        for i in range(sums.shape[1]):
            row, out = sums[e, i], features[e, i, start:]
            for j in range(len(row)):
                x = row[j]
                root = _F(1) / np.sqrt(x * x + _F(3))
                gate = _F(0.5) + _F(0.5) * x * root
                out[j], row[j] = x * gate, gate + _F(1.5) * x * root * root * root


@kernel
def _chain(incoming: Singles, slopes: Singles, errors: Singles, start: int) -> None:
    for e in range(incoming.shape[0]):
        for i in range(incoming.shape[1]):
            row, slope, out = incoming[e, i], slopes[e, i], errors[e, i, start:]
            for j in range(len(row)):
                out[j] = row[j] * slope[j]


class Weights:
    """One block-triangular matrix for each member. Its rows are the inputs, a constant and the hidden units, and its
    columns the hidden units and the outputs."""

    def __init__(self, inputs: int, outputs: int, config: NetworkConfig) -> None:
        self.width, hidden = config.width, config.depth * config.width
        self.matrix = np.zeros((config.members, inputs + 1 + hidden, hidden + outputs), _F)
        self.rows = [inputs + 1 + layer * config.width for layer in range(config.depth + 1)]
        """How many features each layer reads."""
        self.columns = [slice(at, at + config.width) for at in range(0, hidden, config.width)] + [slice(hidden, None)]
        self.layers = [self.matrix[:, :rows, columns] for rows, columns in zip(self.rows, self.columns, strict=True)]
        self.outgoing: list[Singles] = []
        """The weights that leave the input and each hidden layer, transposed; to be emptied when they change."""

    def backward(self) -> list[Singles]:
        if not self.outgoing:
            blocks = zip([0, *self.rows], self.rows, self.columns, strict=False)
            self.outgoing = [transposed(self.matrix[:, top:end, columns.start :]) for top, end, columns in blocks]
        return self.outgoing


class DensePass:
    """Room for one batch: write `inputs` and go `forward`, then write the outputs' `errors` and go `backward`.

    Passes that go backward in turn may share the room for it with a `twin`.
    """

    def __init__(self, weights: Weights, rows: int, twin: DensePass | None = None) -> None:
        self.weights, (members, features, units), first = weights, weights.matrix.shape, weights.rows[0]
        self.features = np.ones((members, rows, features), _F)
        self.inputs = self.features[..., : first - 1]
        self.read = [self.features[..., :count] for count in weights.rows]
        *self._slopes, self.outputs = (np.zeros((members, rows, layer.shape[2]), _F) for layer in weights.layers)
        self._room: list[Singles] = (
            twin._room if twin else [np.zeros((members, rows, size), _F) for size in (units, weights.width, first)]
        )
        self.deltas, self._incoming, self._gradient = self._room
        self._later = [self.deltas[..., columns.start :] for columns in weights.columns]
        self.errors = self._later[-1]

    def forward(self) -> Singles:
        weights = self.weights
        for read, layer, sums, start in zip(self.read, weights.layers, self._slopes, weights.rows, strict=False):
            _activate(np.matmul(read, layer, sums), self.features, start)
        return np.matmul(self.read[-1], weights.layers[-1], self.outputs)

    def propagate(self) -> None:
        outgoing, width = self.weights.backward(), self.weights.width
        for layer in range(len(self._slopes), 0, -1):
            incoming = np.matmul(self._later[layer], outgoing[layer], self._incoming)
            _chain(incoming, self._slopes[layer - 1], self.deltas, (layer - 1) * width)

    def backward(self) -> Singles:
        """The gradient for the inputs, and for the constant after them."""
        self.propagate()
        return np.matmul(self.deltas, self.weights.outgoing[0], self._gradient)


class DenseNetwork:
    """It learns with the `live` weights, through its `batch`, and predicts with their running `average`."""

    def __init__(self, inputs: int, outputs: int, rows: int, rng: np.random.Generator, config: NetworkConfig) -> None:
        self.config = config
        self.live, self.average = Weights(inputs, outputs, config), Weights(inputs, outputs, config)
        for layer in self.live.layers:
            layer[:] = rng.standard_normal(layer.shape) / np.sqrt(layer.shape[1])
        self.live.layers[-1] *= 0.03
        self.batch, self._optimisers = DensePass(self.live, rows), [Soap(layer, 0.9) for layer in self.live.layers]

    def state(self) -> Columns:
        optimisers = {f"soap{k}": each.state() for k, each in enumerate(self._optimisers)}
        return {"live": self.live.matrix, "average": self.average.matrix} | nested(optimisers)

    def learn(self, decay: float = 0.0) -> None:
        """One step against the errors of the batch."""
        batch, config = self.batch, self.config
        batch.propagate()
        for read, columns, optimiser in zip(batch.read, self.live.columns, self._optimisers, strict=True):
            optimiser.step(read.transpose(0, 2, 1) @ batch.deltas[..., columns], config.rate, config.decay + decay)
        self.live.outgoing = []
        if (steps := int(self._optimisers[0].clock[0])) % 2:
            share = min(1, max(2 / config.averaging, 8 / steps))
            self.average.matrix += _F(share) * (self.live.matrix - self.average.matrix)
            self.average.outgoing = []

    def settle(self) -> None:
        for optimiser in self._optimisers:
            optimiser.settle()

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.live.matrix.sum() + self.average.matrix.sum()))

    def answer(self, inputs: Singles) -> DensePass:
        """A forward pass of every member over these (rows, inputs)."""
        batch = DensePass(self.average, len(inputs))
        batch.inputs[:] = inputs
        batch.forward()
        return batch
