"""Without labels: notices that training has moved to another world, and tells whether a context exists for it."""

from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.contexts.belief import Belief, BeliefConfig
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.detector import ChangeDetector
from lifelong.agents.concept.model.dynamics import GROWN, DynamicsModel, Judgement
from lifelong.agents.concept.numerics import sample_of
from lifelong.percepts import Signature, Transition

_RIVAL_MISFIT = 0.3
"""For each step. A rival must fit, and not merely fit better: the world may lie between the two."""
MOST_WEIGHED = 200
MOST_CONTEXTS = 100
"""For the same sensors and actions. From there on, a new world goes to the context that is most like it."""
_MOST_REFUTALS = 2
"""A context that was left so often with nothing learned in between is not returned to. Once may be a short stage."""

Steps = list[tuple[int, Transition]]


class Change(NamedTuple):
    moved: Steps
    """The transitions since the change. Any held back before them may be of either world, and go to neither."""
    known: LearningContext | None
    detector: ChangeDetector
    """Against the next context. If that is a `known` one, it holds the moved transitions."""


def recognise(
    current: LearningContext,
    related: list[LearningContext],
    detector: ChangeDetector,
    refuted: list[int],
    step: int,
    transition: Transition,
    config: BeliefConfig,
) -> Change | None:
    """Weigh a transition against the current context, one of those `related` by their sensors and actions.

    The `refuted` were left since a transition was last learned from. Each may foretell that another's actions fail, and
    in a world that is none of theirs they would hand the steps to and fro for ever.
    """
    dynamics = current.dynamics()
    judged = detector.weigh(step, transition, dynamics)
    if detector.proven:
        return _after_proof(current, related, detector, refuted, config)
    if len(related) == 1 or dynamics is None or judged is None or not judged.voters:
        return None
    # Rivals take turns, so that a step costs the same however many there are; one that is ahead stays in. They
    # enter only as an episode opens: later on, two worlds may agree, as on the ground under any gravity.
    newcomer = related[step % len(related)] if detector.opening else None
    for rival in related:
        if rival is current or not (rival is newcomer or str(rival.id) in detector.leads):
            continue
        advantage = _advantage(rival.dynamics(), dynamics, judged, transition)
        if (onset := detector.compare(rival.id, step, advantage)) is not None:
            moved = detector.transitions(onset)
            if (case := case_against(rival.signature, rival.dynamics(), moved)).is_slight_beside(
                _RIVAL_MISFIT * len(moved)
            ):
                return Change(moved, rival, case)
    return None


def _advantage(rival: DynamicsModel | None, current: DynamicsModel, judged: Judgement, transition: Transition) -> float:
    """Neither being sharper nor being vaguer is enough, and a young context is not held to an old one's standard."""
    if rival is None or current.count < min(GROWN, rival.count / 2):
        return 0.0
    other, spread = rival.judge(transition, transition.action), np.maximum(current.gauge.spread, rival.gauge.spread)
    sharper = other.sharpness + rival.credit(spread) - judged.sharpness - current.credit(spread)
    closer = other.fit - other.sharpness - judged.fit + judged.sharpness
    return closer + min(sharper, 0) if other.voters else 0.0


def _after_proof(
    old: LearningContext,
    related: list[LearningContext],
    detector: ChangeDetector,
    refuted: list[int],
    config: BeliefConfig,
) -> Change:
    onset = detector.onset()
    moved = detector.transitions(onset)
    for context in belief_after(related, moved, config).ranking():
        if context is not old and context.dynamics() is not None:
            case = case_against(context.signature, context.dynamics(), moved)
            fits = refuted.count(context.id) < _MOST_REFUTALS and case.is_slight_beside(detector.weight(onset))
            if fits or len(related) >= MOST_CONTEXTS:
                return Change(moved, context, case)
    return Change(moved, None, ChangeDetector(old.signature))


def case_against(signature: Signature, dynamics: DynamicsModel | None, steps: Steps) -> ChangeDetector:
    case = ChangeDetector(signature)
    for step, transition in steps:
        case.weigh(step, transition, dynamics)
    return case


def belief_after(contexts: list[LearningContext], steps: Steps, config: BeliefConfig) -> Belief:
    belief = Belief(contexts, config)
    for i in sample_of(np.arange(len(steps)), MOST_WEIGHED):
        belief.weigh(steps[i][1])
    return belief
