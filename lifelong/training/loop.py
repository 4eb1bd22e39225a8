"""The one training loop and the one evaluation loop, for every agent. Neither knows of a store."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from lifelong.agents.protocol import Actor, Agent, Resumable
from lifelong.core.errors import LifelongError
from lifelong.percepts import Percept, Transition
from lifelong.tasks.environment import Environment
from lifelong.tasks.task import Stage

_SEEDS = 2**30
"""Evaluation draws its episodes' seeds below this, and training from this up to twice this."""

MAX_SEED = 2**32 - 1


class Effort(NamedTuple):
    """Whole episodes are played until `steps` are used: short, noisy ones get many tries, and long ones stay cheap."""

    steps: int
    fewest_episodes: int = 1
    most_episodes: int = 100

    @classmethod
    def of_episodes(cls, episodes: int) -> Effort:
        return cls(0, episodes, episodes)


USUAL_EFFORT = Effort(2_500, 5)


@dataclass
class OpenEpisode:
    """An episode in training, with all that it takes to get there again."""

    start: Percept
    percept: Percept
    actions: array[Any]
    """Indices, or the numbers of continuous actions in one row."""
    total: float = 0.0


class Position(NamedTuple):
    """How far a stage has come."""

    steps: int = 0
    episodes: int = 0
    episode_return: float | None = None
    """The return of the episode that has just ended; None in the middle of one."""
    episode: OpenEpisode | None = None
    """The one under way. It is valid until training goes on."""


def check_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise LifelongError(f"The seed is {seed}, but it must be from 0 to {MAX_SEED}.")


@lru_cache
def _first_seed(*entropy: int) -> int:
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def training_seed(seed: int, stage: int, episode: int) -> int:
    return _SEEDS + (_first_seed(seed, stage) + episode) % _SEEDS


def evaluation_seed(seed: int, episode: int) -> int:
    """The seed of an evaluation's episode. Training never uses it."""
    return (_first_seed(seed) + episode) % _SEEDS


def train_stage(
    agent: Agent,
    env: Environment,
    stage: Stage,
    label: str | None,
    settings: Any,
    seed: int,
    number: int = 1,
    every: int = 1_000,
    start: Position | None = None,
    pause_seconds: float = math.inf,
) -> Iterator[Position]:
    """Train through the `number`th stage of a life. If `start` is within an episode, `env` must stand there too.

    It pauses at each episode's end, after each `every` steps, and when `pause_seconds` have passed without a pause.
    """
    steps, episodes, _, episode = start or Position()
    max_steps, max_episodes = stage.steps or math.inf, stage.episodes or math.inf
    act, learn, step, continuous = agent.act, agent.learn, env.step, env.signature.continuous
    env.steps, env.activity = steps, f"stage {number}"
    if episode is not None:
        assert isinstance(agent, Resumable)
        agent.resume_episode(env.signature, label, settings)
    while steps < max_steps and episodes < max_episodes:
        if episode is None:
            agent.begin_episode(env.signature, label, settings)
            percept = env.reset(training_seed(seed, number, episodes))
            episode = OpenEpisode(percept, percept, array("d" if continuous else "H"))
        percept, total, note, due = (
            episode.percept,
            episode.total,
            episode.actions.extend if continuous else episode.actions.append,
            perf_counter() + pause_seconds,
        )
        while True:
            steps += 1
            transition = step(percept, act(percept), steps == max_steps)
            learn(transition)
            total += transition.reward
            if transition.terminated or transition.truncated:
                break
            percept = transition.after
            note(transition.action)
            if steps % every == 0 or perf_counter() > due:
                episode.percept, episode.total = percept, total
                yield Position(steps, episodes, None, episode)
                due = perf_counter() + pause_seconds
        episodes, episode = episodes + 1, None
        yield Position(steps, episodes, total)


def rollout(policy: Actor, env: Environment, seed: int) -> Iterator[Transition]:
    """Every step of the evaluation episodes of a seed, without end. The policy's belief lasts across them."""
    act, observe, step = policy.act, policy.observe, env.step
    for episode in count():
        percept = env.reset(evaluation_seed(seed, episode))
        while True:
            transition = step(percept, act(percept))
            observe(transition)
            yield transition
            if transition.terminated or transition.truncated:
                break
            percept = transition.after


def play_within(effort: Effort, policy: Actor, env: Environment, seed: int) -> list[float]:
    """Each episode's return."""
    steps, fewest, most = effort
    returns: list[float] = []
    total = 0.0
    for taken, transition in enumerate(rollout(policy, env, seed), 1):
        total += transition.reward
        if transition.terminated or transition.truncated:
            returns.append(total)
            total = 0.0
            if len(returns) >= fewest and (len(returns) >= most or taken >= steps):
                break
    return returns


def evaluate_policy(policy: Actor, env: Environment, episodes: int | None = None, seed: int = 0) -> list[float]:
    """Each episode's return. Unless `episodes` or the task says how many, it plays within `USUAL_EFFORT`."""
    episodes = episodes or env.task.eval_episodes
    return play_within(Effort.of_episodes(episodes) if episodes else USUAL_EFFORT, policy, env, seed)


def evaluate_agent(
    agent: Agent, env: Environment, label: str | None, episodes: int | None = None, seed: int = 0
) -> list[float]:
    """Each episode's return under the agent's greedy policy, with a fresh belief."""
    return evaluate_policy(agent.policy(env.signature, label, seed), env, episodes, seed)
