"""A few concepts that stand for many that add up, chosen by orthogonal least squares (Chen et al., 1989)."""

from collections.abc import Callable, Sequence

import numpy as np

from lifelong.percepts import Floats, Percept, Transition

MOST_SUMMANDS = 20
_RIDGE = 1.0
_LEAST_GAIN = 0.002
"""As a share of all that there is to explain."""

Holding = Callable[[Percept], list[int]]
"""The ids of the concepts that hold."""


def summands(holding: Sequence[list[int]], advantages: Floats) -> dict[int, Floats]:
    """By id, best first, what each adds to the (observations, actions) `advantages` where it is `holding`."""
    ids, columns = np.unique(np.concatenate(holding), return_inverse=True)
    holds = np.zeros((len(holding), len(ids)))
    holds[np.repeat(np.arange(len(holding)), list(map(len, holding))), columns] = 1
    left, errors, chosen = holds.copy(), advantages.copy(), list[int]()
    for _ in range(MOST_SUMMANDS):
        gains = np.square(left.T @ errors).sum(1) / (np.einsum("ik,ik->k", left, left) + _RIDGE)
        if chosen and gains.max() <= _LEAST_GAIN * np.square(advantages).sum():
            break
        chosen.append(int(gains.argmax()))
        direction = left[:, chosen[-1]] / np.linalg.norm(left[:, chosen[-1]])
        left -= np.outer(direction, direction @ left)
        errors -= np.outer(direction, direction @ errors)
    weights = np.linalg.lstsq(holds[:, chosen], advantages)[0]
    return dict(zip(ids[chosen].tolist(), weights, strict=True))


class AdditivePolicy:
    """Takes the allowed action to which the summands that hold add most."""

    def __init__(self, weights: dict[int, Floats], holding: Holding) -> None:
        self._weights, self._holding = weights, holding

    def act(self, percept: Percept) -> int:
        total = sum((self._weights[each] for each in self._holding(percept) if each in self._weights), np.zeros(1))
        return int(np.where(percept.mask, total, -np.inf).argmax())

    def observe(self, transition: Transition) -> None:
        pass
