"""Turns a comparison into jobs, one life each, and checks all that can be checked before any trains."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from traceback import format_exception
from typing import Any

from gymnasium.envs.registration import EnvSpec, registry

from lifelong.agents import AGENTS, agent_class, agent_name, settings_in
from lifelong.comparison.parcels import Parcel
from lifelong.comparison.sources import Sources
from lifelong.core.errors import LifelongError, unknown
from lifelong.evaluation.study import Failure
from lifelong.percepts import Signature
from lifelong.tasks.curriculum import MAX_STEPS
from lifelong.tasks.environment import Environment
from lifelong.tasks.task import Curriculum, Task
from lifelong.training.loading import agent_folder
from lifelong.training.loop import check_seed
from lifelong.training.plan import Plan, Request, make_plan
from lifelong.training.task_records import check_agent_can_act

MAX_SEEDS = 1_000
TRAINER = "lifelong.training.trainer"


@dataclass(frozen=True)
class Job:
    """One agent and seed. The store's name holds a digest of all that decides its results."""

    name: str
    step_factor: float
    seed: int
    request: Request
    store: Path
    specs: list[EnvSpec]
    """Environments that were registered by calling `gymnasium.register` are unknown to a worker without these."""
    signatures: list[Signature]

    def failure(self, error: BaseException) -> Failure:
        message = str(error) if isinstance(error, LifelongError) else f"{type(error).__name__}: {error}"
        return Failure(self.name, self.seed, message, "".join(format_exception(error)))


def plan_jobs(base: Request, agents: Sequence[str], seeds: range, step_factor: float, folder: Path) -> list[Job]:
    """`base` holds what all jobs share. Its settings may be keyed `AGENT.KEY`, and an agent may be `NAME@FACTOR`."""
    if not 1 <= len(seeds) <= MAX_SEEDS:
        raise LifelongError(f"The number of seeds must be from 1 to {MAX_SEEDS:,}.")
    check_seed(seeds[0])
    check_seed(seeds[-1])
    entrants = dict(map(_entrant, agents))
    if not entrants:
        raise LifelongError("There is no agent to compare. Name some, such as --agents concept,dqn.")
    settings = _share_out(base.settings, {agent for agent, _ in entrants.values()}, base.curriculum.folder)
    envs = {name: _tried(task) for name, task in base.curriculum.tasks.items()}
    opened = [(env.task, env.spec) for env in envs.values()]
    specs = [
        spec for task, spec in opened if task.env in registry and not task.env.startswith(("lifelong/", "MiniGrid-"))
    ]
    modules = [TRAINER, *(module for task, spec in opened for module in _modules(task, spec))]
    sources, signatures = Sources(), {task: env.signature for task, env in envs.items()}
    jobs = []
    for name, (agent, factor) in entrants.items():
        curriculum = _scaled(base.curriculum, factor * step_factor)
        request = replace(base, curriculum=curriculum, agent=agent, settings=settings[agent], full_curves=True)
        plan = make_plan(request, None)
        check_agent_can_act(agent, plan.kind, signatures)
        source = sources.digest([*modules, AGENTS.get(agent, agent).partition(":")[0]], Parcel.of(request, specs))
        stem = f"{name.replace(':', '.')}-{_digest(curriculum, plan, source)}"
        for seed in seeds:
            store = folder / f"{stem}-seed{seed}.db"
            own = replace(request, seed=seed)
            jobs.append(Job(name, factor * step_factor, seed, own, store, specs, list(signatures.values())))
    return jobs


def _entrant(typed: str) -> tuple[str, tuple[str, float]]:
    """The name to show, the agent, and what multiplies its steps."""
    agent, at, times = typed.partition("@")
    agent = agent_name(agent)
    try:
        factor = float(times) if at else 1.0
    except ValueError as error:
        raise LifelongError(f"Agent {typed!r}: a number must follow the @, as in dqn@10.") from error
    return (agent if factor == 1 else f"{agent}@{factor:g}"), (agent, factor)


def _share_out(settings: Mapping[str, Any], agents: set[str], folder: str | None) -> dict[str, dict[str, Any]]:
    """Each agent's settings. `KEY` goes to all that have it, and `AGENT.KEY` to that agent or family."""
    fields = {
        agent: agent_class(agent, agent_folder(agent, None, folder)).Settings.model_fields for agent in sorted(agents)
    }
    shares: dict[str, dict[str, Any]] = {agent: {} for agent in agents}
    for typed in sorted(settings, key=len):  # The more specific key is the longer one, and wins.
        owner, _, key = typed.rpartition(".")
        key = key.strip().casefold().replace("-", "_")
        if owner:
            takers = [agent for agent in agents if settings_in({owner: {key: None}}, agent)]
            if not takers:
                raise LifelongError(f"--set {typed}: {owner!r} is not among the agents compared.")
        elif not (takers := [agent for agent in agents if key in fields[agent]]):
            raise LifelongError(f"--set: {unknown('setting', key, [name for own in fields.values() for name in own])}")
        for agent in takers:
            shares[agent][key] = settings[typed]
    return shares


def _tried(task: Task) -> Environment:
    """Opens the environment, so that a typo is refused once and not by each job."""
    with Environment(task) as env:
        return env


def _modules(task: Task, spec: EnvSpec) -> Iterator[str]:
    """Those that register, make and wrap the task's environment, but for Gymnasium's, whose version stands for them."""
    maker = spec.entry_point if isinstance(spec.entry_point, str) else f"{getattr(spec.entry_point, '__module__', '')}:"
    for path in (maker, *task.imports()):
        module, colon, _ = path.partition(":")
        if colon and module and module.partition(".")[0] != "gymnasium":
            yield module


def _scaled(curriculum: Curriculum, factor: float) -> Curriculum:
    """Every budget and evaluation interval multiplied, so that curves keep their number of points."""
    if not 0 < factor < math.inf:
        raise LifelongError(f"Steps cannot be scaled by {factor:g}. Give a factor above 0.")
    stages = []
    for stage in curriculum.stages:
        counts = {key: count for key, count in asdict(stage).items() if isinstance(count, int)}
        if max(counts.values()) * factor > MAX_STEPS:
            raise LifelongError(f"Scaled by {factor:g}, {stage.task!r} passes the limit of {MAX_STEPS:,} steps.")
        scaled: dict[str, Any] = {key: max(1, round(count * factor)) for key, count in counts.items()}
        stages.append(replace(stage, **scaled))
    return replace(curriculum, stages=stages)


def _digest(curriculum: Curriculum, plan: Plan, source: str) -> str:
    """Of the agent, its resolved settings, the tasks, how they are measured, versions, and the code that runs."""
    tasks = [replace(task, folder=None).definition() for task in curriculum.tasks.values()]
    return hashlib.sha256(json.dumps([plan.life, plan.stages, tasks, source], sort_keys=True).encode()).hexdigest()[:10]
