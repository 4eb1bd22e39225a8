"""An agent's whole state in one checkpoint: its values, chunks, concepts and contexts, under one checksum."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from lifelong.graph import Context, Graph
from lifelong.snapshot import Snapshot
from lifelong.store import chunks, schema, versions
from lifelong.store.statements import Damage, checksum, execute, from_json, insert, to_json
from lifelong.store.versions import Held


def write(connection: Connection, checkpoint: int, snapshot: Snapshot, before: dict[int, Held]) -> dict[int, Held]:
    """Fill or refill the current checkpoint, whose row is written. Returns the versions that it now holds."""
    state = to_json({"version": snapshot.version, "values": snapshot.values, **chunks.layout(snapshot)})
    stage_starts = list(execute(connection, "SELECT first_step FROM stages ORDER BY stage").scalars())
    manifest = chunks.write(connection, checkpoint, snapshot, stage_starts)
    held = versions.write(connection, checkpoint, snapshot.graph.concepts, before)
    execute(connection, "DELETE FROM checkpoint_contexts WHERE checkpoint = :id", id=checkpoint)
    rows = [(checkpoint, position, *context) for position, context in enumerate(snapshot.graph.contexts)]
    insert(connection, schema.checkpoint_contexts, rows)
    digest = _checksum(connection, checkpoint, state, manifest, held, snapshot.graph.contexts)
    insert(connection, schema.states, [(checkpoint, digest, state)], "REPLACE")
    return held


def read(connection: Connection, checkpoint: int) -> Snapshot:
    statement = "SELECT state, checksum FROM states WHERE checkpoint = :id"
    state, digest = execute(connection, statement, id=checkpoint).first() or ("", None)
    found, manifest = chunks.read(connection, checkpoint)
    held = versions.members(connection, checkpoint)
    graph = _graph(connection, checkpoint, held)
    if _checksum(connection, checkpoint, state, manifest, held, graph.contexts) != digest:
        raise Damage(f"checkpoint {checkpoint} fails its checksum")
    described = from_json(state)
    return Snapshot(described["version"], described["values"], *chunks.assemble(found, described), graph)


def graph(connection: Connection, checkpoint: int) -> Graph:
    return _graph(connection, checkpoint, versions.members(connection, checkpoint))


def contexts(connection: Connection, checkpoint: int) -> tuple[Context, ...]:
    statement = "SELECT context, label FROM checkpoint_contexts WHERE checkpoint = :id ORDER BY position"
    return tuple(map(Context._make, execute(connection, statement, id=checkpoint)))


def _graph(connection: Connection, checkpoint: int, held: dict[int, Held]) -> Graph:
    concepts = versions.read(connection, [member.version for member in held.values()])
    return Graph(tuple(concepts), contexts(connection, checkpoint))


def _checksum(
    connection: Connection,
    checkpoint: int,
    state: str,
    manifest: list[Any],
    held: dict[int, Held],
    known_contexts: Sequence[Context],
) -> int:
    """Covers all that decides how the life goes on, the trainer's place included."""
    statement = "SELECT stage, task, life_step, steps, episodes, trainer FROM checkpoints WHERE id = :id"
    place = tuple(execute(connection, statement, id=checkpoint).one())
    concepts = sum(member.checksum for member in held.values())
    return checksum(to_json([state, manifest, concepts, known_contexts, place]))
