"""Questions about concepts: which there are, the story of one, and how two checkpoints differ."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, and_, column, exists, func, or_, select, table

from lifelong.core.errors import LifelongError, unknown
from lifelong.graph import ConceptKind
from lifelong.store import provenance, results, schema, timeline, versions
from lifelong.store.records import ConceptStory, Diff, KnownConcept, Link, Taught
from lifelong.store.statements import execute, to_json

_BIRTH = KnownConcept._fields[1:]
_concepts = table(
    "concepts", *map(column, ("id", "version", "kind", "importance", "best_action", "best_value", *_BIRTH))
).c
_events = table("provenance", *map(column, ("concept", "event", "task"))).c
SORTS = {"id": _concepts.id, "importance": _concepts.importance.desc(), "value": _concepts.best_value.desc()}


@dataclass(frozen=True)
class Filter:
    """Which concepts are wanted. Every field that is given must hold."""

    task: str | None = None
    """Born in this task, or used by it."""
    born_in: str | None = None
    used_by: str | None = None
    """Used, changed or inherited while this task trained."""
    action: str | None = None
    """The action with the highest Q-value, or a number of a continuous one."""
    sensor: str | None = None
    kind: str | None = None
    context: int | None = None
    min_importance: float | None = None
    ids: Iterable[int] | None = None


def concepts(connection: Connection, wanted: Filter, sort: str, limit: int | None) -> list[KnownConcept]:
    if sort not in SORTS:
        raise unknown("sort order", sort, SORTS)
    if limit is not None and limit < 0:
        raise LifelongError(f"The limit must be 0 or more, not {limit}.")
    query = select(_concepts.version, *(_concepts[name] for name in _BIRTH)).where(*_tests(wanted))
    rows = connection.execute(query.order_by(SORTS[sort], _concepts.id).limit(limit)).all()
    if not rows:
        _check_names(connection, wanted)
    found = versions.read(connection, [row.version for row in rows])
    return [KnownConcept(concept, *row[1:]) for concept, row in zip(found, rows, strict=True)]


def concept_counts(connection: Connection) -> dict[str, int]:
    statement = "SELECT born_in, count(*) FROM concepts WHERE born_in IS NOT NULL GROUP BY 1 ORDER BY min(born_stage)"
    return {task: total for task, total in execute(connection, statement)}  # noqa: C416


def story(connection: Connection, key: int) -> ConceptStory:
    history = provenance.history(connection, key)
    if not history:
        raise LifelongError(f"There is no concept {key} on the current branch. `lifelong concepts` lists them.")
    latest = execute(
        connection,
        """SELECT v.id, v.id IN (SELECT version FROM current_versions) AS alive, b.task, b.stage, b.step, b.surprise
        FROM versions v JOIN checkpoints c ON c.id = v.checkpoint JOIN provenance b ON b.concept = :key AND b.birth = 1
        WHERE v.concept = :key AND c.on_branch ORDER BY v.id DESC""",
        key=key,
    ).first()
    statement = f"SELECT {', '.join(Link._fields)} FROM edges WHERE target = :key ORDER BY source, position"
    edges_in = list(map(Link._make, execute(connection, statement, key=key)))
    if latest is None:
        return ConceptStory(key, False, None, edges_in, [], history)
    (concept,) = versions.read(connection, [latest.id])
    edges_out = [Link(key, *edge) for edge in concept.edges]
    return ConceptStory(key, bool(latest.alive), KnownConcept(concept, *latest[2:]), edges_in, edges_out, history)


def diff(connection: Connection, a: int, b: int) -> Diff:
    """Two branches give the same ids to different concepts: those count as removed and born, unless they are equal."""
    a, b = (timeline.checkpoint(connection, key).id for key in (a, b))
    old, new = versions.members(connection, a), versions.members(connection, b)
    unchanged = {key for key in old.keys() & new.keys() if old[key].checksum == new[key].checksum}
    born_a, born_b = (_events_before(connection, key, "birth") for key in (a, b))
    changed = {key for key in (old.keys() & new.keys()) - unchanged if born_a.get(key) == born_b.get(key)}
    born, gone = new.keys() - unchanged - changed, old.keys() - unchanged - changed
    merges = _events_before(connection, b, "kind = 'merged'")
    merged = {key for key in gone if key in merges and born_a.get(key) == born_b.get(key)}
    measured = results.evaluations(connection, a), results.evaluations(connection, b)
    returns: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    scales = [timeline.scaled_tasks(connection, key) for key in (a, b)]
    for name in scales[0]:
        if any(name in side for side in measured):
            returns[name] = tuple(side[name].mean_return if name in side else None for side in measured)
            pairs = zip(scales, returns[name], strict=True)
            scores[name] = tuple(None if value is None else tasks[name].score(value) for tasks, value in pairs)
    erased = sorted(_erased_from(connection, a) | _erased_from(connection, b))
    ids = map(sorted, (born, changed, merged, gone - merged))
    return Diff._make((a, b, *ids, len(unchanged), returns, scores, erased))


def taught(connection: Connection, task: str) -> Taught:
    timeline.task(connection, task)
    stages = [stage for stage in timeline.stages(connection) if stage.task == task]
    born = set(execute(connection, "SELECT id FROM concepts WHERE born_in = :task", task=task).scalars())
    # An erasure reaches every branch.
    statement = """SELECT coalesce(max(id), 0) FROM checkpoints
        WHERE kind = 'forget' AND task = :task AND (on_branch OR trainer ->> 'erased')"""
    forgotten = execute(connection, statement, task=task).scalar_one()
    steps = [range(each.first_step, each.first_step + each.steps) for each in stages if each.checkpoint > forgotten]
    return Taught(steps, born, provenance.heirs(connection, task))


def _erased_from(connection: Connection, checkpoint: int) -> set[str]:
    statement = f"{versions.LINEAGE} SELECT task FROM checkpoints WHERE id IN lineage AND task IS NOT NULL"
    trained = set(execute(connection, statement, checkpoint=checkpoint).scalars())
    return trained & {erasure.task for erasure in timeline.erasures(connection, checkpoint)}


def _events_before(connection: Connection, checkpoint: int, test: str) -> dict[int, int]:
    """For each concept with such an event up to this checkpoint, the checkpoint that recorded it."""
    statement = f"{versions.LINEAGE} SELECT concept, checkpoint FROM events WHERE {test} AND checkpoint IN lineage"
    return {concept: key for concept, key in execute(connection, statement, checkpoint=checkpoint)}  # noqa: C416


def _tests(wanted: Filter) -> Iterable[ColumnElement[bool]]:
    def used_by(task: str) -> ColumnElement[bool]:
        return exists().where(_events.concept == _concepts.id, _events.task == task, _events.event.in_(provenance.USES))

    conditions, contexts = schema.version_conditions.c, schema.version_contexts.c
    if wanted.task is not None:
        yield or_(_concepts.born_in == wanted.task, used_by(wanted.task))
    if wanted.born_in is not None:
        yield _concepts.born_in == wanted.born_in
    if wanted.used_by is not None:
        yield used_by(wanted.used_by)
    if wanted.action is not None:
        numbers = schema.version_actions.c
        sets_it = exists().where(numbers.version == _concepts.version, numbers.action == wanted.action)
        yield or_(_concepts.best_action == wanted.action, sets_it)
    if wanted.sensor is not None:
        named = or_(conditions.sensor == wanted.sensor, conditions.minus == wanted.sensor)
        # What is said of a channel or of a sensor's past has its name among other words.
        within = func.instr(func.printf(" %s ", conditions.sensor), f" {wanted.sensor} ") > 0
        named = or_(named, and_(within, _concepts.kind == "conjunctive"))
        yield exists().where(conditions.version == _concepts.version, named)
    if wanted.kind is not None:
        yield _concepts.kind == wanted.kind
    if wanted.context is not None:
        yield exists().where(contexts.version == _concepts.version, contexts.context == wanted.context)
    if wanted.min_importance is not None:
        yield _concepts.importance >= wanted.min_importance
    if wanted.ids is not None:
        yield _concepts.id.in_(select(func.json_each(to_json(list(wanted.ids))).table_valued("value")))


def _check_names(connection: Connection, wanted: Filter) -> None:
    """An empty answer is an error if it comes from a name that the store has never heard."""
    for task in {wanted.task, wanted.born_in, wanted.used_by} - {None}:
        timeline.task(connection, str(task))
    named = wanted.action is not None or wanted.sensor is not None
    signatures = [task.signature for task in timeline.tasks(connection, everywhere=True).values()] if named else []
    contexts = execute(connection, "SELECT id FROM contexts").scalars().all()
    checks: list[tuple[str, Any, Iterable[str]]] = [
        ("action", wanted.action, [action for signature in signatures for action in signature.actions]),
        (
            "sensor",
            wanted.sensor,
            [*(p.name for one in signatures for p in one.planes), *(s.name for one in signatures for s in one.sensors)],
        ),
        ("kind of concept", wanted.kind, get_args(ConceptKind)),
        ("context", wanted.context, [str(context) for context in contexts]),
    ]
    for what, name, known in checks:
        if name is not None and str(name) not in known:
            raise unknown(what, str(name), known)
