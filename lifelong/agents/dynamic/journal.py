"""Keeps the events that provenance is made of until the trainer takes them."""

from typing import Literal

import numpy as np

from lifelong.graph import Event
from lifelong.percepts import Ints


class Journal:
    def __init__(self, last_steps: Ints | None = None) -> None:
        self.events: list[Event] = []
        self.last_steps: Ints = np.zeros(1, np.int64) if last_steps is None else last_steps.copy()
        """By id, the life step at which each concept was last born, used or changed. Ids begin at 1."""
        self._told: dict[str, set[int]] = {"used": set(), "changed": set()}

    def birth(self, step: int, surprise: float) -> int:
        """The newborn's id."""
        concept = len(self.last_steps)
        self.last_steps = np.append(self.last_steps, step)
        self.events.append(Event(concept, "born", step, surprise))
        return concept

    def touch(self, kind: Literal["used", "changed"], concepts: Ints, step: int) -> None:
        self.last_steps[concepts] = step
        if untold := set(concepts.tolist()) - self._told[kind]:
            self._told[kind] |= untold
            self.events += [Event(concept, kind, step) for concept in sorted(untold)]

    def take(self) -> list[Event]:
        events, self.events = self.events, []
        for told in self._told.values():
            told.clear()
        return events
