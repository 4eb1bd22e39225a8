"""Draws the transitions that the model of the world learns from, and that imagination starts at."""

from functools import cached_property

import numpy as np

from lifelong.agents.concept.model.outliers import tame_steps, wild_readings
from lifelong.agents.concept.replay import Transitions
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints

_STANDING_OUT = 2
"""In ranges of the usual rewards."""
_REACH = 200
"""The most steps by which a start comes before a prize."""


@kernel
def _returns(rewards: Floats, actions: Ints, terminated: Bools, discount: float, worst: float) -> Floats:
    returns, later = np.zeros(len(rewards)), worst
    for t in range(len(rewards) - 1, -1, -1):
        later = worst if actions[t] < 0 else rewards[t] + (0.0 if terminated[t] else discount * later)
        returns[t] = later
    return returns


class Sampler:
    """A quarter of every draw is recent, so that a mistake of the model is mended soon after it was acted on.

    Its `rows` leave out the steps to and from a wild reading. Its `endings` keep one that only leads to such a reading.
    """

    def __init__(self, transitions: Transitions, rng: np.random.Generator) -> None:
        self.transitions, self.rng = transitions, rng
        self.wild = wild_readings(transitions.obs)
        self.rows, endings = tame_steps(transitions.acted, self.wild), np.flatnonzero(transitions.terminated)
        self.endings = endings[~self.wild[endings].any(1)]

    def latest(self, share: float, *shape: int) -> Ints:
        count = len(self.rows)
        return self.rows[self.rng.integers(count - max(int(share * count), 1), count, shape)]

    def draw(self, *shape: int) -> Ints:
        rows = self.latest(1, *shape)
        rows[..., ::4] = self.latest(1 / 8, *rows[..., ::4].shape)
        return rows

    @cached_property
    def prize(self) -> float:
        """A reward above it is among the best. There are none unless they stand far out from the usual."""
        rewards = self.transitions.reward[self.rows]
        low, usual, best = np.quantile(rewards, [0.1, 0.9, 1])
        return float((usual + best) / 2 if best - usual > _STANDING_OUT * (usual - low) else best)

    @cached_property
    def prizes(self) -> Ints:
        """Their places among the rows."""
        return np.flatnonzero(self.transitions.reward[self.rows] > self.prize)

    def returns(self, discount: float, worst: float) -> Floats:
        """What was earned from each row on. Where an episode was cut, the `worst` value is taken to follow."""
        seen = self.transitions
        return _returns(seen.reward, seen.action, seen.terminated, float(discount), float(worst))

    def starts(self, count: int, prized: float) -> Ints:
        """A draw, of which this share comes shortly before one of the best rewards."""
        rows = self.draw(count)
        if prized and len(self.prizes):
            chosen = self.rng.random(count) < prized
            places = self.rng.choice(self.prizes, count) + 1 - (_REACH ** self.rng.random(count)).astype(int)
            rows[chosen] = self.rows[np.maximum(places[chosen], 0)]
        return rows
