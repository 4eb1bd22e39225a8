"""Memory within an episode, and what tables need in order to find late and distant rewards."""

import numpy as np
import pytest
from dreams import Brief
from hypothesis import given, settings
from hypothesis import strategies as st
from lives import state
from pupils import CATCH, POLE, Pupil, course, mostly, task, through_a_store, world
from symbols import DelayedCue

from lifelong.agents.concept.memory.traces import ACTION, AGE, CHANGE, EARLIER, START, Memory, Prelude, Trace, recalled
from lifelong.agents.concept.model.motion import MotionConfig, hidden_motion
from lifelong.agents.concept.model.repetition import RepetitionConfig, repetition
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Image, Percept, Sensor, Signature, Transition

TRACES = Trace(EARLIER, 0, 8), Trace(START, 1), Trace(CHANGE, 0), Trace(ACTION, 0, 2), Trace(AGE, 0)
SIGNATURE = Signature(tuple(map(Sensor, "wxyz")), ("a", "b"), images=(Image(2, (1, 2), 0, ("lamp",)),))


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.booleans())
def test_traces_read_the_same_in_acting_in_remembering_and_afterwards(seed, compact):
    rng, memory, mask = np.random.default_rng(seed), Memory(SIGNATURE, TRACES), np.ones(2, bool)
    early, late, step, expected = ReplayBuffer(SIGNATURE), ReplayBuffer(SIGNATURE), 0, []
    early.reshape(memory, compact)
    for length in rng.integers(1, 30, 3):
        obs = np.column_stack([rng.integers(5, size=(length + 1, 2)), (rng.random((length + 1, 2)) < 0.04).cumsum(0)])
        actions, prelude, age = rng.integers(2, size=length), Prelude(), 0
        for t, now in enumerate(obs.astype(float)):
            age = min(age + 1, 11) if t and (obs[t, 2:] == obs[t - 1, 2:]).all() else 0
            past = obs[max(t - 8, 0), 0], obs[0, 1], now[0] - obs[max(t - 1, 0), 0], actions[t - 2] if t > 1 else 2, age
            expected.append([*now, *past])
            assert recalled(Percept(now, mask), prelude.steps, memory, [0, 1]).obs.tolist() == expected[-1]
            if t < length:
                each = Transition(
                    Percept(now, mask), actions[t], 0, Percept(obs[t + 1] + 0.0, mask), t == length - 1, False
                )
                early.add(step, each), late.add(step, each), prelude.add(now, actions[t])
                step += 1
    late.reshape(memory, compact)
    assert early.transitions.obs.tolist() == late.transitions.obs.tolist() == expected


def traces(pupil):
    (context,) = pupil.contexts.values()
    return [sensor.name for sensor in context.learner.signature.sensors[len(context.signature.sensors) :]]


@pytest.mark.parametrize(
    ("env", "kwargs", "steps", "taken", "least"),
    [
        ("DelayedCue-v0", {"length": 12}, 3_000, {"cue at the start"}, 1),
        ("Echo-v0", {"lag": 5}, 3_000, {"symbol 5 steps ago"}, 0.98),
        ("BlindPole-v0", {}, 5_000, None, 190),
    ],
)
def test_the_past_becomes_a_sensor_where_it_pays(env, kwargs, steps, taken, least):
    def learns(seed):
        pupil = Pupil(seed)
        pupil.train(world(env, **kwargs), steps, "task")
        assert taken is None or set(traces(pupil)) == taken
        return pupil.score(world(env, **kwargs), 10, "task") >= least

    assert mostly(learns)


def test_a_dreamer_remembers_too():
    scores = []
    for recall in (True, False):
        pupil = Pupil(kind=Brief, recall=recall)
        pupil.train(world("Sled-v0", length=20), 1_500, "sled")
        assert bool({"change in x", "change in y"} <= set(traces(pupil))) == recall
        scores.append(pupil.score(world("Sled-v0", length=20), 20, "sled"))
    assert scores[0] > 0.6 * scores[1]


@pytest.mark.parametrize(
    "env", [POLE, CATCH, "FrozenLake-v1", "Blackjack-v1", "Acrobot-v1", "Room-v0", "Rain-v0", "Bits-v0"]
)
def test_nothing_is_remembered_where_the_present_is_enough(env):
    pupil = Pupil()
    pupil.train(world(env), 3_000, "task")
    assert traces(pupil) == []


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("env", ["Echo-v0", "BlindPole-v0"])
def test_it_goes_on_exactly_from_a_store(env, labels):
    def live(cuts):
        pupil = Pupil()
        for last in pupil.transitions(world(env), 1_300, "task" if labels else None):
            if pupil.step in cuts:
                pupil.restart(through_a_store)
                if not (last.terminated or last.truncated):
                    pupil.agent.resume_episode(*pupil.task)
        assert traces(pupil)
        return state(pupil.agent.snapshot())

    assert live({15, 333, 1_001, 1_235}) == live(())


@pytest.mark.parametrize("labels", [True, False])
def test_a_policy_remembers_with_or_without_being_told_the_outcomes(life, labels):
    life.train(course(task("cue", "DelayedCue-v0", 1_000)), labels=labels)
    policy, env = life.policy("cue"), DelayedCue()
    for seed in range(12):
        obs, over = env.reset(seed=seed)[0], False
        while not over:
            before, action = policy.explain(obs).action, policy.predict(obs)
            assert before == action == policy.explain(obs).action
            obs, reward, over, *rest = env.step(action)
            if seed % 2:
                policy.observe(obs, reward, over, *rest)
        assert reward == 1
        if not seed % 2:
            policy.reset()


def test_rules_may_speak_of_the_past(life):
    life.train(course(task("echo", "Echo-v0", 2_000)))
    found = life.rules("echo", episodes=5)
    assert found["mean_return"] == pytest.approx(1)
    assert all("symbol 2 steps ago" in rule["text"] for rule in found["rules"])


@pytest.mark.parametrize(("env", "steps", "best"), [("Trench-v0", 4_000, 0.988), ("Patience-v0", 3_000, 1.1)])
def test_a_table_finds_a_reward_that_is_far_or_late(env, steps, best):
    for seed in range(2):
        pupil = Pupil(seed)
        pupil.train(world(env), steps, "task")
        assert pupil.score(world(env), 1, "task") == pytest.approx(best)


def test_a_plan_that_depends_on_luck_prefers_the_sooner_win():
    pupil = Pupil()
    pupil.train(world("lifelong/TicTacToe-v0"), 2_000, "game")
    assert pupil.agent.tracker.current.learner.planner.backup.discount == pytest.approx(0.99)
    seen, exact = pupil.agent.tracker.current.replay.transitions, pupil.agent.tracker.current.knowledge.exact
    wins = np.flatnonzero(seen.reward[:1_500] == 1)
    assert {exact.q[exact.position[seen.obs[row].tobytes()], seen.action[row]] for row in wins} == {1}


def test_a_sure_win_that_costs_something_keeps_its_cost():
    pupil = Pupil()
    pupil.train(world("CliffWalking-v1"), 3_000, "cliff")
    seen, exact = pupil.agent.tracker.current.replay.transitions, pupil.agent.tracker.current.knowledge.exact
    wins = np.flatnonzero(seen.terminated)
    assert len(wins) > 50
    assert {exact.q[exact.position[seen.obs[row].tobytes()], seen.action[row]] for row in wins} == {-1}


@pytest.mark.parametrize("clock", [True, False])
def test_many_fractions_make_a_table_only_if_each_comes_often(clock):
    """Both take 80 values, but the wanderer has been to half of them only once."""
    rng, mask, replay = np.random.default_rng(0), np.ones(1, bool), ReplayBuffer(Signature((Sensor("x"),), ("a",)))
    places = np.arange(1_000) % 80 if clock else np.append(np.arange(80), rng.integers(40, size=920))
    for step, place in enumerate(places / 80):
        percept = Percept(np.array([place]), mask)
        replay.add(step, Transition(percept, 0, 0.0, percept, True, False))
    assert (repetition(replay.transitions, np.ones(1, bool), RepetitionConfig())[0] > 0.9) == clock


def test_one_impact_is_no_hidden_motion():
    """x is knocked aside and falls back, and y jumps right after. All else is noise that nothing foretells."""
    walk = np.random.default_rng(0).normal(size=(300, 2)).cumsum(0)
    walk[150, 0] += 1_000
    walk[152:, 1] += 1_000
    replay, mask = ReplayBuffer(Signature((Sensor("x"), Sensor("y")), ("a",))), np.ones(1, bool)
    for step in range(299):
        replay.add(step, Transition(Percept(walk[step], mask), 0, 0.0, Percept(walk[step + 1], mask), False, False))
    assert hidden_motion(replay.transitions, replay.memory, MotionConfig()) == []
