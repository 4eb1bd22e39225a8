"""What was measured: evaluations, learning curves and rules, each tied to a checkpoint."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection

from lifelong.store import schema
from lifelong.store.records import CurvePoint, Evaluation, ExtraSteps, Rule, RuleSet
from lifelong.store.statements import execute, from_json, insert, to_json

_EVALUATION = ", ".join(Evaluation._fields)
_POINT = ", ".join(CurvePoint._fields)
_TALLY = """(SELECT count(*) FROM checkpoint_evaluations WHERE checkpoint = life.checkpoint)
    + (SELECT count(*) FROM curve_points WHERE checkpoint = life.checkpoint)
    + (SELECT count(*) FROM rule_sets WHERE checkpoint = life.checkpoint)
    + (SELECT coalesce(sum(steps), 0) FROM checkpoint_steps WHERE checkpoint = life.checkpoint)"""


def tally(connection: Connection) -> None:
    """Note how much was measured at the current checkpoint. These rows have no index or checksum to miss them."""
    execute(connection, f"UPDATE life SET tally = {_TALLY}")


def match_tally(connection: Connection) -> bool:
    return not execute(connection, f"SELECT tally != {_TALLY} FROM life").scalar()


def add_evaluations(connection: Connection, checkpoint: int, measured: Iterable[Evaluation]) -> None:
    insert(connection, schema.checkpoint_evaluations, [(checkpoint, *each) for each in measured], "REPLACE")


def evaluations(connection: Connection, checkpoint: int) -> dict[str, Evaluation]:
    statement = f"""SELECT {_EVALUATION} FROM checkpoint_evaluations JOIN tasks ON name = task
        WHERE checkpoint = :id ORDER BY tasks.rowid"""
    return {row.task: Evaluation(*row) for row in execute(connection, statement, id=checkpoint)}


def matrix(connection: Connection) -> list[dict[str, Evaluation]]:
    stages = execute(connection, "SELECT count(*) FROM stages").scalar_one()
    rows: list[dict[str, Evaluation]] = [{} for _ in range(stages + 1)]
    statement = f"SELECT stage, {_EVALUATION} FROM evaluations JOIN tasks ON name = task ORDER BY tasks.rowid"
    for stage, *cell in execute(connection, statement):
        rows[stage][cell[0]] = Evaluation(*cell)
    return rows


def unscaled(connection: Connection) -> set[tuple[int, str]]:
    return {(checkpoint, task) for checkpoint, task in execute(connection, "SELECT checkpoint, task FROM unscaled")}


def add_extra_steps(connection: Connection, steps: ExtraSteps) -> None:
    statement = """INSERT INTO checkpoint_steps SELECT checkpoint, :task, :purpose, :steps FROM life WHERE true
        ON CONFLICT DO UPDATE SET steps = steps + excluded.steps"""
    for (task, purpose), count in steps.items():
        execute(connection, statement, task=task, purpose=purpose, steps=count)


def extra_steps(connection: Connection) -> ExtraSteps:
    return {(task, purpose): steps for task, purpose, steps in execute(connection, "SELECT * FROM extra_steps")}


def add_curve(connection: Connection, checkpoint: int, points: Iterable[CurvePoint], reference: bool = False) -> None:
    rows = [(checkpoint, reference, *point[:4], to_json(point.size), point.std_return) for point in points]
    insert(connection, schema.curve_points, rows, "REPLACE")


def curves(connection: Connection) -> dict[int, list[CurvePoint]]:
    return _points(execute(connection, f"SELECT stage, {_POINT} FROM curves ORDER BY stage, step, task"))


def put_reference(connection: Connection, task: str, points: Iterable[CurvePoint]) -> None:
    """A reference goes with the stage that first trained its task, so it follows that stage across rollbacks."""
    statement = "SELECT coalesce((SELECT min(checkpoint) FROM stages WHERE task = :task), checkpoint) FROM life"
    checkpoint = execute(connection, statement, task=task).scalar_one()
    execute(
        connection,
        """DELETE FROM curve_points WHERE reference = 1 AND task = :task
        AND checkpoint IN (SELECT id FROM checkpoints WHERE on_branch AND id >= :id)""",
        task=task,
        id=checkpoint,
    )
    add_curve(connection, checkpoint, [point._replace(task=task) for point in points], reference=True)


def references(connection: Connection) -> dict[str, list[CurvePoint]]:
    return _points(execute(connection, f"SELECT task, {_POINT} FROM reference_curves ORDER BY task, step"))


def put_rules(connection: Connection, checkpoint: int, sets: Iterable[RuleSet]) -> None:
    rows = [(checkpoint, task, to_json(listed), *returns) for task, listed, *returns in sets]
    insert(connection, schema.rule_sets, rows, "REPLACE")


def rules(connection: Connection, checkpoint: int) -> dict[str, RuleSet]:
    statement = f"SELECT {', '.join(RuleSet._fields)} FROM rule_sets WHERE checkpoint = :id"
    return {
        task: RuleSet(task, tuple(Rule(*rule) for rule in from_json(listed)), *returns)
        for task, listed, *returns in execute(connection, statement, id=checkpoint)
    }


def _points(rows: Iterable[Any]) -> dict[Any, list[CurvePoint]]:
    """Curve points by their row's first column."""
    grouped = defaultdict(list)
    for key, task, step, mean_return, seconds, size, std_return in rows:
        grouped[key].append(CurvePoint(task, step, mean_return, seconds, from_json(size), std_return))
    return dict(grouped)
