"""One stage in training, with its clock and its learning curve."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from time import perf_counter
from typing import Any

from lifelong.agents.protocol import Agent, GraphAgent
from lifelong.graph import Event
from lifelong.snapshot import Snapshot
from lifelong.store.records import CurvePoint, Evaluation, Json, Progress, Purpose
from lifelong.tasks.environment import Environment, Unmade
from lifelong.training.allowance import Allowance, is_by_default, whole_episodes
from lifelong.training.evaluator import Evaluator
from lifelong.training.loop import Position, train_stage
from lifelong.training.plan import StagePlan
from lifelong.training.progress import TICK_SECONDS, Tick
from lifelong.training.resuming import with_episode


class Lesson:
    """Trains `agent` as `plan` says, and measures it on the plan's grid. `tick` says which stage this is."""

    def __init__(self, agent: Agent, plan: StagePlan, evaluator: Evaluator, tick: Tick, allowance: Allowance) -> None:
        self.agent, self.plan = agent, plan
        self.position = Position()
        self.measured = 0
        """The place on the grid up to which no point is owed."""
        self._evaluator, self._meter, self._tick, self._allowance = evaluator, evaluator.meter, tick, allowance
        self._curve: list[CurvePoint] = []
        self._latest: float | None = None
        self._seconds = 0.0
        self._since: float | None = None
        self._alone = evaluator.tasks[plan.task].alone
        """Whether only one environment can be open, so that a point has to wait for the episode's end."""

    def saved(self) -> tuple[Snapshot, list[Event], Json]:
        """The agent with any open episode, its events since the last call, and the lesson's place."""
        events = self.agent.take_events() if isinstance(self.agent, GraphAgent) else []
        if (episode := self.position.episode) is None:
            return self.agent.snapshot(), events, {"measured": self.measured}
        snapshot, digests = with_episode(self.agent.snapshot(), episode)
        return snapshot, events, {"measured": self.measured, "episode": digests}

    def resume(self, done: Progress, measured: int | None) -> None:
        self.position, self._seconds = Position(done.steps, done.episodes), done.train_seconds
        self.measured = getattr(self.position, self.plan.grid_unit) if measured is None else measured

    def run(self, env: Environment, settings: Any, seed: int, number: int) -> Iterator[None]:
        """Train, pausing wherever the agent has just learned, and at least ten times a second."""
        plan, label = self.plan, self._evaluator.label(self.plan.task)
        self.tell()
        if getattr(self.position, plan.unit) < plan.budget:
            self._measure_if_due(env)
        stride = self._stride() if plan.grid_unit == "steps" else 2**62
        next_tick, self._since = 0.0, perf_counter()
        stage = train_stage(
            self.agent, env, plan.stage(), label, settings, seed, number, stride, self.position, TICK_SECONDS
        )
        for self.position in stage:
            if getattr(self.position, plan.unit) == plan.budget:
                break
            self._measure_if_due(env)
            yield
            if (now := perf_counter()) > next_tick:
                next_tick = now + TICK_SECONDS
                self._meter.note_cut(env)
                self.tell()
        self._meter.note_cut(env)
        self._seconds, self._since = self.seconds(), None
        self.tell()

    def _stride(self) -> int:
        return math.gcd(self.plan.every, self.plan.all_every or 0)

    def _due(self, count: int) -> list[str]:
        """The tasks that are owed a point."""
        every, all_every = self.plan.every, self.plan.all_every
        if all_every and count // all_every > self.measured // all_every:
            return self._afforded(list(self._evaluator.records))
        return self._afforded([self.plan.task]) if count // every > self.measured // every else []

    def _afforded(self, names: list[str]) -> list[str]:
        if self.plan.full_curve:
            return names
        thrifty = {name for name in names if is_by_default(self._evaluator.tasks[name])}
        stages_done = self._tick.stage - 1 + getattr(self.position, self.plan.unit) / self.plan.budget
        for wanted in (thrifty, thrifty & {self.plan.task}):
            steps = sum(whole_episodes(self._evaluator.tasks[name], on_curve=True) for name in wanted)
            if self._allowance.affords_points(steps, self.position.steps, stages_done / self._tick.stages):
                return [name for name in names if name in wanted or name not in thrifty]
        return [name for name in names if name not in thrifty]

    def _measure_if_due(self, env: Environment) -> None:
        if self._alone and self.position.episode is not None:
            return
        count = getattr(self.position, self.plan.grid_unit)
        if names := self._due(count):
            try:
                self._measure(names, env)
            except Unmade:
                if self._alone:
                    raise
                self._alone = True
                self._measure_if_due(env)
                return
        self.measured = count

    def _measure(self, names: list[str], env: Environment) -> None:
        evaluator, charged = self._evaluator, self._evaluator.charged()
        self._seconds, self._since = self.seconds(), None
        self._update_tick()
        if self._alone:
            env.close()
        purpose: Purpose = "reference" if self._tick.reference else "evaluation"
        self.add_points(evaluator.curve_points(self.agent, names, purpose, not self._alone).values())
        if not self.plan.full_curve:
            self._allowance.spent += evaluator.charged() - charged
            self._allowance.on_curves += evaluator.charged() - charged
        self._since = perf_counter()

    def seconds(self) -> float:
        """The stage's time so far, with saving and without evaluation."""
        return self._seconds + (0 if self._since is None else perf_counter() - self._since)

    def add_points(self, results: Iterable[Evaluation]) -> None:
        size, steps, seconds = self.agent.size(), self.position.steps, self.seconds()
        for result in results:
            self._curve.append(CurvePoint(result.task, steps, result.mean_return, seconds, size, result.std_return))
            self._latest = result.mean_return if result.task == self.plan.task else self._latest

    def take_curve(self) -> list[CurvePoint]:
        """The points measured since the last call."""
        curve, self._curve = self._curve, []
        return curve

    def progress(self, complete: bool) -> Progress:
        steps, episodes, *_ = self.position
        return Progress(self.plan.task, steps, episodes, self.seconds(), self.agent.size(), complete)

    def tell(self, finished: bool = False) -> None:
        self._update_tick()
        self._meter.listen(self._meter.tick._replace(finished=finished))

    def _update_tick(self) -> None:
        done = getattr(self.position, self.plan.unit)
        self._meter.tick = self._tick._replace(done=done, mean_return=self._latest, size=self.agent.size())


class ReferenceLesson(Lesson):
    """Measures only its own task, and at the steps where the life did, if those were fewer than the grid's."""

    def __init__(self, agent: Agent, plan: StagePlan, evaluator: Evaluator, tick: Tick, at: Sequence[int]) -> None:
        self._at = None if plan.full_curve or plan.grid_unit != "steps" else sorted(at)
        super().__init__(agent, plan._replace(all_every=None, full_curve=True), evaluator, tick, Allowance())

    def _due(self, count: int) -> list[str]:
        if self._at is None:
            return super()._due(count)
        return [self.plan.task] if bisect_right(self._at, count) > bisect_right(self._at, self.measured) else []


def first_tick(plan: StagePlan, stage: int, stages: int, reference: bool = False) -> Tick:
    return Tick(stage, stages, plan.task, 0, plan.budget, plan.unit, None, {}, reference=reference)
