"""Runs a lesson so that a kill costs it little: saves it in time, stops it when asked to, and takes it up again."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from lifelong.agents.protocol import Resumable
from lifelong.core.interrupts import DeferredInterrupt
from lifelong.snapshot import Snapshot
from lifelong.store.records import Json
from lifelong.tasks.environment import Environment
from lifelong.training.lesson import Lesson
from lifelong.training.loop import training_seed
from lifelong.training.meter import Meter
from lifelong.training.resuming import replayed

_GRACE_SECONDS = 2
"""How long an interrupt waits for the episode's end, with an agent that cannot be saved before it."""


class Saver:
    """Calls `save` every so many `seconds` of a lesson, in its evaluations too, until the meter has another `pause`."""

    def __init__(
        self, lesson: Lesson, save: Callable[[], object], seconds: float, meter: Meter, interrupt: DeferredInterrupt
    ) -> None:
        self._lesson, self._save, self._seconds, self._meter, self._interrupt = lesson, save, seconds, meter, interrupt
        self._due, self._saved_steps = perf_counter() + seconds, lesson.position.steps
        self._give_up = 0.0
        meter.pause = self._pause

    def replay(self, env: Environment, seed: int, number: int, snapshot: Snapshot, saved: Json) -> None:
        """Get back to the saved place within an episode of the `number`th stage."""
        lesson = self._lesson
        lesson.tell()
        with self._meter.counting(env, "replay"):
            episode = replayed(env, training_seed(seed, number, lesson.position.episodes), snapshot, saved)
        lesson.position = lesson.position._replace(episode=episode, episodes=lesson.position.episodes + (not episode))
        if episode is None:
            self._meter.listen(
                f"Task {env.task.name!r} does not repeat its unfinished episode from the seed. "
                "What was learned is kept, and a new episode begins."
            )

    def train(self, env: Environment, settings: Any, seed: int, number: int) -> None:
        for _ in self._lesson.run(env, settings, seed, number):
            if self._interrupt.asked or perf_counter() >= self._due:
                self._pause()

    def _pause(self) -> None:
        """Save if it is time, and stop if asked to. The agent must not be between acting and learning."""
        now, asked, position = perf_counter(), self._interrupt.asked, self._lesson.position
        if position.steps > self._saved_steps and (asked or now >= self._due):
            if position.episode is None or isinstance(self._lesson.agent, Resumable):
                self._save()
                self._due, self._saved_steps = perf_counter() + self._seconds, position.steps
            elif asked:
                self._give_up = self._give_up or now + _GRACE_SECONDS
                if now < self._give_up:
                    return
        self._interrupt.check()
