"""With discrete actions the critic teaches first. This is when a dreamer takes its place, and when it gives it back.

The critic is far cheaper, and better where rewards take few values. Graded ones give gradients something to follow.
"""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.agents.concept.imagination.sparsity import sparsity
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.replay import END, Transitions
from lifelong.percepts import Floats, Signature


@dataclass(frozen=True)
class SuccessionConfig:
    enabled: bool = True
    steps: int = 2_000
    """The critic has so many to let the returns settle."""
    graded: float = 0.5
    """The share of rewards that must be unlike any other."""
    fewest_sensors: int = 5
    """In fewer dimensions the critic's landmarks cover the space."""
    most_sensors: int = 128
    most_choices: int = 32
    episodes: int = 4
    """The critic's record is the returns of its last so many."""
    close: float = 0.12
    """They have settled within this share of the way from the best return to the lowest decile."""
    probation: int = 4_000
    """A dreamer goes if none of its episodes has come close to the critic's best after so many steps..."""
    long_probation: int = 10_000
    """...or if the critic's concepts are still ahead of its own after so many."""


def suits_dreamer(transitions: Transitions, signature: Signature, config: SuccessionConfig) -> bool:
    """It cannot imagine which actions will be allowed, and would take categories for numbers."""
    sensors = len(signature.sensors)
    fits = config.fewest_sensors <= sensors <= config.most_sensors and len(signature.actions) <= config.most_choices
    rows = transitions.acted
    if not fits or any(sensor.categories for sensor in signature.sensors) or not transitions.mask[rows].all():
        return False
    rewards = transitions.reward[rows[~transitions.terminated[rows]]]
    if len(np.unique(rewards)) > config.graded * len(rows):
        return True
    # Where acting has a price and prizes are rare, the critic learns to stand still, and never searches.
    sampler = Sampler(transitions, np.random.default_rng(0))
    priced = np.ptp(np.delete(transitions.reward[rows], sampler.prizes)) > 0
    episodes = np.cumsum(transitions.action == END)[rows]
    missed = len(np.unique(episodes[sampler.prizes])) <= episodes[-1] / 2
    return bool(priced and missed and sparsity(sampler, Scales(signature)) != "dense")


def _returns(transitions: Transitions) -> Floats:
    return np.diff(np.cumsum(transitions.reward)[transitions.action == END], prepend=0)


def has_settled(transitions: Transitions, config: SuccessionConfig) -> bool:
    """Measured from the worst return, one disaster would make all others look alike."""
    returns = _returns(transitions)
    low, best = np.quantile(returns, [0.1, 1])
    return len(returns) >= config.episodes and returns[-config.episodes :].min() > best - config.close * (best - low)


def succeed(dreamer: Dreamer, known: Smooth, transitions: Transitions, bar: float, config: SuccessionConfig) -> None:
    """Make the `known` concepts a new dreamer's incumbent, under ids below 0. The buffer ends with an episode."""
    progress, trials, returns = dreamer.progress, dreamer.trials, _returns(transitions)[-config.episodes :].tolist()
    dreamer.incumbent, progress.names = known._replace(ids=-known.ids), [[-each, each] for each in known.ids.tolist()]
    progress.steps = dreamer.config.random_steps
    trials.record, trials.rising, trials.behind, trials.bar = returns, False, True, bar
    trials.first_record = trials.last_progress = trials.kept = min(returns)


def critic_leads(dreamer: Dreamer) -> bool:
    """Whether the critic's concepts are still the incumbent."""
    return dreamer.incumbent is not None and bool((dreamer.incumbent.ids < 0).any())


def has_failed(dreamer: Dreamer, config: SuccessionConfig) -> bool:
    """Gradients stay in a local optimum that the critic's searches get out of."""
    if dreamer.progress.rewards != "dense":  # Then the critic had found next to nothing.
        return False
    steps = dreamer.progress.steps
    missed = dreamer.trials.bar is not None and steps > config.probation
    return bool(missed or (critic_leads(dreamer) and steps > config.long_probation))
