"""Gives a policy the traces that it reads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lifelong.agents.concept.memory.traces import Lead, Prelude
from lifelong.agents.protocol import Inside
from lifelong.graph import Explanation, Forecast
from lifelong.percepts import Action, Floats, Percept, Transition


class Recalling:
    """It may never be told what followed its actions, and then takes them as taken.

    Its `inner` policy, and what `recall`s for that one, may be exchanged within an episode.
    """

    def __init__(self, inner: Any, recall: Callable[[Percept, Lead], Percept]) -> None:
        self.inner, self.recall, self._prelude = inner, recall, Prelude()
        self._pending: tuple[Floats, Action] | None = None
        """The last choice, until its outcome is observed."""

    def act(self, percept: Percept) -> Action:
        if self._pending is not None:
            self._prelude.add(*self._pending)
        self._pending = percept.obs, (action := self.inner.act(self.recall(percept, self._prelude.steps)))
        return action

    def observe(self, transition: Transition) -> None:
        self._pending = None
        self._prelude.add(transition.before.obs, transition.action)
        if transition.terminated or transition.truncated:
            self.reset()

    def reset(self) -> None:
        self._pending = None
        self._prelude.clear()

    def _seen(self, percept: Percept) -> Percept:
        """Changes nothing. The observation of the last choice is taken for that moment, and any other for the next."""
        later = [self._pending] if self._pending and not np.array_equal(self._pending[0], percept.obs) else []
        return self.recall(percept, self._prelude.steps + later)

    def explain(self, percept: Percept) -> Explanation:
        why: Explanation = self.inner.explain(self._seen(percept))
        return why

    def forecast(self, percept: Percept) -> tuple[Forecast, ...]:
        return tuple(self.inner.forecast(self._seen(percept)))

    def inside(self) -> Inside:
        inside: Inside = self.inner.inside()
        return inside._replace(embodied=lambda policy: Recalling(policy, self.recall))
