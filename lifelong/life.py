"""The Python API. Each method is the twin of a command, and returns what that prints with `--json`.

Most imports are lazy, so that a query pays for neither Gymnasium nor an agent.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

lazy from gymnasium import Env

from lifelong.core.errors import LifelongError
from lifelong.core.files import exists
from lifelong.report import queries
from lifelong.store import Store, Writer
from lifelong.store.records import Json
from lifelong.tasks.task import Curriculum
lazy from lifelong.agents.protocol import Agent
lazy from lifelong.policy import Policy
lazy from lifelong.report.documents import report_document
lazy from lifelong.report.export import export
lazy from lifelong.report.frames import gif_document
lazy from lifelong.report.life import report_life
lazy from lifelong.report.play import Moment, Playback, as_document
lazy from lifelong.tasks.codec import Codec
lazy from lifelong.tasks.curriculum import load_curriculum, measured, single_task
lazy from lifelong.tasks.environment import Environment
lazy from lifelong.training import erasing, forgetting
lazy from lifelong.training.loading import life_steps, load_agent, named_policy, trust_store
lazy from lifelong.training.meter import Meter
lazy from lifelong.training.plan import Request
lazy from lifelong.training.progress import Listener, Tick
lazy from lifelong.training.rule_search import search_rules
lazy from lifelong.training.scoring import score
lazy from lifelong.training.task_records import check_same, task_of, trusted_task
lazy from lifelong.training.trainer import train

type EnvLike = Env | Callable[..., Env]
File = str | PathLike[str]
CurriculumLike = File | Curriculum | dict[str, Any]

OBJECT_STEPS = 10_000
"""How long an environment that is given in place of a curriculum trains, unless `steps` says."""
FEWEST_RULE_EPISODES = 50


def _log(record: Tick | str) -> None:
    if isinstance(record, str):
        logging.getLogger("lifelong").warning(record)


class Life:
    """One agent's life in one SQLite file. It holds nothing open between calls; `train` makes the file.

    `listen` is given progress, and notices, which otherwise go to the `lifelong` logger. `trust` allows, from now on,
    the environments, wrappers and agent that the store names, though this user has not trained with them here.
    """

    def __init__(self, store: File = "lifelong.db", listen: Listener = _log, *, trust: bool = False) -> None:
        self.path = Path(store).expanduser().absolute()
        self._listen = listen
        self._makers: dict[str, Any] = {}
        if trust and exists(self.path):
            with Store(self.path) as opened:
                for entry in trust_store(opened):
                    listen(f"Trusting {entry}.")

    def __repr__(self) -> str:
        return f"Life({str(self.path)!r})"

    def train(
        self,
        curriculum: CurriculumLike | EnvLike | None = None,
        *,
        env: str | EnvLike | None = None,
        name: str | None = None,
        steps: int | None = None,
        bins: int | None = None,
        agent: str | type | None = None,
        seed: int | None = None,
        labels: bool | None = None,
        settings: Mapping[str, Any] | None = None,
        again: bool = False,
        references: bool = False,
        eval_episodes: int | None = None,
        eval_every_steps: int | None = None,
        checkpoint_seconds: float = 10.0,
    ) -> Json:
        """Train through a curriculum, or for `steps` on `env`. The same call resumes an interrupted run.

        `env` is an id, an environment, its class or a function that makes one; `name` names its task.
        `agent`, `seed` and `labels` default to the life's, and in a new one to `concept`, 0 and True.
        """
        if not isinstance(curriculum, str | PathLike | Curriculum | dict | None) and env is None:
            curriculum, env, steps = None, curriculum, OBJECT_STEPS if steps is None else steps
        if isinstance(curriculum, str | PathLike | Curriculum | dict) and all(
            x is None for x in (env, steps, bins, name)
        ):
            chosen = self._curriculum(curriculum)
        elif curriculum is None and env is not None and steps is not None:
            chosen = single_task(env, steps, bins=bins, **({} if name is None else {"name": name}))
        else:
            raise LifelongError("Give either --curriculum NAME|FILE, or both --env ID and --steps N.")
        chosen = measured(chosen, eval_episodes, eval_every_steps)
        who = f"{agent.__module__}:{agent.__qualname__}" if isinstance(agent, type) else agent
        request = Request(chosen, who, seed, labels, settings or {}, again, references, checkpoint_seconds)
        known = self._makers
        self._makers = known | {task.name: task.maker for task in chosen.tasks.values() if task.maker is not None}
        try:
            return train(self.path, replace(request, full_curves=references), self._listen, known)
        except LifelongError:
            self._makers = known
            raise

    def _curriculum(self, source: CurriculumLike) -> Curriculum:
        if isinstance(source, Curriculum):
            return source
        if not exists(self.path):
            return load_curriculum(source)
        with Store(self.path) as store:
            records = store.tasks()
        known = {name: task_of(record, self.path) for name, record in records.items()}
        chosen = load_curriculum(source, known)
        recalled = [name for name, task in chosen.tasks.items() if task is known.get(name)]
        return replace(
            chosen, tasks=chosen.tasks | {n: trusted_task(records[n], self.path, self._makers) for n in recalled}
        )

    def evaluate(
        self,
        task: str | None = None,
        *,
        curriculum: CurriculumLike | None = None,
        episodes: int | None = None,
        seed: int | None = None,
        checkpoint: int | None = None,
    ) -> Json:
        """The greedy returns on one task, on a curriculum's, or on all of the life's. It writes nothing."""
        if task is not None and curriculum is not None:
            raise LifelongError("Give either a task or a curriculum to evaluate, not both.")
        with Store(self.path) as store:
            chosen = task if curriculum is None else self._curriculum(curriculum)
            results = score(store, chosen, episodes, seed, checkpoint, self._makers, self._listen)
        return {"tasks": [queries.evaluation(result, record) for result, record in results]}

    def policy(self, task: str | None = None, *, checkpoint: int | None = None) -> Policy:
        """The greedy policy for a task; by default, for the one trained last."""
        with Store(self.path) as store, store.consistent():
            return self._policy(store, task, checkpoint)

    def _policy(self, store: Store, task: str | None, checkpoint: int | None) -> Policy:
        if task is None and (task := next(iter(life_steps(store.branch(checkpoint))), None)) is None:
            raise LifelongError("This life holds no task that it was trained on. Name the task.")
        record = store.task(task)
        inner = named_policy(load_agent(store, checkpoint, self._listen), store, record, checkpoint)
        return Policy(record.name, inner, Codec.from_json(record.signature, record.definition["codec"]))

    def explain(self, task: str, observation: Any, *, mask: Any = None, afterstates: Any = None) -> Json:
        """The action for one observation, with the concepts in focus and the tasks that taught them."""
        with Store(self.path) as store, store.consistent():
            policy = self._policy(store, task, None)
            why = policy.explain(observation, {"afterstates": afterstates}, mask=mask)
            return queries.explanation(store, policy.task, policy.codec, why)

    def rules(self, task: str, *, episodes: int | None = None, steps: int | None = None) -> Json:
        """A task's policy as a few rules, with their return alone beside the full agent's. It writes nothing.

        They are the stored ones if those have matched the agent over many episodes, and else those of a new search.
        """
        for what, count in (("episodes", episodes), ("steps", steps)):
            if count is not None and count < 1:
                raise LifelongError(f"The number of {what} is {count}, but must be at least 1.")
        with Store(self.path) as store:
            record, stored, cell = store.task(task), store.rules().get(task), store.evaluations().get(task)
            if not store.concepts(limit=1):
                raise LifelongError(
                    f"This life of agent {store.life().agent!r} has no concepts to make rules of. "
                    "Only `concept` and `dynamic` grow concepts, once trained."
                )
            convincing = (
                stored and stored.episodes >= FEWEST_RULE_EPISODES and stored.mean_return >= stored.agent_return
            )
            if stored and convincing and not (episodes or steps):
                return queries.rules(stored, 0)

            meter, count = Meter(self._listen), episodes or max(FEWEST_RULE_EPISODES, cell.episodes if cell else 0)
            found = search_rules(store, record, count, steps, episodes is not None, self._makers, meter)
        return queries.rules(found, meter.total)

    def concepts(self, **filters: Any) -> list[Json]:
        """The living concepts. `filters` are the command's options: `task`, `action`, `sort`, `limit` and so on."""
        with Store(self.path) as store:
            return [queries.concept(known) for known in store.concepts(**filters)]

    def show(self, concept: int) -> Json:
        """One concept's conditions, Q-vector or action, edges and history."""
        with Store(self.path) as store:
            return queries.story(store.show(concept))

    def sql(self, query: str) -> Json:
        """The `columns` and `rows` that a read-only query gives."""
        with Store(self.path) as store:
            return queries.rows(store.sql(query))

    def checkpoints(self) -> list[Json]:
        """All checkpoints, on every branch."""
        with Store(self.path) as store:
            return queries.checkpoints(store)

    def diff(self, a: int, b: int) -> Json:
        """The concepts born, changed, merged and removed from one checkpoint to another, and the scores at both."""
        with Store(self.path) as store:
            return queries.diff(store.diff(a, b))

    def rollback(self, checkpoint: int) -> Json:
        """Make a checkpoint current. Nothing is lost: the later ones stay reachable."""
        with Writer(self.path) as writer:
            previous = writer.checkpoint().id
            return {"checkpoint": writer.rollback(checkpoint).id, "previous": previous}

    def forget(self, task: str, *, erase: bool = False, confirm: Callable[[], bool] | None = None) -> Json:
        """Remove what a task taught, as a new checkpoint, keeping what other tasks need.

        `erase` takes it out of every checkpoint, for good. `confirm` is then asked after the notice, and may decline.
        """
        if erase:
            return erasing.erase(self.path, task, self._listen, self._makers, confirm)
        with Writer(self.path) as writer:
            return forgetting.forget(writer, task, self._listen, self._makers)

    def report(
        self,
        html: File | None = None,
        *,
        figures: File | None = None,
        figure_format: str = "svg",
        csv: File | None = None,
    ) -> Json:
        """The returns, scores and metrics of the life. `html` names a page to write; `figures` and `csv`, folders."""
        return report_document(report_life(self.path, html, figures, figure_format, csv))

    def play(
        self, task: str, *, gif: File | None = None, seed: int = 0, episodes: int = 1, max_steps: int = 1_000
    ) -> Json:
        """Greedy episodes step by step, with the concepts in focus; with `gif`, also as an animation in that file."""
        if gif is None:
            return as_document(task, self.moments(task, None, seed, episodes, max_steps))

        return gif_document(task, self.moments(task, "rgb_array", seed, episodes, max_steps), max_steps, Path(gif))

    def moments(self, task: str, render_mode: str | None, seed: int, episodes: int, max_steps: int) -> Iterator[Moment]:
        """What `play` tells, one step at a time, with the environment's own drawing."""
        with Store(self.path) as store:
            record, agent = store.task(task), load_agent(store, None, self._listen)
            playback = Playback(
                store,
                lambda signature: named_policy(agent, store, record._replace(signature=signature)),
                partial(self.open_task, task),
                self._listen,
            )
            yield from playback.moments(render_mode, seed, episodes, max_steps)

    def export(self, file: File, format: str | None = None) -> None:
        """Write the concept graph, or a copy of the store, in the format that the file's suffix names."""
        with Store(self.path) as store:
            export(store, Path(file), format)

    def agent(self, checkpoint: int | None = None) -> Agent:
        """The learner itself, as a copy: nothing done to it reaches the store."""
        with Store(self.path) as store:
            return load_agent(store, checkpoint, self._listen)

    def label(self, task: str) -> str | None:
        """What the agent is told of a task: its name, or nothing in a life without labels."""
        with Store(self.path) as store:
            return store.task(task).name if store.life().labels else None

    def open_task(self, task: str, render_mode: str | None = None) -> Environment:
        """A task's environment as training made it. Its `env` is the Gymnasium environment."""
        with Store(self.path) as store:
            record = store.task(task)
        environment = Environment(trusted_task(record, self.path, self._makers), render_mode)
        check_same(environment.task, environment.signature, record)
        return environment
