"""The model of the world, how far a dreamer trusts it, and the searches that are planned in it."""

import numpy as np
import pytest
from dreams import Brief

from lifelong.agents.concept.imagination.horizons import HorizonConfig, rollout_length, stretched
from lifelong.agents.concept.imagination.search import SearchConfig, plan
from lifelong.agents.concept.imagination.sparsity import sparsity
from lifelong.agents.concept.imagination.trials import Trials
from lifelong.agents.concept.imagination.values import StateValues
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Percept, Sensor, Signature, Transition

SMALL = Brief.config.learner.dreamer
LINE = Signature((Sensor("x"),), ("push",), ((-2.0, 2.0),))


def remembered(obs, actions, next_obs, rewards, ended):
    replay, mask = ReplayBuffer(LINE), np.ones(1, bool)
    for step, (now, action, then, reward, end) in enumerate(zip(obs, actions, next_obs, rewards, ended, strict=True)):
        replay.add(step, Transition(Percept(now, mask), action, reward, Percept(then, mask), end, True))
    return Sampler(replay.transitions, np.random.default_rng(0))


def fitted(*steps, fits=200):
    model, sampler = WorldModel(LINE, np.random.default_rng(0), SMALL.world), remembered(*steps)
    model.scales.update(sampler, len(sampler.rows))
    model.fit(sampler, fits)
    return model, sampler


def test_the_model_learns_a_noisy_line_and_knows_where_it_has_not_been():
    rng = np.random.default_rng(0)

    def steps(count):
        obs, actions = rng.uniform(-2, 2, (2, count, 1))
        next_obs = 0.8 * obs + 0.5 * actions + 0.1 * rng.normal(size=obs.shape)
        return obs, actions, next_obs, next_obs[:, 0] - actions[:, 0], (obs[:, 0] > 1.5)

    model, _ = fitted(*steps(1500), fits=300)
    obs, actions, next_obs, rewards, ended = steps(500)
    expected = model.predict(obs, actions)
    assert np.abs(expected.readings - 0.8 * obs - 0.5 * actions).mean() < 0.03
    assert expected.noise.mean() == pytest.approx(0.1, rel=0.25)
    assert np.abs(expected.reward - (0.8 * obs - 0.5 * actions)[:, 0])[~ended].mean() < 0.08
    assert ((expected.ending > 0.5) == ended).mean() > 0.95
    assert model.predict(obs + 20, actions).uncertainty.mean() > 5 * expected.uncertainty.mean()
    true, other = (model.log_prob(obs, each, next_obs, rewards, ended) for each in (actions, -actions))
    assert true.dynamics.mean() == pytest.approx(-np.log(0.1 * np.sqrt(2 * np.pi * np.e)), abs=0.15)
    assert other.dynamics.mean() < -10 and other.reward.mean() < true.reward.mean() - 10


@pytest.mark.parametrize("levels", [(0, 1), (-1, 1), (4, 20)])
def test_any_sensor_with_two_readings_is_a_switch(levels):
    rng = np.random.default_rng(0)
    obs, actions = rng.choice(levels, (400, 1)).astype(float), rng.uniform(-2, 2, (400, 1))
    next_obs, nothing = np.where(actions > 0, *levels[::-1]).astype(float), np.zeros(400, bool)
    model, _ = fitted(obs, actions, next_obs, np.zeros(400), nothing)
    assert model.scales.switch.all()
    assert np.abs(model.predict(obs, actions).readings - next_obs).mean() < 0.1 * np.ptp(levels)
    true, other = (model.log_prob(obs, each, next_obs, np.zeros(400), nothing).dynamics for each in (actions, -actions))
    assert -0.1 < true.mean() <= 0 and other.mean() < -3
    model.scales.update(remembered(obs * 0 + 30, actions, obs * 0 + 30, np.zeros(400), nothing), 400)
    assert not model.scales.switch.any()


@pytest.mark.parametrize(("noise", "length"), [(0.0, 24), (0.5, 6)])
def test_rollouts_are_short_where_the_model_is_unsure(noise, length):
    rng = np.random.default_rng(0)
    obs, actions = rng.uniform(-2, 2, (2, 400, 1))
    next_obs = 0.8 * obs + 0.2 * actions + noise * rng.normal(size=obs.shape)
    model, sampler = fitted(obs, actions, next_obs, obs[:, 0], np.zeros(400, bool))
    assert rollout_length(12, model, sampler, HorizonConfig()) == length


@pytest.mark.parametrize(
    ("longest", "limit", "endings", "steps"),
    [(50, 50, False, 50), (20, 7, False, 100), (1000, 1000, False, 198), (1000, 0, True, 495)],
)
def test_the_discount_looks_furthest_in_long_episodes_that_can_end(longest, limit, endings, steps):
    discount = stretched(0.99, Trials(longest=longest, limit=limit), endings, HorizonConfig())
    assert 1 / (1 - discount) == pytest.approx(steps)


@pytest.mark.parametrize(
    ("reward", "ends", "kind"),
    [
        (lambda x, u: -0.1 * u * u, True, "flat"),
        (lambda x, u: -np.abs(u) - 1, False, "flat"),
        (lambda x, u: -np.abs(u) - 1, True, "dense"),
        (lambda x, u: 1e-8 * (x > 0.9), False, "sparse"),
        (lambda x, u: 5 * (x > 0.9) - u * u, True, "sparse"),
        (lambda x, u: 1.0 * (x > 0), False, "dense"),
        (lambda x, u: -x * x, False, "dense"),
    ],
)
def test_rewards_are_flat_until_a_place_matters(reward, ends, kind):
    obs, actions = np.random.default_rng(0).uniform(-1, 1, (2, 300, 1))
    sampler = remembered(obs, actions, obs, reward(obs, actions)[:, 0], ends & (obs[:, 0] > 0.9))
    assert sparsity(sampler, Scales(LINE)) == kind


def planned_end(reward, ending, start, discount, horizon=24):
    """The mean place after a search's plan, on a line that is known from -2 to 2."""
    obs, actions = np.random.default_rng(0).uniform(-2, 2, (2, 600, 1))
    next_obs = obs + 0.05 * actions
    rows = ~ending(obs[:, 0])
    steps = obs, actions, next_obs, reward(next_obs[:, 0]), ending(next_obs[:, 0])
    model, sampler = fitted(*(each[rows] for each in steps))
    values, config = StateValues(model, sampler.rng, SMALL.values), SearchConfig(horizon=horizon, sample=256, greed=30)
    return np.mean([start + 0.05 * plan(values, np.array([start]), sampler, discount, config).sum() for _ in range(5)])


def test_a_search_heads_for_the_unknown_but_not_through_a_wall():
    assert planned_end(np.zeros_like, lambda x: x > 9, 1.0, None) > 2
    assert planned_end(np.zeros_like, lambda x: x > 1.5, 1.0, None) < 1.5


def test_a_search_with_a_discount_heads_for_a_prize():
    def end(discount):
        return planned_end(lambda x: 1.0 * (np.abs(x + 0.1) < 0.3), lambda x: x > 9, 0.5, discount, horizon=12)

    assert end(None) > 1 and abs(end(0.99)) < 0.4


@pytest.mark.parametrize(("ends", "spread"), [(False, 0.05), (True, 0.25)])
def test_scales_keep_the_brink_in_view_where_episodes_can_end(ends, spread):
    obs = np.random.default_rng(0).normal(size=(900, 1)) * np.repeat([1, 1e-3, 1e-3], 300)[:, None]
    scales = Scales(LINE)
    scales.update(remembered(obs, obs, obs, obs[:, 0], ends & (obs[:, 0] > 2)), 900)
    assert scales.spread[0] == pytest.approx(spread, rel=0.2)
