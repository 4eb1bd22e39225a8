"""Writes the checkpoints of a copy anew, from a task's first on and parents first, without what it taught."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import Connection

from lifelong.graph import Concept, Event
from lifelong.store import reference_state, results, schema, snapshots, timeline
from lifelong.store.head import Head, roll_back
from lifelong.store.records import Checkpoint, Erasure, Revision
from lifelong.store.statements import execute, to_json

Unlearn = Callable[[Revision, Checkpoint, list[range], set[int], int], Revision]
"""Takes out of a checkpoint the experience of these life steps, and the concepts born in them.

Concepts that it makes get ids from the last argument on: any lower one may be another's in a later checkpoint.
"""


class _Lineage(NamedTuple):
    """What a checkpoint and its ancestors have come to."""

    life_step: int = 0
    steps: tuple[range, ...] = ()
    """Those of the task."""
    early: frozenset[tuple[int, str, int]] = frozenset()
    """Events that unlearning brought forward, by making the agent deal with what it held back."""
    exposed: frozenset[int] = frozenset()
    """The concepts, living or not, that the task's observations can have reached."""
    untraced: bool = False
    """The task left experience but no event, so any concept can have learned from it later."""


class _Birth(NamedTuple):
    row: int
    task: str | None


class Eraser:
    """Branches give one id to different concepts, so a concept is known here by the row of its birth."""

    def __init__(self, old: Connection, new: Connection, task: str, unlearn: Unlearn) -> None:
        self._old, self._new, self._task, self._unlearn = old, new, task, unlearn
        self._reader = snapshots.SnapshotReader(old)
        statement = "SELECT min(id) FROM checkpoints WHERE task = :task"
        self._first: int = execute(old, statement, task=task).scalar_one()
        self._unwanted: set[int] = set()
        self._held: set[int] = set()
        self._kept: dict[int, dict[int, int]] = {}
        """By checkpoint, the births of the exposed concepts that stay."""
        self._births_of_events: dict[int, int] = {}
        self._births: dict[int, _Birth] = {}
        """By concept, those on the current branch that have been looked up."""
        self._first_made = self._next_id = execute(old, "SELECT coalesce(max(concept), 0) + 1 FROM events").scalar_one()

    def run(self) -> Erasure:
        new, points = self._new, timeline.checkpoints(self._old)
        current = next(point.id for point in points if point.current)
        events = _events_by_checkpoint(self._old, self._first)
        self._clear()
        self._held.update(execute(new, "SELECT id FROM events WHERE birth").scalars())
        lineages: dict[int | None, _Lineage] = {point.id: _Lineage(point.life_step) for point in points}
        head, previous = roll_back(new, 0), 0
        for point in (point for point in points if point.id >= self._first):
            if point.parent is not None and point.parent != previous:
                head, self._births = roll_back(new, point.parent), {}
            timeline.extend_branch(new, point)
            lineages[point.id] = self._rewrite(head, point, events.get(point.id, []), lineages[point.parent])
            previous = point.id
        self._drop_history()
        roll_back(new, current)
        rewritten, kept = sum(bool(lineage.steps) for lineage in lineages.values()), self._kept.get(current, {})
        return Erasure(rewritten, sorted(kept.values()), len(set().union(*self._kept.values()) - kept.keys()))

    def _clear(self) -> None:
        """Earlier checkpoints cannot hold the task, and stay as they are. An upgraded state's blob is -1 - its id."""
        statements = [
            "DELETE FROM blobs WHERE id < -:first OR id > (SELECT earlier_blobs FROM states WHERE checkpoint = :first)",
            "DELETE FROM rule_sets WHERE task = :task",
        ]
        for table in ("states", "events", "retirements", "versions"):
            statements.append(f"DELETE FROM {table} WHERE checkpoint >= :first")
        for table in (name for name in schema.metadata.tables if name.startswith("version_")):
            statements.append(f"DELETE FROM {table} WHERE version NOT IN (SELECT id FROM versions)")
        for statement in statements:
            execute(self._new, statement, first=self._first, task=self._task)
        reference_state.drop(self._new, self._task)

    def _rewrite(self, head: Head, point: Checkpoint, events: list[Event], lineage: _Lineage) -> _Lineage:
        new, steps = self._new, lineage.steps
        if point.task == self._task and point.kind != "forget":
            steps += (range(lineage.life_step, point.life_step),)
        first_event = execute(new, "SELECT coalesce(max(id), 0) FROM events").scalar_one()
        head.record(new, point.id, [event for event in events if event[:3] not in lineage.early])
        revision = Revision(self._reader.read(point.id, point.parent), [], point.size, point.trainer)
        concepts = revision.snapshot.graph.concepts
        before = {concept.id for concept in concepts}
        if steps:
            born = self._born(before)
            revision = self._unlearn(revision, point, list(steps), born, self._next_id)
            self._next_id = max([self._next_id, *(event.concept + 1 for event in revision.events)])
        after = {concept.id for concept in revision.snapshot.graph.concepts}
        early = [event for event in revision.events if event.kind != "removed" and event[:3] not in lineage.early]
        gone = sorted({key for key in head.held if key in before or key >= self._first_made} - after)
        removals = [Event(key, "removed", point.life_step, note="erased") for key in gone]
        statement = "UPDATE checkpoints SET size = :size, trainer = :trainer WHERE id = :id"
        execute(new, statement, size=to_json(revision.size), trainer=to_json(revision.trainer), id=point.id)
        head.fill(new, point.id, revision.snapshot, early + removals)
        self._note_fates(first_event, before, after)
        exposed = self._spread(lineage.exposed, first_event, [*concepts, *revision.snapshot.graph.concepts])
        untraced = lineage.untraced or (any(steps) and not exposed)
        altered = (key for key in (after if untraced else exposed & after) if head.held[key].added_by >= self._first)
        self._kept[point.id] = {self._births[key].row: key for key in altered}
        self._unlink_rules(point.id, after)
        return _Lineage(point.life_step, steps, lineage.early.union(event[:3] for event in early), exposed, untraced)

    def _spread(self, exposed: frozenset[int], first_event: int, concepts: list[Concept]) -> frozenset[int]:
        """Add those that the task bore, changed or used, the copies of any, and all that share a context with one."""
        statement = """SELECT concept, d.task, other FROM events e CROSS JOIN checkpoints d ON d.id = e.during
            WHERE e.id > :id AND e.kind != 'removed' ORDER BY e.id"""
        found = set(exposed)
        for key, task, original in execute(self._new, statement, id=first_event):
            if task == self._task or original in found:
                found.add(key)
        contexts = {each for concept in concepts if concept.id in found for each in concept.contexts or [None]}
        return frozenset(found).union(each.id for each in concepts if contexts.intersection(each.contexts or [None]))

    def _note_fates(self, first_event: int, before: set[int], after: set[int]) -> None:
        added = execute(self._new, "SELECT id, concept FROM events WHERE id > :id", id=first_event).all()
        self._look_up(before | after | {key for _, key in added})
        births = self._births
        self._births_of_events |= {event: births[key].row for event, key in added if key in births}
        self._unwanted |= {births[key].row for key in before - after}
        self._held |= {births[key].row for key in after}

    def _born(self, concepts: set[int]) -> set[int]:
        self._look_up(concepts)
        return {key for key in concepts & self._births.keys() if self._births[key].task == self._task}

    def _look_up(self, concepts: set[int]) -> None:
        """Learn their births. Those in the task are unwanted."""
        statement = """SELECT e.concept, e.id, d.task
            FROM events e CROSS JOIN checkpoints c ON c.id = e.checkpoint CROSS JOIN checkpoints d ON d.id = e.during
            WHERE e.concept IN (SELECT value FROM json_each(:ids)) AND e.birth = 1 AND c.on_branch"""
        for key, row, task in execute(self._new, statement, ids=list(concepts.difference(self._births))):
            self._births[key] = _Birth(row, task)
            if task == self._task:
                self._unwanted.add(row)

    def _unlink_rules(self, checkpoint: int, alive: Collection[int]) -> None:
        for found in results.rules(self._new, checkpoint).values():
            rules = tuple(rule if rule.concept in alive else rule._replace(concept=None) for rule in found.rules)
            results.put_rules(self._new, checkpoint, [found._replace(rules=rules)])

    def _drop_history(self) -> None:
        """Of a concept that no checkpoint holds any more, only a bare birth stays, if another is traced to it."""
        gone = self._unwanted - self._held
        execute(
            self._new,
            """WITH doomed AS (SELECT value FROM json_each(:events))
            DELETE FROM events WHERE id IN doomed
            AND NOT (birth AND concept IN (SELECT other FROM events WHERE other IS NOT NULL AND id NOT IN doomed))""",
            events=[event for event, birth in self._births_of_events.items() if birth in gone],
        )
        statement = "UPDATE events SET surprise = NULL WHERE during IN (SELECT id FROM checkpoints WHERE task = :task)"
        execute(self._new, statement, task=self._task)


def _events_by_checkpoint(connection: Connection, first: int) -> dict[int, list[Event]]:
    found: dict[int, list[Event]] = {}
    statement = f"SELECT checkpoint, {', '.join(Event._fields)} FROM events WHERE checkpoint >= :first ORDER BY id"
    for checkpoint, *event in execute(connection, statement, first=first):
        found.setdefault(checkpoint, []).append(Event(*event))
    return found
