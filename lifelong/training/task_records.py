"""The tasks of a life: how each is recorded and opened again, and that a name always means the same task."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from lifelong.core import trust
from lifelong.core.errors import LifelongError
from lifelong.percepts import Signature
from lifelong.store.records import TaskRecord
from lifelong.tasks.task import IDENTITY, Task

Makers = Mapping[str, Any]
"""The environments, or what makes them, that this program has given as objects, by task."""


def task_of(record: TaskRecord, store_path: Path) -> Task:
    """The task that a record describes. If the folder of its modules is gone, they are sought beside the store."""
    task = described(record)
    if task.folder is None or Path(task.folder).is_dir():
        return task
    return replace(task, folder=str(store_path.resolve().parent))


def described(record: TaskRecord, maker: Any = None) -> Task:
    known = {field.name for field in fields(Task)} - {"maker"}
    return Task(**{key: value for key, value in record.definition.items() if key in known}, maker=maker)


def trusted_task(record: TaskRecord, store_path: Path, makers: Makers) -> Task:
    """A task of the store, about to be opened."""
    task = replace(task_of(record, store_path), maker=makers.get(record.name))
    if task.maker is None:
        trust.require(task.imports(), task.folder)
    return task


def difference(task: Task, signature: Signature, record: TaskRecord) -> str | None:
    """What tells a task from a recorded one, if anything does. Other bounds are an edit of the same task."""
    for key in IDENTITY:
        if (now := getattr(task, key)) != (then := record.definition[key]):
            return f"{key} = {now!r:.80} here, but {then!r:.80} in the store"
    if signature.interface != record.signature.interface:
        return "its environment now has other sensors or actions than it had"
    return None


def check_same(task: Task, signature: Signature, record: TaskRecord) -> None:
    if (found := difference(task, signature, record)) is not None:
        raise different_task(record.name, found)


def different_task(name: str, found: str) -> LifelongError:
    return LifelongError(
        f"The store already knows a different task {name!r}: {found}. "
        "A name always means the same task: give this one a new name, or use another store."
    )


def family_prefixes(new: Iterable[TaskRecord], known: Iterable[TaskRecord]) -> dict[str, str]:
    """For each new task, what begins its default names: the same for variants of one class that sense alike.

    It is that of a known variant, or else the words with which all their ids begin, or else the first id.
    """

    def kin(record: TaskRecord) -> tuple[Any, ...]:
        return record.definition.get("family"), tuple(sensor[1:] for sensor in record.signature.sensors)

    families: dict[tuple[Any, ...], list[TaskRecord]] = {}
    for record in new:
        families.setdefault(kin(record), []).append(record)
    elders = {key: record for record in reversed(list(known)) for key in (kin(record), record.definition["env"])}
    prefixes = {}
    for family, members in families.items():
        own = [member.definition["prefix"] for member in members]
        columns = zip(*(name.split("-") for name in own), strict=False)
        prefix = "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)) or own[0]
        for member in members:
            elder = elders.get(member.definition["env"]) or elders.get(family)
            prefixes[member.name] = (elder.definition.get("prefix") or member.definition["prefix"]) if elder else prefix
    return prefixes


def check_shared_sensors(records: Iterable[TaskRecord]) -> None:
    """Tasks that share a sensor's name must agree on whether it is numeric or categorical."""
    first: dict[str, tuple[bool, str]] = {}
    for record in records:
        for sensor in record.signature.sensors:
            categorical, task = first.setdefault(sensor.name, (sensor.categories > 0, record.name))
            if categorical != (sensor.categories > 0):
                one, other = (task, record.name) if categorical else (record.name, task)
                raise LifelongError(
                    f"Sensor {sensor.name!r} is categorical in task {one!r} but numeric in {other!r}. "
                    "Give one of them other names with `sensors`."
                )


def check_shared_actions(records: Iterable[TaskRecord]) -> None:
    """Tasks that share an action's name must agree on whether it is a choice or a number."""
    first: dict[str, TaskRecord] = {}
    for record in records:
        for action in record.signature.actions:
            if (earlier := first.setdefault(action, record)).signature.continuous != record.signature.continuous:
                one, other = (earlier, record) if earlier.signature.continuous else (record, earlier)
                raise LifelongError(
                    f"Action {action!r} is continuous in task {one.name!r} but a choice in {other.name!r}. "
                    "Give one of them other names with `actions`."
                )


def check_agent_can_act(agent: str, kind: Any, signatures: Mapping[str, Signature]) -> None:
    """`kind` is the agent or its class, and `signatures` are by task."""
    for task, signature in signatures.items():
        if signature.continuous and not getattr(kind, "continuous_actions", False):
            raise LifelongError(
                f"Task {task!r} has continuous actions, and agent {agent!r} can only choose among discrete ones: it "
                "needs `bins`. Give the task `bins = N` in a curriculum (or --bins N with --env) for N evenly spaced "
                "values of each number."
            )
        if not signature.continuous and not getattr(kind, "discrete_actions", True):
            raise LifelongError(
                f"Task {task!r} has discrete actions, and agent {agent!r} takes only continuous ones: a Box without "
                "`bins`. Agents 'ppo' and 'dqn' can choose among them."
            )
