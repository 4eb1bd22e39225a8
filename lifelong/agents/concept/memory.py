"""A context's experience: the moments of its episodes, in order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.percepts import Bools, Floats, Ints, Signature, Transition

END = -1
"""The action of a moment at which none was taken: the last of an episode, or of the experience so far."""

_EARLY_SHARE = 0.25


class Moments(NamedTuple):
    """A row for each moment. Where an action was taken, the next row is what came of it."""

    step: Ints
    obs: Floats
    mask: Bools
    action: Ints
    reward: Floats
    terminated: Bools
    """Whether this row's action ended the episode for good."""

    @property
    def acted(self) -> Ints:
        """The rows at which an action was taken."""
        return np.flatnonzero(self.action != END)

    def rows(self, rows: slice | NDArray[Any]) -> "Moments":
        return Moments._make(column[rows] for column in self)


def with_room(array: NDArray[Any], rows: int, fill: float = 0) -> NDArray[Any]:
    """A copy with more rows."""
    larger = np.full((rows, *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger


class Memory:
    def __init__(self, signature: Signature) -> None:
        whole, sensors, actions = np.zeros(0, np.int64), len(signature.sensors), len(signature.actions)
        flags = np.zeros((0, actions), np.bool_)
        self.replace(Moments(whole, np.zeros((0, sensors)), flags, whole, np.zeros(0), np.zeros(0, np.bool_)))

    @property
    def moments(self) -> Moments:
        """A view, valid until the memory next changes."""
        return self.columns.rows(slice(self.size))

    def replace(self, moments: Moments) -> None:
        """Hold a copy of these moments instead. The next transition starts a new stretch."""
        self.size = len(moments.step)
        self.columns = Moments(*(with_room(column, self.size + self.size // 2 + 64) for column in moments))
        self.next_step: int | None = None

    def add(self, step: int, transition: Transition) -> None:
        if self.size + 2 > len(self.columns.step):
            self.columns = Moments(*(with_room(column, self.size + self.size // 2 + 64) for column in self.columns))
        steps, obs, mask, action, reward, terminated = self.columns
        row = self.size
        if step == self.next_step:
            row -= 1
        else:
            obs[row], mask[row] = transition.before.obs, transition.before.mask
        action[row], reward[row], terminated[row] = transition.action, transition.reward, transition.terminated
        obs[row + 1], mask[row + 1], action[row + 1] = transition.after.obs, transition.after.mask, END
        steps[row] = steps[row + 1] = step
        self.size = row + 2
        self.next_step = None if transition.terminated or transition.truncated else step + 1

    def thin(self, limit: int) -> bool:
        """Keep the earliest moments, where the failures are, and the latest. Says whether any went."""
        if self.size <= limit:
            return False
        early, next_step = int(limit * _EARLY_SHARE), self.next_step
        kept = self.moments.rows(np.r_[:early, self.size - (limit - early) : self.size])
        kept.action[early - 1], kept.reward[early - 1], kept.terminated[early - 1] = END, 0, False
        self.replace(kept)
        self.next_step = next_step
        return True
