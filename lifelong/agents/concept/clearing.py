"""Spares an erasure the contexts that a checkpoint shares with its parent.

What has not changed has taken in nothing more of the task, so it stays as it was cleared, and is not even restored.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lifelong.agents.concept import state
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.tracker import ContextTracker
from lifelong.agents.concept.contexts.unlearning import is_affected, observations
from lifelong.agents.parts.signatures import signature_from_state
from lifelong.percepts import Ints, Signature
from lifelong.snapshot import Snapshot

Group = tuple[int, ...]
"""The ids of contexts that are cleared together."""


class _Cleared(NamedTuple):
    stored: list[state.Stored]
    interface: Signature
    seen: set[bytes] | None
    """The task's observations that were in them, by which others are cleared too. None if it had not reached them."""
    contexts: list[LearningContext]


class Clearing:
    """Of one checkpoint."""

    def __init__(self) -> None:
        self._cleared: dict[Group, _Cleared] = {}
        self._due: dict[Group, list[state.Stored]] = {}

    def remainder(self, snapshot: Snapshot, parent: Clearing) -> Snapshot:
        """The snapshot without the contexts that are cleared already."""
        stored = state.by_context(snapshot)
        for group in _idle_groups(snapshot, stored):
            content = [stored[number] for number in group]
            known = parent._cleared.get(group)
            if known and known.stored == content and snapshot.values["current"] not in group:
                self._cleared[group] = known
            else:
                self._due[group] = content
        return state.without(snapshot, {number for group in self._cleared for number in group})

    def forget(self, tracker: ContextTracker, gone: Ints, born: set[int], spared: Sequence[Ints]) -> None:
        """Clear a tracker that holds the remainder, and give it the other contexts."""
        repertoire, elsewhere, fresh = tracker.repertoire, defaultdict[Signature, set[bytes]](set), {}
        for known in self._cleared.values():
            if known.seen is not None:
                elsewhere[known.interface] |= known.seen
        for group, content in self._due.items():
            contexts = [repertoire.contexts[number] for number in group]
            reached = any(is_affected(context, gone, born) for context in contexts)
            seen = observations(contexts, gone, born) if reached else None
            fresh[group] = _Cleared(content, contexts[0].signature.interface, seen, contexts)
        first_heir = repertoire.next_id
        tracker.forget(gone, born, spared, elsewhere)
        repertoire.take_in(context for known in self._cleared.values() for context in known.contexts)
        for group, known in fresh.items():
            # A later checkpoint may have given an heir's id to another context.
            if all(context.id < first_heir for context in repertoire.related(known.interface)):
                left = [context for context in known.contexts if context.id in repertoire.contexts]
                self._cleared[group] = known._replace(contexts=left)


def _idle_groups(snapshot: Snapshot, stored: dict[int, state.Stored]) -> Iterator[Group]:
    """Those with no part in an open episode, or in steps that may be held back.

    Labelled contexts depend on each other only if they share concepts. Without labels, any that has the same sensors
    and actions may have to stand in for another.
    """
    values, labels, families = snapshot.values, dict(snapshot.graph.contexts), defaultdict(list)
    for number, own in stored.items():
        families[signature_from_state(own.values).interface].append(number)
    if values["task"] and values["detector"]:
        families.pop(signature_from_state(values["task"]).interface, None)
    sharers = {n: own.concepts[0].contexts for own in stored.values() if own.concepts for n in own.concepts[0].contexts}
    for family in families.values():
        labelled = all(labels[number] is not None for number in family)
        groups = {sharers.get(number, (number,)) for number in family} if labelled else {tuple(family)}
        yield from (group for group in groups if not (values["under_way"] and values["current"] in group))
