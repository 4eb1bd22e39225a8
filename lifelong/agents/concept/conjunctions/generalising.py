"""Values for the actions that exact concepts never tried, from conjunctions that are fitted to those they did."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.abstraction import Evidence
from lifelong.agents.concept.conjunctions.config import ConjunctionConfig
from lifelong.agents.concept.conjunctions.curiosity import CuriosityConfig
from lifelong.agents.concept.conjunctions.growth import SplitConfig
from lifelong.agents.concept.conjunctions.regression import RegressionConfig
from lifelong.agents.concept.conjunctions.teacher import ConjunctionTeacher
from lifelong.agents.concept.numerics import fingerprints, sample_of
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.percepts import Signature


@dataclass(frozen=True)
class GeneralisingConfig:
    tries: int = 3
    """It learns from the first so many of each action at each observation..."""
    most_rows: int = 2_000
    """...or from a sample of those."""
    rounds: int = 6
    discount: float = 0.9
    """A short horizon sets the actions far apart."""
    conjunctions: ConjunctionConfig = ConjunctionConfig(
        regression=RegressionConfig(sweeps=4, impatience=1.0, trace=0.0, gap=0.0, ridge=5.0),
        curiosity=CuriosityConfig(for_atoms=0.0, for_observations=0.0, circling=0.0),
        split=SplitConfig(gain=3.0, least_budget=0, budget=30.0),
    )


def has_relations(signature: Signature, config: GeneralisingConfig) -> bool:
    """Whether the differences between its sensors are atoms."""
    return 1 < sum(not sensor.categories for sensor in signature.sensors) <= config.conjunctions.survey.most_compared


def generalised(seen: Transitions, signature: Signature, config: GeneralisingConfig) -> Evidence:
    """At the observations that were acted in. It follows from the experience alone, and so is not saved."""
    acted = seen.acted
    choices = fingerprints(np.column_stack([seen.obs[acted], seen.action[acted]]))
    order = np.argsort(choices, kind="stable")
    early = np.arange(len(order)) - np.searchsorted(choices[order], choices[order]) < config.tries
    chosen = sample_of(acted[np.sort(order[early])], config.most_rows)
    replay = ReplayBuffer(signature)
    replay.replace(seen := seen.without(~np.isin(np.arange(len(seen.step)), chosen)))
    teacher = ConjunctionTeacher(replay.memory, np.random.default_rng(0), config.conjunctions)
    for _ in range(config.rounds):
        teacher.fit(replay, config.discount, growing=True)
    rows = seen.acted[np.unique(fingerprints(seen.obs[seen.acted]), return_index=True)[1]]
    return Evidence(seen.obs[rows], seen.mask[rows], teacher.remembered_values()[rows])
