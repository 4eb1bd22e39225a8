"""Fills the current checkpoint, and keeps the tables behind the views in step with it."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from lifelong.graph import Context, Event
from lifelong.percepts import Ints
from lifelong.snapshot import Snapshot
from lifelong.store import provenance, schema, snapshots, timeline, versions
from lifelong.store.statements import execute, insert


class Head:
    """The current checkpoint as its writer remembers it, so that a save reads nothing that grows with the life.

    It is made before the next checkpoint's row is written, and is void after a rollback or a failure.
    """

    def __init__(self, connection: Connection) -> None:
        self.held = versions.members(connection, timeline.checkpoint(connection, None).id)
        self._stages = provenance.StageStarts(connection)
        self._blobs: dict[bytes, int] = {}
        self._shown: tuple[tuple[Context, ...], dict[str, Ints]] | None = None
        """The contexts, and by stage the rows of each table of experience."""

    def fill(self, connection: Connection, checkpoint: int, snapshot: Snapshot, events: Sequence[Event]) -> None:
        """Give the newest checkpoint, whose row is written, this state, and add the events that led to it."""
        before, self.held = self.held, versions.write(connection, checkpoint, snapshot.graph.concepts, self.held)
        self._blobs = snapshots.write(connection, checkpoint, snapshot, self.held, self._blobs)
        self.record(connection, checkpoint, events, [key for key in self.held if key not in before])
        self.show(connection, snapshot)

    def record(self, connection: Connection, checkpoint: int, events: Sequence[Event], new: Sequence[int] = ()) -> None:
        provenance.record(connection, checkpoint, self._stages, events, new)

    def show(self, connection: Connection, snapshot: Snapshot) -> None:
        """Make the views `contexts` and `experience` show this snapshot, writing only what differs."""
        if self._shown is None:
            execute(connection, "DELETE FROM current_experience")
        old_contexts, old_counts = self._shown or (None, {})
        if (contexts := snapshot.graph.contexts) != old_contexts:
            execute(connection, "DELETE FROM current_contexts")
            insert(connection, schema.current_contexts, [(place, *each) for place, each in enumerate(contexts)])
        starts, none = np.array(self._stages.first_steps, np.int64), np.zeros(0, np.int64)
        tables = snapshot.experience.items()
        counts = {name: np.bincount(starts.searchsorted(table["step"], "right")) for name, table in tables}
        rows = []
        for name in sorted(counts.keys() | old_counts.keys()):
            old, new = old_counts.get(name, none), counts.get(name, none)
            both = np.zeros((2, max(len(old), len(new))), np.int64)
            both[0, : len(old)], both[1, : len(new)] = old, new
            rows += [(name, stage, both[1, stage]) for stage in (both[0] != both[1]).nonzero()[0]]
        insert(connection, schema.current_experience, rows, "REPLACE")
        self._shown = contexts, counts


def roll_back(connection: Connection, checkpoint: int) -> Head:
    """Make any checkpoint the current one."""
    timeline.roll_back(connection, timeline.checkpoint(connection, checkpoint))
    head = Head(connection)
    head.show(connection, snapshots.SnapshotReader(connection).without_concepts(checkpoint, head.held))
    return head
