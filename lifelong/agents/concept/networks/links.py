"""The functions between a network's numbers and the world's. Each kernel takes a number or an array."""

from typing import Any

import numpy as np

from lifelong.agents.concept.numerics import Singles
from lifelong.core.compiled import kernel

_F = np.float32


@kernel
def squash(x: Any) -> Any:
    """Linear near 0 and a square root far from it, so that a wild reading cannot swamp a network."""
    return x / np.sqrt(np.sqrt(_F(1) + _F(0.25) * x * x))


@kernel
def squash_slope(x: Any) -> Any:
    base = _F(1) + _F(0.25) * x * x
    return (_F(1) + _F(0.125) * x * x) / (base * np.sqrt(np.sqrt(base)))


@kernel
def deviation(output: Any) -> Any:
    """A positive number: twice the square of squareplus (Barron, 2021), above a floor."""
    shifted = output - _F(1)
    plus = shifted + np.sqrt(shifted * shifted + _F(2))
    return _F(0.5) * plus * plus + _F(0.003)


@kernel
def switch_logit(output: Any, reading: Any) -> Any:
    """The odds that a sensor which reads 0 or 2 reads 2 next. At an output of 0 it nearly always stays."""
    return _F(4) * (output + reading - _F(1))


def sigmoid(x: Singles) -> Singles:
    return _F(0.5) + _F(0.5) * np.tanh(_F(0.5) * x)


def widen(output: Singles) -> Singles:
    """Lets a network reach large rewards and values, and stay exact near 0. Its slope is 1 + |output|."""
    return output * (1 + _F(0.5) * np.abs(output))


def relative_error(output: Singles, target: Singles) -> Singles:
    """The gradient of Huber's loss for `widen`, in units that grow with the prediction."""
    return np.clip((widen(output) - target) / (1 + np.abs(output)), -2, 2)
