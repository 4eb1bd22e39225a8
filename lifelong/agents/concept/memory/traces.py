"""Sensors that read the episode's past."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.core.compiled import kernel
from lifelong.percepts import Action, Floats, Ints, Percept, Sensor, Signature

EARLIER, START, CHANGE, ACTION, AGE = range(5)
REACH = 11
"""The most steps that a trace looks back, unless it reads the start."""
FIRST = np.zeros(1, np.int64)
"""The `starts` of a table that is one episode."""

Lead = list[tuple[Floats, Action]]
"""The observations and actions that lead up to some moment: the first of the episode, and the latest."""


class Trace(NamedTuple):
    kind: int
    source: int
    """A sensor, a number of a continuous action, or a plane of the images."""
    lag: int = 1


@kernel
def _recall(
    obs: NDArray[Any], taken: Floats, starts: Ints, traces: Ints, planes: Ints, no_action: float, out: NDArray[Any]
) -> None:
    """The traces at the last rows. `starts` are the first rows of their episodes, for which earlier ones stand in."""
    for i, start in enumerate(starts):
        row = len(obs) - len(starts) + i
        for k in range(len(traces)):
            kind, source, lag = traces[k]
            earlier = start if kind == START else max(row - lag, start)
            if kind == ACTION:
                out[i, k] = taken[earlier, source] if row - lag >= start else no_action
            elif kind == CHANGE:
                out[i, k] = float(obs[row, source]) - float(obs[earlier, source])
            elif kind == AGE:
                first, down, right, height, width = planes[source, :5]
                age, same = 0, True
                while same and age < REACH and row - age > start:
                    now, then = obs[row - age], obs[row - age - 1]
                    for y in range(first, first + height * down, down):
                        for cell in range(y, y + width * right, right):
                            same &= now[cell] == then[cell]
                    age += same
                out[i, k] = age
            else:
                out[i, k] = obs[earlier, source]


class Memory:
    """Some traces, as sensors after those of a `task`. Never changes."""

    def __init__(self, task: Signature, traces: Sequence[Trace] = ()) -> None:
        self.task, self.traces = task, tuple(traces)
        self.signature = replace(task, sensors=(*task.sensors, *map(self._sensor, traces))) if traces else task
        self._table = np.array(self.traces, np.int64).reshape(-1, 3)
        self._planes = np.array([plane[:5] for plane in task.planes], np.int64).reshape(-1, 5)

    def _sensor(self, trace: Trace) -> Sensor:
        task, ago = self.task, f"{trace.lag} step{'s' * (trace.lag > 1)} ago"
        if trace.kind == ACTION and task.continuous:
            return Sensor(f"{task.actions[trace.source]} {ago}")
        if trace.kind == ACTION:
            return Sensor(f"action {ago}", len(task.actions) + 1)
        if trace.kind == AGE:
            return Sensor(f"steps since {task.planes[trace.source].name} changed", REACH + 1)
        sensor = task.sensors[trace.source]
        if trace.kind == CHANGE:
            return Sensor(f"change in {sensor.name}")
        return sensor._replace(name=f"{sensor.name} {'at the start' if trace.kind == START else ago}")

    def read(self, obs: NDArray[Any], taken: NDArray[Any], starts: Ints) -> Floats:
        """(starts, traces) at the last rows of `obs`. `taken` has the action at each, and may end a row sooner."""
        out, task = np.empty((len(starts), len(self.traces))), self.task
        actions = np.asarray(taken, float).reshape(len(taken), len(task.bounds) or 1)
        _recall(obs, actions, starts, self._table, self._planes, 0.0 if task.bounds else float(len(task.actions)), out)
        return out


class Prelude:
    """The start of the episode under way and its latest steps, which is all that traces read."""

    def __init__(self) -> None:
        self.start: tuple[Floats, Action] | None = None
        self.latest: deque[tuple[Floats, Action]] = deque(maxlen=REACH)

    @property
    def steps(self) -> Lead:
        return [self.start, *self.latest] if self.start else []

    def add(self, obs: Floats, action: Action) -> None:
        if self.start is None:
            self.start = obs, action
        else:
            self.latest.append((obs, action))

    def clear(self) -> None:
        self.start = None
        self.latest.clear()


def recalled(percept: Percept, steps: Lead, memory: Memory, inward: list[int]) -> Percept:
    """With the traces of the `steps` that led here. `inward` gives the memory's index for each discrete action."""
    obs = np.array([*(each for each, _ in steps), percept.obs])
    taken = np.array([action if memory.task.bounds else inward[action] for _, action in steps])
    return Percept(np.concatenate([percept.obs, memory.read(obs, taken, FIRST)[0]]), percept.mask)
