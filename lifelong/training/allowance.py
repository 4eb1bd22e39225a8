"""Shares out the steps that a run may take beside its training, where the user says nothing of evaluation."""

from dataclasses import dataclass

from lifelong.tasks.task import Task
from lifelong.training.loop import USUAL_EFFORT, Effort

FLOOR = 2_000
"""A run that trains for fewer steps is allowed this many."""
LEAST_EVALUATION, SCANT_EVALUATION = 10, 50
_CHANCE, _MATRIX, _CURVES = 0.1, 0.4, 0.3
"""What is left of these shares, once episodes have been played to their ends, goes to the search for rules."""
_MOST_CHANCE, _MOST_RULES = 5_000, 30_000
_POINTS_A_CELL, _USUAL_POINT = 5, 100
"""A cell of the matrix gets as many steps as this many points of a curve, unless a point would get under so many."""


def for_chance(training_steps: int, tasks: int) -> int:
    return min(int(_CHANCE * max(training_steps, FLOOR) / tasks), _MOST_CHANCE)


def for_a_cell(training_steps: int, cells: int) -> int:
    return max(int(_MATRIX * max(training_steps, FLOOR) / cells), LEAST_EVALUATION)


@dataclass
class Allowance:
    """As many steps as the run trains. It is saved with the run, so that resuming changes no decision."""

    trained: int = 0
    """In the run's finished stages."""
    reserved: int = 0
    """What random play and the whole matrix are expected to take."""
    spent: int = 0
    on_curves: int = 0
    on_spare_cells: int = 0
    limit: int | None = None
    """The whole allowance, unless the user has asked for what needs every cell."""

    @property
    def tight(self) -> bool:
        """Whether the matrix gets only the cells that the metrics need, and those that are free or can be paid for."""
        return self.limit is not None and self.reserved > self.limit

    def for_spare_cells(self, owed: int, share_done: float) -> float:
        """What is left once the needed cells have been paid is spread over the run."""
        spare = (self.limit or 0) - self.spent - owed + self.on_spare_cells
        return spare * share_done - self.on_spare_cells

    def affords_points(self, steps: int, stage_steps: int, share_done: float) -> bool:
        """Curves are paid for as the run goes, which spreads their points over it."""
        earned = max(self.trained + stage_steps, FLOOR * share_done)
        return not self.tight and self.on_curves + steps <= min(_CURVES * earned, earned - self.reserved * share_done)

    def for_rules(self) -> int:
        return min(max(self.trained, FLOOR) - self.spent, _MOST_RULES)


def is_by_default(task: Task) -> bool:
    """Whether the allowance pays for its evaluations."""
    return not (task.eval_episodes or task.eval_steps)


def effort_of(task: Task, on_curve: bool = False) -> Effort:
    if task.eval_episodes:
        return Effort.of_episodes(task.eval_episodes)
    if task.eval_steps:
        return Effort(task.eval_steps)
    if task.afforded_steps is None:
        return USUAL_EFFORT
    steps = task.afforded_steps
    return Effort(max(steps // _POINTS_A_CELL, min(steps, _USUAL_POINT)) if on_curve else steps)


def whole_episodes(task: Task, on_curve: bool = False) -> int:
    """The steps that an evaluation is likely to take."""
    steps, _, most = effort_of(task, on_curve)
    length = max(task.episode_steps, 1)
    return min(-(-steps // length), most) * length
