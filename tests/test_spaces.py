import json
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from lifelong import LifelongError
from lifelong.percepts import Sensor, Signature
from lifelong.tasks.actions import Choices
from lifelong.tasks.codec import Codec
from lifelong.tasks.environment import Environment
from lifelong.tasks.spaces import action_names, action_values, layout_of, sensors_of
from lifelong.tasks.task import Task

sizes, starts = st.integers(1, 4), st.integers(-3, 3)
discrete = st.one_of(
    st.builds(spaces.Discrete, sizes, start=starts),
    st.builds(spaces.MultiBinary, sizes),
    st.lists(st.tuples(sizes, starts), min_size=1, max_size=3).map(
        lambda axes: spaces.MultiDiscrete([size for size, _ in axes], start=[start for _, start in axes])
    ),
)
boxes = st.lists(sizes, max_size=2).map(lambda shape: spaces.Box(-1, 1, tuple(shape)))
nested = st.recursive(
    discrete | boxes,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


def stored_codec(observations, actions, bins=None):
    """A codec as it comes back from a store."""
    values, counts = action_values(actions, bins)
    signature = Signature(sensors_of(observations, "Toy"), action_names(values, "Toy"))
    saved = Codec(signature, layout_of(observations), Choices(values, counts)).to_json()
    return Codec.from_json(signature, json.loads(json.dumps(saved)))


def numbers(observation):
    if isinstance(observation, dict | tuple):
        parts = observation.values() if isinstance(observation, dict) else observation
        return [number for part in parts for number in numbers(part)]
    return np.ravel(observation).tolist()


def spaces_task(**kwargs):
    return Task("toy", "toy_envs:Spaces-v0", kwargs)


@given(nested)
def test_each_number_of_an_observation_is_one_sensor(space):
    space.seed(0)
    codec, observation = stored_codec(space, spaces.Discrete(2)), space.sample()
    names = [sensor.name for sensor in codec.signature.sensors]
    expected = numbers(observation)
    assert len(set(names)) == len(expected)
    for form in (observation, expected, dict(zip(names, expected, strict=True))):
        assert codec.read(form).tolist() == expected


@given(discrete)
def test_each_choice_is_one_legal_action(space):
    space.seed(0)
    codec = stored_codec(spaces.Discrete(2), space)
    count = len(set(codec.signature.actions))
    assert all(codec.actions.given(index) in space for index in range(count))
    assert [codec.actions.taken(codec.actions.given(index)) for index in range(count)] == list(range(count))
    sample = space.sample()
    assert np.array_equal(codec.actions.given(codec.actions.taken(sample)), sample)


def test_default_names_come_from_dict_keys_or_the_environment():
    assert Environment(spaces_task(observations="nested", actions="from -1")).signature == Signature(
        (
            *(Sensor("arm.angle[0]"), Sensor("arm.angle[1]"), Sensor("arm.grip", 2)),
            *(Sensor("cards[0]", 4, 1), Sensor("cards[1]", 2), Sensor("cards[2]", 2)),
        ),
        ("Spaces:-1", "Spaces:0", "Spaces:1"),
    )
    assert Environment(Task("t", "FrozenLake-v1")).signature.sensors == (Sensor("FrozenLake[0]", 16),)


def test_the_curriculums_names_go_before_the_environments():
    signature = Environment(Task("t", "toy_envs:Cue-v0", sensors=["light"])).signature
    assert signature == Signature((Sensor("light"),), ("zero", "one"))


def test_bins_cut_a_box_of_actions_evenly():
    codec = Environment(Task("t", "Pendulum-v1", bins=5)).codec
    assert [codec.actions.given(index).tolist() for index in range(5)] == [[-2], [-1], [0], [1], [2]]
    assert codec.actions.given(0) in gym.make("Pendulum-v1").action_space


@pytest.mark.parametrize("mask", [[0, 1, 1, 0, 1], (np.int8([0, 1]), np.int8([1, 0, 1])), [0, 0, 0, 1, 0, 1]])
def test_a_mask_may_be_given_by_dimension(mask):
    codec = stored_codec(spaces.Discrete(2), spaces.MultiDiscrete([2, 3]))
    assert [codec.actions.given(index).tolist() for index in codec.percept(0, mask).mask.nonzero()[0]] == [
        [1, 0],
        [1, 2],
    ]


def test_arrays_that_the_environment_reuses_are_copied():
    env = Environment(Task("t", "toy_envs:Cue-v0"))
    env.env.unwrapped.obs = np.zeros(1)
    assert not np.shares_memory(env.reset(0).obs, env.env.unwrapped.obs)
    env = Environment(Task("t", "toy_envs:Masked-v0"))
    assert not np.shares_memory(env.reset(0).mask, env.env.unwrapped.mask)


def test_afterstates_are_read_like_observations():
    codec = stored_codec(spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (1,))), spaces.Discrete(2))
    percept = codec.percept({"a": 0, "b": [0]}, afterstates=[{"b": [0.5], "a": 1}, {"a": 2, "b": [1]}])
    assert percept.afterstates.tolist() == [[1, 0.5], [2, 1]]


@pytest.mark.parametrize("value", [1, 21, 2.5])
def test_a_category_outside_its_space_is_refused(value):
    with pytest.raises(ValueError, match="not a whole number from 2 to 20"):
        stored_codec(spaces.Discrete(19, start=2), spaces.Discrete(2)).read(value)


def test_an_environment_without_a_limit_is_truncated_at_1000_steps():
    env = Environment(Task("t", "CliffWalking-v1"))
    percept = env.reset(0)
    steps = [env.step(percept, 0) for _ in range(1000)]
    assert [step.truncated for step in steps] == [False] * 999 + [True]
    assert not steps[-1].terminated


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (spaces_task(observations="atari"), "100,800 sensors, and the limit is 1 to 2,048"),
        (spaces_task(observations="million"), "1,000,000 categories, and the limit is 100,000"),
        (spaces_task(actions="million"), "1,000,000 actions, and the limit is 1,024"),
        (spaces_task(actions="switches"), r"over 10\^18 actions"),
        (spaces_task(observations="text"), "is a Text"),
        (spaces_task(actions="nested"), "its actions are a Dict"),
        (Task("toy", "Pendulum-v1", bins=10**9), "1,000,000,000 actions"),
        (Task("toy", "toy_envs:Spaces-v0", {"actions": "unbounded"}), "unbounded. Give the Box"),
        (Task("toy", "toy_envs:Spaces-v0", {"actions": "atari"}), "100,800 numbers, and the limit is 1 to 64"),
        (Task("toy", "CartPole-v1", bins=3), "Remove `bins`"),
        (Task("toy", "CartPole-v1", sensors=["x"]), "lists 1 names, but the environment has 4 sensors"),
        (Task("toy", "CartPole-v1", actions=["go", "go"]), "2 of its actions are named 'go'"),
        (Task("toy", "CartPole-v1", {"lenght": 1}), "lenght"),
        (Task("toy", "cartpole-v1"), "Did you mean 'CartPole-v1'"),
        (Task("toy", "CartPole-v1", wrappers=["gymnasium.wrappers:FlattenObs"]), "Did you mean 'Flatten"),
        (Task("toy", "nowhere:Toy-v0"), "No module named 'nowhere'"),
    ],
)
def test_what_cannot_work_is_refused_by_name_in_little_memory(task, message):
    Environment(Task("loads the modules", task.env if "Spaces" in task.env else "CartPole-v1"))
    tracemalloc.start()
    try:
        with pytest.raises(LifelongError, match=f"^Task 'toy': .*{message}"):
            Environment(task)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_minigrid_works_through_its_image(life):
    pytest.importorskip("minigrid")
    task = {"env": "minigrid:MiniGrid-DoorKey-5x5-v0", "steps": 20, "score_range": [0, 1], "max_episode_steps": 10}
    with pytest.raises(LifelongError, match="ImgObsWrapper"):
        life.train({"task": task}, agent="random")
    life.train({"task": task | {"wrappers": "minigrid.wrappers:ImgObsWrapper"}}, agent="random", eval_episodes=1)
    assert [sensor.categories for sensor in life.policy().codec.signature.sensors] == [0] * 147


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(LifelongError, match=r"pip install '.\[minigrid\]'"):
        Environment(Task("t", "minigrid:MiniGrid-DoorKey-5x5-v0"))
