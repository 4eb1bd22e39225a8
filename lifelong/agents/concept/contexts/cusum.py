"""Without labels: notices that continuous control has moved to another world, by a CUSUM (Page, 1954) of odd steps.

A model is often wrong where it has never been, which says nothing about the world. So an odd step counts only if its
place is no excuse, or in an episode that has been odd since it began with such a step.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.recognition import MOST_CONTEXTS
from lifelong.agents.concept.model.yardstick import Yardstick
from lifelong.agents.concept.replay import END, Transitions
from lifelong.agents.parts.threads import one_thread
from lifelong.percepts import Ints


@dataclass(frozen=True)
class CusumConfig:
    """Evidence is a sum of the steps' oddness."""

    proof: float = 30.0
    doubt: float = 4.0
    most_a_step: float = 3.0
    usual_step: float = -0.25
    strange_step: float = -0.1
    """An odd one that does not count."""
    opening: int = 5
    """The steps with which an episode begins."""
    known_starts: int = 3
    """After so many episodes, a strange place is only half the excuse at the opening of another."""
    block: int = 25
    """Steps are weighed so many at a time."""
    lead_in: int = 25
    """Evidence must begin within so many steps of an episode. Later, a strange corner is likelier than a change."""
    misfit: float = 0.5
    """A known context must find the odd steps at most this part as odd as the one that is left..."""
    objection: float = 0.4
    """...and object to each by at most this much."""


@dataclass
class Cusum:
    """The case against a context, which has been given all the steps. It consolidates only while there is no doubt."""

    evidence: float = 0.0
    onset: int = 0
    """The life step of the start of the episode in which the evidence began."""
    unweighed: int = 0
    """The steps at the end of the context's buffer."""
    turn: int = 0
    """The steps of the episode that have been weighed."""
    odd_episode: bool = False

    def weigh(self, yardstick: Yardstick | None, seen: Transitions, rows: Ints, config: CusumConfig) -> None:
        """These rows in order, up to a proof."""
        oddness = yardstick.oddness(seen, rows) if yardstick else np.zeros(len(rows))
        excuses = yardstick.excuse(seen, rows) if yardstick and oddness.any() else oddness
        at_start = 0.5 if yardstick and yardstick.episodes >= config.known_starts else 1
        for row, odd, excuse in zip(rows.tolist(), oddness.tolist(), excuses.tolist(), strict=True):
            if seen.action[row - 1] == END:
                self.turn, self.odd_episode = 0, False
            self.turn += 1
            if not self.evidence:
                if self.turn > config.lead_in:
                    continue
                self.onset = int(seen.step[row]) + 1 - self.turn
            self.odd_episode |= odd > at_start * excuse and self.turn <= config.opening
            counted = min(odd if self.odd_episode else odd - excuse, config.most_a_step)
            weight = counted if counted > 0 else config.strange_step if odd else config.usual_step
            self.evidence = max(self.evidence + weight, 0.0)
            self.odd_episode &= self.evidence > 0
            if self.evidence > config.proof:
                return

    def follow(self, context: LearningContext, config: CusumConfig) -> None:
        """Take in the context's latest step. All are weighed before it could consolidate them."""
        assert context.learner.dreamer is not None
        self.unweighed += 1
        if self.unweighed >= config.block or (context.learner.dreamer.is_due and self.evidence <= config.doubt):
            seen = context.replay.transitions
            with one_thread():
                self.weigh(context.yardstick(), seen, seen.acted[-self.unweighed :], config)
            self.unweighed = 0


def known_world(
    old: LearningContext, related: Sequence[LearningContext], onset: int, config: CusumConfig
) -> LearningContext | None:
    """The other context that best predicts the `old` one's steps from `onset` on, of those that they fit."""
    seen, own = old.replay.transitions, old.yardstick()
    assert own is not None
    rows = seen.acted[seen.step[seen.acted] >= onset]
    before = own.oddness(seen, rows)
    rows, objections = rows[before > 0], {}
    for context in related:
        if context is not old and (yardstick := context.yardstick()):
            objections[context] = yardstick.objection(seen, rows).sum()
            if yardstick.oddness(seen, rows).sum() > config.misfit * before.sum():
                objections[context] += len(rows)
    best = min(objections, key=objections.__getitem__, default=None)
    return (
        best if best and (objections[best] <= config.objection * len(rows) or len(related) >= MOST_CONTEXTS) else None
    )
