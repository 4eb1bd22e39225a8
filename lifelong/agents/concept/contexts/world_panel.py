"""Asks the world models of several contexts about a transition with a continuous action."""

from collections.abc import Sequence

import numpy as np

from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Floats, Transition

_NO_FIT = -1e300


class WorldPanel:
    """What a belief asks of a `Panel`, with the actions taken as they are. A lone context is not asked."""

    def __init__(self, contexts: Sequence[LearningContext]) -> None:
        self._yardsticks = [context.yardstick() if len(contexts) > 1 else None for context in contexts]
        self._signature, self.confusions = contexts[0].signature, np.zeros((len(contexts), 1))

    def knowers(self, obs: Floats) -> list[int]:
        return [k for k, each in enumerate(self._yardsticks) if each]

    def fits(self, transition: Transition) -> Floats:
        step, row = ReplayBuffer(self._signature), np.zeros(1, np.int64)
        step.add(0, transition)
        return np.array([-each.objection(step.transitions, row) if each else [_NO_FIT] for each in self._yardsticks])
