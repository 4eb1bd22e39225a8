"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's two factors, for a stack of matrices."""

import numpy as np

from lifelong.agents.concept.numerics import Singles, transposed
from lifelong.core.compiled import kernel
from lifelong.snapshot import Columns

_F = np.float32
_MEMORY = 0.99
_LARGEST = 512
"""A longer side is not rotated."""
_SAMPLES = 6
"""The gradients from which a basis is renewed."""


@kernel
def _adam(gradient: Singles, first: Singles, second: Singles, momentum: np.float32, steps: int) -> None:
    """Turns the gradient into the direction of the step (Kingma and Ba, 2015)."""
    gain, scale = _F(1 / (1 - momentum ** float(steps))), _F(1 / (1 - _MEMORY ** float(steps)))
    flat, m, v = gradient.ravel(), first.ravel(), second.ravel()
    for i in range(len(flat)):
        g = flat[i] + _F(1e-15)  # Numbers that decay to subnormal ones would slow every step.
        m[i] = momentum * m[i] + (_F(1) - momentum) * g
        v[i] = _F(_MEMORY) * v[i] + _F(1 - _MEMORY) * g * g
        flat[i] = gain * m[i] / (np.sqrt(scale * v[i]) + _F(1e-10))


@kernel
def _descend(weights: Singles, direction: Singles, rate: np.float32, kept: np.float32) -> None:
    for e in range(weights.shape[0]):
        for i in range(weights.shape[1]):
            for j in range(weights.shape[2]):
                weights[e, i, j] = kept * weights[e, i, j] - rate * direction[e, i, j]


class Soap:
    """Changes `weights` in place. Its `state` is whole once it has been told to `settle`."""

    def __init__(self, weights: Singles, momentum: float, rotate: bool = True) -> None:
        self.weights, self.momentum = weights, _F(momentum)
        self.first, self.second = np.zeros_like(weights), np.zeros_like(weights)
        self.clock = np.zeros(2, np.int64)
        """The steps taken, and the step from which the bases are due for renewal."""
        sides = {side: size for side, size in enumerate(weights.shape[1:]) if rotate and 1 < size <= _LARGEST}
        self.bases = {side: np.tile(np.eye(size, dtype=_F), (len(weights), 1, 1)) for side, size in sides.items()}
        self._inverses: dict[int, Singles] = {}
        self._samples: list[Singles] = []

    def state(self) -> Columns:
        bases = {f"basis{side}": basis for side, basis in self.bases.items()}
        return {"first": self.first, "second": self.second, "clock": self.clock, **bases}

    def step(self, gradient: Singles, rate: float, decay: float = 0.0) -> None:
        """It may write to the gradient, which is contiguous."""
        bases, inverses = self.bases, self._inverses
        if not inverses:
            inverses |= {side: transposed(basis) for side, basis in bases.items()}
        if 0 in bases:
            gradient = inverses[0] @ gradient
        if 1 in bases:
            gradient = gradient @ bases[1]
        self.clock[0] += 1
        steps, due = self.clock.tolist()
        if bases and steps >= due:
            self._samples.append(gradient.copy())
        _adam(gradient, self.first, self.second, self.momentum, steps)
        if 0 in bases:
            gradient = bases[0] @ gradient
        if 1 in bases:
            gradient = gradient @ inverses[1]
        _descend(self.weights, gradient, _F(rate), _F(1 - rate * decay))
        if len(self._samples) >= _SAMPLES:
            self.settle()

    def settle(self) -> None:
        """Turn each basis by one power iteration on its factor, whose past is the diagonal of Adam's second moments."""
        if not self._samples:
            return
        steps = int(self.clock[0])
        for side, basis in self.bases.items():
            seen = np.concatenate([transposed(each) if side else each for each in self._samples], 2)
            factor, past = seen @ transposed(seen) / len(self._samples), self.second.sum(2 - side)
            diagonal = np.einsum("eii->ei", factor)
            diagonal += past + _F(1e-6) * past.mean(1, keepdims=True)
            order = np.argsort(-diagonal, kind="stable")[:, None]
            turn = np.linalg.qr(np.take_along_axis(factor, order, 2))[0].astype(_F, copy=False)
            turn[np.abs(turn) < 1e-8] = 0
            basis[:] = basis @ turn
            for moment, by in ((self.first, turn), (self.second, turn * turn)):
                moment[:] = moment @ by if side else transposed(by) @ moment
        self._samples, self._inverses, self.clock[1] = [], {}, steps + min(200, 1 + steps // 5)
