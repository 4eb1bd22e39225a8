"""One `train` command: checks it, opens its run, and trains it."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from lifelong.core import trust
from lifelong.core.errors import LifelongError
from lifelong.core.files import exists
from lifelong.core.interrupts import DeferredInterrupt
from lifelong.store import Writer
from lifelong.store.records import Run
from lifelong.training.admission import Admission
from lifelong.training.evaluator import Evaluator
from lifelong.training.loading import announcing_late_kernels, new_agent, warm_up
from lifelong.training.meter import Meter
from lifelong.training.plan import Request, make_plan, who
from lifelong.training.progress import Listener
from lifelong.training.references import ReferenceTrainer
from lifelong.training.runs import RunOpening
from lifelong.training.stages import StageTrainer
from lifelong.training.task_records import Makers, check_agent_can_act


def train(path: Path, request: Request, listen: Listener, makers: Makers | None = None) -> dict[str, Any]:
    """Carry the request out on the store at `path`, which is made only once all has been checked."""
    if not request.checkpoint_seconds >= 0:
        raise LifelongError(f"The time between checkpoints is {request.checkpoint_seconds}, but must be 0 or more.")
    with ExitStack() as stack:
        writer = stack.enter_context(Writer(path)) if exists(path) else None
        if writer and writer.backup:
            listen(f"Upgraded the store to this version. The file as it was is kept as {writer.backup}.")
        who(request, writer.life() if writer else None)
        known, trained = (writer.tasks(everywhere=True), writer.trained_tasks()) if writer else ({}, set())
        admission = Admission(request.curriculum, known, trained)
        for task in request.curriculum.tasks.values():
            trust.grant(task.imports(), task.folder)
        plan = make_plan(request, writer)  # After the tasks, whose faults should not wait for torch to load.
        check_agent_can_act(plan.life.agent, plan.kind, admission.signatures())
        for notice in plan.notices:
            listen(notice)
        meter = Meter(listen)
        evaluator = Evaluator(plan.life, meter)
        evaluator.add(admission)
        if writer:
            evaluator.add_remembered(writer, makers or {})
        warm_up(plan.kind, listen, [*admission.signatures().values(), *(task.signature for task in known.values())])
        stack.enter_context(announcing_late_kernels(plan.kind, listen))
        interrupt = stack.enter_context(DeferredInterrupt())
        meter.pause = interrupt.check

        opening = RunOpening(writer, plan, admission, evaluator, request.again)
        try:
            opening.measure(writer, makers or {})
        except KeyboardInterrupt:
            if writer and (steps := {key: n for key, n in meter.take().items() if key[0] in known}):
                writer.add_extra_steps(steps)
            raise
        if writer is None:
            agent = new_agent(plan.kind, plan.life)
            writer = stack.enter_context(Writer.create(path, plan.life, agent.snapshot(), agent.size()))
        run = opening.write(writer)
        trainer = StageTrainer(writer, plan, evaluator, interrupt, request.checkpoint_seconds)
        try:
            if run.status == "open":
                trainer.train(run, request.rules)
            if request.references:
                ReferenceTrainer(writer, plan, evaluator, interrupt, request.checkpoint_seconds).train()
        except LifelongError, KeyboardInterrupt:
            with suppress(LifelongError):  # It may be the store that has failed.
                evaluator.save(writer)
            interrupt.check()  # A signal to the whole group also ends a simulator that runs as a child.
            raise
        interrupt.check()
        return _summary(writer, run, trainer.seconds)


def _summary(writer: Writer, run: Run, seconds: dict[int, float]) -> dict[str, Any]:
    """The run's stages, as `train --json` prints them."""
    matrix, tasks, unscaled = writer.matrix(), writer.tasks(), writer.unscaled()
    stages = [
        {
            "stage": stage.number,
            "task": stage.task,
            "steps": stage.steps,
            "episodes": stage.episodes,
            "concepts": 0,
            **stage.size,
            "train_seconds": seconds.get(stage.number, stage.train_seconds),
            "mean_return": (mean_return := matrix[stage.number][stage.task].mean_return),
            "score": None if (stage.checkpoint, stage.task) in unscaled else tasks[stage.task].score(mean_return),
            "checkpoint": stage.checkpoint,
        }
        for stage in writer.stages()
        if stage.run == run.id
    ]
    return {"agent": writer.life().agent, "already_finished": run.status == "finished", "stages": stages}
