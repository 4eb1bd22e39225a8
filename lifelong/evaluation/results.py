"""One agent's measurements over one or more seeds, as arrays on one scale for each task."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lifelong.evaluation import metrics
from lifelong.evaluation.history import Curve, History
from lifelong.percepts import Floats


class Scale(NamedTuple):
    """The returns that score 0 and 1, and where they come from."""

    low: float
    high: float
    source: str


class Lifeline(NamedTuple):
    """A quantity along the whole life. Stage k runs from k - 1 to k, however many steps it took."""

    at: Floats
    values: Floats
    """(seeds, points)"""


def own_scales(history: History) -> dict[str, Scale]:
    """The scales that a store records."""
    return {
        name: Scale(*task.score_range, task.score_source or "stated")
        for name, task in history.tasks.items()
        if task.score_range and task.score_range[0] < task.score_range[1]
    }


def shared_scales(histories: Sequence[History]) -> dict[str, Scale]:
    """One scale a task for a whole comparison. Where none is stated, the best return of any run scores 1."""
    scales = own_scales(histories[0])
    for column, (name, task) in enumerate(histories[0].tasks.items()):
        if name not in scales and (low := task.definition.get("random_return")) is not None:
            high = max(_best_return(history, column, name) for history in histories)
            if low < high:
                scales[name] = Scale(low, high, "a measured random policy and the best return of any run")
    return scales


def _best_return(history: History, column: int, task: str) -> float:
    curves = [history.reference(task), *(history.curve(stage, task) for stage in history.stages)]
    return float(np.nanmax(np.concatenate([history.returns[:, column], *(curve.returns for curve in curves)])))


class Results:
    """The histories share their agent and their order of stages. `step_factor` multiplied the curriculum's steps."""

    def __init__(
        self, name: str, histories: Sequence[History], scales: Mapping[str, Scale], step_factor: float = 1
    ) -> None:
        self.name, self.histories, self.scales, self.step_factor = name, histories, scales, step_factor
        self.first = histories[0]
        self.tasks = list(self.first.tasks)
        self.seeds = [history.life.seed for history in histories]
        self.trained = [self.tasks.index(stage.task) for stage in self.first.stages]
        self.returns: Floats = np.stack([history.returns for history in histories])
        """(seeds, stages + 1, tasks), like `scores`."""
        self.scores = np.empty_like(self.returns)
        for column, task in enumerate(self.tasks):
            self.scores[..., column] = self.score(task, self.returns[..., column])

    def score(self, task: str, returns: Floats) -> Floats:
        """Returns on the task's scale; NaN if it has none."""
        low, high, _ = self.scales.get(task, (np.nan, np.nan, ""))
        return (returns - low) / (high - low)

    def first_curves(self, task: str) -> list[Curve]:
        """For each seed, the task's curve while it first trained; none if it never did."""
        row = metrics.first_rows(self.trained).get(self.tasks.index(task))
        return [history.curve(history.stages[row - 1], task) for history in self.histories] if row else []

    def lifeline(self, task: str) -> Lifeline:
        """The returns on one task, from birth to the last stage."""
        return _aligned(
            [
                [(stage.number, stage.steps, history.curve(stage, task)) for stage in history.stages]
                for history in self.histories
            ]
        )

    def reference_line(self, task: str) -> Lifeline:
        """The from-scratch returns, laid over the stage in which the task first trained."""
        row = metrics.first_rows(self.trained).get(self.tasks.index(task))
        curves = [history.reference(task) for history in self.histories]
        return _aligned([[(row, curve.steps[-1], curve)] if row and len(curve.steps) else [] for curve in curves])

    def growth(self, count: str) -> Lifeline:
        """One of the agent's counts, such as `concepts`, along the life."""
        lines = []
        for history in self.histories:
            sizes = {float(row): size for row, size in enumerate(history.sizes)}
            for stage in history.stages:
                for point in history.points.get((stage.number, stage.task), ()):
                    sizes.setdefault(stage.number - 1 + point.step / max(stage.steps, 1), point.size)
            lines.append({at: float(size.get(count, 0)) for at, size in sizes.items()})
        return _on_one_grid(lines)


def _aligned(seeds: Sequence[Sequence[tuple[int, float, Curve]]]) -> Lifeline:
    """Join each seed's curves, which come as (stage number, the stage's steps, curve)."""
    return _on_one_grid(
        [
            {
                number - 1 + step / max(steps, 1): value
                for number, steps, curve in stages
                for step, value in zip(curve.steps.tolist(), curve.returns.tolist(), strict=True)
            }
            for stages in seeds
        ]
    )


def _on_one_grid(lines: Sequence[dict[float, float]]) -> Lifeline:
    """Stages that count episodes give each seed its own grid: those are interpolated at the first seed's points."""
    if not all(lines):
        return Lifeline(np.empty(0), np.empty((len(lines), 0)))
    at = np.array(sorted(lines[0]))
    return Lifeline(at, np.array([np.interp(at, *np.array(sorted(line.items())).T) for line in lines]))
