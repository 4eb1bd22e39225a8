"""Environments as people write them."""

import json
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from habits import Gate, RunningMean, flipped_gate, gate
from hypothesis import given
from hypothesis import strategies as st
from lives import learned, measured, returns
from spy_agent import Spy
from toy_envs import course

from lifelong import Life, LifelongError
from lifelong.store import Store
from lifelong.tasks.actions import Choices
from lifelong.tasks.codec import Codec, checked_reward
from lifelong.tasks.environment import Environment
from lifelong.tasks.masks import read_mask
from lifelong.tasks.spaces import action_values
from lifelong.tasks.task import Task

NOISY_MODULE = """
import ctypes, os
from habits import Gate

class Noisy(Gate):
    def reset(self, **options):
        print("from Python")
        os.system("echo from a child")
        ctypes.CDLL(None).puts(b"from C")
        return super().reset(**options)
"""


def allowed(space, mask):
    values, sizes = action_values(space, None)
    return {tuple(np.ravel(values[index])) for index in read_mask(mask, sizes).nonzero()[0]}


def sampled(space, mask):
    space.seed(0)
    return {tuple(np.ravel(space.sample(mask))) for _ in range(300)}


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=2).filter(any), min_size=4, max_size=4), st.booleans())
def test_a_multi_discrete_mask_allows_what_gymnasium_samples(rows, nested):
    masks, sizes = tuple(map(np.int8, rows)), np.array(list(map(len, rows)))
    space = spaces.MultiDiscrete(sizes.reshape(2, 2) if nested else sizes)
    mask = (masks[:2], masks[2:]) if nested else masks
    assert allowed(space, mask) == sampled(space, mask)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=4))
def test_a_multi_binary_mask_allows_what_gymnasium_samples(bits):
    space = spaces.MultiBinary(len(bits))
    assert allowed(space, np.int8(bits)) == sampled(space, np.int8(bits))


@pytest.mark.parametrize(
    ("mask", "sizes", "message"),
    [([1, 0, 0, 1], [2, 2], "ambiguous"), ([0, 1, 2], [3], "1 for allowed"), ([0, -np.inf], [2], "1 for allowed")],
)
def test_a_mask_in_doubt_is_refused(mask, sizes, message):
    with pytest.raises(ValueError, match=message):
        read_mask(np.array(mask), sizes)


def test_a_mask_may_be_part_of_the_observation():
    signature = Environment(Task("t", "CartPole-v1")).signature
    codec = Codec(signature, {"keys": ["action_mask", "x"], "parts": [None, None]}, Choices([0, 1], [2]))
    assert codec.percept({"action_mask": [0, 1], "x": [3, 4]}).mask.tolist() == [False, True]


def test_a_reward_is_one_number_in_any_shape():
    assert [checked_reward(r) for r in (np.array([2.0]), np.array([[2]]), [2], np.array(2), np.float32(2))] == [2] * 5
    for reward in (np.ones(2), None, {}):
        with pytest.raises(ValueError, match="the reward is .* must be one number"):
            checked_reward(reward)


@pytest.mark.parametrize(
    "methods",
    [{"step": lambda *_: ([0], 0, True, {})}, {"reset": lambda self: [0]}, {"reset": lambda *_, **__: np.zeros(1)}],
)
def test_the_old_gym_api_is_named(life, methods):
    with pytest.raises(LifelongError, match="old Gym API"):
        life.train(env=type("Old", (Gate,), methods), steps=5)


@pytest.mark.parametrize("draws", ["numpy", "python", "space"])
def test_global_generators_are_seeded_and_given_back(workdir, draws):
    lives = Life("a.db"), Life("b.db")
    for seed, life in enumerate(lives):
        np.random.seed(seed)
        random.seed(seed)
        life.train(course(gate(steps=100, draws=draws)), eval_every_steps=(7, 1_000)[seed])
        assert np.random.random() == np.random.RandomState(seed).random()
        assert random.random() == random.Random(seed).random()
    assert learned(lives[0]) == learned(lives[1])
    assert measured(lives[0])[0] == measured(lives[1])[0]


def test_a_simulator_that_allows_one_instance(life, monkeypatch):
    tasks = course(gate("a", 100), gate("b", 100, flipped=True), eval_every_steps=25, eval_all_every_steps=50)
    free = Life("free.db")
    free.train(tasks)
    monkeypatch.setattr(Gate, "most_instances", Gate.running + 1)
    life.train(tasks, references=True)
    assert (learned(life), measured(life)[0]) == (learned(free), measured(free)[0])
    assert [step for task, step, _ in measured(life)[1][2] if task == "b"] == [0, 30, 50, 80, 100]
    assert life.rules("a")["rules"] and life.play("b")["returns"] and life.forget("a")["removed"]
    assert Gate.running == Gate.most_instances - 1


def test_text_in_a_buffer_is_drawn(cli, life):
    life.train(course(gate(steps=5)), agent="random")
    assert cli("play", "--task", "gate").out.startswith("x is ")


def test_whatever_an_environment_prints_stays_out_of_the_results(workdir, monkeypatch):
    Path("noisy.py").write_text(NOISY_MODULE)
    monkeypatch.setenv("PYTHONPATH", ":".join([*sys.path, str(Path(__file__).parent)]))
    for command in ("train --env noisy:Noisy --steps 50 --eval-episodes 1", "rules --task noisy:Noisy --steps 300"):
        done = subprocess.run([sys.executable, "-m", "lifelong", *command.split(), "--json"], capture_output=True)
        assert json.loads(done.stdout)
        assert all(text in done.stderr for text in (b"from Python", b"from a child", b"from C"))


def test_a_wrapper_takes_arguments_and_the_limit_may_be_among_the_environments(life):
    stack = {"name": "gymnasium.wrappers:FrameStackObservation"}
    task = {"env": "CartPole-v1", "steps": 10, "kwargs": {"max_episode_steps": 4}}
    with pytest.raises(LifelongError, match="missing a required argument: 'stack_size'. Give its arguments like"):
        life.train(course(task | {"wrappers": [stack]}))
    life.train(course(task | {"wrappers": [stack | {"kwargs": {"stack_size": 3}}]}), agent="random")
    assert (len(life.policy().codec.signature.sensors), returns(life)) == (12, {"CartPole-v1": 4})


@pytest.mark.parametrize(
    ("wrappers", "named"),
    [
        (["gymnasium.wrappers:NormalizeObservation"], "NormalizeObservation is needless"),
        (["gymnasium.wrappers:NormalizeReward"], "NormalizeReward is needless"),
        (["habits:RunningMean", "gymnasium.wrappers:FlattenObservation"], "RunningMean keeps state"),
    ],
)
def test_a_wrapper_whose_state_outlasts_episodes_is_refused(life, wrappers, named):
    with pytest.raises(LifelongError, match=named):
        life.train(course(gate(wrappers=wrappers)))
    assert not life.path.exists()


def test_noise_in_a_wrapper_is_no_state(life):
    assert life.train(course(gate(steps=20, wrappers=["habits:Hiss"])), agent="random")["stages"]


def test_an_environment_that_wears_is_scored_alike_at_any_rate(workdir):
    class Wearing(Gate):
        age = 0

        def step(self, action):
            self.age += 1
            self.pay = 1 / self.age
            return super().step(action)

    lives = Life("a.db"), Life("b.db")
    for life, every in zip(lives, (5, 50), strict=True):
        life.train(env=Wearing, steps=50, agent="random", eval_every_steps=every)
    assert returns(lives[0]) == returns(lives[1]) == {"Wearing": measured(lives[1])[0][-1]["Wearing"].mean_return}


@pytest.mark.parametrize(
    ("make", "name", "by_name"),
    [
        (lambda: Gate, "Gate", True),
        (lambda: flipped_gate, "flipped_gate", True),
        (lambda: gym.make("habits:Gate-v0", flipped=True), "Gate-v0", True),
        (lambda: lambda: gym.wrappers.ClipReward(gym.make("habits:Gate-v0"), 0, 1), "Gate-v0", True),
        (lambda: Gate(flipped=True), "Gate", False),
        (lambda: partial(Gate, flipped=True), "Gate", False),
    ],
)
def test_python_takes_an_environment_its_class_or_a_factory(life, make, name, by_name):
    (stage,) = life.train(make(), steps=400)["stages"]
    assert stage["mean_return"] > 8
    assert returns(life) == {name: stage["mean_return"]}
    assert life.train(env=make(), steps=400)["already_finished"]
    if by_name:
        assert returns(Life(life.path)) == returns(life)
    else:
        with pytest.raises(LifelongError, match="was an object in a Python program"):
            Life(life.path).evaluate(name)


def test_a_given_instance_is_the_one_that_trains_and_stays_open(life):
    env = gym.make("CartPole-v1")
    env.unwrapped.gravity, env.close = 0.0, None
    life.train(env=env, steps=30, agent="random")
    assert env.unwrapped.state is not None


def test_two_objects_do_not_pass_for_one_task(life):
    life.train(Gate(), steps=200)
    with pytest.raises(LifelongError, match="already knows a different task 'Gate': this object behaves otherwise"):
        life.train(Gate(flipped=True), steps=200)
    life.train(Gate(flipped=True), steps=200, name="flipped")
    assert min(returns(life).values()) > 7
    with pytest.raises(LifelongError, match="Give each its own `name`"):
        life.train(course({"env": Gate(), "steps": 1}, {"env": Gate(), "steps": 1}))


@pytest.mark.parametrize("thing", [3.5j, lambda: "a string", gym.make_vec("CartPole-v1", 2)])
def test_what_is_no_environment_is_named(life, thing):
    with pytest.raises(LifelongError, match="needs one `gymnasium.Env`"):
        life.train(env=thing, steps=5)


def test_variants_of_one_class_share_their_sensors(life):
    def first_sensors(*ids):
        life.train(course(*({"env": env, "steps": 1} for env in ids)), agent="random", eval_episodes=1)
        return [life.policy(env).codec.signature.sensors[0].name for env in ids]

    assert first_sensors("habits:Gate-Long-v0", "habits:Gate-Short-v0", "Acrobot-v1") == ["Gate[0]"] * 2 + [
        "Acrobot[0]"
    ]
    assert first_sensors("habits:WideGate-v0", "habits:Shift-v0") == ["Gate[0]", "Shift[0]"]


def test_an_environments_own_ending_counts(life, caplog):
    life.train(env="habits:Shift-v0", steps=1_500, agent=Spy)
    assert returns(life) == {"habits:Shift-v0": 1}
    assert life.agent().endings.index([True, False]) == 1_439
    assert "cut" not in caplog.text


@pytest.mark.parametrize(("task", "limit"), [(gate(length=0), 1_000), ({"env": "habits:Ledge-v0", "steps": 5}, 3_000)])
def test_a_limit_that_nobody_stated_is_announced(life, caplog, task, limit):
    life.train(course(task), agent=Spy, settings={"action": 1})
    assert f"after {limit:,}" in caplog.text and "max_episode_steps" in caplog.text
    assert life.play(task.get("name", task["env"]), max_steps=10**4)["steps"][-1]["step"] == limit - 1


@pytest.mark.parametrize("task", [gate(length=0), {"env": "habits:Ledge-v0", "steps": 5}])
def test_an_episode_that_evaluation_cuts_short_gives_no_score(life, caplog, task):
    task = task | {"max_episode_steps": 10**9, "score_range": [0, 10**9]}
    (stage,) = life.train(course(task), agent=Spy, settings={"action": 1})["stages"]
    assert "give no score" in caplog.text
    assert stage["score"] is life.evaluate()["tasks"][0]["score"] is None
    with Store(life.path) as store:
        assert sum(store.extra_steps().values()) < 31_000


def test_wrappers_find_the_time_limit(life):
    task = {"env": "CartPole-v1", "steps": 5, "wrappers": ["gymnasium.wrappers:TimeAwareObservation"]}
    life.train(course(task), agent="random")
    assert life.open_task("CartPole-v1").env.spec.max_episode_steps == 500


def test_a_wrapper_is_judged_by_what_it_keeps_however_it_is_given(life):
    class Dither(gym.ObservationWrapper):
        def __init__(self, env):
            super().__init__(env)
            self.rng = np.random.default_rng(0)

        def observation(self, observation):
            return observation + self.rng.normal(0, 0.01)

    with pytest.raises(LifelongError, match="RunningMean keeps state"):
        life.train(lambda: RunningMean(Gate()), steps=5)
    assert life.train(lambda: Dither(Gate()), steps=5, agent="random")["stages"]


def test_evaluation_leaves_alone_an_episode_in_a_simulator_that_it_shares(workdir):
    held = Gate(length=7)

    class Client(Gate):
        reset, step = held.reset, held.step

    for number, env in enumerate((lambda: held, Client)):
        (stage,) = Life(f"{number}.db").train(env, steps=70, eval_every_steps=10, agent="random")["stages"]
        assert stage["episodes"] == 10


def test_an_instance_that_was_changed_is_not_made_again_by_its_id(life):
    env = gym.make("CartPole-v1")
    env.unwrapped.force_mag = -10
    life.train(env, steps=10, agent="random")
    with pytest.raises(LifelongError, match="was an object"):
        Life(life.path).evaluate("CartPole-v1")


@pytest.mark.parametrize("env", ["Shift", "Ledge"])
def test_a_threshold_gives_no_score_to_episodes_that_were_cut(life, monkeypatch, env):
    monkeypatch.setattr(gym.spec(f"{env}-v0"), "reward_threshold", 5_000)
    monkeypatch.setattr(gym.spec(f"{env}-v0"), "kwargs", {"length": 5_000})
    (stage,) = life.train(env=f"habits:{env}-v0", steps=100, agent=Spy, settings={"action": 1})["stages"]
    assert stage["score"] is None
    assert any("are cut after" in note for note in life.report()["notes"])
