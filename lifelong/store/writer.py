"""Changing a store. Each method is one transaction, so a kill or a full disk leaves the last checkpoint whole."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Concatenate, Self

from sqlalchemy import Connection

from lifelong.core.errors import LifelongError
from lifelong.core.files import appearing_whole, require_writable
from lifelong.graph import Event
from lifelong.snapshot import Snapshot
from lifelong.store import journal, migrate, opening, reference_state, results, timeline
from lifelong.store.connections import explained
from lifelong.store.erasure import Eraser, Unlearn
from lifelong.store.head import Head, roll_back
from lifelong.store.lock import sole_writer
from lifelong.store.reader import Store
from lifelong.store.records import (
    Checkpoint,
    CurvePoint,
    Erasure,
    Evaluation,
    ExtraSteps,
    Json,
    LifeRecord,
    Progress,
    RuleSet,
    Run,
    Size,
    TaskRecord,
    UnfinishedReference,
)
from lifelong.store.transactions import WritableFile


class Writer(Store):
    """The one process that may change a store. A whole file's bytes stay as they are until the first change.

    An older schema is upgraded at once, after a copy is made unless `back_up` is false.
    """

    def __init__(self, path: str | os.PathLike[str], _content: bytes | None = None, *, back_up: bool = True) -> None:
        self.backup: Path | None = None
        """The copy that was made before the schema was upgraded, if it was."""
        self._content, self._back_up = _content, back_up
        self._changing = False
        self._remembered: Head | None = None
        super().__init__(path)

    @classmethod
    def create(cls, path: str | os.PathLike[str], life: LifeRecord, untrained: Snapshot, size: Size) -> Self:
        """Begin a life in a new file, which appears whole, with checkpoint 0, or not at all."""

        def fill(connection: Connection) -> None:
            timeline.begin_life(connection, life, size)
            Head(connection).fill(connection, 0, untrained, ())

        with explained(Path(path)):
            return cls(path, migrate.new_store(fill))

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Make the changes within this block one transaction. Readers wait for its end, so it should be brief."""
        if self._changing:
            yield
            return
        if self._connection is not None:
            raise RuntimeError("A store cannot be changed inside `consistent`; use `atomic`.")
        with self._changing_through(self._file.transaction()):
            yield

    @contextmanager
    def erasing(self, task: str, unlearn: Unlearn) -> Iterator[Erasure]:
        """Take a task out of every checkpoint of a copy. The block works on that, which then replaces the file."""
        self._remembered = None
        with self._changing_through(self._file.rewriting()) as new:
            with explained(self.path), super()._reading() as old:
                erasure = Eraser(old, new, task, unlearn).run()
            yield erasure

    def put_task(self, task: TaskRecord, anew: bool = False) -> None:
        """Add or update a task. `anew` puts it in place of one that was never trained, and drops that one's results."""
        self._change(timeline.put_task, task, anew)

    def begin_run(self, identity: str, tasks: Iterable[str], details: Json) -> Run:
        """Open a run on these tasks at the current checkpoint, which closes an unfinished one there."""
        return self._change(timeline.begin_run, identity, tuple(tasks), details)

    def finish_run(self) -> None:
        self._change(timeline.finish_run)

    def save(
        self,
        snapshot: Snapshot,
        events: Sequence[Event],
        progress: Progress,
        trainer: Json | None = None,
        curve: Iterable[CurvePoint] = (),
        evaluations: Iterable[Evaluation] = (),
        rules: Iterable[RuleSet] = (),
    ) -> int:
        """Save the open run's stage as the current checkpoint, and return its id.

        `events` and `curve` are those since the last save. `evaluations` and `rules` were measured on this snapshot.
        """

        def write(connection: Connection) -> int:
            head = self._head(connection)
            checkpoint = timeline.advance(connection, progress, trainer or {})
            head.fill(connection, checkpoint, snapshot, events)
            results.add_curve(connection, checkpoint, curve)
            results.add_evaluations(connection, checkpoint, evaluations)
            results.put_rules(connection, checkpoint, rules)
            return checkpoint

        return self._change(write)

    def save_forgetting(
        self,
        task: str,
        snapshot: Snapshot,
        events: Sequence[Event],
        size: Size,
        evaluations: Iterable[Evaluation] = (),
        erased: bool = False,
    ) -> int:
        """Save the agent that has forgotten `task` as a new checkpoint, and return its id."""

        def write(connection: Connection) -> int:
            head, parent = self._head(connection), timeline.checkpoint(connection, None)
            checkpoint = timeline.add_forgetting(connection, parent, timeline.task(connection, task).name, size, erased)
            silent = head.held.keys() - {concept.id for concept in snapshot.graph.concepts}
            silent -= {event.concept for event in events if event.kind in ("removed", "merged")}
            removals = [Event(key, "removed", parent.life_step, note="forgotten") for key in sorted(silent)]
            head.fill(connection, checkpoint, snapshot, [*events, *removals])
            results.add_evaluations(connection, checkpoint, evaluations)
            return checkpoint

        return self._change(write)

    def add_evaluations(self, checkpoint: int, evaluations: Iterable[Evaluation]) -> None:
        self._change(results.add_evaluations, self.checkpoint(checkpoint).id, evaluations)

    def add_extra_steps(self, steps: ExtraSteps) -> None:
        """Count these steps with the current checkpoint."""
        self._change(results.add_extra_steps, steps)

    def save_reference(self, checkpoint: int, reference: UnfinishedReference) -> None:
        """Keep the unfinished reference of the stage that this checkpoint ends, in place of any other."""
        self._change(reference_state.write, checkpoint, reference)

    def put_reference(self, task: str, points: Iterable[CurvePoint]) -> None:
        """Keep the curve of `task` trained from scratch, in place of an earlier or unfinished one."""
        with self.atomic():
            self._run(results.put_reference, task, points)
            self._run(reference_state.drop, task)

    def put_rules(self, checkpoint: int, rules: RuleSet) -> None:
        self._change(results.put_rules, self.checkpoint(checkpoint).id, [rules])

    def rollback(self, checkpoint: int) -> Checkpoint:
        """Make any checkpoint the current one. The others stay, and training goes on in a new branch."""
        self._remembered = self._change(roll_back, self.checkpoint(checkpoint).id)
        return self.checkpoint()

    def _open(self, cleanup: ExitStack) -> Path:
        file = self.path.resolve()
        if self._content is None:
            opening.require_file(self.path)
            require_writable(self.path)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
        cleanup.enter_context(sole_writer(self.path))
        self._file = WritableFile(file, self.path)
        cleanup.callback(self._file.close)
        if self._content is None:
            self._check_and_mend(file)
        elif file.exists():
            raise LifelongError(f"{self.path} exists already, and a store is never overwritten. Choose another file.")
        else:
            journal.set_strays_aside(file)
            journal.remove_side_files(file)
            with appearing_whole(file) as draft:
                draft.write_bytes(self._content)
            journal.tidy(file)
        return file

    def _check_and_mend(self, file: Path) -> None:
        """Nothing is touched before a copy has shown that what is left of a killed save can be made whole."""
        with ExitStack() as scratch:
            _, revision = opening.examine(self.path, scratch, math.inf)
        journal.set_strays_aside(file)
        journal.tidy(file)
        if revision != migrate.revisions()[-1]:
            with self._file.replacing() as draft:
                migrate.upgrade(draft)
                self.backup = migrate.back_up(file, revision) if self._back_up else None
        elif not journal.stands_alone(file):  # Another program has given it a write-ahead log.
            with self._file.replacing():
                pass
        elif journal.mark_on_disk(file) <= 0:
            with self._file.transaction():
                pass

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with self._file.reading() as connection:
            yield connection

    @contextmanager
    def _changing_through(self, transaction: AbstractContextManager[Connection]) -> Iterator[Connection]:
        try:
            with transaction as self._connection:
                self._changing = True
                yield self._connection
                self._run(results.tally)
        except BaseException:
            self._remembered = None
            raise
        finally:
            self._connection, self._changing = None, False

    def _change[**P, T](self, job: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self.atomic():
            return self._run(job, *args, **kwargs)

    def _head(self, connection: Connection) -> Head:
        self._remembered = self._remembered or Head(connection)
        return self._remembered
