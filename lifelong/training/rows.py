"""Chooses the cells of each stage's row, where the allowance cannot pay for the whole matrix."""

from collections.abc import Collection, Mapping
from itertools import accumulate
from random import Random

from lifelong.agents.protocol import Agent
from lifelong.tasks.task import Task
from lifelong.training.allowance import Allowance, is_by_default, whole_episodes
from lifelong.training.evaluator import Evaluator, Row


def needed_cells(stages: list[str], tasks: Collection[str]) -> list[set[str]]:
    """For each stage of a run, the cells that the metrics cannot do without.

    They are its own task, the next if the run has not trained that yet, and at the end all.
    """
    rows = [{task} for task in stages]
    for task, index in _first_stages(stages).items():
        rows[max(index - 1, 0)].add(task)
    return [*rows[:-1], set(tasks)]


def _first_stages(stages: list[str]) -> dict[str, int]:
    return {task: index for index, task in reversed(list(enumerate(stages)))}


def steps_for(names: Collection[str], tasks: Mapping[str, Task]) -> int:
    """What a cell of each is likely to take of the allowance."""
    return sum(whole_episodes(tasks[name]) for name in names if is_by_default(tasks[name]))


class RowMeasurer:
    """`stages` are the tasks of a run's stages, and `earlier` those that the life trained before it."""

    def __init__(self, evaluator: Evaluator, stages: list[str], earlier: Collection[str]) -> None:
        self._evaluator, self._stages = evaluator, stages
        self._met = _first_stages(stages) | dict.fromkeys(earlier, -1)
        self._needed = needed_cells(stages, evaluator.records)
        costs = (steps_for(names, evaluator.tasks) for names in reversed(self._needed[1:]))
        self._owed = list(accumulate(costs, initial=0))[::-1]
        """By stage, the steps for the needed cells of the later ones."""

    def measure(self, agent: Agent, index: int, allowance: Allowance) -> tuple[Row, int]:
        """The row after a stage, and the steps that went on cells that were not needed."""
        evaluator, charged = self._evaluator, self._evaluator.charged()
        names = list(evaluator.records)
        sure = [
            n for n in names if not allowance.tight or n in self._needed[index] or not is_by_default(evaluator.tasks[n])
        ]
        row = evaluator.evaluate(agent, sure)
        others, start = [name for name in names if name not in row], evaluator.charged()
        purse = allowance.for_spare_cells(start - charged + self._owed[index], (index + 1) / len(self._stages))
        Random(index).shuffle(others)
        # A loss shows for the last time just before a task is trained again, and only a task that was met has any.
        others.sort(key=lambda n: ([n] != self._stages[index + 1 : index + 2], self._met.get(n, index + 1) > index))
        for name in others:
            if cell := evaluator.repeated(agent, name):
                row[name] = cell
            elif evaluator.charged() - start + steps_for([name], evaluator.tasks) <= purse:
                row |= evaluator.evaluate(agent, [name])
        return {name: row[name] for name in names if name in row}, evaluator.charged() - start
