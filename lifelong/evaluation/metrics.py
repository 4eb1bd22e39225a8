"""The formulas of continual learning, as functions of arrays. docs/metrics.md defines each in words.

`scores` is (..., rows, tasks). Row 0 is the untrained agent. `trained` holds, for each later row, the column of the
task that its stage trained, or None if it follows a `forget`. A task may recur, or never be trained.
Each formula gives one value for each task, (..., tasks), with NaN where it does not apply.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy.stats import trim_mean

from lifelong.percepts import Floats

Trained = Sequence[int | None]

LEARNED = 0.95
"""The score at which a task counts as learned."""
LEAST_ROOM = 0.01
"""Forward transfer is undefined when the reference's area is closer than this to 1."""


def first_rows(trained: Trained) -> dict[int, int]:
    """For each trained task, in order of appearance, the row that follows its first training."""
    rows: dict[int, int] = {}
    for row, task in enumerate(trained, start=1):
        if task is not None:
            rows.setdefault(task, row)
    return rows


def latest_rows(trained: Trained) -> dict[int, int]:
    """For each trained task but that of the last row, the row that follows its latest training."""
    return {task: row for row, task in enumerate(trained, start=1) if task not in (None, trained[-1])}


def later_tasks(trained: Trained, tasks: int) -> list[int]:
    """All tasks but the one trained first; none while nothing is trained."""
    return [task for task in range(tasks) if trained and task != trained[0]]


def chain_linked(values: Floats, baselines: Floats) -> Floats:
    """`values` joined across changes of measure, as a price index is, but by differences. Both are (..., rows, tasks).

    Where a row has a baseline, the step into it is its value minus that; where it has NaN, the step stays as it is.
    """
    linked = values.copy()
    latest = values[..., 0, :]
    level = origin = np.zeros_like(latest)
    for row in range(1, values.shape[-2]):
        anew = np.isfinite(baselines[..., row, :]) & np.isfinite(latest)
        level, origin = np.where(anew, latest, level), np.where(anew, baselines[..., row, :], origin)
        linked[..., row, :] = level + (values[..., row, :] - origin)
        latest = np.where(np.isnan(linked[..., row, :]), latest, linked[..., row, :])
    return linked


def carried_forward(scores: Floats) -> Floats:
    """With each task's latest score in the cells that have none."""
    rows = np.where(np.isnan(scores), 0, np.arange(scores.shape[-2])[:, np.newaxis])
    return np.take_along_axis(scores, np.maximum.accumulate(rows, axis=-2), axis=-2)


def performance(scores: Floats, trained: Trained) -> Floats:
    """The final score."""
    return scores[..., -1, :]


def forgetting(scores: Floats, trained: Trained) -> Floats:
    """The best score from a task's first training until before the last row, minus its final score.

    Positive is bad. After Chaudhry et al. (2018), but luck before the task's first training is no knowledge to lose.
    """
    values = np.full_like(scores[..., 0, :], np.nan)
    first = first_rows(trained)
    for task in latest_rows(trained):
        values[..., task] = np.fmax.reduce(scores[..., first[task] : -1, task], axis=-1) - scores[..., -1, task]
    return values


def backward_transfer(scores: Floats, trained: Trained) -> Floats:
    """The final score minus the score right after the task's latest training (GEM). Negative is bad."""
    values = np.full_like(scores[..., 0, :], np.nan)
    for task, row in latest_rows(trained).items():
        values[..., task] = scores[..., -1, task] - scores[..., row, task]
    return values


def zero_shot_transfer(scores: Floats, trained: Trained) -> Floats:
    """The score just before a task's first training minus the untrained one (GEM's forward transfer).

    For a task that is never trained, the last row is the one before its first training.
    """
    values = np.full_like(scores[..., 0, :], np.nan)
    first = first_rows(trained)
    for task in later_tasks(trained, scores.shape[-1]):
        values[..., task] = scores[..., first.get(task, 0) - 1, task] - scores[..., 0, task]
    return values


def area(steps: Floats, scores: Floats) -> float:
    """The mean of a learning curve over its steps, by trapezoids, with scores clipped to [0, 1]."""
    if len(steps) < 2 or steps[-1] == steps[0]:
        return np.nan
    return float(np.trapezoid(scores.clip(0, 1), steps) / (steps[-1] - steps[0]))


def forward_transfer(areas: Floats, reference_areas: Floats) -> Floats:
    """The share of the room above the from-scratch curve that earlier tasks filled (Continual World).

    Both arguments are already averaged over seeds. The divisor has a floor for the sake of bootstrap resamples.
    """
    return (areas - reference_areas) / np.maximum(1 - reference_areas, LEAST_ROOM)


def stage_effects(scores: Floats, trained: Trained) -> tuple[Floats, Floats]:
    """What each row did to earlier tasks, and to later ones (CORA): two arrays of (..., rows - 1, tasks).

    A cell is the score after the stage minus the score before it. The stage's own task is in neither table.
    """
    change = np.diff(scores, axis=-2)
    own = np.array(trained, dtype=float)[:, np.newaxis] == np.arange(scores.shape[-1])
    met = np.logical_or.accumulate(own)
    return np.where(met & ~own, change, np.nan), np.where(met, np.nan, change)


def first_crossing(spent: Floats, scores: Floats) -> float:
    """What had been spent, in steps or seconds, at the first evaluation that found the task learned."""
    reached = np.flatnonzero(scores >= LEARNED)
    return float(spent[reached[0]]) if len(reached) else np.nan


def interquartile_mean(scores: Floats) -> Floats:
    """The mean of the middle half of (..., runs, tasks), pooled, as rliable's `aggregate_iqm` cuts it."""
    pooled = scores.reshape(*scores.shape[:-2], -1)
    if pooled.shape[-1] < 4:  # There is no quarter to cut, and importing scipy.stats takes longer than a report.
        return pooled.mean(axis=-1)
    return trim_mean(pooled, 0.25, axis=-1)
