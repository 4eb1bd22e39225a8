"""The table of every task after every stage, as the terminal, the page and the figure show it."""

from typing import NamedTuple

import numpy as np

from lifelong.evaluation.metrics import carried_forward
from lifelong.evaluation.results import Results
from lifelong.report.formats import NOTICEABLE

REMOVED, CHANGED = "×", "†"
MEANINGS = {REMOVED: "removed on purpose", CHANGED: "the task or its measurement changed"}


class Cell(NamedTuple):
    score: float
    mean_return: float
    trained: bool
    fell: bool
    mark: str
    """Why the figures differ from the row before, if not by the agent's doing."""


def row_labels(results: Results) -> list[str]:
    labels = ["untrained", *(f"{stage.number} {stage.task}" for stage in results.first.stages)]
    return [*labels, last_label(results)] if results.ends_in_removal else labels


def last_label(results: Results) -> str:
    """Of the row that follows a last `forget`."""
    return "after forget" if results.first.unfinished else "now"


def marks(results: Results) -> np.ndarray:
    """(rows, tasks) of `Cell.mark`."""
    matrix = results.first.matrix
    changes = np.isfinite(matrix.baselines).cumsum(axis=0)[results.rows]
    return np.select([matrix.removed[results.rows], np.diff(changes, axis=0, prepend=0) > 0], [REMOVED, CHANGED], "")


def legend(results: Results) -> list[str]:
    """The marks that occur, with their meanings."""
    found = marks(results)
    return [f"{mark} {meaning}" for mark, meaning in MEANINGS.items() if (found == mark).any()]


def cells(results: Results) -> dict[str, list[Cell]]:
    """Each task's, as means over seeds. A stage answers for its own step, and the last row for all since the stage."""
    rows = np.array(results.rows)
    starts = np.maximum(rows - 1, 0)
    if results.ends_in_removal:
        starts[-1] = rows[-2]
    scores, returns, linked = (each.mean(axis=0) for each in (results.scores, results.returns, results.linked))
    trained = np.array([None, *results.trained])[rows, np.newaxis] == np.arange(len(results.tasks))
    fields = (
        scores[rows],
        returns[rows],
        trained,
        carried_forward(linked)[starts] - linked[rows] >= NOTICEABLE,
        marks(results),
    )
    return {
        task: list(map(Cell, *(field[:, column].tolist() for field in fields), strict=True))
        for column, task in enumerate(results.tasks)
    }
