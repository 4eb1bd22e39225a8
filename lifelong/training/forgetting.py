"""Removes what one task taught from the current state, as a new checkpoint."""

from collections.abc import Callable, Sequence
from functools import partial

from lifelong.agents.protocol import Agent, ContextualAgent, GraphAgent
from lifelong.core.errors import LifelongError
from lifelong.graph import Event
from lifelong.store import Store, Writer
from lifelong.store.records import Json
from lifelong.training.evaluator import Evaluator
from lifelong.training.loading import life_steps, load_agent, restored
from lifelong.training.meter import Meter
from lifelong.training.progress import Listener
from lifelong.training.task_records import Makers


def forget(writer: Writer, task: str, say: Listener, makers: Makers) -> Json:
    taught, agent = writer.taught(task), load_graph_agent(writer, say)
    if not taught.steps and not taught.born:
        raise LifelongError(f"Task {task!r} has taught the current branch nothing that it still holds.")
    forgetting = Forgetting(writer, task, agent, say, makers)
    assert isinstance(agent, GraphAgent)
    take_out(agent, task, taught.steps, taught.born, life_steps(writer.branch()))
    return forgetting.save(agent, agent.take_events(), partial(restored, type(agent), writer), erased=False)


def take_out(
    agent: GraphAgent,
    task: str,
    steps: Sequence[range],
    born: set[int],
    tasks: dict[str, list[range]],
    first_id: int = 1,
) -> None:
    """`tasks` has the life steps of each task."""
    if isinstance(agent, ContextualAgent):
        agent.forget(steps, born, [each for name, each in tasks.items() if name != task], first_id)
    else:
        agent.forget(steps, born)


def load_graph_agent(store: Store, say: Listener) -> Agent:
    agent = load_agent(store, None, say)
    if not isinstance(agent, GraphAgent):
        raise LifelongError(f"Agent {store.life().agent!r} has no concepts to trace to a task. Use `rollback` instead.")
    return agent


class Forgetting:
    """Measures the agent before a task is taken out of it, and after."""

    def __init__(self, writer: Writer, task: str, agent: Agent, say: Listener, makers: Makers) -> None:
        self._writer, self._task, self._parent = writer, task, writer.checkpoint().id
        self._steps = sum(map(len, writer.taught(task).steps))
        self._concepts = {concept.id for concept in agent.snapshot().graph.concepts}
        self._evaluator = Evaluator(writer.life(), Meter(say))
        self._evaluator.add_remembered(writer, makers)
        self._then = self._evaluator.evaluate(agent, self._evaluator.records)
        stored, earlier = writer.evaluations(), partial(restored, type(agent), writer)
        lacking = {name: cell for name, cell in self._then.items() if name not in stored}
        self._lacking = self._evaluator.linked(lacking, writer, writer.checkpoint().parent or 0, earlier)
        """The cells that the current checkpoint has not got, as in an unfinished stage, which this closes."""

    def save(self, agent: Agent, events: Sequence[Event], earlier: Callable[[int], Agent], erased: bool) -> Json:
        """What went, what other tasks keep, and every task's return before and after. `earlier` loads the parent."""
        writer, evaluator, records = self._writer, self._evaluator, self._evaluator.records
        now = evaluator.linked(evaluator.evaluate(agent, records), writer, self._parent, earlier)
        snapshot = agent.snapshot()
        with writer.atomic():
            writer.add_evaluations(self._parent, self._lacking.values())
            checkpoint = writer.save_forgetting(self._task, snapshot, events, agent.size(), now.values(), erased)
            evaluator.save(writer)
        left, alive = writer.taught(self._task), {concept.id for concept in snapshot.graph.concepts}
        returns = {name: [self._then[name].mean_return, result.mean_return] for name, result in now.items()}
        scaled = writer.scaled_tasks()  # Both returns were measured just now.
        return {
            "task": self._task,
            "erased": erased,
            "checkpoint": checkpoint,
            "parent": self._parent,
            "steps": self._steps,
            "concepts": [len(self._concepts), len(alive)],
            "removed": sorted(self._concepts - alive),
            "kept": sorted(left.born),
            "heirs": left.heirs,
            "returns": returns,
            "scores": {name: [scaled[name].score(value) for value in pair] for name, pair in returns.items()},
        }
