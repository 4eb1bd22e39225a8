"""Scores agents on a life's tasks, in environments that training never touches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from math import hypot, isclose, sqrt
from statistics import mean, pstdev

from lifelong.agents.protocol import Agent
from lifelong.core.errors import LifelongError
from lifelong.core.trust import Untrusted
from lifelong.store import Store, Writer
from lifelong.store.records import Evaluation, LifeRecord, Purpose, TaskRecord
from lifelong.tasks.environment import Environment, TaskFailure, Unmade
from lifelong.tasks.task import Task
from lifelong.training.admission import Admission
from lifelong.training.allowance import effort_of, is_by_default
from lifelong.training.loop import Effort, play_within, rollout
from lifelong.training.meter import Meter
from lifelong.training.recording import Recording, Steps, repeats
from lifelong.training.survey import after_cut, horizon_notice
from lifelong.training.task_records import Makers, check_same, trusted_task

Row = dict[str, Evaluation]

_BEYOND_CHANCE = 5
"""In standard errors."""
_FEWEST_TO_JUDGE = 8


class Evaluator:
    """Holds a record for each task that it can score.

    A task that the user asked for must work. One that only the store remembers is left out, with a warning, if its
    environment is gone or fails: it must not keep the life from going on.
    """

    def __init__(self, life: LifeRecord, meter: Meter) -> None:
        self.records: dict[str, TaskRecord] = {}
        self.tasks: dict[str, Task] = {}
        self.meter, self.seed, self._labels = meter, life.seed, life.labels
        self._asked_steps = 0
        self._optional: set[str] = set()
        self._checked: set[str] = set()
        """The tasks whose latest cell is known to hold for their environment as it is."""
        self._recorded: dict[str, tuple[Steps, Evaluation]] = {}
        """The steps of each task's latest cell, if the allowance pays for it and a seed determines them."""
        self._cut: dict[str, TaskRecord] = {}
        """Tasks whose evaluation has just been cut for the first time."""

    def add(self, admission: Admission) -> None:
        self.records |= admission.records
        self.tasks |= {name: admission.task(name) for name in admission.records}

    def add_stored(self, record: TaskRecord, store: Store, makers: Makers) -> None:
        task = trusted_task(record, store.path, makers)
        with Environment(task) as env:
            check_same(task, env.signature, record)
        self.records[record.name], self.tasks[record.name] = record, task

    def add_remembered(self, store: Store, makers: Makers) -> None:
        """Add the life's other tasks, as far as they still work."""
        cells = store.evaluations()
        for name, record in store.tasks().items():
            if name in self.records:
                continue
            try:
                self.add_stored(record, store, makers)
                self._optional.add(name)
                if self.tasks[name].eval_episodes and name in cells:  # The record may speak for another branch.
                    self.tasks[name] = replace(self.tasks[name], eval_episodes=cells[name].episodes)
            except Untrusted:
                raise
            except LifelongError as error:
                self._leave_out(name, error)

    def label(self, task: str) -> str | None:
        """What an agent is told of the task."""
        return task if self._labels else None

    def save(self, writer: Writer) -> None:
        """Write what has been found out beside the results."""
        steps, cut, self._cut = self.meter.take(), self._cut, {}
        if steps:
            with writer.atomic():
                writer.add_extra_steps(steps)
                for record in cut.values():
                    writer.put_task(record)

    def charged(self) -> int:
        """The steps so far that count against the allowance: all but those of evaluations that the user has sized."""
        return self.meter.total - self._asked_steps

    def evaluate(
        self, agent: Agent, tasks: Iterable[str], effort: Effort | None = None, purpose: Purpose = "evaluation"
    ) -> Row:
        """Cells of the matrix, unless `effort` says otherwise."""
        cells = (self._evaluate(agent, name, effort, purpose, False) for name in list(tasks) if name in self.records)
        return {cell.task: cell for cell in cells if cell}

    def curve_points(self, agent: Agent, tasks: Iterable[str], purpose: Purpose, beside_training: bool) -> Row:
        """`beside_training` says that its environment is open, which is then to blame if no other can be made."""
        efforts = {name: effort_of(self.tasks[name], on_curve=True) for name in tasks}
        cells = (self._evaluate(agent, name, effort, purpose, beside_training) for name, effort in efforts.items())
        return {cell.task: cell for cell in cells if cell}

    def _evaluate(
        self, agent: Agent, name: str, effort: Effort | None, purpose: Purpose, beside_training: bool
    ) -> Evaluation | None:
        task, before = self.tasks[name], self.meter.total
        recorded = effort is None and purpose == "evaluation" and _is_recorded(task)
        try:
            with self.meter.open(task, purpose) as env:
                policy = agent.policy(env.signature, self.label(name), self.seed)
                recording = Recording(policy) if recorded else None
                returns = play_within(effort or effort_of(task), recording or policy, env, self.seed)
        except TaskFailure as error:
            if name not in self._optional or (beside_training and isinstance(error, Unmade)):
                raise
            self._leave_out(name, error)
            return None
        finally:
            self._asked_steps += 0 if is_by_default(task) else self.meter.total - before
        if (
            env.was_cut
            and (task.horizon or task.limit)
            and (cut := after_cut(self.records[name], task)) != self.records[name]
        ):
            self.records[name] = self._cut[name] = cut
            if task.horizon:
                self.meter.listen(horizon_notice(name, env.stated_limit or 0, task.horizon))
        cell = Evaluation(name, mean(returns), len(returns), pstdev(returns))
        if recording:
            self._recorded[name] = recording.steps, cell
        return cell

    def repeated(self, agent: Agent, name: str) -> Evaluation | None:
        """The task's latest cell, if the agent would play its episodes just so again.

        It takes no step, and so cannot see an environment drift: it is only for cells that no metric ends on.
        """
        steps, cell = self._recorded.get(name, ([], None))
        if not steps or name not in self.records:
            return None
        self.meter.pause()
        return cell if repeats(agent.policy(self.records[name].signature, self.label(name), self.seed), steps) else None

    def recall(self, store: Store, before: int, load: Callable[[int], Agent]) -> None:
        """Play the latest cells up to a checkpoint again, so that a run reuses the same ones however it is resumed."""
        names = [name for name in self.records if _is_recorded(self.tasks[name]) and name not in self._recorded]
        agent = lru_cache(1)(load)
        for then, point in _latest_cells(store, before, names):
            if (now := self.evaluate(agent(point), [then.task]).get(then.task)) and is_same(then, now):
                self._checked.add(then.task)

    def first_row(self, agent: Agent, tasks: Iterable[str]) -> Row:
        """Cells that follow none of an earlier command, and so need no baseline."""
        row = self.evaluate(agent, tasks)
        self._checked.update(row)
        return row

    def linked(self, row: Row, store: Store, before: int, load: Callable[[int], Agent]) -> Row:
        """A row that follows checkpoint `before`, with a baseline wherever the cell before now comes out otherwise.

        A difference between the two is then the agent's doing alone. Finding out costs an evaluation, once a command
        for each task whose return has moved.
        """
        agent, row, unchecked = lru_cache(1)(load), dict(row), row.keys() - self._checked
        self._checked |= unchecked
        for then, point in _latest_cells(store, before, unchecked):
            name, cell = then.task, row[then.task]
            if is_same(then, cell) or store.erasures(after=point):
                continue
            now = self.evaluate(agent(point), [name], effort_of(self.tasks[name])).get(name)
            if now is None or is_same(then, now):
                continue
            if self.has_changed(agent(point), then, now):
                row[name] = cell._replace(baseline=now.mean_return, changed="environment")
            elif now.episodes != then.episodes and self.tasks[name].seeded:
                row[name] = cell._replace(baseline=now.mean_return, changed="measurement")
        return row

    def changed_unseen(self, name: str, store: Store, checkpoint: int, load: Callable[[int], Agent]) -> bool:
        """Whether a task that this command has not measured is another than at the checkpoint."""
        then = None if name in self._checked else repeatable_row(store, checkpoint).get(name)
        return then is not None and self.has_changed(load(checkpoint), then)

    def has_changed(self, agent: Agent, then: Evaluation, now: Evaluation | None = None) -> bool:
        """Whether a task is another than when this agent scored `then`. `now` is its present score, if that is known.

        Where no seed determines the episodes, it must differ beyond chance, and few episodes prove nothing.
        """
        name, effort = then.task, Effort.of_episodes(then.episodes)
        if now is None or now.episodes != then.episodes:
            now = self.evaluate(agent, [name], effort).get(name)
        if now is None or is_same(then, now):
            return False
        error = hypot(then.std_return or 0, now.std_return or 0) / sqrt(max(then.episodes - 1, 1))
        evident = then.episodes >= _FEWEST_TO_JUDGE and abs(now.mean_return - then.mean_return) > _BEYOND_CHANCE * error
        if changed := evident or (self.tasks[name].seeded and self._course(agent, then) == self._course(agent, then)):
            self.meter.listen(
                f"Task {name!r} has changed: the policy that returned {then.mean_return:.4g} now returns "
                f"{now.mean_return:.4g} on the same episodes. That is no forgetting."
            )
        return changed

    def _course(self, agent: Agent, cell: Evaluation) -> int:
        """A hash of all that is seen in a cell's episodes."""
        course, ended = 0, 0
        with self.meter.open(self.tasks[cell.task], "evaluation") as env:
            for step in rollout(agent.policy(env.signature, self.label(cell.task), self.seed), env, self.seed):
                course, ended = (
                    hash((course, step.reward, step.after.obs.tobytes())),
                    ended + (step.terminated or step.truncated),
                )
                if ended == cell.episodes:
                    break
        return course

    def _leave_out(self, name: str, error: LifelongError) -> None:
        self.records.pop(name, None)
        self.meter.listen(f"The earlier task {name!r} is not evaluated. {error}")


def _is_recorded(task: Task) -> bool:
    """A lone instance is the one that trains, and may carry what befell it from one cell to the next."""
    return task.seeded and not task.alone and is_by_default(task)


def _latest_cells(store: Store, checkpoint: int, tasks: Iterable[str]) -> Iterator[tuple[Evaluation, int]]:
    """Each task's, at this checkpoint or else at its nearest ancestor, with that one's id."""
    point: int | None = checkpoint
    wanted = set(tasks)
    while wanted and point is not None:
        row = store.evaluations(point)
        yield from ((cell, point) for name, cell in row.items() if name in wanted)
        wanted, point = wanted - row.keys(), store.checkpoint(point).parent


def repeatable_row(store: Store, checkpoint: int) -> Row:
    """What a checkpoint should score again: nothing, once an erasure has rewritten it."""
    return {} if store.erasures(after=checkpoint) else store.evaluations(checkpoint)


def is_same(a: Evaluation, b: Evaluation) -> bool:
    return a.episodes == b.episodes and isclose(a.mean_return, b.mean_return)
