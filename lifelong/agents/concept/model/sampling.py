"""Draws the transitions that the model of the world learns from."""

import numpy as np

from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Ints


class Sampler:
    """A quarter of every draw is recent, so that a mistake of the model is mended soon after it was acted on."""

    def __init__(self, transitions: Transitions, rng: np.random.Generator) -> None:
        self.transitions, self.rng = transitions, rng
        self.rows, self.endings = transitions.acted, np.flatnonzero(transitions.terminated)

    def latest(self, share: float, *shape: int) -> Ints:
        count = len(self.rows)
        return self.rows[self.rng.integers(count - max(int(share * count), 1), count, shape)]

    def draw(self, *shape: int) -> Ints:
        rows = self.latest(1, *shape)
        rows[..., ::4] = self.latest(1 / 8, *rows[..., ::4].shape)
        return rows
