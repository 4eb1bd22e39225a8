"""Concepts as rows. A checkpoint adds the versions that are new in it and retires those that it no longer holds."""

import gc
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table

from lifelong.core.errors import LifelongError
from lifelong.graph import Concept, Condition, Edge
from lifelong.store import schema
from lifelong.store.statements import Damage, checksum, execute, from_json, insert, to_json

LINEAGE = """WITH RECURSIVE lineage (id) AS (
    SELECT :checkpoint UNION SELECT parent FROM checkpoints JOIN lineage USING (id) WHERE parent IS NOT NULL)"""
"""Opens a statement with `lineage`: the ids of `:checkpoint` and its ancestors."""

_MEMBERS = """FROM versions WHERE checkpoint IN lineage
    AND NOT EXISTS (SELECT 1 FROM retirements r WHERE r.version = versions.id AND +r.checkpoint IN lineage)"""


class Held(NamedTuple):
    """The version of a concept that a checkpoint holds."""

    version: int
    added_by: int
    checksum: int
    concept: Concept | None = None
    """The object that was saved or loaded, if this process has it: meeting it again saves comparing it."""


def members(connection: Connection, checkpoint: int) -> dict[int, Held]:
    """The versions in a checkpoint, by concept id in ascending order."""
    statement = f"{LINEAGE} SELECT concept, id, checkpoint, checksum {_MEMBERS} ORDER BY concept"
    return {concept: Held(*held) for concept, *held in execute(connection, statement, checkpoint=checkpoint)}


def members_after(connection: Connection, checkpoint: int, parent: dict[int, Held]) -> dict[int, Held]:
    """The same, from its parent's and what it changed."""
    held = dict(parent)
    retired = "SELECT concept FROM retirements r CROSS JOIN versions v ON v.id = r.version WHERE r.checkpoint = :id"
    for concept in execute(connection, retired, id=checkpoint).scalars():
        held.pop(concept, None)
    added = "SELECT concept, id, checkpoint, checksum FROM versions WHERE checkpoint = :id"
    held |= {concept: Held(*version) for concept, *version in execute(connection, added, id=checkpoint)}
    return {concept: held[concept] for concept in sorted(held)}


def make_current(connection: Connection, checkpoint: int) -> None:
    """Point the views at another checkpoint."""
    execute(connection, "DELETE FROM current_versions")
    statement = f"{LINEAGE} INSERT INTO current_versions (version, concept) SELECT id, concept {_MEMBERS}"
    execute(connection, statement, checkpoint=checkpoint)


def is_shown(connection: Connection, checkpoint: int) -> bool:
    """Whether the views show this checkpoint's versions, by their number and the sum of their ids."""
    statement = f"""{LINEAGE} SELECT (SELECT count(*), total(id) {_MEMBERS})
        = (SELECT count(*), total(version) FROM current_versions)"""
    return bool(execute(connection, statement, checkpoint=checkpoint).scalar_one())


def write(
    connection: Connection, checkpoint: int, concepts: Sequence[Concept], before: dict[int, Held]
) -> dict[int, Held]:
    """Make `checkpoint`, the current one, hold these concepts where it or its parent held `before`."""
    after: dict[int, Held] = {}
    added: list[tuple[Held, Concept, str]] = []
    last = execute(connection, "SELECT coalesce(max(id), 0) FROM versions").scalar_one()
    for concept in concepts:
        held = before.get(concept.id)
        if held is None or held.concept is not concept:
            detail = to_json(concept.detail)
            digest = _checksum(concept, detail)
            if held is not None and held.checksum == digest and held.concept in (None, concept):
                held = held._replace(concept=concept)
            else:
                held = Held(last + len(added) + 1, checkpoint, digest, concept)
                added.append((held, concept, detail))
        after[concept.id] = held
    if len(after) != len(concepts):
        raise LifelongError("Cannot store the agent's graph: two of its concepts have the same id.")
    gone = [held for key, held in before.items() if key not in after or after[key].version != held.version]
    _retire(connection, checkpoint, gone)
    _add(connection, added)
    return after


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Reading makes millions of tuples and no cycle, and searching them for one would take most of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_garbage_collection()
def read(connection: Connection, wanted: list[int]) -> list[Concept]:
    """These versions, in this order, each checked against its checksum."""
    contexts, conditions, q_values, actions, edges = (
        _lists(connection, table, wanted)
        for table in (
            schema.version_contexts,
            schema.version_conditions,
            schema.version_q_values,
            schema.version_actions,
            schema.version_edges,
        )
    )
    rows = execute(
        connection,
        """SELECT v.id, v.concept, v.kind, v.importance, v.value, d.detail, v.checksum
        FROM json_each(:wanted) w CROSS JOIN versions v ON v.id = w.value
        CROSS JOIN version_details d ON d.version = v.id ORDER BY w.key""",
        wanted=wanted,
    )
    concepts = []
    for version, key, kind, importance, value, detail, digest in rows:
        concept = Concept(
            key,
            kind,
            tuple(context for (context,) in contexts[version]),
            tuple(map(Condition._make, conditions[version])),
            dict(q_values[version]),
            importance,
            tuple(map(Edge._make, edges[version])),
            from_json(detail),
            dict(actions[version]) or None,
            value,
        )
        if not _intact(concept, detail, digest):
            raise Damage(f"concept {key} fails its checksum")
        concepts.append(concept)
    if len(concepts) != len(wanted):
        raise Damage("concepts are missing")
    return concepts


def _checksum(concept: Concept, detail: str) -> int:
    words = [concept.kind, detail, *concept.q]
    numbers = [concept.id, concept.importance, len(concept.contexts), *concept.contexts, *concept.q.values()]
    for sensor, test, value, width, weight, minus in concept.conditions:
        words += sensor, test, "-" if minus is None else f"+{minus}"
        numbers += value, width is None, width or 0, weight
    for target, kind, weight, action in concept.edges:
        words += kind, "-" if action is None else f"+{action}"
        numbers += target, weight
    for action, value in (concept.action or {}).items():
        words.append(f"={action}")
        numbers.append(value)
    if concept.value is not None:
        numbers.append(concept.value)
    # Adding zero drops the sign of -0.0, as SQLite does.
    return checksum("\0".join(words), array("d", [number + 0.0 for number in numbers]).tobytes())


def _intact(concept: Concept, detail: str, digest: int) -> bool:
    try:
        return _checksum(concept, detail) == digest
    except TypeError:
        return False


def _retire(connection: Connection, checkpoint: int, gone: list[Held]) -> None:
    """A version that only the replaced state of this checkpoint held is deleted."""
    if not gone:
        return
    listed = "(SELECT value FROM json_each(:ids))"
    execute(connection, f"DELETE FROM current_versions WHERE version IN {listed}", ids=[held.version for held in gone])
    own = [held.version for held in gone if held.added_by == checkpoint]
    execute(connection, f"DELETE FROM versions WHERE id IN {listed}", ids=own)
    insert(connection, schema.retirements, [(held.version, checkpoint) for held in gone if held.added_by != checkpoint])


def _add(connection: Connection, added: list[tuple[Held, Concept, str]]) -> None:
    rows = []
    for held, concept, _ in added:
        best = max(concept.q.items(), key=lambda item: item[1], default=(_in_words(concept), concept.value))
        rows.append(
            (
                held.version,
                concept.id,
                held.added_by,
                held.checksum,
                concept.kind,
                concept.importance,
                *best,
                concept.value,
            )
        )
    insert(connection, schema.versions, rows)
    insert(connection, schema.current_versions, [(held.version, concept.id) for held, concept, _ in added])
    insert(connection, schema.version_details, [(held.version, detail) for held, _, detail in added])

    def add_lists(table: Table, lists: Iterable[Iterable[tuple[Any, ...]]]) -> None:
        numbered = zip((row[0] for row in rows), lists, strict=True)
        insert(connection, table, [(v, place, *item) for v, items in numbered for place, item in enumerate(items)])

    add_lists(schema.version_contexts, (zip(concept.contexts) for _, concept, _ in added))
    add_lists(schema.version_conditions, (concept.conditions for _, concept, _ in added))
    add_lists(schema.version_q_values, (concept.q.items() for _, concept, _ in added))
    add_lists(schema.version_actions, ((concept.action or {}).items() for _, concept, _ in added))
    add_lists(schema.version_edges, (concept.edges for _, concept, _ in added))


def _in_words(concept: Concept) -> str | None:
    return ", ".join(f"{name} = {value:.4g}" for name, value in concept.action.items()) if concept.action else None


def _lists(connection: Connection, table: Table, wanted: list[int]) -> dict[int, list[Any]]:
    statement = f"""SELECT {", ".join(table.columns.keys())} FROM {table.name}
        WHERE version IN (SELECT value FROM json_each(:wanted)) ORDER BY version, position"""
    lists = defaultdict(list)
    for row in execute(connection, statement, wanted=wanted):
        lists[row[0]].append(row[2:])
    return lists
