"""The course of a life: its tasks, runs, stages and tree of checkpoints."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from lifelong.core.errors import LifelongError, unknown
from lifelong.percepts import Image, Sensor, Signature
from lifelong.store import schema, versions
from lifelong.store.records import Checkpoint, Json, LifeRecord, Progress, Run, StageRecord, TaskRecord
from lifelong.store.statements import Damage, execute, from_json, insert, sealed, to_json, unsealed

_BRANCH_RUNS = "(SELECT run FROM checkpoints WHERE on_branch UNION SELECT run FROM life)"
_TASKS = f"SELECT {', '.join(schema.tasks.columns.keys())} FROM tasks"
_CHECKPOINTS = """SELECT id, parent, kind, run, stage, task, life_step, size, trainer, created, on_branch,
    id = (SELECT checkpoint FROM life) AS current FROM checkpoints"""


def life(connection: Connection) -> LifeRecord:
    row = execute(connection, "SELECT agent, settings, seed, labels, versions, checksum FROM life").first()
    agent, settings, seed, labels, packages = unsealed(row or [None], "the life")
    return LifeRecord(agent, from_json(settings), seed, bool(labels), from_json(packages))


def begin_life(connection: Connection, record: LifeRecord, size: dict[str, int]) -> None:
    row = (0, None, "untrained", True, None, False, 0, None, 0, 0, 0, 0.0, to_json(size), _now(), "{}")
    insert(connection, schema.checkpoints, [row])
    agent, settings, seed, labels, packages = record
    fields = sealed(agent, to_json(settings), int(seed), int(labels), to_json(packages))
    insert(connection, schema.life, [(1, *fields, 0, None, None)])


def tasks(connection: Connection, everywhere: bool) -> dict[str, TaskRecord]:
    known = {row.name: _task(row) for row in execute(connection, f"{_TASKS} ORDER BY rowid")}
    if everywhere:
        return known
    met = execute(connection, f"SELECT task FROM run_tasks WHERE run IN {_BRANCH_RUNS} ORDER BY run, position")
    return {name: known[name] for name in met.scalars() if name in known}


def scaled_tasks(connection: Connection, checkpoint: int) -> dict[str, TaskRecord]:
    known = tasks(connection, everywhere=True)
    void = execute(connection, "SELECT task FROM unscaled WHERE checkpoint = :id", id=checkpoint).scalars()
    return known | {name: known[name]._replace(score_range=None) for name in void}


def task(connection: Connection, name: str) -> TaskRecord:
    if row := execute(connection, f"{_TASKS} WHERE name = :name", name=name).first():
        return _task(row)
    raise unknown("task", name, tasks(connection, everywhere=True))


def trained_tasks(connection: Connection) -> set[str]:
    return set(execute(connection, "SELECT task FROM checkpoints WHERE task IS NOT NULL").scalars())


def put_task(connection: Connection, record: TaskRecord, anew: bool) -> None:
    low, high = (None, None) if record.score_range is None else (float(end) + 0.0 for end in record.score_range)
    sensors, actions, bounds = record.signature.sensors, record.signature.actions, record.signature.bounds
    fields = record.name, *map(to_json, (record.definition, sensors, actions)), low, high, record.score_source
    row = sealed(*fields, to_json(bounds)) if bounds else (*fields, None, sealed(*fields)[-1])
    old = execute(connection, "SELECT definition FROM tasks WHERE name = :name", name=record.name).scalar()
    if old is None:
        insert(connection, schema.tasks, [row])
        return
    # Setting the name too would make SQLite search every table that refers to it.
    changes = dict(zip(schema.tasks.columns.keys()[1:], row[1:], strict=True))
    connection.execute(schema.tasks.update().where(schema.tasks.c.name == record.name).values(changes))
    if anew and record.name not in trained_tasks(connection):
        for table in (schema.checkpoint_evaluations, schema.curve_points, schema.rule_sets):
            connection.execute(table.delete().where(table.c.task == record.name))


def runs(connection: Connection) -> list[Run]:
    rows = execute(
        connection,
        f"""SELECT id, identity, details, checksum, CASE
            WHEN id IN (SELECT run FROM checkpoints WHERE on_branch AND ends_run) THEN 'finished'
            WHEN id = (SELECT run FROM life) THEN 'open' ELSE 'closed' END
        FROM runs WHERE id IN {_BRANCH_RUNS} ORDER BY id""",
    ).all()
    planned = "SELECT task FROM run_tasks WHERE run = :run ORDER BY position"
    found = []
    for run, *row, status in rows:
        identity, details = unsealed(row, f"run {run}")
        names = tuple(execute(connection, planned, run=run).scalars())
        found.append(Run(run, identity, names, from_json(details), status))
    return found


def begin_run(connection: Connection, identity: str, planned: tuple[str, ...], details: Json) -> Run:
    run = execute(connection, "SELECT coalesce(max(id), 0) + 1 FROM runs").scalar_one()
    insert(connection, schema.runs, [(run, *sealed(identity, to_json(details)))])
    insert(connection, schema.run_tasks, [(run, position, name) for position, name in enumerate(planned)])
    execute(connection, "UPDATE life SET run = :run", run=run)
    return Run(run, identity, planned, details, "open")


def finish_run(connection: Connection) -> None:
    execute(connection, "UPDATE checkpoints SET ends_run = 1 WHERE (id, run) = (SELECT checkpoint, run FROM life)")


def stages(connection: Connection) -> list[StageRecord]:
    rows = execute(connection, f"SELECT stage, {', '.join(StageRecord._fields[1:])} FROM stages ORDER BY stage")
    return [StageRecord(*row)._replace(size=from_json(row.size), complete=bool(row.complete)) for row in rows]


def checkpoints(connection: Connection) -> list[Checkpoint]:
    return [_checkpoint(row) for row in execute(connection, f"{_CHECKPOINTS} ORDER BY id")]


def erasures(connection: Connection, after: int) -> list[Checkpoint]:
    statement = f"{_CHECKPOINTS} WHERE id > :after AND kind = 'forget' AND trainer ->> 'erased' ORDER BY id"
    return [_checkpoint(row) for row in execute(connection, statement, after=after)]


def checkpoint(connection: Connection, key: int | None) -> Checkpoint:
    """The checkpoint with this id, or the current one."""
    statement = f"{_CHECKPOINTS} WHERE id = coalesce(:key, (SELECT checkpoint FROM life))"
    if row := execute(connection, statement, key=key).first():
        return _checkpoint(row)
    if key is None:
        raise Damage("its current checkpoint is missing")
    last = execute(connection, "SELECT max(id) FROM checkpoints").scalar()
    raise LifelongError(f"There is no checkpoint {key}: they run from 0 to {last}. `lifelong checkpoints` lists them.")


def advance(connection: Connection, progress: Progress, trainer: Json) -> int:
    """Write the row of the checkpoint for this progress, and return its id.

    A partial checkpoint is replaced in place, so ids do not depend on how often the trainer saves. One that is not the
    newest stays as it is, since later ones may build on it, and its stage goes on in a new child.
    """
    head = execute(
        connection,
        """SELECT c.*, life.run AS open_run, c.id = (SELECT max(id) FROM checkpoints) AS newest
        FROM life JOIN checkpoints c ON c.id = life.checkpoint""",
    ).one()
    if head.open_run is None:
        raise ValueError("A run must begin before a stage is saved.")
    goes_on = head.kind == "partial" and head.run == head.open_run and head.task == progress.task
    stage, first_step = (head.stage, head.life_step - head.steps) if goes_on else (head.stage + 1, head.life_step)
    values = {
        "kind": "stage" if progress.complete else "partial",
        "life_step": first_step + progress.steps,
        "steps": progress.steps,
        "episodes": progress.episodes,
        "train_seconds": progress.train_seconds,
        "size": to_json(progress.size),
        "created": _now(),
        "trainer": to_json(trainer),
    }
    if goes_on and head.newest:
        changes = ", ".join(f"{name} = :{name}" for name in values)
        execute(connection, f"UPDATE checkpoints SET {changes} WHERE id = :id", id=head.id, **values)
        for measured in (schema.checkpoint_evaluations, schema.rule_sets):
            execute(connection, f"DELETE FROM {measured.name} WHERE checkpoint = :id", id=head.id)
        return int(head.id)
    return _add_child(connection, parent=head.id, run=head.open_run, stage=stage, task=progress.task, **values)


def add_forgetting(connection: Connection, head: Checkpoint, forgotten: str, size: dict[str, int], erased: bool) -> int:
    """Write the row of a checkpoint that belongs to no run, and so closes an open one."""
    place = {"parent": head.id, "run": None, "stage": head.stage, "task": forgotten, "life_step": head.life_step}
    work = {"steps": 0, "episodes": 0, "train_seconds": 0.0, "trainer": to_json({"erased": True} if erased else {})}
    return _add_child(connection, kind="forget", size=to_json(size), created=_now(), **place, **work)


def roll_back(connection: Connection, target: Checkpoint) -> None:
    execute(connection, f"{versions.LINEAGE} UPDATE checkpoints SET on_branch = id IN lineage", checkpoint=target.id)
    _point_at(connection, target.id, target.run)
    versions.make_current(connection, target.id)


def extend_branch(connection: Connection, child: Checkpoint) -> None:
    execute(connection, "UPDATE checkpoints SET on_branch = 1 WHERE id = :id", id=child.id)
    _point_at(connection, child.id, child.run)


def _add_child(connection: Connection, **values: Any) -> int:
    names, slots = ", ".join(values), ", ".join(f":{name}" for name in values)
    statement = f"INSERT INTO checkpoints (on_branch, ends_run, {names}) VALUES (1, 0, {slots})"
    key: int = execute(connection, statement, **values).lastrowid
    _point_at(connection, key, values["run"])
    return key


def _point_at(connection: Connection, key: int, run: int | None) -> None:
    execute(connection, "UPDATE life SET checkpoint = :key, run = :run", key=key, run=run)


def _task(row: Any) -> TaskRecord:
    """Bounds are part of the checksum only where there are any."""
    checked = (*row[:-2], row.checksum) if row.bounds is None else row
    name, definition, sensors, actions, low, high, source, *_ = unsealed(checked, f"the task {row.name!r}")
    bounds, described = tuple(map(tuple, from_json(row.bounds or "[]"))), from_json(definition)
    images = tuple(map(Image.from_json, described.get("images", ())))
    signature = Signature(tuple(map(Sensor._make, from_json(sensors))), tuple(from_json(actions)), bounds, images)
    return TaskRecord(name, described, signature, None if low is None else (low, high), source)


def _checkpoint(row: Any) -> Checkpoint:
    flags: Json = {"on_branch": bool(row.on_branch), "current": bool(row.current)}
    return Checkpoint(*row)._replace(size=from_json(row.size), trainer=from_json(row.trainer), **flags)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
