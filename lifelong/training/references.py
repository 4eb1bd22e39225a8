"""Trains each task from scratch, on the budget, seeds and grid of its first stage in the life."""

from functools import partial

from lifelong.core.interrupts import DeferredInterrupt
from lifelong.evaluation.milestones import read_matrix
from lifelong.store import Writer
from lifelong.store.records import CurvePoint, StageRecord, UnfinishedReference
from lifelong.tasks.environment import Environment
from lifelong.training.evaluator import Evaluator
from lifelong.training.lesson import ReferenceLesson, first_tick
from lifelong.training.loading import new_agent, restored
from lifelong.training.plan import Plan, StagePlan
from lifelong.training.saving import Saver


class ReferenceTrainer:
    def __init__(
        self, writer: Writer, plan: Plan, evaluator: Evaluator, interrupt: DeferredInterrupt, seconds: float
    ) -> None:
        self._writer, self._plan, self._evaluator, self._meter = writer, plan, evaluator, evaluator.meter
        self._interrupt, self._checkpoint_seconds = interrupt, seconds

    def train(self) -> None:
        curves, wanted = self._writer.curves(), self._wanted()
        for index, (stage, plan, seed) in enumerate(wanted, 1):
            agent, tick = new_agent(self._plan.kind, self._plan.life), first_tick(plan, index, len(wanted), True)
            measured_at = [point.step for point in curves[stage.number] if point.task == plan.task]
            self._teach(ReferenceLesson(agent, plan, self._evaluator, tick, measured_at), stage, seed)

    def _wanted(self) -> list[tuple[StageRecord, StagePlan, int]]:
        """The first stage, with its plan and seed, of each task that is still to be trained from scratch."""
        writer, firsts = self._writer, dict[str, tuple[StageRecord, StagePlan, int]]()
        stages = writer.stages()
        for run in writer.runs():
            own = (stage for stage in stages if stage.run == run.id)
            for stage, plan in zip(own, run.details["stages"], strict=False):
                firsts.setdefault(stage.task, (stage, StagePlan(**plan), run.details["seed"]))
        lacking = self._evaluator.records.keys() - writer.references().keys()
        if stages and stages[0].complete and (task := stages[0].task) in lacking:  # It was itself from scratch.
            writer.put_reference(task, [point for point in writer.curves()[1] if point.task == task])
            lacking.remove(task)
        changes = read_matrix(writer, writer.branch(), writer.tasks()).changes
        edits = {task: after_stage for task, changed, after_stage in changes if changed == "environment"}
        wanted, load = [], partial(restored, self._plan.kind, writer)
        for task, (stage, plan, seed) in firsts.items():
            if task not in lacking or not stage.complete:
                continue
            if edits.get(task, 0) >= stage.number or self._evaluator.changed_unseen(
                task, writer, stage.checkpoint, load
            ):
                self._meter.listen(f"Task {task!r} gets no reference: it has changed since its first stage.")
            elif task in self._evaluator.records:
                wanted.append((stage, plan, seed))
        self._evaluator.save(writer)
        return wanted

    def _teach(self, lesson: ReferenceLesson, stage: StageRecord, seed: int) -> None:
        writer, evaluator, task = self._writer, self._evaluator, stage.task
        curve: list[CurvePoint] = []
        if saved := writer.unfinished_reference(stage.checkpoint):
            lesson.agent.restore(saved.snapshot)
            lesson.resume(saved.progress, saved.trainer["measured"])
            curve = saved.curve
            self._meter.listen(f"Resuming the reference of {task!r} at step {saved.progress.steps:,}.")
        else:
            lesson.add_points(evaluator.evaluate(lesson.agent, [task], purpose="reference").values())
        counted = lesson.position.steps

        def count(steps: int) -> None:
            nonlocal counted
            self._meter.count(task, "reference", max(steps - counted, 0))
            counted = max(steps, counted)

        def save() -> None:
            snapshot, _, place = lesson.saved()
            curve.extend(lesson.take_curve())
            count(lesson.position.steps)
            with writer.atomic():
                unfinished = UnfinishedReference(snapshot, lesson.progress(complete=False), place, curve)
                writer.save_reference(stage.checkpoint, unfinished)
                evaluator.save(writer)

        saver = Saver(lesson, save, self._checkpoint_seconds, self._meter, self._interrupt)
        with Environment(evaluator.tasks[task]) as env:
            if saved and "episode" in saved.trainer:
                saver.replay(env, seed, stage.number, saved.snapshot, saved.trainer["episode"])
            try:
                saver.train(env, self._plan.kind.Settings.model_validate(lesson.plan.settings), seed, stage.number)
            finally:
                count(env.steps)
        lesson.add_points(evaluator.evaluate(lesson.agent, [task], purpose="reference").values())
        self._meter.pause = self._interrupt.check
        with writer.atomic():
            writer.put_reference(task, curve + lesson.take_curve())
            evaluator.save(writer)
        lesson.tell(finished=True)
