"""Which traces pay, where readings are continuous: those that show a motion which the present observation hides."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.memory.traces import ACTION, CHANGE, Memory, Trace
from lifelong.agents.concept.numerics import count_values, sample_of, standardised
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Floats, Ints


@dataclass(frozen=True)
class MotionConfig:
    sample: int = 400
    rows_an_input: int = 8
    most_sensors: int = 20
    fewest_levels: int = 33
    jolts: float = 0.05
    """This share of the steps, with the greatest changes, is left out: a few impacts would decide the whole fit."""
    unexplained: float = 0.1
    """The present leaves at least this share of the variance of a hidden motion..."""
    factor: float = 20.0
    """...and so many times what is left with the last step."""
    needed: float = 2.0
    """Without a trace that is taken, so many times as much would be left."""


def hidden_motion(seen: Transitions, memory: Memory, config: MotionConfig) -> list[Trace]:
    """A linear fit with the traces must beat a flexible one without them, so that curvature is not taken for memory."""
    task, starts = memory.task, seen.starts
    rows = sample_of(seen.acted[seen.acted > starts[seen.acted]], config.sample)
    inputs = len(memory.signature.sensors) + len(task.sensors) + 2 * len(task.actions)
    if len(task.sensors) > config.most_sensors or len(rows) < config.rows_an_input * inputs:
        return []
    moving = np.flatnonzero(count_values(seen.obs[rows, : len(task.sensors)]) >= config.fewest_levels)
    jolts = np.abs(standardised((seen.obs[rows + 1] - seen.obs[rows])[:, moving])[0]).max(1, initial=0)
    rows = rows[jolts <= np.quantile(jolts, 1 - config.jolts)]
    last = {Trace(CHANGE, int(j)): seen.obs[rows, j, None] - seen.obs[rows - 1, j, None] for j in moving}
    before = _actions(seen, rows - 1)
    last |= {Trace(ACTION, k): each for k, each in enumerate(before.T[..., None] if task.bounds else [before])}
    last = {trace: columns for trace, columns in last.items() if trace not in memory.traces}
    present = np.hstack([seen.obs[rows], _actions(seen, rows)])
    changes = standardised((seen.obs[rows + 1] - seen.obs[rows])[:, moving])[0]
    left = _linear(np.hstack([present, *last.values()]), changes)
    bar = np.maximum(config.factor * left, config.unexplained)
    if (
        not (hidden := _linear(present, changes) > bar).any()
        or not (hidden := hidden & (_flexible(present, changes) > bar)).any()
    ):
        return []
    floor = config.needed * np.maximum(left[hidden], 1e-3)
    for trace in list(last)[::-1]:
        others = [columns for other, columns in last.items() if other != trace]
        if (_linear(np.hstack([present, *others]), changes[:, hidden]) < floor).all():
            del last[trace]
    return list(last)


def _actions(seen: Transitions, rows: Ints) -> Floats:
    return seen.control[rows] if seen.control.shape[1] else np.eye(seen.mask.shape[1])[seen.action[rows]]


def _linear(inputs: Floats, outputs: Floats) -> Floats:
    """The mean squared leave-one-out error of each output. In the sample itself, one impact could be fitted exactly."""
    scores = standardised(inputs)[0]
    solver = np.linalg.solve(scores.T @ scores + 1e-8 * len(scores) * np.eye(scores.shape[1]), scores.T)
    leverages = np.einsum("ij,ji->i", scores, solver)[:, None]
    return np.mean(((outputs - scores @ (solver @ outputs)) / np.maximum(1 - leverages, 1e-9)) ** 2, 0)


def _flexible(inputs: Floats, outputs: Floats) -> Floats:
    """The least leave-one-out error of kernel ridge regression, over some lengths and ridges."""
    scores = standardised(inputs)[0]
    products = scores @ scores.T / scores.shape[1]
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    errors = []
    for length, ridge in ((4, 1e-4), (1, 1e-2), (1, 1.0)):
        inverse = np.linalg.inv((1 + products) ** 2 + np.exp(-distances / length) + ridge * np.eye(len(scores)))
        errors.append(np.mean((inverse @ outputs / inverse.diagonal()[:, None]) ** 2, 0))
    return np.min(errors, 0)
