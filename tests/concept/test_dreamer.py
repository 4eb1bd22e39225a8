"""The concepts that are trained in imagination, and their trials."""

import numpy as np
import pytest
from dreams import STILL, Brief, dreaming, puck
from pupils import through_a_store, world

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.imagination.actor import Focus
from lifelong.agents.concept.imagination.trials import TrialConfig, Trials
from lifelong.agents.concept.memory.traces import Memory, Prelude
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Percept, Sensor, Signature, Transition

PLACES = np.column_stack([np.random.default_rng(0).uniform(-3, 3, (50, 2)), np.full(50, 5.0)])


def trained(steps=200, settings={}, **kwargs):  # noqa: B006
    pupil, env = dreaming(**settings), puck(**kwargs)
    pupil.train(env, steps, "puck")
    return pupil, env, pupil.contexts[1].learner.dreamer


def actions_of(dreamer, obs):
    scales = dreamer.model.scales
    outputs = Focus.on(scales.readings(obs), dreamer.actor.matrices(average=True)).outputs
    return scales.actions[0] + scales.actions[1] * outputs


def is_finite(knowledge):
    smooth = knowledge.smooth
    return all(np.isfinite(array).all() for array in smooth._replace(widths=1 / smooth.widths).arrays().values())


def test_the_concepts_answer_as_the_actor_does_in_any_scale():
    _, env, dreamer = trained(settings={"pruning": False}, reach=[1, 3])
    knowledge = Knowledge(Memory(env.signature), dreamer.population.concepts(dreamer.model.scales, 0))
    before = actions_of(dreamer, PLACES)
    assert np.allclose([knowledge.answer(obs)[0] for obs in PLACES], before, atol=0.01)
    scales, gain, shift = dreamer.model.scales, np.array([2, 0.3, 1]), np.array([-1, 0.5, 0])
    scales.centre += shift * scales.spread
    scales.spread *= gain
    dreamer.actor.rescale(gain, shift)
    assert np.allclose(actions_of(dreamer, PLACES), before, atol=0.01)


def test_moved_bounds_change_no_answer_and_are_then_used():
    pupil, _, dreamer = trained(reach=[0.25, 0.25])
    actions, wide = PLACES[::-1, :2] / 12, puck(reach=[2, 1])
    before, expected = actions_of(dreamer, PLACES), dreamer.model.predict(PLACES, actions)
    narrow = pupil.score(wide, 20, "puck")
    pupil.agent.begin_episode(wide.signature, "puck", pupil.agent.settings)
    assert np.allclose(actions_of(dreamer, PLACES), before, atol=1e-3)
    assert np.allclose(np.column_stack(dreamer.model.predict(PLACES, actions)), np.column_stack(expected), atol=1e-3)
    assert pupil.train(wide, 300, "puck") == 1 and pupil.score(wide, 20, "puck") > narrow / 2
    assert pupil.score(puck(reach=[0.1, 0]), 2, "puck") < narrow  # It asserts that actions are within its bounds.


def run_trials(trials, returns, length=10, config=TrialConfig(window_steps=0, first=0)):  # noqa: B008
    """An episode that earns each of these on the next turn that is no explorer's. Counts the passed trials."""
    records = 0
    for earned in returns:
        for _ in range(config.explorations + 1):
            reward = (-1e6 if trials.turn == "explorer" else earned) / length
            steps = (Transition(None, 0, reward, None, False, step == length - 1) for step in range(length))
            records += sum(trials.notice(step, 0, config) for step in steps)
    return records


def test_trials_fall_back_on_a_collapse_and_come_back():
    trials = Trials()
    assert run_trials(trials, [100, 102, 101]) == 2 and run_trials(trials, [99, 101]) == 2 and not trials.behind
    assert not run_trials(trials, [10, 11, 12]) and trials.behind
    assert run_trials(trials, [120] * 6) and not trials.behind


def test_one_collapse_fails_a_trial_though_the_mean_is_not_yet_behind():
    trials = Trials()
    run_trials(trials, [100, 101, 102, 150, 200, 250])
    assert trials.rising and not run_trials(trials, [10]) and not trials.behind and not trials.rising


@pytest.mark.parametrize("before", [[], [5], [5, 6, 7, 8]])
def test_concepts_that_did_best_stay_however_few_trials_came_before(before):
    trials = Trials()
    run_trials(trials, [*before, 900, 900.001])
    assert not trials.rising and not run_trials(trials, [60, 70, 50]) and not trials.rising


def test_the_pace_falls_once_nothing_improves():
    pupil, env, dreamer = trained(200)
    assert dreamer.pace == 1
    dreamer.progress.steps = dreamer.progress.consolidated = dreamer.trials.improved_at + 30_000
    dreamer.trials.record, dreamer.trials.last_progress = [0.0] * 3, 0.0
    known = pupil.contexts[1].knowledge
    pupil.train(env, 500, "puck")
    assert dreamer.pace == dreamer.config.slowest and pupil.contexts[1].knowledge is known


def test_a_sensor_that_was_nearly_constant_leaves_no_steep_slopes_when_it_starts_to_vary():
    pupil, _, dreamer = trained(100, unit=1e-4)
    before = np.abs(dreamer.actor.matrices().answers).max()
    pupil.train(puck(), 25, "puck")
    assert dreamer.model.scales.spread[0] > 0.01 and np.abs(dreamer.actor.matrices().answers).max() < 3 * before


def test_trials_ignore_an_episode_that_the_end_of_a_stage_cut():
    trials = Trials()
    run_trials(trials, [-100, -101, -102])
    assert not run_trials(trials, [-3] * 4, length=3) and np.mean(trials.record) == pytest.approx(-101)


@pytest.mark.parametrize("kept", [True, False])
def test_the_kept_policy_outlives_a_wrecked_actor(kept):
    pupil, env, dreamer = trained(300, {"kept_policy": kept})
    dreamer.actor.learn = lambda gradient, steps: None
    for parameters in dreamer.actor.live, dreamer.actor.average:
        parameters.shared[0, -1] += 100
    pupil.train(env, 400, "puck")
    assert (pupil.score(env, 10, "puck") > STILL / 3) == kept


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("part", ["dynamics", "reward", "values"])
@pytest.mark.filterwarnings("error")
def test_a_poisoned_network_never_reaches_the_concepts(part, poison):
    pupil, env, dreamer = trained(75)
    network = dreamer.values.network if part == "values" else dreamer.model.networks[part]
    network.live.matrix[0, 0, 0] = network.average.matrix[0, 0, 0] = poison
    for _ in pupil.transitions(env, 225, "puck"):
        assert is_finite(pupil.contexts[1].knowledge) and dreamer.model.scales.moving[0]
    assert pupil.score(env, 10, "puck") > STILL / 3


@pytest.mark.parametrize(
    "kwargs",
    [{}, {"wakes": 120}, {"zero": 1e9}, {"unit": 1e-9}, {"pay": 1e-8}, {"pay": 1e8}, {"reach": [1, 0]}, {"length": 1}],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_it_beats_every_constant_action_in_any_units(kwargs):
    pupil, env, _ = trained(250, **kwargs)
    knowledge = pupil.contexts[1].knowledge
    assert is_finite(knowledge) and ("wakes" in kwargs or np.isinf(knowledge.smooth.widths[2]).all())
    share = 0.7 if "reach" in kwargs else 0.06 if "length" in kwargs else 0.25
    assert pupil.score(env, 30, "puck") > share * STILL * kwargs.get("pay", 1)


def test_a_categorical_sensor_guides_a_continuous_action():
    pupil, dial = dreaming(), world("Dial-v0")
    pupil.train(dial, 500, "dial")
    before = pupil.score(dial, 20, "dial")
    pupil.restart(through_a_store)
    assert pupil.score(dial, 20, "dial") == before > -0.04


def test_concepts_that_are_published_again_are_not_said_to_have_changed():
    pupil, env, dreamer = trained(100)
    dreamer.incumbent, dreamer.trials.rising = dreamer.population.concepts(dreamer.model.scales, 0), False
    learner = pupil.contexts[1].learner
    learner.consolidate()
    touched, dreamer.ledger.touch = [], lambda kind, concepts: touched.extend(concepts)
    learner.consolidate()
    assert not touched
    dreamer.trials.rising = True
    learner.consolidate()
    assert touched


def test_it_searches_between_trials_until_a_trial_wins_a_prize():
    pupil, _, dreamer = trained(60)
    learner = pupil.contexts[1].learner
    rewards = learner.replay.transitions.reward
    rewards[:], rewards[5], dreamer.progress.rewards = 0, 1, "flat"
    for peak, pursuing in (None, True), (0.0, True), (1.0, False):
        dreamer.trials.peaks[1] = peak
        learner.consolidate()
        assert dreamer.progress.pursuing == pursuing and not dreamer.progress.searching


def test_in_a_pursuit_the_concepts_take_over_where_they_expect_prizes():
    pupil, env, dreamer = trained(60)
    learner, percept = pupil.contexts[1].learner, env.reset(0)
    dreamer.progress.searching, dreamer.progress.pursuing, dreamer.trials.turn = False, True, "explorer"
    for promise, plans in (np.inf, True), (-np.inf, False):
        dreamer.progress.promise = promise
        learner.act(percept)
        assert (len(dreamer.explorer.plan) > 10) == plans


def test_what_was_earned_counts_a_cut_episode_at_its_worst():
    replay, percept = ReplayBuffer(Signature((Sensor("x"),), ("a",))), Percept(np.zeros(1), np.ones(1, bool))
    for step, (reward, *ending) in enumerate([(0, False, False), (4, True, False), (2, False, True)]):
        replay.add(step, Transition(percept, 0, reward, percept, *ending))
    sampler = Sampler(replay.transitions, np.random.default_rng(0))
    assert sampler.returns(0.5, -10)[sampler.rows].tolist() == [2, 4, -3]


def test_switches_reach_a_dreamer_that_is_under_way():
    pupil, env, dreamer = trained(60)
    settings = Brief.Settings(pruning=False, merging=False, novelty_search=False)
    pupil.agent.begin_episode(env.signature, "puck", settings)
    assert not (dreamer.population.config.pruning or dreamer.population.config.merging or dreamer.config.search.enabled)


@pytest.mark.parametrize("glitch", [1e30, -1e99])
def test_a_reading_beyond_single_precision_leaves_actions_and_concepts_finite(glitch):
    pupil, env = dreaming(), puck()
    pupil.train(env, 60, "task")
    context = pupil.contexts[1]
    assert np.isfinite(context.act(Percept(np.array([glitch, 0, 5]), np.ones(2, bool)), Prelude())).all()
    pupil.train(puck(zero=glitch), 30, "task")
    assert all(np.isfinite(each).all() for each in (context.knowledge.smooth.q, context.knowledge.smooth.values))


def test_without_a_discount_it_earns_the_best_immediate_rewards():
    pupil, env, _ = trained(300, {"discount": 0})
    assert pupil.score(env, 20, "puck") > STILL / 10
