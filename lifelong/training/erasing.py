"""Takes what one task taught out of every checkpoint, and out of the file's bytes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lifelong.agents.protocol import Agent, GraphAgent, IncrementalEraser
from lifelong.core.errors import LifelongError
from lifelong.core.files import require_writable
from lifelong.store import Store, Writer
from lifelong.store.records import Checkpoint, Json, Revision, lineage
from lifelong.training.forgetting import Forgetting, load_graph_agent, take_out
from lifelong.training.loading import life_steps, new_agent, restored
from lifelong.training.progress import Listener
from lifelong.training.resuming import ACTIONS
from lifelong.training.task_records import Makers


def erase(path: Path, task: str, say: Listener, makers: Makers, confirm: Callable[[], bool] | None) -> Json:
    """Says what cannot be undone, and goes on unless `confirm` declines."""
    require_writable(path)
    with Store(path) as store:
        if store.task(task).name not in store.trained_tasks():
            raise LifelongError(f"Task {task!r} was not trained on any branch, so there is nothing to erase.")
        load_graph_agent(store, say)
        copies = store.known_copies()
    say(_notice(path, task, copies))
    if confirm is not None and not confirm():
        raise LifelongError("Nothing was erased.")
    with Writer(path, back_up=False) as writer:
        before = load_graph_agent(writer, say)
        forgetting = Forgetting(writer, task, before, say, makers)
        points = {point.id: point for point in writer.checkpoints()}
        unlearn = _Unlearner(partial(new_agent, type(before), writer.life()), task, points)
        with writer.erasing(task, unlearn) as erasure:
            result = forgetting.save(restored(type(before), writer), [], lambda _: before, erased=True)
        steps = sum(stage.steps for stage in writer.stages() if stage.task == task)
        return result | erasure._asdict() | {"steps": steps, "copies": copies}


def _notice(path: Path, task: str, copies: list[str]) -> str:
    beyond = ", ".join([*copies, "backups, exports and reports made earlier"])
    return (
        f"Erasing {task!r} takes its experience, concepts and rules out of every checkpoint of {path}, on every "
        "branch. This cannot be undone: no rollback brings them back. Its definition and its measured returns stay, "
        "and so do the concepts that other tasks need, even if they are centred on its observations. "
        f"Out of reach are {beyond}."
    )


class _Unlearner:
    def __init__(self, make: Callable[[], Agent], task: str, points: dict[int, Checkpoint]) -> None:
        self._make, self._task, self._points = make, task, points
        self._last: dict[int | None, Any] = {}
        """The agent that was cleared last, under its checkpoint."""

    def __call__(self, old: Revision, point: Checkpoint, steps: list[range], born: set[int], first_id: int) -> Revision:
        agent, points = self._make(), self._points
        if isinstance(agent, IncrementalEraser):
            agent.restore_to_erase(old.snapshot, self._last.get(point.parent))
            self._last = {point.id: agent}
        else:
            agent.restore(old.snapshot)
        assert isinstance(agent, GraphAgent)
        take_out(agent, self._task, steps, born, life_steps(lineage(points, points[point.id])), first_id)
        events, snapshot = agent.take_events(), agent.snapshot()
        if point.kind == "partial" and point.task == self._task:
            return Revision(snapshot, events, agent.size(), {})
        episode = {name: array for name, array in old.snapshot.arrays.items() if name == ACTIONS}
        return Revision(replace(snapshot, arrays=snapshot.arrays | episode), events, agent.size(), old.trainer)
