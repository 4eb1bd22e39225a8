"""The agent that is being trained from scratch. There is one at most, and it is no part of any checkpoint."""

from hashlib import sha256

from sqlalchemy import Connection

from lifelong.graph import Concept, Context, Graph
from lifelong.snapshot import Snapshot
from lifelong.store import chunks, schema
from lifelong.store.records import CurvePoint, Progress, UnfinishedReference
from lifelong.store.statements import Damage, execute, from_json, insert, sealed, to_json, unsealed

_WHAT = "the unfinished reference"


def write(connection: Connection, checkpoint: int, reference: UnfinishedReference) -> None:
    """Chunks that the last save wrote too stay where they are."""
    snapshot, progress, trainer, curve = reference
    kept, listed = set(execute(connection, "SELECT digest FROM reference_chunks").scalars()), []
    for kind, name, length, data in chunks.cut(snapshot):
        listed.append((kind, name, length, digest := sha256(data).hexdigest()))
        if digest not in kept:
            insert(connection, schema.reference_chunks, [(digest, data)], "REPLACE")
    statement = "DELETE FROM reference_chunks WHERE digest NOT IN (SELECT value FROM json_each(:used))"
    execute(connection, statement, used=[digest for *_, digest in listed])
    agent = snapshot.version, snapshot.values, snapshot.graph, chunks.layout(snapshot), listed
    row = sealed(checkpoint, to_json([agent, progress, trainer, curve]))
    insert(connection, schema.reference_state, [(1, *row)], "REPLACE")


def read(connection: Connection, checkpoint: int) -> UnfinishedReference | None:
    statement = "SELECT checkpoint, state, checksum FROM reference_state WHERE checkpoint = :id"
    if (row := execute(connection, statement, id=checkpoint).first()) is None:
        return None
    agent, progress, trainer, curve = from_json(unsealed(row, _WHAT)[1])
    version, values, (concepts, contexts), layout, listed = agent
    stored = {sha256(data).hexdigest(): data for (data,) in execute(connection, "SELECT data FROM reference_chunks")}
    if any(digest not in stored for *_, digest in listed):
        raise Damage(f"{_WHAT} fails its checksum")
    found = [chunks.Chunk(kind, name, length, stored[digest]) for kind, name, length, digest in listed]
    ordered = sorted(map(Concept.from_json, concepts), key=lambda concept: concept.id)
    graph = Graph(tuple(ordered), tuple(map(Context._make, contexts)))
    snapshot = Snapshot(version, values, *chunks.assemble(found, layout), graph)
    return UnfinishedReference(snapshot, Progress(*progress), trainer, list(map(CurvePoint._make, curve)))


def drop(connection: Connection, task: str) -> None:
    """If it is this task's."""
    statement = "DELETE FROM reference_state WHERE checkpoint IN (SELECT id FROM checkpoints WHERE task = :task)"
    if execute(connection, statement, task=task).rowcount:
        execute(connection, "DELETE FROM reference_chunks")
