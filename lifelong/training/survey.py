"""Plays a new task at random, to learn how long its episodes are and what chance returns."""

from dataclasses import replace
from functools import partial
from statistics import fmean

from lifelong.agents.random import RandomPolicy
from lifelong.percepts import Signature, Transition
from lifelong.store.records import TaskRecord
from lifelong.tasks.environment import DEFAULT_STEP_LIMIT, Environment
from lifelong.tasks.making import spec_of
from lifelong.tasks.probing import probed
from lifelong.tasks.task import Task
from lifelong.training.loop import Effort, play_within
from lifelong.training.meter import Meter

_LEAST_PATIENCE, _MOST_PATIENCE = 3_000, 10_000
"""How long an episode is played to see whether it ends by itself: half the task's training, within these."""
_MOST_EPISODES = 1_000


def surveyed(record: TaskRecord, task: Task, training_steps: int, chance_steps: int, meter: Meter) -> TaskRecord:
    """The record of a new task, with its limits and, if it can have one, its scale."""
    spec = spec_of(task)
    stated = task.max_episode_steps or spec.max_episode_steps
    whole = stated and (task.eval_episodes or stated <= max(_MOST_PATIENCE, training_steps // 2))
    patience = min(max(training_steps // 2, _LEAST_PATIENCE), _MOST_PATIENCE)
    found: dict[str, object] = {**probed(task, partial(meter.open, purpose="chance"))}
    if whole and task.score_range and task.eval_episodes:
        return record._replace(definition=record.definition | found)
    with meter.open(replace(task, limit=patience), "chance", None if whole else patience) as env:
        rewards = _play(env, 0 if task.score_range else chance_steps)
        lengths = list(map(len, rewards))
        endless = len(lengths) == 1 and env.was_cut
    limit = DEFAULT_STEP_LIMIT if endless else max(patience, 2 * max(lengths))
    length = limit if endless else round(fmean(lengths))
    found |= {"random_steps": length, "episode_steps": stated if whole else length}
    if not whole:
        horizon = limit if endless else max(limit, _MOST_PATIENCE, training_steps // 2)
        found |= {"horizon": min(horizon, stated), "cut": endless} if stated else {"limit": limit, "endless": endless}
    if endless:
        meter.listen(horizon_notice(task.name, stated, limit) if stated else _endless_notice(task.name, patience))
        rewards = [each[:limit] for each in rewards]
    if task.score_range:
        return record._replace(definition=record.definition | found)
    chance = fmean(map(sum, rewards))
    record = record._replace(definition=record.definition | found | {"random_return": chance})
    threshold = spec.reward_threshold
    changed = task.kwargs or task.wrappers or task.max_episode_steps not in (None, spec.max_episode_steps)
    if changed or threshold is None or threshold <= chance or endless:
        return record
    source = "a measured random policy and Gymnasium's reward threshold"
    return record._replace(score_range=(chance, float(threshold)), score_source=source)


def _play(env: Environment, steps: int) -> list[list[float]]:
    """Each episode's rewards."""
    policy = _Noting(env.signature, 0)
    play_within(Effort(steps, 1, _MOST_EPISODES), policy, env, 0)
    return policy.rewards[:-1]


class _Noting(RandomPolicy):
    def __init__(self, signature: Signature, seed: int) -> None:
        super().__init__(signature, seed)
        self.rewards: list[list[float]] = [[]]

    def observe(self, transition: Transition) -> None:
        self.rewards[-1].append(transition.reward)
        if transition.terminated or transition.truncated:
            self.rewards.append([])


def after_cut(record: TaskRecord, task: Task) -> TaskRecord:
    """The record of a task whose evaluation was cut. Only a range that was stated without a limit may still hold."""
    definition = record.definition | {"cut" if task.horizon else "endless": True}
    if task.score_range and not task.horizon:
        return record._replace(definition=definition)
    return TaskRecord(record.name, definition, record.signature)


def horizon_notice(task: str, stated: int, horizon: int) -> str:
    return (
        f"The episodes of task {task!r} last up to {stated:,} steps. Evaluations play only the first {horizon:,}, "
        "and so give no score. With `eval_episodes`, a new task is played whole."
    )


def _endless_notice(task: str, patience: int) -> str:
    return (
        f"Task {task!r} has no step limit and did not end within {patience:,} steps, so its episodes are cut "
        f"after {DEFAULT_STEP_LIMIT:,}. For another limit, give it `max_episode_steps` under a new name."
    )
