"""Tells when a context has nothing left to learn, in the two kinds of task where experience can show that."""

from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.memory import END, Memory, Moments
from lifelong.percepts import Transition


class Ideal(NamedTuple):
    """An episode that nothing remembered could beat: it survives on a steady `wage`, or ends with the top `prize`."""

    wage: float
    prize: float | None

    def is_missed(self, transition: Transition, memory: Memory) -> bool:
        """The memory ends with the transition."""
        if transition.terminated:
            return transition.reward != self.prize
        timed_out = transition.truncated and self.prize is not None and ends_with_longest_episode(memory.moments)
        return timed_out or transition.reward != self.wage


def ideal_of(moments: Moments) -> Ideal | None:
    last, others = moments.reward[moments.terminated], moments.reward[(moments.action != END) & ~moments.terminated]
    if not len(last) or (others != others[:1]).any():
        return None
    wage, prize = float(others[0]) if len(others) else 0.0, float(last.max())
    if wage > 0 and prize <= wage:
        return Ideal(wage, None)
    return Ideal(wage, prize) if wage == 0 and prize > 0 else None


def ends_with_longest_episode(moments: Moments) -> bool:
    """If not, a truncation was no time limit: the stage ended."""
    lengths = np.diff(np.flatnonzero(moments.action == END), prepend=-1)
    return bool(lengths[-1] == lengths.max())
