"""Runs every kernel of the agent once."""

import numpy as np

from lifelong.agents.concept.contexts.repertoire import ConceptConfig, Repertoire
from lifelong.agents.concept.contexts.tracker import ContextTracker
from lifelong.agents.concept.numerics import within
from lifelong.agents.concept.provenance import BackdatingLedger
from lifelong.agents.concept.replay import END, Transitions
from lifelong.agents.concept.value.imagination import ImaginationConfig, imagined
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.rules.induction import Induction
from lifelong.rules.rulebook import Rulebook


def run_kernels() -> None:
    _find_a_rule()
    rng, mask = np.random.default_rng(0), np.ones(2, np.bool_)
    tracker = ContextTracker(Repertoire(BackdatingLedger(), np.random.default_rng(0), ConceptConfig()))
    for sensors, values in (("xy", 10**6), ("z", 3)):
        tracker.begin_episode(Signature(tuple(map(Sensor, sensors)), ("a", "b")), None)
        percepts = [Percept(rng.integers(values, size=len(sensors)).astype(float), mask) for _ in range(25)]
        for step, (now, then) in enumerate(zip(percepts, percepts[1:], strict=False)):
            tracker.learn(Transition(now, tracker.act(now), float(step > 10), then, False, step == 23))


def _find_a_rule() -> None:
    """For a world with two states."""
    signature, obs = Signature((Sensor("x"), Sensor("y")), ("a", "b")), np.array([[0.0, 0], [1, 0], [0, 0]])
    mask, flags = np.ones((3, 2), np.bool_), np.zeros(3, np.bool_)
    walk = Transitions(np.arange(3), obs, mask, np.array([0, 1, END]), np.array([1.0, 0, 0]), flags, np.zeros((3, 0)))
    imagined(walk, 0.5, ImaginationConfig())
    *_, tree = Induction(obs[:2], np.eye(2), signature, 2).trees(2)
    rulebook = Rulebook(tree.premises, signature)
    rulebook.rule_for_each(obs)
    rulebook.rule_for(obs[0])
    within(obs[0], obs[:2])
