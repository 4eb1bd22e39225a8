"""Loads an agent's compiled kernels before any clock starts."""

from collections.abc import Callable

import numpy as np

from lifelong.agents.protocol import Agent, Settings
from lifelong.core.compiled import announcing_compilation
from lifelong.percepts import Percept, Sensor, Signature, Transition


def dry_run(
    kind: Callable[..., Agent], settings: Settings, notify: Callable[[], None], continuous: bool = False
) -> None:
    """Train a throwaway agent for a few steps, under settings that reach every kernel in that time."""
    signature = Signature((Sensor("x"), Sensor("y")), ("a", "b"), ((-1, 1), (-1, 1)) if continuous else ())
    with announcing_compilation(notify):
        agent = kind(settings, 0)
        for step in range(4):
            percept = Percept(np.full(2, float(step)), np.ones(2, bool))
            agent.begin_episode(signature, None, settings)
            agent.learn(Transition(percept, agent.act(percept), 1.0, percept, False, True))
        agent.policy(signature, None, 0).act(percept)
