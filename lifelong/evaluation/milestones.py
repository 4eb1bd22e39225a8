"""The checkpoints of a branch at which every task is evaluated, and what was measured there."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.percepts import Floats
from lifelong.store import Store
from lifelong.store.records import Checkpoint, Evaluation, Size, TaskRecord

Evaluations = dict[str, Evaluation]


class Milestone(NamedTuple):
    """The life's birth, the end of a stage, or a `forget`."""

    stage: int
    """How many stages lie behind it."""
    trained: str | None
    removed: str | None
    erased: bool
    size: Size
    checkpoint: int


class TaskChange(NamedTuple):
    task: str
    changed: str
    """`environment` or `measurement`."""
    after_stage: int


class ReturnMatrix(NamedTuple):
    """Each array is (milestones, tasks)."""

    milestones: list[Milestone]
    returns: Floats
    """NaN where none was measured."""
    baselines: Floats
    """What the task's previous cell comes to when measured as this one was; NaN where that is what it came to."""
    removed: NDArray[np.bool_]
    """From a task's `forget` until it trains again."""
    unscaled: NDArray[np.bool_]
    """Where a task's score range is that of its environment before, or after, a change."""
    changes: list[TaskChange]


def read_matrix(store: Store, branch: Sequence[Checkpoint], tasks: Mapping[str, TaskRecord]) -> ReturnMatrix:
    """`branch` runs from checkpoint 0 to the current one, which is left out if it lies unevaluated inside a stage."""
    columns = {task: column for column, task in enumerate(tasks)}
    rows = list(_rows(store, branch))
    for erasure in store.erasures():
        _add_erasure(rows, erasure)
    returns, baselines = np.full((2, len(rows), len(tasks)), np.nan)
    removed, unscaled = np.zeros((2, len(rows), len(tasks)), dtype=bool)
    changes, void = [], store.unscaled()
    for row, (milestone, evaluations) in enumerate(rows):
        removed[row], unscaled[row] = removed[row - 1], [(milestone.checkpoint, task) in void for task in tasks]
        for task, column in columns.items():
            if found := evaluations.get(task):
                returns[row, column] = found.mean_return
                if found.baseline is not None:
                    baselines[row, column] = found.baseline
                if found.changed:
                    changes.append(TaskChange(task, found.changed, milestone.stage - (milestone.trained is not None)))
        if milestone.removed in columns:
            removed[row, columns[milestone.removed]] = True
        if milestone.trained is not None:
            removed[row, columns[milestone.trained]] = False
    return ReturnMatrix([milestone for milestone, _ in rows], returns, baselines, removed, unscaled, changes)


def _rows(store: Store, branch: Sequence[Checkpoint]) -> Iterator[tuple[Milestone, Evaluations]]:
    latest: Evaluations = {}
    on_the_way: Evaluations = {}
    for point, following in zip(branch, [*branch[1:], None], strict=True):
        evaluations = store.evaluations(point.id)
        for task in on_the_way.keys() & evaluations.keys():
            evaluations[task] = _spanning(latest.get(task), on_the_way[task], evaluations[task])
        if following and following.stage == point.stage and following.kind != "forget":
            on_the_way |= evaluations  # A rollback into a stage has continued it in the next checkpoint.
        elif following or evaluations or point.kind != "partial":
            trained, removed = (None, point.task) if point.kind == "forget" else (point.task, None)
            yield (
                Milestone(point.stage, trained, removed, bool(point.trainer.get("erased")), point.size, point.id),
                evaluations,
            )
            latest, on_the_way = evaluations, {}


def _add_erasure(rows: list[tuple[Milestone, Evaluations]], erasure: Checkpoint) -> None:
    """One on another branch has reached this one too. It spared the other tasks; its own was not measured here."""
    earlier = [row for row in rows if row[0].checkpoint < erasure.id]
    if not erasure.on_branch and any(milestone.trained == erasure.task for milestone, _ in earlier):
        last, evaluations = earlier[-1]
        spared = {task: Evaluation(*found[:4]) for task, found in evaluations.items() if task != erasure.task}
        rows.insert(len(earlier), (last._replace(trained=None, removed=erasure.task, erased=True), spared))


def _spanning(first: Evaluation | None, middle: Evaluation, last: Evaluation) -> Evaluation:
    """`last`, with a baseline that refers to `first` in place of `middle`."""
    changed = "environment" if middle.changed == "environment" else last.changed or middle.changed
    if last.baseline is None or first is None:
        return last._replace(baseline=middle.baseline, changed=changed)
    start = first.mean_return if middle.baseline is None else middle.baseline
    return last._replace(baseline=last.baseline - (middle.mean_return - start), changed=changed)
