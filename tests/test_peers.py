"""`ppo` and `sac` learn what Stable-Baselines3's own loop learns, and live as every agent does."""

import pickle
import sys
from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from lives import learned, measured, returns
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toy_envs import course, toy

from lifelong import Life, LifelongError
from lifelong.agents import agent_class
from lifelong.agents.peers.models import weights
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment
from lifelong.training.loop import train_stage, training_seed

QUICK = {
    "ppo": {"hidden": [16], "rollout_steps": 32, "batch_size": 32, "epochs": 4, "learning_rate": 0.02},
    "sac": {"hidden": [16], "batch_size": 32, "warmup_steps": 20, "learning_rate": 0.02, "train_every_steps": 4},
}
both = pytest.mark.parametrize("agent", QUICK)


class Valve(gym.Env):
    """The best action lies a quarter or three quarters up its range, as a gauge says. An episode may end by chance."""

    observation_space = gym.spaces.Box(0, 2000, (1,), np.float64)
    interrupted_at = None

    def __init__(self, low=200, high=600, masked=False):
        self.action_space = gym.spaces.Discrete(4) if masked else gym.spaces.Box(low, high, (1,))
        self.low, self.span, self.masked, self.steps = *((0, 4) if masked else (low, high - low)), masked, 0
        if masked:
            self.action_masks = lambda: np.arange(4) != self.gauge[0] % 4

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.training = seed >= 2**30
        return self.show(), {}

    def show(self):
        self.gauge = np.array([1000.0 + self.np_random.integers(2)])
        return self.gauge

    def step(self, action):
        assert self.action_masks()[action] if self.masked else action in self.action_space
        self.steps += 1
        if self.training and self.steps == self.interrupted_at:
            raise RuntimeError("the valve is stuck")
        miss = (np.sum(action, dtype=float) - self.low) / self.span - 0.25 - 0.5 * (self.gauge[0] - 1000)
        return self.show(), -10 * abs(miss), bool(self.np_random.random() < 0.1), False, {}


gym.register("Valve-v0", Valve, max_episode_steps=5)


def valve(name="valve", steps=60, **keys):
    return {"name": name, "env": "Valve-v0", "steps": steps, "eval_episodes": 3, "score_range": [-10, 0], **keys}


class Seeded(gym.Wrapper):
    """Has the episodes that our loop would have."""

    episodes = -1

    def reset(self, **_):
        self.episodes += 1
        return self.env.reset(seed=training_seed(7, 1, self.episodes))


ON_POLICY = {"n_steps": 16, "batch_size": 8, "n_epochs": 2, "gae_lambda": 0.8, "ent_coef": 0.1, "vf_coef": 0.3}
ON_POLICY |= {"clip_range": 0.01, "max_grad_norm": 2}
OURS_ON = {"rollout_steps": 16, "batch_size": 8, "epochs": 2, "gae_lambda": 0.8, "entropy_weight": 0.1}
OURS_ON |= {"value_weight": 0.3, "clip_range": 0.01, "max_gradient_norm": 2}
OFF_POLICY = {
    "buffer_size": 30,
    "batch_size": 8,
    "learning_starts": 9,
    "train_freq": 6,
    "gradient_steps": 2,
    "tau": 0.1,
}
OURS_OFF = {"memory": 30, "batch_size": 8, "warmup_steps": 9, "train_every_steps": 6, "gradient_steps": 2}


@pytest.mark.parametrize(
    ("agent", "settings", "theirs", "masked"),
    [
        ("ppo", OURS_ON, partial(PPO, **ON_POLICY), False),
        ("ppo", OURS_ON | {"scale_rewards": False}, partial(MaskablePPO, **ON_POLICY), True),
        ("sac", OURS_OFF | {"target_rate": 0.1}, partial(SAC, **OFF_POLICY), False),
    ],
)
def test_the_weights_are_bit_for_bit_those_of_the_librarys_own_loop(agent, settings, theirs, masked):
    kind, kwargs = agent_class(agent), {"low": -1, "high": 1, "masked": masked}
    settings = kind.Settings(hidden=[8], standardise=False, discount=0.9, learning_rate=1e-4, **settings)
    curriculum, ours = single_task("Valve-v0", 100, kwargs=kwargs), kind(settings, 7)
    for position in train_stage(
        ours, Environment(curriculum.tasks["Valve-v0"]), curriculum.stages[0], None, settings, 7, every=1
    ):
        if position.steps == 48:
            break

    env = DummyVecEnv([lambda: Seeded(gym.make("Valve-v0", **kwargs))])
    env = VecNormalize(env, norm_obs=False, gamma=0.9) if getattr(settings, "scale_rewards", False) else env
    model = theirs("MlpPolicy", env, gamma=0.9, learning_rate=1e-4, policy_kwargs={"net_arch": [8]}, seed=7)
    untrained = {name: tensor.clone() for name, tensor in weights(model).items()}
    model.learn(48)
    (learner,) = ours.learners.values()
    torch.testing.assert_close(weights(learner.model), weights(model), rtol=0, atol=0)
    assert sum(not torch.equal(tensor, untrained[name]) for name, tensor in weights(model).items()) > 3


@both
def test_learns_in_the_tasks_own_units(life, agent):
    settings = QUICK[agent] | {"discount": 0.0} | ({"entropy_weight": 0.1} if agent == "sac" else {})
    life.train(course(valve(steps=400), eval_every_steps=1000), agent=agent, settings=settings)
    actions = [life.policy().predict([gauge])[0] for gauge in (1000, 1001)]
    assert actions == pytest.approx([300, 500], abs=40)


# Other bounds, a new sensor, other actions, a task that returns, and settings that change.
MIXED = course(
    valve(steps=45),
    valve("wide", 40, kwargs={"low": -5, "high": 5}, sensors=["other gauge"]),
    {"env": "Pendulum-v1", "steps": 25, "max_episode_steps": 10, "eval_episodes": 1, "score_range": [-100, 0]},
    {"name": "valve", "steps": 70, "agent": {"ppo": {"clip_range": 0.1}, "sac": {"entropy_weight": 0.2}}},
    eval_every_steps=1000,
)


@pytest.mark.parametrize(("agent", "labels"), [("ppo", False), ("sac", True)])
def test_neither_a_failure_nor_evaluations_change_a_life(workdir, monkeypatch, agent, labels):
    unbroken, broken = Life("unbroken.db"), Life("broken.db")
    options = {"agent": agent, "settings": QUICK[agent], "labels": labels, "seed": 3}
    unbroken.train(MIXED, **options)
    with monkeypatch.context() as patch, pytest.raises(LifelongError, match="stuck"):
        patch.setattr(Valve, "interrupted_at", 60)
        broken.train(MIXED, **options, eval_every_steps=30)
    assert 110 <= broken.checkpoints()[-1]["life_step"] < 170
    broken.train(MIXED, eval_every_steps=30)
    assert learned(broken) == learned(unbroken)
    assert returns(broken) == {name: cell.mean_return for name, cell in measured(unbroken)[0][-1].items()}


def stepped(agent, signature, label, steps=1, **settings):
    percept = Percept(np.arange(len(signature.sensors), dtype=float), np.ones(1, bool))
    agent.begin_episode(signature, label, agent.Settings(**settings))
    for _ in range(steps):
        agent.learn(Transition(percept, agent.act(percept), 1.0, percept, False, False))


@both
def test_new_inputs_and_settings_keep_what_was_learned(agent):
    kind, settings = agent_class(agent), QUICK[agent] | {"standardise": False}
    first = Signature((Sensor("x"), Sensor("y")), ("u",), ((0, 1),))
    ours, percept = kind(kind.Settings(), 0), Percept(np.array([0.3, -0.2]), np.ones(1, bool))

    def opinion():
        (learner,) = ours.learners.values()
        policy = ours.policy(first, "first", 0)
        inputs = torch.tensor(policy.inputs(percept))
        value = (
            learner.model.critic(inputs, torch.ones(1, 1))[0]
            if agent == "sac"
            else learner.model.policy.predict_values(inputs)
        )
        return [policy.act(percept)[0], value.item()]

    stepped(ours, first, "first", 32, **settings)
    before, parameters = opinion(), ours.size()["parameters"]
    stepped(ours, replace(first, sensors=(Sensor("y"), Sensor("z", 3))), "second", **settings)
    stepped(ours, first, "first", **settings | {"discount": 0.5})
    assert opinion() == pytest.approx(before, abs=1e-5)
    assert ours.size()["parameters"] == parameters + 4 * 16 * (2 if agent == "ppo" else 3)


@both
def test_the_global_generators_are_left_alone(agent):
    kind, before = agent_class(agent), (torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state()))
    stepped(kind(kind.Settings(), 0), Signature((Sensor("x"),), ("u",), ((0, 1),)), None, 32, **QUICK[agent])
    assert (torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state())) == before


@both
def test_divergence_is_named(life, agent):
    with pytest.raises(LifelongError, match="diverged. Lower its learning_rate"):
        life.train(course(valve(steps=200)), agent=agent, settings=QUICK[agent] | {"learning_rate": 1e30})


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [("sac", {}, "'cue' has discrete actions.*only continuous"), ("ppo", {"batch_size": 100}, "a multiple of")],
)
def test_what_cannot_work_is_refused_before_anything_is_stored(life, agent, settings, message):
    with pytest.raises(LifelongError, match=message):
        life.train(course(valve(), toy("Cue")), agent=agent, settings=settings)
    assert not life.path.exists()


@pytest.mark.parametrize(
    ("library", "importer", "env", "extra"),
    [
        ("sb3_contrib", "lifelong.agents.peers", "Pendulum-v1", "peers"),
        ("stable_baselines3", "lifelong.agents.peers", "Pendulum-v1", "peers"),
        ("mujoco", "gymnasium.envs.mujoco", "Hopper-v5", "mujoco"),
        ("Box2D", "gymnasium.envs.box2d", "LunarLander-v3", "box2d"),
    ],
)
def test_a_missing_library_is_named_by_our_extra(life, monkeypatch, library, importer, env, extra):
    for name in [name for name in sys.modules if name.startswith((importer, f"{library}."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(LifelongError, match=rf"pip install '\.\[{extra}]'"):
        life.train(course({"env": env, "steps": 1}), agent="ppo")
