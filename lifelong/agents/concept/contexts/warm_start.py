"""Lets a child learn on its parent's experience, until its own has taken that one's place.

This is the transfer of samples of Lazaric, Restelli and Bonarini (2008), with a simpler test of which samples fit.
"""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.contexts import amending
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.numerics import key_of, lots, sample_of
from lifelong.agents.concept.replay import END, Transitions
from lifelong.percepts import Bools


@dataclass(frozen=True)
class WarmStartConfig:
    enabled: bool = True
    most_rows: int = 20_000
    eviction_rate: int = 2
    """How many inherited rows go for each of the context's own."""
    eviction_growth: float = 1.5
    """They go whenever its own have grown by this factor."""
    first_eviction: int = 100
    seniority: float = 0.25
    """The share of the inherited rows that counts as steps lived, which slow down exploration and consolidation."""
    agreement: float = 0.7
    """The share of the child's transitions that the parent must predict roughly right."""
    exact_agreement: float = 0.3
    """Less will do where observations repeat: there each wrong transition goes as soon as it is contradicted."""
    sample: int = 64


def warm_start(child: LearningContext, parent: LearningContext, config: WarmStartConfig) -> None:
    """Take over the parent's values and some of its experience, unless the two worlds disagree too much."""
    if (
        not config.enabled
        or child.learner.memory.traces != parent.learner.memory.traces
        or not _agree(child, parent, config)
    ):
        return
    theirs, own = parent.replay.transitions, child.replay.size
    earlier = int(np.searchsorted(theirs.step, child.opened)) - 1
    taken = theirs.without(_beyond(theirs, earlier, config.most_rows) | (np.arange(len(theirs.step)) >= earlier))
    amending.take_over(child.learner, parent.learner, taken, config.seniority)
    child.lineage.next_eviction = max(config.first_eviction, int(own * config.eviction_growth))
    amending.drop(child.learner, _contradicted(child))


def evict(context: LearningContext, config: WarmStartConfig) -> None:
    """When it is due, drop the inherited transitions that own experience contradicts, and some of the others."""
    inherited, due = context.inherited_rows, context.lineage.next_eviction
    if due is not None and (own := context.replay.size - inherited) >= due:
        kept = inherited - int(config.eviction_rate * own * (1 - 1 / config.eviction_growth))
        amending.drop(context.learner, _contradicted(context) | _beyond(context.replay.transitions, inherited, kept))
        context.lineage.next_eviction = int(own * config.eviction_growth) if context.inherited_rows else None


def _beyond(transitions: Transitions, count: int, kept: int) -> Bools:
    """Which of the first `count` rows have to go to leave about `kept`: whole episodes, evenly spread."""
    drawn = lots(np.cumsum(transitions.action == END))
    return (np.arange(len(drawn)) < count) & (drawn >= kept / max(count, 1))


def _contradicted(context: LearningContext) -> Bools:
    """The inherited transitions whose choice the context has made itself, and never with that outcome."""
    every, inherited = context.replay.transitions, context.inherited_rows
    outcomes: dict[tuple[bytes, int], set[tuple[bytes, float, bool]]] = {}
    gone = np.zeros(len(every.step), np.bool_)
    for row in every.acted[::-1].tolist():
        choice = key_of(every.obs[row]), int(every.action[row])
        outcome = key_of(every.obs[row + 1]), float(every.reward[row]), bool(every.terminated[row])
        if row >= inherited:
            outcomes.setdefault(choice, set()).add(outcome)
        elif choice in outcomes:
            gone[row] = outcome not in outcomes[choice]
    return gone


def _agree(child: LearningContext, parent: LearningContext, config: WarmStartConfig) -> bool:
    dynamics, own, outward = parent.dynamics(), child.sensed, parent.permutation.outward
    if dynamics is None or not len(own.acted):
        return False
    rows = sample_of(own.acted, config.sample).tolist()
    judgements = [dynamics.judge(own.transition(row), outward[own.action[row]]) for row in rows]
    right = np.mean([not judged.novel and judged.gap < 1 for judged in judgements])
    return bool(right >= (config.exact_agreement if dynamics.repeating else config.agreement))
