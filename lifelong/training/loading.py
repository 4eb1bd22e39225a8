"""Brings a life's agent back from its store."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from lifelong.agents import agent_class
from lifelong.agents.protocol import Actor, Agent, ContextualAgent
from lifelong.core import trust
from lifelong.core.plugins import locate
from lifelong.core.validation import validate
from lifelong.percepts import Signature
from lifelong.store import Store
from lifelong.store.records import Checkpoint, LifeRecord, TaskRecord
from lifelong.training.task_records import task_of
lazy from lifelong.core.compiled import announcing_compilation

_COMPILING = "Compiling the agent's kernels. This happens once, and can take a minute."


def agent_folder(name: str, store: Store | None, first: str | None = None) -> str | None:
    """Where a user's own agent lies: in `first`, where it lay before, in the working folder or beside the store."""
    if ":" not in name:
        return None
    if store is None:
        return locate(name, [first, str(Path.cwd())])
    before = [run.details["agent_folder"] for run in reversed(store.runs())]
    return locate(name, [first, *before, str(Path.cwd()), str(store.path.resolve().parent)])


def agent_imports(name: str) -> list[str]:
    return [name] if ":" in name else []


def trust_store(store: Store) -> list[str]:
    """Trust all the code that a store names. Returns what is new."""
    agent, tasks = store.life().agent, [task_of(each, store.path) for each in store.tasks(everywhere=True).values()]
    new = trust.grant(agent_imports(agent), agent_folder(agent, store))
    return new + [entry for task in tasks for entry in trust.grant(task.imports(), task.folder)]


def warm_up(kind: Any, say: Callable[[str], None], signatures: Iterable[Signature]) -> None:
    """Load the compiled kernels that an agent class needs for such tasks, so that no clock counts it."""
    notify = cache(lambda: say(_COMPILING))
    if hasattr(kind, "warm_up"):
        kind.warm_up(notify)
    if hasattr(kind, "warm_up_continuous") and any(signature.continuous for signature in signatures):
        kind.warm_up_continuous(notify)


def announcing_late_kernels(kind: Any, say: Callable[[str], None]) -> AbstractContextManager[None]:
    """For those that few tasks come to need, such as a dreamer's where actions are discrete."""
    if not hasattr(kind, "warm_up"):
        return nullcontext()
    return announcing_compilation(lambda: say(_COMPILING), "lifelong.agents.")


def new_agent(kind: Any, life: LifeRecord) -> Agent:
    """The life's agent as it was before its first step."""
    return kind(validate(kind.Settings, life.settings, "The store's agent settings", "setting"), life.seed)


def load_agent(store: Store, checkpoint: int | None, say: Callable[[str], None]) -> Agent:
    """The agent at a checkpoint, or at the current one."""
    life = store.life()
    folder = agent_folder(life.agent, store)
    trust.require(agent_imports(life.agent), folder)
    kind = agent_class(life.agent, folder)
    warm_up(kind, say, (task.signature for task in store.tasks(everywhere=True).values()))
    return restored(kind, store, checkpoint)


def restored(kind: Any, store: Store, checkpoint: int | None = None) -> Agent:
    """The same, where the agent's class is loaded already."""
    agent = new_agent(kind, store.life())
    agent.restore(store.load(checkpoint))
    return agent


def named_policy(agent: Agent, store: Store, task: TaskRecord, checkpoint: int | None = None) -> Actor:
    """The policy for a user who names a task. Without labels, the store says when the agent learned it."""
    life = store.life()
    if (
        not life.labels
        and isinstance(agent, ContextualAgent)
        and (steps := life_steps(store.branch(checkpoint)).get(task.name))
    ):
        return agent.policy_learned_in(task.signature, steps, life.seed)
    return agent.policy(task.signature, task.name if life.labels else None, life.seed)


def life_steps(branch: Sequence[Checkpoint]) -> dict[str, list[range]]:
    """When each task that a branch has not forgotten was trained; the task trained last comes first."""
    forgotten = set()
    steps: dict[str, list[range]] = {}
    for point, parent in pairwise(reversed(branch)):
        if point.kind == "forget":
            forgotten.add(point.task)
        elif point.task not in forgotten:
            steps.setdefault(str(point.task), []).append(range(parent.life_step, point.life_step))
    return {task: spans[::-1] for task, spans in steps.items()}
