"""Runs every kernel of the agent once."""

from itertools import pairwise

import numpy as np

from lifelong.agents.concept.conjunctions.generalising import GeneralisingConfig, generalised
from lifelong.agents.concept.contexts.repertoire import ConceptConfig, Repertoire
from lifelong.agents.concept.contexts.tracker import ContextTracker
from lifelong.agents.concept.imagination.config import DreamerConfig
from lifelong.agents.concept.imagination.forecasts import forecasts
from lifelong.agents.concept.learner import ConceptLearner
from lifelong.agents.concept.learner_config import LearnerConfig
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.numerics import within
from lifelong.agents.concept.provenance import BackdatingLedger
from lifelong.agents.concept.replay import END, Transitions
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


def run_dreamer_kernels() -> None:
    rng, mask = np.random.default_rng(0), np.ones(2, np.bool_)
    signature = Signature((Sensor("x"), Sensor("y")), ("a", "b"), ((-1, 1), (-1, 1)))
    config = LearnerConfig(dreamer=DreamerConfig(random_steps=8, period=8, youth=8))
    learner = ConceptLearner(signature, BackdatingLedger(), rng, config)
    percepts = [Percept(obs, mask) for obs in rng.normal(size=(11, 2))]
    for step, (now, then) in enumerate(pairwise(percepts)):
        learner.learn(step, Transition(now, learner.act(now), float(then.obs[0]), then, step == 3, False))
    assert learner.dreamer is not None
    Sampler(learner.replay.transitions, rng).returns(config.discount, 0)
    forecasts(learner.dreamer, now.obs, {"": learner.knowledge.act(now)}, config.discount)


def _find_a_rule() -> None:
    """For a world with two states."""
    signature, obs = Signature((Sensor("x"), Sensor("y")), ("a", "b")), np.array([[0.0, 0], [1, 0], [0, 0]])
    mask, flags = np.ones((3, 2), np.bool_), np.zeros(3, np.bool_)
    walk = Transitions(np.arange(3), obs, mask, np.array([0, 1, END]), np.array([1.0, 0, 0]), flags, np.zeros((3, 0)))
    generalised(walk, signature, GeneralisingConfig())
    *_, tree = Induction(obs[:2], np.eye(2), signature, 2).trees(2)
    rulebook = Rulebook(tree.premises, signature)
    rulebook.rule_for_each(obs)
    rulebook.rule_for(obs[0])
    within(obs[0], obs[:2])
