"""What one store measured, read once into plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lifelong.evaluation.milestones import Milestone, ReturnMatrix, read_matrix
from lifelong.percepts import Floats
from lifelong.store import Store
from lifelong.store.records import CurvePoint, ExtraSteps, LifeRecord, Run, Size, StageRecord, TaskRecord


class Curve(NamedTuple):
    """Greedy returns on one task, by the steps and training seconds spent in one stage."""

    steps: Floats
    seconds: Floats
    returns: Floats


@dataclass(frozen=True)
class History:
    life: LifeRecord
    tasks: dict[str, TaskRecord]
    runs: list[Run]
    stages: list[StageRecord]
    """Those that have a row in `matrix`."""
    unfinished: StageRecord | None
    """The stage in training, or interrupted, whose end has not been evaluated."""
    matrix: ReturnMatrix
    points: dict[tuple[int, str], list[CurvePoint]]
    """Measurements within stages, by stage number and the task measured."""
    references: dict[str, list[CurvePoint]]
    extra_steps: ExtraSteps
    abandoned_steps: int
    """The training steps of the branches that rollbacks have left."""
    size: Size
    """The agent's, at the current checkpoint."""
    store_bytes: int

    @cached_property
    def columns(self) -> dict[str, int]:
        return {task: column for column, task in enumerate(self.tasks)}

    @cached_property
    def stage_rows(self) -> list[int]:
        """The matrix's row for the untrained agent, and then for each stage."""
        return [row for row, milestone in enumerate(self.matrix.milestones) if milestone.removed is None]

    @property
    def removals(self) -> dict[int, Milestone]:
        """Each `forget`, by its row."""
        return {row: milestone for row, milestone in enumerate(self.matrix.milestones) if milestone.removed is not None}

    @property
    def begun(self) -> list[StageRecord]:
        """All stages, the unfinished one too."""
        return [*self.stages, self.unfinished] if self.unfinished else self.stages

    @property
    def ends_within_run(self) -> bool:
        """Whether the last row is of a stage that was not to be its run's last, and so may have empty cells."""
        if not self.stages or self.matrix.milestones[-1].removed is not None:
            return False
        run = next(run for run in self.runs if run.id == self.stages[-1].run)
        return sum(stage.run == run.id for stage in self.stages) < len(run.details.get("stages", ()))

    def curve(self, stage: StageRecord, task: str) -> Curve:
        """The returns on any task through one stage, from what it began with to its own row."""
        row, column = self.stage_rows[stage.number], self.columns[task]
        returns, baseline = self.matrix.returns, self.matrix.baselines[row, column]
        before = returns[row - 1, column]
        start = before if np.isnan(baseline + before) else baseline  # After a gap, a baseline is of an older policy.
        ends = {0: (0.0, start), stage.steps: (stage.train_seconds, returns[row, column])}
        return _curve(ends, self.points.get((stage.number, task), ()))

    def reference(self, task: str) -> Curve:
        """The returns of the same agent when it learned this task from scratch; empty if it did not."""
        return _curve({}, self.references.get(task, ()))

    def without_references(self) -> Self:
        """As if no task had been trained from scratch."""
        steps = {key: count for key, count in self.extra_steps.items() if key[1] != "reference"}
        return replace(self, references={}, extra_steps=steps)


def _curve(ends: dict[int, tuple[float, float]], points: Sequence[CurvePoint]) -> Curve:
    by_step = {point.step: (point.train_seconds, point.mean_return) for point in points}
    by_step |= {step: end for step, end in ends.items() if not np.isnan(end[1])}
    return Curve(*np.array([(step, *by_step[step]) for step in sorted(by_step)], dtype=float).reshape(-1, 3).T)


def read_history(store: Store) -> History:
    """The current branch of a store, as it was at one moment."""
    with store.consistent():
        tasks, stages = store.tasks(), store.stages()
        checkpoints = {point.id: point for point in store.checkpoints()}
        branch = [point for point in checkpoints.values() if point.on_branch]
        matrix = read_matrix(store, branch, tasks)
        ended = matrix.milestones[-1].stage
        points: dict[tuple[int, str], list[CurvePoint]] = {}
        for number, curve in store.curves().items():
            for point in curve:
                points.setdefault((number, point.task), []).append(point)
        return History(
            life=store.life(),
            tasks=tasks,
            runs=store.runs(),
            stages=stages[:ended],
            unfinished=stages[-1] if stages[ended:] else None,
            matrix=matrix,
            points=points,
            references=store.references(),
            extra_steps=store.extra_steps(),
            abandoned_steps=sum(
                point.life_step - checkpoints[point.parent].life_step
                for point in checkpoints.values()
                if point.parent is not None and not point.on_branch
            ),
            size=branch[-1].size,
            store_bytes=store.size_bytes(),
        )
