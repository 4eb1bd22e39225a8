"""What every agent must do step by step, with no trainer in between. A new entry in `AGENTS` is tested here too."""

from dataclasses import replace
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from lives import state

import lifelong.envs  # noqa: F401
from lifelong import LifelongError
from lifelong.agents import AGENTS, agent_class
from lifelong.agents.protocol import GraphAgent, Resumable
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.store import LifeRecord, Store, Writer

RESUMABLE = [name for name in AGENTS if issubclass(agent_class(name), Resumable)]
# Long episodes, masks and afterstates, a world that only looks like an earlier one, and a task that returns.
STAGES = [("CartPole", {}, 90), ("TicTacToe", {}, 40), ("CartPole", {"reversed": True}, 60), ("CartPole", {}, 30)]
# The stages' settings are not the life's, and they make every memory overflow.
SMALL = {
    "dqn": {"memory": 30, "batch_size": 8, "warmup_steps": 4, "prioritised": True, "lookahead_steps": 4},
    "dqn-replay": {"reservoir": 25},
    "dynamic": {"memory": 30, "batch_size": 8, "activation_threshold": 0.5, "surprise": "recent"},
    "cascade": {"patterns": 12, "candidate_epochs": 3},
}
PEERS = {
    "ppo": {"hidden": [8], "rollout_steps": 24, "batch_size": 12, "epochs": 1},
    "sac": {"hidden": [8], "memory": 30, "batch_size": 8, "warmup_steps": 4, "train_every_steps": 9},
}


def settings_of(name):
    small = SMALL.get(name.partition("-")[0], {}) | SMALL.get(name, {})
    return agent_class(name).Settings(
        **small | ({"epsilon_steps": 20, "discount": 0.9} if small else PEERS.get(name, {}))
    )


def percept(obs, info, env):
    mask, afterstates = info.get("action_mask", np.ones(env.action_space.n)), info.get("afterstates")
    return Percept(obs.astype(float), mask.astype(bool), None if afterstates is None else afterstates.astype(float))


def through_a_store(name, agent, path):
    """A new agent, of another seed, with what a store gives back of this one."""
    with Writer.create(path, LifeRecord(name, {}, 0, True, {}), agent.snapshot(), agent.size()):
        pass
    other = type(agent)(agent.Settings(), 99)
    with Store(path) as store:
        other.restore(store.load())
    return other


def live(name, labels, seed=0, cuts=(), folder=None, unended=()):
    """The actions and the last state of a life. It moves to a new agent at `cuts`, and drops episodes at `unended`."""
    kind, settings, actions = agent_class(name), settings_of(name), []
    agent = kind(kind.Settings(), seed)
    for world, kwargs, steps in STAGES:
        env, end = gym.make(f"lifelong/{world}-v0", **kwargs), len(actions) + steps
        signature = Signature(tuple(map(Sensor, env.unwrapped.sensor_names)), tuple(env.unwrapped.action_names))
        if not getattr(kind, "discrete_actions", True):  # It rates the choices, and the best allowed one is taken.
            signature = replace(signature, bounds=((1, 2),) * len(signature.actions))
        task = signature, f"{world}{kwargs}" if labels else None, settings
        while len(actions) < end:
            agent.begin_episode(*task)
            before = percept(*env.reset(seed=len(actions)), env)
            for step in count(len(actions) + 1):
                action = agent.act(before)
                actions.append(np.argmax(action * before.mask) if signature.continuous else action)
                obs, reward, terminated, truncated, info = env.step(actions[-1])
                after, truncated = percept(obs, info, env), truncated or (step == end and step not in unended)
                agent.learn(Transition(before, action, float(reward), after, terminated, truncated))
                before = after
                if isinstance(agent, GraphAgent):
                    agent.take_events()
                if step in cuts:
                    agent = through_a_store(name, agent, folder / f"{step}.db")
                if terminated or truncated or step in unended:
                    break
                if step in cuts:
                    agent.resume_episode(*task)
    return actions, state(agent.snapshot())


def labels_for(name):
    return getattr(agent_class(name), "needs_labels", False)


def test_every_baseline_is_resumable():
    assert set(AGENTS) - {"concept"} <= set(RESUMABLE)


@pytest.mark.parametrize(
    ("name", "labels"), [(name, labels) for name in RESUMABLE for labels in {True, labels_for(name)}]
)
def test_goes_on_exactly_after_a_cut_at_any_step(tmp_path, name, labels):
    cuts = {1, 2, 90, *np.random.default_rng([labels, *name.encode()]).integers(3, 220, 5).tolist()}
    assert live(name, labels, cuts=cuts, folder=tmp_path) == live(name, labels)


@pytest.mark.parametrize("name", RESUMABLE)
def test_begins_anew_after_an_episode_that_never_ended(tmp_path, name):
    """Also where the next episode has other sensors and actions."""
    drops = {5, 50, 90, 130, 190}
    assert live(name, labels_for(name), 0, drops, tmp_path, drops) == live(name, labels_for(name), unended=drops)


@pytest.mark.parametrize("name", AGENTS)
def test_another_seed_acts_otherwise_in_the_same_world(name):
    assert live(name, True, seed=1)[0] != live(name, True, seed=2)[0]


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_state_from_a_later_version_is_refused(name):
    kind = agent_class(name)
    snapshot = kind(kind.Settings(), 0).snapshot()
    with pytest.raises(LifelongError, match="Upgrade lifelong"):
        kind(kind.Settings(), 0).restore(replace(snapshot, version=snapshot.version + 1))
