"""Reading a store. Nothing here changes the file, and all of it works while another process trains."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Concatenate, Self

from sqlalchemy import Connection

from lifelong.core.errors import LifelongError
from lifelong.snapshot import Snapshot
from lifelong.store import (
    journal,
    knowledge,
    migrate,
    opening,
    provenance,
    reference_state,
    results,
    snapshots,
    timeline,
    user_sql,
)
from lifelong.store.connections import connect, engine, explained
from lifelong.store.records import (
    Checkpoint,
    ConceptStory,
    CurvePoint,
    Diff,
    Evaluation,
    ExtraSteps,
    Happening,
    KnownConcept,
    LifeRecord,
    Rows,
    RuleSet,
    Run,
    Service,
    StageRecord,
    TaskRecord,
    Taught,
    UnfinishedReference,
    lineage,
)

CHECKED_BYTES = 8_000_000
"""A reader checks a file up to this size as a whole. In a larger one it checks what it reads."""


class Store:
    """A life's file, open for reading. Answers follow the branch that ends in the current checkpoint.

    Where a method takes a checkpoint's id, None means the current one.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._connection: Connection | None = None
        with explained(self.path), ExitStack() as cleanup:
            self._source = self._open(cleanup)
            self._cleanup = cleanup.pop_all()
        self._readable = self._source
        self._engine = engine(lambda: connect(self._readable))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    @contextmanager
    def consistent(self) -> Iterator[None]:
        """Within this block every answer, but that of `sql`, comes from one moment of the store."""
        if self._connection is not None:
            yield
            return
        with ExitStack() as transaction:
            with explained(self.path):
                self._connection = transaction.enter_context(self._reading())
            try:
                yield
            finally:
                self._connection = None

    def life(self) -> LifeRecord:
        return self._run(timeline.life)

    def tasks(self, everywhere: bool = False) -> dict[str, TaskRecord]:
        """The tasks of this branch's runs in the order met, or all that the file knows."""
        return self._run(timeline.tasks, everywhere)

    def scaled_tasks(self, checkpoint: int | None = None) -> dict[str, TaskRecord]:
        """All tasks, without the score ranges that do not hold for what was measured at this checkpoint."""
        return self._at(timeline.scaled_tasks, checkpoint)

    def task(self, name: str) -> TaskRecord:
        return self._run(timeline.task, name)

    def trained_tasks(self) -> set[str]:
        """The tasks that were trained on any branch."""
        return self._run(timeline.trained_tasks)

    def runs(self) -> list[Run]:
        """Oldest first. Only the last can be open."""
        return self._run(timeline.runs)

    def stages(self) -> list[StageRecord]:
        return self._run(timeline.stages)

    def checkpoint(self, checkpoint: int | None = None) -> Checkpoint:
        return self._run(timeline.checkpoint, checkpoint)

    def checkpoints(self) -> list[Checkpoint]:
        """Those of all branches, oldest first."""
        return self._run(timeline.checkpoints)

    def branch(self, checkpoint: int | None = None) -> list[Checkpoint]:
        """A checkpoint's ancestors, oldest first, and then itself."""
        with self.consistent():
            return lineage({point.id: point for point in self.checkpoints()}, self.checkpoint(checkpoint))

    def checkpoint_before(self, stage: int) -> int:
        """The id of the last one on this branch before the stage with this number."""
        return max(point.id for point in self.checkpoints() if point.on_branch and point.stage < stage)

    def erasures(self, after: int = 0) -> list[Checkpoint]:
        """Those made by `forget --erase` since this checkpoint, on any branch: its results tell of it as it was."""
        return self._run(timeline.erasures, after)

    def load(self, checkpoint: int | None = None) -> Snapshot:
        """The snapshot that was saved, its concepts ordered by id."""
        return self._at(snapshots.read, checkpoint)

    def evaluations(self, checkpoint: int | None = None) -> dict[str, Evaluation]:
        return self._at(results.evaluations, checkpoint)

    def rules(self, checkpoint: int | None = None) -> dict[str, RuleSet]:
        return self._at(results.rules, checkpoint)

    def matrix(self) -> list[dict[str, Evaluation]]:
        """Row 0 for the untrained agent, then a row for each stage. A cell that was not measured is absent."""
        return self._run(results.matrix)

    def unscaled(self) -> set[tuple[int, str]]:
        """The checkpoints and tasks whose score range is that of the environment before, or after, an edit."""
        return self._run(results.unscaled)

    def extra_steps(self) -> ExtraSteps:
        """The steps that environments were asked for beside the stages' own."""
        return self._run(results.extra_steps)

    def curves(self) -> dict[int, list[CurvePoint]]:
        """By stage number, in the order of their steps."""
        return self._run(results.curves)

    def references(self) -> dict[str, list[CurvePoint]]:
        """Each task's curve when it was trained from scratch."""
        return self._run(results.references)

    def unfinished_reference(self, checkpoint: int) -> UnfinishedReference | None:
        """That of the stage which this checkpoint ends."""
        return self._run(reference_state.read, checkpoint)

    def concepts(self, *, sort: str = "id", limit: int | None = None, **wanted: Any) -> list[KnownConcept]:
        """The living concepts that pass the fields of `knowledge.Filter`, by id, importance or best value."""
        return self._run(knowledge.concepts, knowledge.Filter(**wanted), sort, limit)

    def show(self, concept: int) -> ConceptStory:
        return self._run(knowledge.story, concept)

    def provenance(self, concept: int | None = None) -> list[Happening]:
        """The history of one concept, or of all, living or not, oldest first."""
        return self._run(provenance.history, concept)

    def concept_counts(self) -> dict[str, int]:
        """How many living concepts were born in each task."""
        return self._run(knowledge.concept_counts)

    def services(self) -> list[Service]:
        """Which task's concepts serve which."""
        return self._run(provenance.services)

    def diff(self, a: int, b: int) -> Diff:
        return self._run(knowledge.diff, a, b)

    def taught(self, task: str) -> Taught:
        return self._run(knowledge.taught, task)

    def sql(self, query: str) -> Rows:
        """The answer to one read-only statement."""
        with explained(self.path), ExitStack() as cleanup:
            return user_sql.ask(opening.readable(self._source, cleanup), query)

    def copy_to(self, target: str | os.PathLike[str]) -> None:
        """Write the whole store, every branch included, as one new file."""
        target = Path(target)
        with explained(target):
            if target.exists():
                raise LifelongError(f"{target} exists already. Remove it, or choose another name for the copy.")
        self._run(opening.check_pages)
        with explained(target), ExitStack() as cleanup:
            journal.copy(opening.readable(self._source, cleanup), target.resolve())

    def known_copies(self) -> list[str]:
        """The files beside the store that hold earlier states of it, and its other names."""
        with explained(self.path):
            return journal.known_copies(self.path.resolve())

    def size_bytes(self) -> int:
        return self._run(opening.size_bytes)

    def _open(self, cleanup: ExitStack) -> Path:
        source, revision = opening.examine(self.path, cleanup, CHECKED_BYTES)
        return source if revision == migrate.revisions()[-1] else opening.upgraded_copy(source, cleanup)

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with ExitStack() as cleanup:
            self._readable = opening.readable(self._source, cleanup)  # A trainer may have been killed meanwhile.
            yield cleanup.enter_context(self._engine.begin())

    def _run[**P, T](self, job: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self.consistent(), explained(self.path):
            assert self._connection is not None
            return job(self._connection, *args, **kwargs)

    def _at[T](self, job: Callable[[Connection, int], T], checkpoint: int | None) -> T:
        return self._run(lambda connection: job(connection, timeline.checkpoint(connection, checkpoint).id))
