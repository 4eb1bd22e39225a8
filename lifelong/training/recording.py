"""An evaluation's steps, kept so that a policy which would repeat them need not play."""

import numpy as np

from lifelong.agents.protocol import Actor
from lifelong.percepts import Action, Percept, Transition

_MOST_BYTES = 16_000_000


class Recording:
    """Stands in for a policy, and keeps what it observes unless that takes too much memory."""

    def __init__(self, policy: Actor) -> None:
        self.steps: list[Transition] = []
        self._policy, self._bytes = policy, 0

    def act(self, percept: Percept) -> Action:
        return self._policy.act(percept)

    def observe(self, transition: Transition) -> None:
        self._policy.observe(transition)
        self._bytes += transition.after.obs.nbytes * (
            1 if transition.after.afterstates is None else len(transition.after.mask)
        )
        if self._bytes <= _MOST_BYTES:
            self.steps.append(transition)
        else:
            self.steps.clear()


def repeats(policy: Actor, steps: list[Transition]) -> bool:
    """Whether it takes the same actions. Where a seed determines the episodes, they are then the same too."""
    for step in steps:
        action = policy.act(step.before)
        if action is not step.action and not np.array_equal(action, step.action):
            return False
        policy.observe(step)
    return True
