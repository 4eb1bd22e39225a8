"""An evaluation's steps, kept so that a policy which would repeat them need not play."""

from copy import copy

import numpy as np

from lifelong.agents.protocol import Actor
from lifelong.percepts import Action, Percept, Transition

_MOST_BYTES = 16_000_000

Steps = list[tuple[Action, Transition]]
"""Each with the action as it was chosen: a transition has it as the environment got it, clipped and rounded."""


class Recording:
    """Stands in for a policy, and keeps what it observes unless that takes too much memory."""

    def __init__(self, policy: Actor) -> None:
        self.steps: Steps = []
        self._chosen: Action = 0
        self._policy, self._bytes = policy, 0

    def act(self, percept: Percept) -> Action:
        action = self._policy.act(percept)
        self._chosen = copy(action)
        return action

    def observe(self, transition: Transition) -> None:
        self._policy.observe(transition)
        self._bytes += transition.after.obs.nbytes * (
            1 if transition.after.afterstates is None else len(transition.after.mask)
        )
        if self._bytes <= _MOST_BYTES:
            self.steps.append((self._chosen, transition))
        else:
            self.steps.clear()


def repeats(policy: Actor, steps: Steps) -> bool:
    """Whether it takes the same actions. Where a seed determines the episodes, they are then the same too."""
    for chosen, step in steps:
        action = policy.act(step.before)
        if action is not chosen and not np.array_equal(action, chosen):
            return False
        policy.observe(step)
    return True
