"""An agent's whole state in one checkpoint: its values, chunks, concepts and contexts, under one checksum.

All but the concepts and the chunks' bytes is one text, most of whose pieces a checkpoint shares with its parent.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from lifelong.graph import Concept, Context, Graph
from lifelong.snapshot import Snapshot
from lifelong.store import blobs, chunks, schema, versions
from lifelong.store.statements import Damage, checksum, execute, from_json, insert, to_json
from lifelong.store.versions import Held


def write(
    connection: Connection, checkpoint: int, snapshot: Snapshot, held: dict[int, Held], known: dict[bytes, int]
) -> dict[bytes, int]:
    """Fill or refill the newest checkpoint, whose row and concepts are written. Returns its blobs by digest."""
    statement = """SELECT coalesce(
        (SELECT earlier_blobs FROM states WHERE checkpoint = :id), (SELECT max(id) FROM blobs WHERE id > 0), 0)"""
    earlier_blobs = execute(connection, statement, id=checkpoint).scalar_one()
    state = to_json({"version": snapshot.version, "values": snapshot.values, **chunks.layout(snapshot)})
    writer, contexts = blobs.BlobWriter(connection, known), snapshot.graph.contexts
    listed, manifest = [], []
    for kind, name, length, data in chunks.cut(snapshot):
        blob, digest = writer.put(data)
        listed.append((kind, name, length, blob))
        manifest.append((kind, name, length, digest.hex()))
    root = writer.put_text(f"{state}\n{to_json(contexts)}\n{to_json(listed)}")
    writer.drop_unused(earlier_blobs)
    total = _checksum(connection, checkpoint, state, manifest, held, contexts)
    insert(connection, schema.states, [(checkpoint, total, root, earlier_blobs)], "REPLACE")
    return writer.used


def read(connection: Connection, checkpoint: int) -> Snapshot:
    return SnapshotReader(connection).read(checkpoint)


class SnapshotReader:
    """Of each checkpoint, it fetches and checks only what the last one lacked. The file must not change meanwhile."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._blobs: dict[int, blobs.Blob] = {}
        self._concepts: dict[int, Concept] = {}
        """By version."""
        self._members: dict[int, dict[int, Held]] = {}
        """Under the last checkpoint."""

    def read(self, checkpoint: int, parent: int | None = None) -> Snapshot:
        if parent in self._members:
            held = versions.members_after(self._connection, checkpoint, self._members[parent])
        else:
            held = versions.members(self._connection, checkpoint)
        self._members = {checkpoint: held}
        snapshot, wanted = self.without_concepts(checkpoint, held), [member.version for member in held.values()]
        if new := [version for version in wanted if version not in self._concepts]:
            self._concepts.update(zip(new, versions.read(self._connection, new), strict=True))
        self._concepts = {version: self._concepts[version] for version in wanted}
        return replace(snapshot, graph=snapshot.graph._replace(concepts=tuple(self._concepts.values())))

    def without_concepts(self, checkpoint: int, held: dict[int, Held]) -> Snapshot:
        what, reader = f"checkpoint {checkpoint}", blobs.BlobReader(self._connection, self._blobs)
        state, contexts, listed, total = _outline(self._connection, checkpoint, reader)
        stored = reader.get([blob for *_, blob in listed], f"an array or the experience of {what}")
        self._blobs = reader.used
        manifest = [(*entry[:3], digest.hex()) for entry, (_, digest) in zip(listed, stored, strict=True)]
        if _checksum(self._connection, checkpoint, state, manifest, held, contexts) != total:
            raise Damage(f"{what} fails its checksum")
        found = [chunks.Chunk._make((*entry[:3], data)) for entry, (data, _) in zip(listed, stored, strict=True)]
        described, graph = from_json(state), Graph((), tuple(map(Context._make, contexts)))
        return Snapshot(described["version"], described["values"], *chunks.assemble(found, described), graph)


def is_shown(connection: Connection, checkpoint: int) -> bool:
    """Whether the views show this checkpoint's contexts, and as many rows of experience as it has."""
    _, contexts, listed, _ = _outline(connection, checkpoint, blobs.BlobReader(connection, {}))
    shown = execute(connection, "SELECT context, label FROM current_contexts ORDER BY position").all()
    rows = execute(connection, "SELECT total(row_count) FROM current_experience").scalar_one()
    return list(map(list, shown)) == contexts and rows == sum(
        size for kind, _, size, _ in listed if kind == "experience"
    )


def _outline(connection: Connection, checkpoint: int, reader: blobs.BlobReader) -> tuple[str, Any, Any, int]:
    """The agent's values as text, its contexts, the list of its chunks, and the checksum."""
    what = f"checkpoint {checkpoint}"
    row = execute(connection, "SELECT root, checksum FROM states WHERE checkpoint = :id", id=checkpoint).first()
    root, total = row or ("", 0)
    try:
        state, contexts, listed = reader.get_text(root, what).split("\n")
    except (TypeError, ValueError) as error:
        raise Damage(f"{what} fails its checksum") from error
    return state, from_json(contexts), from_json(listed), total


def _checksum(
    connection: Connection,
    checkpoint: int,
    state: str,
    manifest: list[Any],
    held: dict[int, Held],
    contexts: Sequence[Any],
) -> int:
    """Covers all that decides how the life goes on, the trainer's place included."""
    statement = "SELECT stage, task, life_step, steps, episodes, trainer FROM checkpoints WHERE id = :id"
    place = tuple(execute(connection, statement, id=checkpoint).one())
    concepts = sum(member.checksum for member in held.values())
    return checksum(to_json([state, manifest, concepts, contexts, place]))
