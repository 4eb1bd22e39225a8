"""Finds out, in a few dozen steps, how a user's environment behaves when it is played again, or twice at once."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from lifelong.core.errors import LifelongError
from lifelong.percepts import random_continuous
from lifelong.tasks.environment import Environment, TaskFailure
from lifelong.tasks.making import is_built_in, layers, spec_of
from lifelong.tasks.task import PYTHON_OBJECT, Task

_STEPS = 10

Opener = Callable[[Task], AbstractContextManager[Environment]]
Trace = list[tuple[bytes, float]]


def probed(task: Task, opened: Opener) -> dict[str, bool]:
    """The task's `seeded`, `alone` and `only_object`. Raises if a wrapper's state outlasts episodes."""
    if is_built_in(task, spec_of(task)):
        return {"seeded": True}
    with opened(task) as env:
        for layer in layers(env.env):
            if isinstance(layer, NormalizeObservation | NormalizeReward):
                raise _refusal(task, f"{type(layer).__name__} is needless, as the agents scale what they see. It")
        first = _trace(env)
        alone = isinstance(task.maker, gym.Env)
        seeded = alone and _trace(env) == first
    if not alone:
        alone = _attempt(task, opened, beside=True) != first
        seeded = not alone or _attempt(task, opened) == first
        if seeded and (wrapper := _learning_wrapper(task, opened)):
            raise _refusal(task, f"the wrapper {wrapper}")
    named = task.maker is not None and not task.env.startswith(PYTHON_OBJECT)
    only_object = named and seeded and _attempt(replace(task, maker=None), opened) != first
    return {"seeded": seeded, "alone": alone, "only_object": only_object}


def _attempt(task: Task, opened: Opener, beside: bool = False) -> Trace | None:
    """The trace of a new instance. With `beside`, another is played in the middle of it."""

    def disturb() -> None:
        with opened(task) as other:
            _trace(other, 1, 2)

    with suppress(TaskFailure), opened(task) as env:
        return _trace(env, after_reset=disturb if beside else None)
    return None


def _learning_wrapper(task: Task, opened: Opener) -> str | None:
    """The innermost wrapper that changes an episode's rewards when it is played again, or learns from another episode.

    Under one, a return depends on all that was played before it, and the policy is useless without the wrapper's state.
    One that only counts, or draws noise for its observations, does no such harm.
    """
    with opened(task) as env:
        stack = list(layers(env.env))[::-1]
        logs = [_log_steps(layer) for layer in stack]
        first = _trace(env)
        firsts = [log.copy() for log in logs]
        if (again := _trace(env)) == first:
            return None
    moved = next((layer for layer, log, was in zip(stack, logs, firsts, strict=True) if log != 2 * was), stack[0])
    name = None if moved is stack[0] else type(moved).__name__
    if name is None or [reward for _, reward in again] != [reward for _, reward in first]:
        return name
    traces = []
    for seed in (1, 2):
        with opened(task) as env:
            _trace(env, seed, 1)
            traces.append(_trace(env))
    return name if traces[0] != traces[1] else None


def _log_steps(layer: Any) -> list[str]:
    log: list[str] = []
    step = layer.step

    def logged(action: Any) -> Any:
        result = step(action)
        log.append(repr(result[:2]))
        return result

    layer.step = logged
    return log


def _trace(
    env: Environment, seed: int = 0, steps: int = _STEPS, after_reset: Callable[[], None] | None = None
) -> Trace:
    percept, rng = env.reset(seed), np.random.default_rng(0)
    trace = [(percept.obs.tobytes(), 0.0)]
    if after_reset:
        after_reset()
    for step in range(steps):
        allowed = percept.mask.nonzero()[0]
        action = (
            random_continuous(env.signature, rng) if env.signature.continuous else int(allowed[step % len(allowed)])
        )
        transition = env.step(percept, action)
        percept = transition.after
        trace.append((percept.obs.tobytes(), transition.reward))
        if transition.terminated or transition.truncated:
            break
    return trace


def _refusal(task: Task, what: str) -> LifelongError:
    return LifelongError(
        f"Task {task.name!r}: {what} keeps state from one episode to the next, so that returns could not be compared, "
        "nor the policy be used without that state. Remove the wrapper."
    )
