"""Trains the stages of an open run, and keeps its checkpoints."""

from dataclasses import asdict
from functools import partial
from time import perf_counter

from lifelong.agents.protocol import GraphAgent
from lifelong.core.interrupts import DeferredInterrupt
from lifelong.store import Writer
from lifelong.store.records import Json, Progress, Run
from lifelong.tasks.environment import Environment
from lifelong.training.allowance import Allowance
from lifelong.training.evaluator import Evaluator, Row
from lifelong.training.lesson import Lesson, first_tick
from lifelong.training.loading import restored
from lifelong.training.plan import Plan
from lifelong.training.progress import NO_STAGE
from lifelong.training.rows import RowMeasurer
from lifelong.training.saving import Saver
lazy from lifelong.training.rule_search import rules_after_run


class StageTrainer:
    def __init__(
        self, writer: Writer, plan: Plan, evaluator: Evaluator, interrupt: DeferredInterrupt, seconds: float
    ) -> None:
        self._writer, self._plan, self._evaluator, self._meter = writer, plan, evaluator, evaluator.meter
        self._interrupt, self._checkpoint_seconds = interrupt, seconds
        self.seconds: dict[int, float] = {}
        """By stage, with its last save, which the store cannot count."""
        self._allowance = Allowance()

    def train(self, run: Run, with_rules: bool) -> None:
        writer, plans = self._writer, self._plan.stages
        agent, stages, head = restored(self._plan.kind, writer), writer.stages(), writer.checkpoint()
        begun = [stage for stage in stages if stage.run == run.id]
        earlier, place = len(stages) - len(begun), head.trainer if begun else run.details
        self._allowance = Allowance(**place.get("allowance", {}))
        before = writer.checkpoint_before(earlier + 1 + sum(stage.complete for stage in begun))
        row = writer.evaluations(before)
        rows = RowMeasurer(self._evaluator, [plan.task for plan in plans], {stage.task for stage in stages[:earlier]})
        for index, plan in enumerate(plans):
            stage = begun[index] if index < len(begun) else None
            if stage and stage.complete:
                continue
            self._interrupt.check()
            lesson = Lesson(agent, plan, self._evaluator, first_tick(plan, index + 1, len(plans)), self._allowance)
            if stage:
                done = Progress(stage.task, stage.steps, stage.episodes, stage.train_seconds, stage.size, False)
                lesson.resume(done, place.get("measured"))
            elif plan.task in row:
                lesson.add_points([row[plan.task]])
            self._teach(lesson, earlier + index + 1, place.get("episode") if stage else None)
            row, before = self._finish(lesson, rows, index, earlier + index + 1, before)
        self._meter.tick, self._meter.pause = NO_STAGE, self._interrupt.check
        rules = []
        if with_rules and isinstance(agent, GraphAgent):
            start = writer.checkpoint_before(earlier + 1)
            rules = rules_after_run(agent, writer, self._evaluator, run, start, self._allowance.for_rules())
        with writer.atomic():
            for each in rules:
                writer.put_rules(before, each)
            self._evaluator.save(writer)
            writer.finish_run()

    def _teach(self, lesson: Lesson, number: int, episode: Json | None) -> None:
        settings = self._plan.kind.Settings.model_validate(lesson.plan.settings)
        saver = Saver(lesson, partial(self._save, lesson, None), self._checkpoint_seconds, self._meter, self._interrupt)
        with Environment(self._evaluator.tasks[lesson.plan.task]) as env:
            if episode:
                saver.replay(env, self._plan.seed, number, self._writer.load(), episode)
            saver.train(env, settings, self._plan.seed, number)

    def _finish(self, lesson: Lesson, rows: RowMeasurer, index: int, number: int, before: int) -> tuple[Row, int]:
        """Measure the tasks and save the stage. Returns that row, and its checkpoint."""
        evaluator, charged = self._evaluator, self._evaluator.charged()
        row, spare = rows.measure(lesson.agent, index, self._allowance)
        row = evaluator.linked(row, self._writer, before, partial(restored, self._plan.kind, self._writer))
        self._allowance.spent += evaluator.charged() - charged
        self._allowance.on_spare_cells += spare
        self._allowance.trained += lesson.position.steps
        lesson.add_points(row.values())
        started = perf_counter()
        checkpoint = self._save(lesson, row)
        self.seconds[number] = lesson.seconds() + perf_counter() - started
        lesson.tell(finished=True)
        return row, checkpoint

    def _save(self, lesson: Lesson, row: Row | None) -> int:
        """With its `row`, the stage is complete."""
        snapshot, events, place = lesson.saved()
        place["allowance"] = asdict(self._allowance)
        with self._writer.atomic():
            progress, curve = lesson.progress(complete=row is not None), lesson.take_curve()
            checkpoint = self._writer.save(snapshot, events, progress, place, curve, (row or {}).values())
            self._evaluator.save(self._writer)
        return checkpoint
