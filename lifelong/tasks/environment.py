"""An opened task: a Gymnasium environment that speaks in percepts, and whose faults name the task and step."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import gymnasium as gym

from lifelong.core.errors import LifelongError
from lifelong.core.plugins import FAULTS, describe
from lifelong.percepts import Action, Image, Percept, Signature, Transition
from lifelong.tasks.actions import Choices, Ranges
from lifelong.tasks.codec import MASK_KEY, Codec, checked_reward
from lifelong.tasks.generators import borrow_globals, draw_from_globals, seed_globals
from lifelong.tasks.making import StepLimit, is_built_in, make_bare, spec_of, wrap
from lifelong.tasks.spaces import (
    MAX_SENSORS,
    action_bounds,
    action_names,
    action_values,
    images_of,
    layout_of,
    number_names,
    sensors_of,
)
from lifelong.tasks.task import Task

DEFAULT_STEP_LIMIT = 1_000
_OLD_API = "The old Gym API did otherwise: see https://gymnasium.farama.org/introduction/migration_guide"


class TaskFailure(LifelongError):
    """The fault of a task's environment, and not of the agent or the store."""


class Unmade(TaskFailure):
    """No instance could be made, maybe because another is open."""


class Environment:
    """Call `reset`, then `step` until a transition ends the episode. `env` is the Gymnasium environment itself.

    `cut` ends episodes after so many steps, whatever the task's own limit.
    """

    def __init__(self, task: Task, render_mode: str | None = None, cut: int | None = None) -> None:
        self.task, self._render_mode, self._cut = task, render_mode, cut
        self.steps = 0
        """The steps taken so far. A caller that starts elsewhere may set it."""
        self.activity = "training"
        self.pulse: Callable[[], None] | None = None
        """Is called before every step."""
        self._give_back: Callable[[], None] | None = None
        self._unstated: list[StepLimit] = []
        self._was_cut = False
        self._open = False
        with self._explained():
            self.spec = spec_of(task)
            self.built_in = is_built_in(task, self.spec)
            self.stated_limit = task.max_episode_steps or self.spec.max_episode_steps
            self.limit = self.stated_limit or task.limit or DEFAULT_STEP_LIMIT
            self._make()
            self.codec = _codec(task, self.env, task.prefix or self.spec.name)
        self.signature = self.codec.signature
        self._continuous = self.signature.continuous

    @property
    def was_cut(self) -> bool:
        """Whether an episode has ended at a limit that neither the curriculum nor the registry states."""
        return self._was_cut or any(limiter.reached for limiter in self._unstated)

    def _make(self) -> None:
        """Every instance is made from the same state of the global generators, and so is the same world."""
        give_back = borrow_globals()
        try:
            seed_globals(0)
            limiter = StepLimit(make_bare(self.task, self.spec, self._render_mode), self.limit)
            self.env: gym.Env = limiter
            self._open = True
            self.env = wrap(limiter, self.task)
        finally:
            give_back()
        self._unstated = [] if self.stated_limit else [limiter]
        if self._cut:
            self.env = limiter = StepLimit(self.env, self._cut)
            self._unstated.append(limiter)
        self._has_masks = self.env.has_wrapper_attr("action_masks")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            self.close()
            reason = error if isinstance(error, LifelongError) else f"cannot make {self.task.env!r}: {describe(error)}"
            raise Unmade(f"Task {self.task.name!r}: {reason}") from error

    def reset(self, seed: int) -> Percept:
        """Begin an episode; after `close`, in a new instance."""
        if not self._open:
            with self._explained():
                self._make()
        if not self.built_in:
            self._seed_globals(seed)
        try:
            result = self.env.reset(seed=seed)
        except FAULTS as error:
            hint = f". It must take a `seed`. {_OLD_API}" if "argument 'seed'" in str(error) else ""
            raise self._failure(f"its reset raised {describe(error)}{hint}") from error
        if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise self._failure(f"its reset must return an observation and a dict. {_OLD_API}")
        observation, info = result
        try:
            return self._percept(observation, info, False)
        except Exception as error:
            raise self._misfit(error) from error

    def _seed_globals(self, seed: int) -> None:
        if self._give_back is None:
            self._give_back = borrow_globals()
            for space in (self.env.unwrapped.action_space, self.env.unwrapped.observation_space):
                draw_from_globals(space)
        seed_globals(seed)

    def step(self, before: Percept, action: Action, last: bool = False) -> Transition:
        """Take an agent's action; the transition has it as the environment got it. `last` truncates the episode."""
        if self.pulse:
            self.pulse()
        self.steps += 1
        if self._continuous:
            try:
                given = self.codec.actions.given(action)
            except ValueError as error:
                raise self._failure(f"the agent is at fault: {error}") from error
            action = given.astype(float).ravel()
        elif 0 <= action < len(before.mask) and before.mask[action]:
            given = self.codec.actions.given(action)
        else:
            raise self._failure(f"the agent chose action {action}, which is not allowed")
        try:
            observation, reward, terminated, truncated, info = self.env.step(given)
        except FAULTS as error:
            if "(expected 5, got 4)" in str(error):
                five = "observation, reward, terminated, truncated and info"
                raise self._failure(f"its step returns four values, but must return {five}. {_OLD_API}") from error
            raise self._failure(f"its step raised {describe(error)}") from error
        try:
            after = self._percept(observation, info, terminated or truncated)
            return Transition(before, action, checked_reward(reward), after, bool(terminated), bool(truncated or last))
        except Exception as error:
            raise self._misfit(error) from error

    def _percept(self, observation: Any, info: Mapping[str, Any], over: bool) -> Percept:
        mask = info.get(MASK_KEY)
        if mask is None and self._has_masks:
            mask = self.env.get_wrapper_attr("action_masks")
            mask = mask() if callable(mask) else mask
        return self.codec.percept(observation, mask, info.get("afterstates"), over)

    def _misfit(self, error: Exception) -> LifelongError:
        if type(error) is ValueError:
            return self._failure(str(error))
        return self._failure(f"what it returned does not fit its spaces: {describe(error)}")

    def _failure(self, reason: str) -> LifelongError:
        return TaskFailure(f"Task {self.task.name!r} failed at step {self.steps} of {self.activity}: {reason}.")

    def close(self) -> None:
        """An instance that the user gave stays open. A failure is only logged, as it must not cost what was learned."""
        if self._give_back:
            self._give_back()
        was_open, self._open, self._give_back = self._open, False, None
        if not was_open:
            return
        try:
            if not isinstance(self.task.maker, gym.Env):
                self.env.close()
        except FAULTS as error:
            logging.getLogger("lifelong").warning("Task %r could not be closed: %r", self.task.name, error)
        # Some simulators let go of their resources only when they are collected.
        self._was_cut, self._unstated = self.was_cut, []
        del self.env

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _codec(task: Task, env: gym.Env, prefix: str) -> Codec:
    sensors, layout, space = (
        sensors_of(env.observation_space, prefix),
        layout_of(env.observation_space),
        env.action_space,
    )
    names = _names("sensors", task.sensors, getattr(env.unwrapped, "sensor_names", ()), [s.name for s in sensors])
    sensors = tuple(sensor._replace(name=name) for sensor, name in zip(sensors, names, strict=True))
    images = _images(task, env)
    named = partial(_names, "actions", task.actions, getattr(env.unwrapped, "action_names", ()))
    if isinstance(space, gym.spaces.Box) and task.bins is None:
        bounds = action_bounds(space)
        if len(sensors) > MAX_SENSORS:
            raise LifelongError(
                f"it has {len(sensors):,} sensors, and with continuous actions the limit is {MAX_SENSORS:,}. "
                "Give it `bins`, or a wrapper that reduces the observation."
            )
        signature = Signature(sensors, named(number_names(len(bounds), prefix)), bounds, images)
        return Codec(signature, layout, Ranges(signature, space.shape, space.dtype))
    values, sizes = action_values(space, task.bins)
    return Codec(Signature(sensors, named(action_names(values, prefix)), (), images), layout, Choices(values, sizes))


def _images(task: Task, env: gym.Env) -> tuple[Image, ...]:
    own = getattr(env.unwrapped, "channel_names", ())
    images = images_of(env.observation_space, len(task.channels or own))
    default = [name for image in images for name in image.names]
    # The images of a Tuple have the same default names.
    default = default if len(set(default)) == len(default) else [f"channel[{k}]" for k in range(len(default))]
    names = iter(_names("channels", task.channels, own, default))
    return tuple(image._replace(names=tuple(next(names) for _ in image.names)) for image in images)


def _names(kind: str, given: list[str] | None, own: Sequence[str], default: Sequence[str]) -> tuple[str, ...]:
    """The curriculum's names; else the environment's, unless a wrapper has changed their number; else the default."""
    names = given if given is not None else [str(name) for name in (own if len(own) == len(default) else default)]
    if len(names) != len(default):
        raise LifelongError(f"`{kind}` lists {len(names)} names, but the environment has {len(default)} {kind}.")
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise LifelongError(f"{count} of its {kind} are named {name!r}. Give each its own name.")
    return tuple(names)
