"""Continuous actions on their way between an agent, an environment and the store."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from lives import learned, measured, returns
from steering import Helmsman, Raft

import lifelong
from lifelong import Life, LifelongError
from lifelong.percepts import Signature, random_continuous
from lifelong.store import Store
from lifelong.tasks.actions import Ranges, actions_from_json
from lifelong.tasks.environment import Environment
from lifelong.tasks.spaces import action_bounds, number_names
from lifelong.tasks.task import Task

RAFT = {"env": "steering:Raft", "name": "raft"}


class Taking(gym.Env):
    """Keeps the last action, and then spoils the array that it came in."""

    observation_space = Box(0, 1, (1,))

    def __init__(self, space, info=None):
        self.action_space, self.info = space, info or {}

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.got = action.copy()
        action.fill(0)
        return np.zeros(1, np.float32), 0.0, False, False, {}


def opened(space, info=None, **keys):
    return Environment(Task("toy", "Python object Taking", maker=Taking(space, info), prefix="Toy", **keys))


def step(space, action):
    with opened(space) as env:
        return env.step(env.reset(0), action).action, env.env.unwrapped.got


@st.composite
def boxes(draw):
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64, np.int8, np.int64]))
    shape = draw(st.lists(st.integers(1, 3), max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    low = rng.uniform(-50, 50, shape)
    high = low + rng.uniform(0, 50, shape) * rng.integers(0, 2, shape)
    return Box(np.array(low).astype(dtype), np.array(high).astype(dtype), tuple(shape), dtype)


@given(boxes(), st.integers(0, 99))
def test_any_box_gets_what_it_contains_and_the_transition_says_so(space, seed):
    bounds = action_bounds(space)
    signature = Signature((), number_names(len(bounds), "Toy"), bounds)
    stored = actions_from_json(signature, json.loads(json.dumps(Ranges(signature, space.shape, space.dtype).to_json())))
    for action in (random_continuous(signature, np.random.default_rng(seed)), *np.array(bounds).T):
        taken, got = step(space, action)
        assert got in space and (got.shape, got.dtype) == (space.shape, space.dtype)
        assert taken.dtype == np.float64 and taken.tolist() == got.ravel().tolist() == stored.taken(got).tolist()
        assert taken == pytest.approx(action, abs=0.5 if space.dtype.kind == "i" else 0.04)


def test_whole_numbers_are_rounded_and_a_rounding_error_at_a_bound_is_forgiven():
    assert step(Box(-5, 5, (3,), np.int32), [1.6, -1.6, 4.4])[1].tolist() == [2, -2, 4]
    assert step(Box(-0.7, 0.7, (1,)), np.array([0.7]))[0].tolist() == [float(np.float32(0.7))]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([0.0, np.nan], r"'Toy:action\[1\]' is NaN"),
        ([np.inf, 0.0], "is inf"),
        (np.array([1.001, 0]), "is 1.001, but must be from -1 to 1"),
        (1, r"shape \(\), but must have shape \(2,\)"),
        (np.zeros((1, 2)), r"shape \(1, 2\)"),
        (None, "None, but must be an array of numbers"),
        (["0", "1"], "must be an array of numbers"),
    ],
)
def test_an_agents_bad_action_is_named(action, message):
    with pytest.raises(LifelongError, match=f"'toy' failed at step 1.*the agent is at fault.*{message}"):
        step(Box(-1, 1, (2,)), action)


@pytest.mark.parametrize(
    ("dtype", "high"),
    [(np.float32, np.finfo(np.float32).max), (np.float16, 65_504), (np.float64, 1e20), (np.int32, 2**31 - 1)],
)
def test_a_bound_that_stands_for_none_is_refused(dtype, high):
    with pytest.raises(LifelongError, match="as good as unbounded"):
        opened(Box(0, high, (1,), dtype))


def test_a_mask_is_never_ignored():
    with opened(Box(0, 1, (2,)), {"action_mask": [1, 0]}) as env, pytest.raises(LifelongError, match="mask.*`bins`"):
        env.reset(0)


def test_the_numbers_are_named_by_the_curriculum_the_environment_or_their_place():
    tasks = [{"actions": ["a", "b"]}, {}, {"kwargs": {"named": False}}]
    signatures = [Environment(Task("t", "steering:Raft", **keys)).signature for keys in tasks]
    assert [each.actions for each in signatures] == [
        ("a", "b"),
        ("east", "north"),
        ("Raft:action[0]", "Raft:action[1]"),
    ]
    assert signatures[0].bounds == ((-1, 1), (-1, 1))


def test_a_name_is_a_choice_or_a_number_but_not_both(life):
    cue = {"env": "toy_envs:Cue-v0", "actions": ["east", "west"], "steps": 10}
    with pytest.raises(LifelongError, match="'east' is continuous in task 'raft' but a choice"):
        life.train({"task": [cue, RAFT | {"steps": 10}]}, agent="random")


def test_an_agent_with_choices_only_says_that_it_needs_bins(life, workdir):
    curriculum = {"task": [RAFT | {"steps": 10}]}
    for attempt in (
        partial(life.train, curriculum, agent="dynamic"),
        partial(lifelong.compare, curriculum, out="runs", agents=["random", "dynamic"]),
    ):
        with pytest.raises(LifelongError, match="'raft' has continuous actions.*'dynamic'.*needs `bins`"):
            attempt()
        assert not list(workdir.iterdir())
    life.train(env="steering:Raft", steps=10, bins=2, agent="dynamic")
    with pytest.raises(LifelongError, match="needs `bins`"):
        life.evaluate(curriculum=curriculum)


def test_the_random_agent_covers_the_range_beside_a_discrete_task(life):
    life.train({"task": [{"env": "Pendulum-v1", "steps": 20}, {"env": "CartPole-v1", "steps": 20}]}, agent="random")
    policy = life.policy("Pendulum-v1")
    torques = np.array([policy.predict([1, 0, 0]) for _ in range(500)])
    assert (torques.shape, torques.dtype) == ((500, 1), np.float32)
    assert np.histogram(torques, 4, (-2, 2))[0] == pytest.approx([125] * 4, abs=30)


def test_an_episode_resumes_exactly(life, monkeypatch):
    train = partial(Life.train, **RAFT, steps=60, agent=Helmsman)
    train(whole := Life("whole.db"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Raft, "interrupt_at", 23)
        train(life, checkpoint_seconds=0)
    train(life)
    assert life.sql("SELECT steps FROM extra_steps WHERE purpose = 'replay'")["rows"] == [[4]]
    assert (learned(life), measured(life)) == (learned(whole), measured(whole))


def test_other_bounds_are_an_edit_of_the_task(life, monkeypatch):
    train = partial(life.train, **RAFT, steps=60, agent=Helmsman)
    train()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Raft, "interrupt_at", 23)
        train(again=True)
    before = returns(life)["raft"]
    monkeypatch.setattr(Raft, "reach", 0.125)
    assert returns(life)["raft"] < before
    assert abs(life.play("raft")["steps"][0]["action"]["east"]) <= 0.125
    train()
    assert life.sql("SELECT DISTINCT low, high FROM task_actions")["rows"] == [[-0.125, 0.125]]
    assert life.sql("SELECT changed FROM evaluations ORDER BY stage")["rows"][-1] == ["environment"]
    assert life.policy().predict([3, -3]).tolist() == [-0.125, 0.125]


def test_a_policy_observes_the_action_that_was_taken(life):
    life.train(**RAFT, steps=10, agent=Helmsman)
    policy, told = life.policy(), []
    policy.inner.observe = lambda transition: told.append(transition.action.tolist())
    for other in (None, [[0.5], [0.25]]):
        action = policy.predict([3, 0.2])
        assert (action.dtype, action.tolist()) == (np.float32, [-1, np.float32(-0.1)])
        action.fill(0)
        policy.observe([0, 0], 0, action=other)
    assert told == [[-1, np.float32(-0.1)], [0.5, 0.25]]
    policy.predict([0, 0])
    with pytest.raises(LifelongError, match="'north' is 2, but must be from -1 to 1"):
        policy.observe([0, 0], 0, action=[0, 2])
    policy.inner.act = lambda percept: np.full(2, np.nan)
    with pytest.raises(LifelongError, match="the agent is at fault: action 'east' is NaN"):
        policy.predict([0, 0])


def test_actions_have_versions_and_go_with_an_erased_task(life):
    query = "SELECT concept, value FROM actions WHERE action = 'east'"
    life.train(**RAFT, steps=10, agent=Helmsman)
    life.train(**RAFT, steps=10, settings={"gain": 0.75})
    life.train(env="Pendulum-v1", steps=10)
    assert (life.diff(1, 2)["changed"], life.diff(2, 3)["unchanged"]) == ([1, 2], 2)
    assert life.sql(query)["rows"] == [[1, 0.75], [2, -0.75]]
    life.rollback(1)
    assert life.sql(query)["rows"] == [[1, 0.5], [2, -0.5]]
    life.rollback(3)
    life.forget("raft", erase=True)
    assert life.sql("SELECT DISTINCT action FROM version_actions")["rows"] == [["Pendulum:action[0]"]]
    with Store(life.path) as store:
        assert [(each.id, each.value) for each in store.load().graph.concepts] == [(101, -6), (102, -4)]
