"""The agent's components, against numbers worked by hand."""

from collections import Counter
from itertools import groupby

import numpy as np
import pytest
from pupils import BERRY, CATCH, POLE, Pupil, mostly, world

from lifelong.agents.concept.concepts.exact import Exact
from lifelong.agents.concept.concepts.fitting import regrets_and_errors
from lifelong.agents.concept.concepts.smooth import focus_of_each
from lifelong.agents.concept.exploration import ExplorationConfig, ExtendedEpsilonGreedy, SearchSchedule
from lifelong.agents.concept.model.dynamics import DynamicsModel
from lifelong.agents.concept.model.tabular import TabularModel
from lifelong.agents.concept.numerics import spread_out
from lifelong.agents.concept.provenance import BackdatingLedger
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.agents.concept.value.critic import Critic, CriticConfig
from lifelong.agents.concept.value.features import Features
from lifelong.agents.concept.value.planning import Planner, PlanningConfig
from lifelong.agents.concept.value.relevance import FeatureRelevance, Metric, RelevanceConfig
from lifelong.agents.concept.value.returns import action_gaps, cut_traces
from lifelong.agents.concept.value.teacher import q_values
from lifelong.agents.concept.value.value_iteration import Backup, value_iteration
from lifelong.percepts import Percept, Sensor, Signature, Transition

LINE, BOTH = Signature((Sensor("x"),), ("a", "b")), np.ones(2, bool)
SOME = np.array([[True, True, True], [False, True, True]])


def step(x, action, reward, next_x, terminated=False, truncated=False):
    now, then = (Percept(np.array([float(each)]), BOTH) for each in (x, next_x))
    return Transition(now, action, float(reward), then, terminated, truncated)


def buffer(*steps):
    replay = ReplayBuffer(LINE)
    for number, each in enumerate(steps):
        replay.add(number, step(*each))
    return replay


def test_states_are_numbered_alike_however_the_rows_come():
    steps = [(0, 0, 0, 1), (1, 1, 0, 7, True), (-0.0, 0, 0, 2, False, True), (1, 0, 0, 0)]
    replay, stepwise, at_once = buffer(), TabularModel(2), TabularModel(2)
    for number, each in enumerate(steps):
        replay.add(number, step(*each))
        stepwise.catch_up(replay.columns, replay.size)
    at_once.catch_up(replay.columns, replay.size)
    for model in (stepwise, at_once):
        assert (model.states, model.rows) == ([0, 1, -1, 0, 2, 1, 0], [0, 1, 4])
        assert model.counts.tries[:3].tolist() == [[2, 0], [1, 1], [0, 0]]


def test_an_action_gap_is_to_the_best_allowed_action():
    assert action_gaps(np.array([[5.0, 1, 2], [5, 1, 2]]), SOME, np.array([1, 1])).tolist() == [4, 1]


def test_a_trace_fades_with_the_action_gap_against_the_mean():
    assert cut_traces(np.array([0.0, 2, 4]), 0.8, np.log(2)) == pytest.approx([0.8, 0.4, 0.2])


def test_regret_is_what_the_favourite_loses_and_errors_ignore_a_shared_offset():
    """The first row's answers are off by 10, 10 and 16, or −2, −2 and 4 about their mean."""
    regrets, errors = regrets_and_errors(np.array([[15.0, 11, 18], [99, 4, 5]]), np.array([[5.0, 1, 2]] * 2), SOME)
    assert (regrets.tolist(), errors.tolist()) == ([3, 0], pytest.approx([8 / 3, 0]))


def test_the_best_action_is_worth_the_value():
    taken = buffer((0, 0, 1, 0, True), (0, 1, 3, 0, True)).transitions.rows(np.array([0, 2]))
    values = np.array([[10.0, -1, 1], [10, -1, 1]])
    assert q_values(values, taken, one_step=False).tolist() == [[8, 10], [8, 10]]
    assert q_values(values, taken, one_step=True).tolist() == [[1, 3], [1, 3]]


def test_the_focus_set_is_weighted_by_fit_against_the_best():
    """Misfits of 1, 9 and 25 give activations of 1, (1 − 8 / 16)⁸ and 0."""
    weights = focus_of_each(np.zeros((1, 1)), np.array([[1.0, 3, 5]]), np.ones((1, 3)), np.zeros(1, bool))
    assert weights[0] == pytest.approx(np.array([256, 1, 0]) / 257)


def test_points_are_drawn_by_need_and_squared_distance():
    """After the point at 0, those at 1 and 3 weigh 1 and 9."""
    for draw, second in [(0.09, 1), (0.11, 2)]:
        points, ones = np.array([[0, 1, 3]], np.float32), np.ones(3, np.float32)
        assert spread_out(points, ones, ones * 100, np.array([0.0, draw])).tolist() == [0, second]


def test_random_actions_last_by_a_zeta_distribution_up_to_a_limit():
    explorer, rng, lengths = ExtendedEpsilonGreedy(), np.random.default_rng(0), Counter()
    for _ in range(4_000):
        explorer.choose(BOTH, rng, 1, 3)
        lengths[explorer.repeats_left + 1] += 1 / 4_000
        assert {explorer.choose(BOTH, rng, 0, 3) for _ in range(explorer.repeats_left)} <= {explorer.action}
        assert explorer.choose(BOTH, rng, 0, 3) is None
    once = 6 / np.pi**2
    assert lengths == pytest.approx({1: once, 2: once / 4, 3: 1 - 1.25 * once}, abs=0.02)


@pytest.mark.parametrize(("terminates", "share"), [(True, 0.15), (False, 0.4)])
def test_searches_take_their_share_once_returns_have_settled(terminates, share):
    schedule, searches = SearchSchedule(), []
    for episode in range(1_000):
        schedule.notice(step(0, 0, episode > 0, 0, terminates, not terminates))
        schedule.end_episode(ExplorationConfig())
        searches.append(schedule.searching)
    assert np.mean(searches) == pytest.approx(share, abs=0.005)


def test_a_plan_weighs_tries_against_the_prior_and_optimism():
    """Two tries earn 1 and 3; the prior of 10 counts once and the optimistic 20 twice."""
    replay, model, q = buffer((0, 0, 1, 0, True), (0, 0, 3, 0, True)), TabularModel(2), np.zeros((1, 2))
    model.catch_up(replay.columns, replay.size)
    for stochasticity, tried in [(1.0, (4 + 10 + 40) / 5), (0.0, 2)]:
        backup = Backup(1.0, 20.0, 2.0, stochasticity, 0.9, 0.0)
        value_iteration(model.counts, np.full((1, 2), 10.0), q, np.zeros(1), 0, 1, backup, 5)
        assert q[0] == pytest.approx([tried, 50 / 3])


def planned(replay):
    planner, prior = Planner(2), lambda obs: np.zeros((len(obs), 2))
    exact = planner.plan(replay, prior, 0.0, 0.9, Exact.empty(LINE), BackdatingLedger(), PlanningConfig())
    return planner, exact


def test_the_plan_for_acting_shuns_the_untried_and_the_plan_for_exploring_seeks_it():
    planner, exact = planned(buffer(*[(0, 0, 1, 0, True), (5, 0, -1, 0, True)] * 20))
    assert exact.q[0] == pytest.approx([1, -1], abs=0.01)
    assert planner.optimistic(step(0, 0, 0, 0).before).argmax() == 1


def test_the_dynamics_give_an_outcome_its_share_of_the_counts():
    model = DynamicsModel(buffer(*[(0, 0, 1, 0, True)] * 75, *[(0, 0, 0, 0, True)] * 25).transitions, np.zeros(1, bool))
    usual, rare, new = (model.judge(step(0, 0, reward, 0, True), 0) for reward in (1, 0, 7))
    assert (usual.chance, rare.chance) == pytest.approx((0.75, 0.25), abs=0.005)
    assert (usual.novel, rare.novel, new.novel) == (False, False, True) and new.chance < 0.005


def test_relevance_turns_toward_the_gradients():
    relevance = FeatureRelevance(Features(Signature((Sensor("x"), Sensor("y")), ("a",))))
    relevance.outer_product = np.eye(2)
    relevance.learn(Metric(np.arange(2), np.zeros(2), np.ones(2), np.eye(2)), [np.array([[3.0, 0], [4, 0]])])
    assert relevance.outer_product == pytest.approx(np.diag([0.35 + 0.3, 0.35]))


def critic_of(replay, **changes):
    every, features = replay.transitions, Features(LINE)
    metric = FeatureRelevance(features).metric(every, every.obs, RelevanceConfig())
    return Critic(every, every.obs, metric, np.ones(replay.size), np.random.default_rng(0), CriticConfig(**changes))


def fitted(replay, rounds=1, discount=0.5, **changes):
    """The value and the advantages at every row that was acted in."""
    critic, last, values = critic_of(replay, **changes), None, np.zeros((replay.size, 3))
    for _ in range(rounds):
        last, values, _ = critic.fit(replay.transitions.reward, discount, last, values, steady=True)
    return values[replay.transitions.acted]


def drifts(rng, count=600):
    return zip(rng.uniform(-1, 1, count), rng.integers(2, size=count).tolist(), strict=True)


def test_an_advantage_is_the_slope_of_the_value_along_the_actions_effect():
    """The reward is x, and an action moves it by ∓0.1. The value's slope is 1 / (1 − ½), so the gap is ½ · 2 · 0.2."""
    steps = [(x, a, x, x + 0.2 * a - 0.1, False, True) for x, a in drifts(np.random.default_rng(0))]
    values = fitted(buffer(*steps), rounds=4)
    assert np.median(values[:, 2] - values[:, 1]) == pytest.approx(0.2, abs=0.02)


def test_rare_jolts_are_no_effect_of_an_action():
    steps = [
        (x, a, 0, x + 0.1 * a + a * (k % 15 == 0), True) for k, (x, a) in enumerate(drifts(np.random.default_rng(0)))
    ]
    critic = critic_of(buffer(*steps))
    unit = (critic.metric.matrix / critic.metric.spread).item()
    assert np.mean(critic.effects[:, 1] - critic.effects[:, 0]) / unit == pytest.approx(0.1, abs=0.02)


def test_an_action_that_ends_the_episode_loses_the_future_though_it_has_no_effect():
    steps = [(x, a, 1, x, a == 1, a == 0) for x, a in drifts(np.random.default_rng(0))]
    values = fitted(buffer(*steps), rounds=4)
    assert np.median(values[:, 1] - values[:, 2]) == pytest.approx(0.5 * np.median(values[:, 0]), rel=0.15)


def test_part_of_an_action_gap_is_given_back_to_the_return():
    """Action b pays 1, and is all that was taken of late. Half the steps took a, and get 0.58 of their gap back."""
    places = np.random.default_rng(0).uniform(-1, 1, 600)
    steps = [(x, a, a, x, True) for x, a in zip(places, [0, 0, 1] * 150 + [1] * 150, strict=True)]
    assert fitted(buffer(*steps))[:, 0].mean() == pytest.approx(0.5 + 0.5 * 0.58, abs=0.02)


def test_the_usual_gap_of_recent_steps_pays_nothing():
    """Half of all steps have a gap of 1, so 1.3 · ½ is taken off each."""
    steps = [(x, k % 2, k % 2, x, True) for k, x in enumerate(np.random.default_rng(0).uniform(-1, 1, 600))]
    assert fitted(buffer(*steps))[:, 0].mean() == pytest.approx(0.5 + 0.58 * (0.5 - 1.3 * 0.5), abs=0.02)


def test_advantages_keep_a_share_of_the_old_ones():
    replay = buffer(*((x, a, a, x, True) for x, a in drifts(np.random.default_rng(0))))
    prior = np.tile([0.0, 0.5, -0.5], (replay.size, 1))
    values = critic_of(replay).fit(replay.transitions.reward, 0.5, None, prior, steady=True).values
    kept = 0.4 + 0.6 * 600 / 25_600
    assert np.mean(values[:, 2] - values[:, 1]) == pytest.approx(1 - 2 * kept, abs=0.02)


def test_a_backdated_event_hides_none_of_the_present():
    ledger = BackdatingLedger(step=9)
    ledger.touch("used", [1])
    with ledger.at(4):
        ledger.touch("used", [1, 2])
    ledger.touch("used", [1, 2])
    assert [(event.concept, event.step) for event in ledger.take()] == [(1, 9), (1, 4), (2, 4), (2, 9)]


def test_inherited_experience_gives_way_to_a_childs_own():
    pupil, room = Pupil(), world("Room-v0")
    pupil.train(room, 600, "parent")
    counts = [pupil.contexts[2].inherited_rows for _ in pupil.transitions(room, 600, "child") if 2 in pupil.contexts]
    levels = [count for count, _ in groupby(counts)]
    assert levels[0] > 550 and levels[-1] < 100 and levels == sorted(levels, reverse=True) and len(levels) > 3


def test_a_child_drops_the_inherited_transitions_that_it_contradicts():
    """Of ten cells, action a pays 1 in all for the parent. For the child it costs 1 in cell 0."""
    agent = Pupil().agent
    for label, steps in [("parent", 200), ("child", 20)]:
        for cell in np.arange(steps) % 10:
            agent.begin_episode(LINE, label, agent.settings)
            agent.learn(step(cell, 0, 1 if label == "parent" or cell else -1, cell, False, True))
    child = agent.repertoire.contexts[2]
    inherited = child.replay.transitions.rows(slice(child.inherited_rows))
    assert set(inherited.obs[inherited.acted, 0]) == set(range(1, 10))


def test_what_is_known_is_tried_untouched_where_an_episode_starts_far_from_all_experience():
    pupil, far = Pupil(), world(CATCH, origin=20)
    pupil.train(world(CATCH), 1000)
    before = pupil.concepts(1)
    assert min(each.reward for each in pupil.transitions(far, 300)) == 0
    assert pupil.concepts(1) == before


def test_a_child_takes_no_experience_of_a_world_that_disagrees_with_its_own():
    pupil = Pupil()
    pupil.train(world("Room-v0"), 400, "parent")
    pupil.train(world("Room-v0", stride=0.5), 30, "child")
    assert pupil.contexts[2].inherited_rows == 0


def test_proven_concepts_go_on_answering_until_a_refitted_copy_does_as_well():
    def holds(seed):
        pupil, hard = Pupil(seed), world(POLE, length=2.0, force=5.0)
        pupil.train(world(POLE), 1200, "usual")
        answers = [pupil.contexts[2].knowledge for _ in pupil.transitions(hard, 2500, "hard") if 2 in pupil.contexts]
        return answers[300] is pupil.contexts[1].knowledge is not answers[-1]

    assert mostly(holds)


def test_a_context_that_rests_through_an_endless_episode_is_thinned():
    pupil, env = Pupil(memory=1000, exact_concepts=False), world(BERRY)
    pupil.train(env, 100, "first")
    pupil.train(env, 30, "twin")
    pupil.agent.begin_episode(*pupil.task)
    for _ in range(3000):
        pupil.agent.learn(Transition(env.reset(0), 0, 0.0, env.reset(0), False, False))
    assert pupil.contexts[2].rest.ideal and pupil.contexts[2].replay.size <= 2000
