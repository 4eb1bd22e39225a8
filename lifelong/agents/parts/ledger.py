"""Gives concepts their ids, and keeps the events of provenance until the trainer takes them."""

from collections.abc import Iterable
from typing import Literal

from lifelong.graph import Event, EventKind


class Ledger:
    def __init__(self, step: int = 0, next_id: int = 1) -> None:
        self.step = step
        """The life step: how many transitions came before the current one."""
        self.next_id = next_id
        self._events: list[Event] = []
        self._told: dict[str, set[int]] = {"used": set(), "changed": set()}

    def birth(self, surprise: float | None, parent: int | None = None) -> int:
        """The id of a new concept, which may be inherited from another."""
        concept, self.next_id = self.next_id, self.next_id + 1
        self._events.append(Event(concept, "born" if parent is None else "inherited", self.step, surprise, parent))
        return concept

    def record(self, concept: int, kind: EventKind, other: int | None = None, note: str | None = None) -> None:
        self._events.append(Event(concept, kind, self.step, None, other, note))

    def touch(self, kind: Literal["used", "changed"], concepts: Iterable[int]) -> None:
        told = self._told[kind]
        for concept in concepts:
            if concept not in told:
                told.add(concept)
                self._events.append(Event(concept, kind, self.step))

    def take(self) -> list[Event]:
        events, self._events = self._events, []
        for told in self._told.values():
            told.clear()
        return events
