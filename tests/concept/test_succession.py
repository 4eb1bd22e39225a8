"""With discrete actions, when a dreamer takes the critic's place."""

import numpy as np
import pytest
from dreams import Brief
from pupils import Pupil, through_a_store, world

from lifelong.agents.concept import changed
from lifelong.agents.concept.imagination.succession import SuccessionConfig, critic_leads, suits_dreamer
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Percept, Sensor, Signature, Transition


class Early(Brief):
    early = {"succession.steps": 80, "succession.long_probation": 400, "succession.fewest_sensors": 2}
    config = changed(Brief.config, {f"learner.{path}": value for path, value in early.items()})
    config = changed(config, {"learner.exploration.close": 0.0})


def learner_after(env, steps, seed=0, **settings):
    pupil = Pupil(seed, Early, **settings)
    pupil.train(env, steps, "task")
    return pupil, pupil.contexts[1].learner


@pytest.mark.parametrize(
    ("env", "settings", "dreams"),
    [("Room-v0", {}, True), ("Room-v0", {"imagination": False}, False), ("CartPole-v1", {}, False)],
)
def test_a_dreamer_comes_only_where_rewards_are_graded(env, settings, dreams):
    assert (learner_after(world(env), 150, **settings)[1].dreamer is not None) == dreams


@pytest.mark.parametrize(
    ("price", "prized_episodes", "dreams"), [(0.1, 0, True), (0.1, 2, True), (0.1, 9, False), (0, 2, False)]
)
def test_a_dreamer_comes_where_acting_has_a_price_and_most_episodes_miss_the_prize(price, prized_episodes, dreams):
    signature, rng = Signature(tuple(map(Sensor, "abcde")), ("rest", "push")), np.random.default_rng(0)
    replay, percepts = ReplayBuffer(signature), [Percept(obs, np.ones(2, bool)) for obs in rng.normal(size=(501, 5))]
    for step, action in enumerate(rng.integers(2, size=500)):
        reward = (step % 50 == 20 and step // 50 < prized_episodes) - price * action
        replay.add(step + step // 50, Transition(percepts[step], action, reward, percepts[step + 1], False, False))
    assert suits_dreamer(replay.transitions, signature, SuccessionConfig()) == dreams


def test_the_critic_keeps_a_task_with_few_sensors():
    class Usual(Early):
        config = changed(Early.config, {"learner.succession.fewest_sensors": 3})

    pupil = Pupil(0, Usual)
    pupil.train(world("Room-v0"), 150, "task")
    assert pupil.contexts[1].learner.dreamer is None


def test_the_critics_concepts_answer_until_the_dreamers_have_passed_their_trials():
    room = world("Room-v0")
    pupil, learner = learner_after(room, 80, seed=3)
    critics = set(learner.knowledge.ids)
    assert pupil.score(room, 10, "task") < -25
    pupil.train(room, 120, "task")
    assert set(learner.knowledge.ids) == critics
    pupil.train(room, 280, "task")
    assert critics.isdisjoint(learner.knowledge.ids) and pupil.score(room, 10, "task") > -15
    assert learner.knowledge.smooth.q.min() > -60 and learner.knowledge.smooth.q.max() < 0


def test_a_dreamer_that_stays_behind_gives_the_place_back_for_good():
    room = world("Room-v0")
    pupil, learner = learner_after(room, 80)
    learner.dreamer.actor.learn = lambda gradient, steps: None
    learner.dreamer.trials.notice = lambda *_: False
    pupil.train(room, 800, "task")
    assert learner.dreamer is None and learner.succession_due is None and pupil.score(room, 10, "task") > -15


def test_a_dreamer_that_never_nears_the_critics_best_episode_goes():
    room = world("Room-v0")
    pupil, learner = learner_after(room, 80)
    assert -60 < learner.dreamer.trials.bar < 0
    learner.dreamer.trials.bar = 1.0
    learner.config = changed(learner.config, {"succession.probation": 300, "succession.long_probation": 10_000})
    pupil.train(room, 400, "task")
    assert learner.dreamer is None and pupil.score(room, 10, "task") > -15


def test_it_goes_on_exactly_across_the_succession():
    ends = []
    for restarts in (False, True):
        room, pupil = world("Room-v0"), Pupil(0, Early)
        for steps in (40, 80, 240, 80):
            pupil.train(room, steps, "task")
            if restarts:
                pupil.restart(through_a_store)
        ends.append(pupil.agent.snapshot().graph)
    assert ends[0] == ends[1]


def test_forgetting_starts_the_succession_over_while_the_critics_concepts_answer():
    class Cramped(Early):
        config = changed(Early.config, {"learner.dreamer.actor.places": 2})

    room, corner, pupil = world("Room-v0"), world("Room-v0", start=[0, 1]), Pupil(0, Cramped)
    pupil.train(corner, 40, "task")
    pupil.train(room, 120, "task")
    learner = pupil.contexts[1].learner
    assert learner.dreamer is not None and len(learner.knowledge.ids) > 2
    pupil.forget(corner)
    assert learner.dreamer is None and learner.knowledge.ids
    pupil.restart(through_a_store)
    pupil.train(room, 80, "task")
    assert critic_leads(pupil.contexts[1].learner.dreamer)
