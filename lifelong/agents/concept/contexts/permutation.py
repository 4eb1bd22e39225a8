"""Matches a task's actions to those that some knowledge was learned with, so that reversed controls cost nothing."""

from functools import cache
from itertools import permutations

import numpy as np

from lifelong.percepts import Ints, Percept, Transition

_MOST_PERMUTED = 4
_MOST_MIRRORED = 8


class ActionPermutation:
    """`outward[b]` is the task's action that does what the knowledge expects of its action `b`."""

    def __init__(self, outward: list[int]) -> None:
        self.outward = outward
        self.inward: list[int] = np.argsort(outward).tolist()
        self.straight = outward == sorted(outward)
        self._columns = np.array(outward)

    def percept(self, percept: Percept) -> Percept:
        if self.straight:
            return percept
        afterstates = None if percept.afterstates is None else percept.afterstates[self._columns]
        return Percept(percept.obs, percept.mask[self._columns], afterstates)

    def transition(self, step: Transition) -> Transition:
        if self.straight:
            return step
        before, after = self.percept(step.before), self.percept(step.after)
        return Transition(before, self.inward[step.action], step.reward, after, step.terminated, step.truncated)

    def then(self, matches: Ints) -> ActionPermutation:
        """For another task, whose action `a` does what this one's `matches[a]` does."""
        return ActionPermutation(np.argsort(matches)[self._columns].tolist())


@cache
def matchings(actions: int, others: bool = True) -> Ints:
    """(matchings, actions) the orders worth considering, the given one first and, without `others`, alone."""
    order = range(actions)
    if others and actions <= _MOST_PERMUTED:
        return np.array(list(permutations(order)))
    return np.array([order, order[::-1]] if others and actions <= _MOST_MIRRORED else [order])
