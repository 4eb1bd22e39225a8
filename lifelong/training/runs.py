"""Decides whether a command begins a run, resumes one or repeats one, and fills the gaps of the matrix."""

from collections.abc import Collection
from dataclasses import asdict
from functools import partial

from lifelong.store import Store, Writer
from lifelong.store.records import Run
from lifelong.training.admission import Admission
from lifelong.training.allowance import FLOOR, SCANT_EVALUATION, Allowance, for_a_cell, is_by_default
from lifelong.training.evaluator import Evaluator, Row, repeatable_row
from lifelong.training.loading import new_agent, restored
from lifelong.training.plan import Plan
from lifelong.training.rows import needed_cells, steps_for
from lifelong.training.task_records import Makers, different_task

Gaps = dict[int, list[str]]
"""The tasks that lack a cell, by checkpoint."""


class RunOpening:
    """`measure` finds out all that must be known before the first stage. Nothing is changed until `write`."""

    def __init__(
        self, store: Store | None, plan: Plan, admission: Admission, evaluator: Evaluator, again: bool
    ) -> None:
        self._plan, self._admission, self._evaluator = plan, admission, evaluator
        runs = store.runs() if store else []
        self._unfinished = runs[-1] if runs and runs[-1].status == "open" else None
        self._resumed = self._unfinished if self._unfinished and plan.repeats(self._unfinished) else None
        self._finished = _finished(store, runs, plan) if store and not (self._resumed or again) else None
        self._allowance = Allowance()
        self.rows: dict[int, Row] = {}

    def measure(self, store: Store | None, makers: Makers) -> None:
        plan, admission, evaluator = self._plan, self._admission, self._evaluator
        if store:
            self._check_objects(store, makers)
        admission.survey(evaluator.meter, store.checkpoint().id if store else 0)
        gaps = self._gaps(store) if store else {0: list(admission.records)}
        if self._resumed:
            admission.set_efforts(None)
        elif not self._finished:
            gaps = self._share_out(gaps, store.checkpoint().id if store else 0)
        evaluator.add(admission)
        if store:
            self.rows = self._filled(store, gaps)
            if not self._finished:
                evaluator.recall(store, self._row_before(store), partial(restored, plan.kind, store))
        else:
            self.rows = {0: evaluator.first_row(new_agent(plan.kind, plan.life), evaluator.records)}

    def _row_before(self, store: Store) -> int:
        """The checkpoint whose row the next one follows."""
        head = store.checkpoint()
        within = self._resumed and head.kind == "partial" and head.run == self._resumed.id
        return store.checkpoint_before(head.stage) if within else head.id

    def _share_out(self, gaps: Gaps, head: int) -> Gaps:
        """Gives the gaps that the run fills. A known task has one more cell, which tells whether it has changed."""
        admission, evaluator, allowance = self._admission, self._evaluator, self._allowance
        stages, known = self._plan.stages, [name for name in evaluator.records if name not in admission.new]
        rows: list[Collection[str]] = [known, *gaps.values(), *[evaluator.records] * len(stages)]
        training, cells = admission.training_steps().total(), sum(map(len, rows))
        admission.set_efforts(steps := for_a_cell(training, cells))
        evaluator.add(admission)
        tasks = evaluator.tasks
        allowance.reserved = evaluator.charged() + sum(steps_for(row, tasks) for row in rows)
        limit = max(training, FLOOR)
        allowance.limit = None if all(stage.full_curve for stage in stages) else limit
        if allowance.tight:
            gaps = {
                point: [name for name in names if point in (0, head) or not is_by_default(tasks[name])]
                for point, names in gaps.items()
            }
            rows = [known, *gaps.values(), *needed_cells([stage.task for stage in stages], evaluator.records)]
        least = evaluator.charged() + sum(steps_for(row, tasks) for row in rows)
        thinned = sum(map(len, rows)) < cells
        if any(map(is_by_default, tasks.values())) and (thinned or steps < SCANT_EVALUATION or least > limit):
            evaluator.meter.listen(
                f"The matrix has {cells:,} cells for {training:,} steps of training. Each gets few episodes"
                + (", and some that no metric needs may stay empty" if thinned else "")
                + (f". Measuring may take {least:,} steps" if least > limit else "")
                + ". `eval_episodes` sets the episodes of every cell."
            )
        return {point: names for point, names in gaps.items() if names}

    def _check_objects(self, store: Store, makers: Makers) -> None:
        """An object's name says nothing of its arguments, so only its behaviour tells whether it is the same task."""
        evaluator, trained = self._evaluator, store.trained_tasks()
        last = next(point for point in reversed(store.checkpoints()) if point.on_branch and point.kind != "partial")
        stored = repeatable_row(store, last.id)
        for name in self._admission.records.keys() & trained & stored.keys():
            maker = evaluator.tasks[name].maker
            another = maker is not None and maker is not makers.get(name)
            if another and evaluator.has_changed(restored(self._plan.kind, store, last.id), stored[name]):
                raise different_task(name, "this object behaves otherwise")

    def _gaps(self, store: Store) -> Gaps:
        """The cells that are lacking after each task's latest: of tasks that join late, or a stage that was cut off.

        A run that goes on keeps the gaps that its allowance has left.
        """
        goes_on = self._resumed or self._finished
        if goes_on and self._unfinished and Allowance(**self._unfinished.details.get("allowance", {})).tight:
            return {}
        gaps, names = {}, list(self._evaluator.records)
        for point in reversed(store.branch()):
            if not (goes_on and point.current and point.kind == "partial"):
                stored = store.evaluations(point.id)
                if not (names := [name for name in names if name not in stored or name in self._admission.new]):
                    break
                gaps[point.id] = names
        return dict(reversed(gaps.items()))

    def _filled(self, store: Store, gaps: Gaps) -> dict[int, Row]:
        rows: dict[int, Row] = {}
        evaluator, load = self._evaluator, partial(restored, self._plan.kind, store)
        for checkpoint, names in gaps.items():
            agent, parent = load(checkpoint), store.checkpoint(checkpoint).parent
            if parent is None:
                rows[checkpoint] = evaluator.first_row(agent, names)
            else:
                rows[checkpoint] = evaluator.linked(evaluator.evaluate(agent, names), store, parent, load)
        return rows

    def write(self, writer: Writer) -> Run:
        """The run to go on with, or the finished one that did all this already."""
        plan, meter, stored = self._plan, self._evaluator.meter, writer.tasks(everywhere=True)
        changed = [record for name, record in self._admission.records.items() if record != stored.get(name)]
        run = self._resumed or self._finished
        self._allowance.spent = self._evaluator.charged()
        if run is None or changed or meter.total:
            with writer.atomic():
                for record in changed:
                    writer.put_task(record, anew=record.name in self._admission.new)
                details = plan.details | {"allowance": asdict(self._allowance)}
                run = run or writer.begin_run(plan.identity(), plan.tasks, details)
                for checkpoint, row in self.rows.items():
                    writer.add_evaluations(checkpoint, row.values())
                self._evaluator.save(writer)
        step = writer.checkpoint().life_step
        if self._resumed:
            meter.listen(f"Resuming {plan.details['curriculum']!r} from its last checkpoint, at life step {step:,}.")
        elif self._finished:
            meter.listen(
                f"This life has already finished {run.details['curriculum']!r}. "
                "Add --again for another pass, or score it anew with `evaluate`."
            )
        elif self._unfinished:
            name = self._unfinished.details["curriculum"]
            meter.listen(f"Closed the unfinished run of {name!r} at its last checkpoint, life step {step:,}.")
        return run


def _finished(store: Store, runs: list[Run], plan: Plan) -> Run | None:
    """The latest finished run of this very command, unless one of its tasks has been forgotten since."""
    same = [run for run in runs if run.status == "finished" and set(run.tasks) == set(plan.tasks) and plan.repeats(run)]
    if not same:
        return None
    branch = [point for point in store.checkpoints() if point.on_branch]
    end = max(point.id for point in branch if point.run == same[-1].id)
    forgotten = {point.task for point in branch if point.id > end and point.kind == "forget"}
    forgotten |= {point.task for point in store.erasures(after=end)}
    return None if forgotten.intersection(same[-1].tasks) else same[-1]
