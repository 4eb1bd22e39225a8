"""Cascade-correlation: its arithmetic, its phases, and the two learners' rules."""

import math

import numpy as np
import pytest

from lifelong.agents.cascade import CachedCascade, OnlineCascade
from lifelong.agents.cascade.network import Cascade, correlation
from lifelong.agents.cascade.phase import Phase, measure
from lifelong.percepts import Percept, Sensor, Signature, Transition

CORNERS = np.float32([[-1, -1], [-1, 1], [1, -1], [1, 1]])
XOR = np.array([-1.0, 1.0, 1.0, -1.0])
SIGNATURE = Signature((Sensor("x"), Sensor("y")), ("a", "b"))
BOTH = np.ones(2, bool)


def recruit(network, rng, deeper_factor=0.8):
    features = network.features(CORNERS)
    residuals = network.errors(features, np.zeros(4, int), XOR)[:, None]
    network.recruit(features, residuals, rng.uniform(-1, 1, (8, features.shape[1])), 50, deeper_factor)


def started(kind, **changes):
    settings = kind.Settings(standardise=False, **changes)
    agent = kind(settings, 0)
    agent.begin_episode(SIGNATURE, None, settings)
    return agent


def values(agent, percept):
    return agent.policy(SIGNATURE, None, 0).values(percept)


def test_values_of_a_network_worked_by_hand_survive_growth():
    hidden = np.array([[0.5, 1.0, 0, 0], [0, -1.0, 2.0, 0]])
    network = Cascade(hidden, np.array([1, 2]), np.array([[1.0, 2.0, 3.0, 4.0]]))
    first = math.tanh(0.5 + 0.25)
    expected = 1 + 2 * 0.25 + 3 * first + 4 * math.tanh(-0.25 + 2 * first)
    assert network.values(np.float32([[0.25]]))[0] == pytest.approx([expected])
    assert network.parameters() == 4 + 2 + 3
    network.grow(inputs=2, outputs=2)
    assert network.values(np.float32([[0.25, 9]]))[0] == pytest.approx([expected, 0])


def test_correlation_is_the_summed_covariance_and_its_slope_is_right():
    rng = np.random.default_rng(0)
    features, residuals, weights = rng.normal(size=(20, 3)), rng.normal(1, 1, (20, 2)), rng.normal(size=(1, 3))

    def score(weights):
        return sum(abs(19 * np.cov(np.tanh(features @ weights[0]), column)[0, 1]) for column in residuals.T)

    scores, slopes = correlation(features, residuals, weights)
    assert scores[0] == pytest.approx(score(weights))
    assert slopes[0] == pytest.approx([(score(weights + h) - score(weights - h)) / 2e-6 for h in 1e-6 * np.eye(3)])


def test_one_unit_solves_xor():
    network = Cascade(np.zeros((0, 3)), output=np.zeros((1, 3)))
    recruit(network, np.random.default_rng(0))
    network.fit_all(network.features(CORNERS), np.zeros(4, int), XOR, 1.0, np.arange(2000) % 4)
    assert network.values(CORNERS)[:, 0] == pytest.approx(XOR, abs=0.01)


@pytest.mark.parametrize(("factor", "depths"), [(1e-6, [1, 1, 1]), (1e6, [1, 2, 3])])
def test_the_factor_decides_between_siblings_and_depth_and_old_units_stay_frozen(factor, depths):
    network, rng = Cascade(np.zeros((0, 3)), output=np.zeros((1, 3))), np.random.default_rng(0)
    recruit(network, rng, factor)
    first = network.hidden[0].tolist()
    recruit(network, rng, factor)
    recruit(network, rng, factor)
    assert network.depths.tolist() == depths
    assert network.hidden[0].tolist() == [*first, 0, 0]
    assert np.count_nonzero(network.hidden[:, 3:]) == (3 if factor > 1 else 0)


def test_the_two_rules():
    errors = np.array([0.1, -0.3, 0.2])
    assert (measure(errors, "maximum"), measure(errors, "squared")) == pytest.approx((0.3, 0.14))


@pytest.mark.parametrize(
    ("errors", "stuck_at"),
    [([1.0] * 9, 6), ([1, 1, 1, 1, 1, 0.6, 0.6, 0.6, 0.6], 8), ([9, 8, 7, 6, 5, 4, 3, 2, 1], None), ([0.5] * 9, None)],
)
def test_a_phase_ends_when_a_large_error_stops_falling(errors, stuck_at):
    phase, settings = Phase(), OnlineCascade.Settings(phase_patterns=4, patience_patterns=2, threshold=0.5)
    stuck = [phase.is_stuck(error, 1, settings) for error in errors]
    assert (stuck.index(True) + 1 if any(stuck) else None) == stuck_at


def test_online_moves_towards_the_target_of_allowed_actions():
    agent = started(OnlineCascade, learning_rate=0.5, discount=0.5)
    here = Percept(np.array([1.0, 2.0]), BOTH)
    agent.learn(Transition(here, 0, 8.0, here, True, False))
    agent.learn(Transition(here, 1, 1.0, here, False, True))  # Truncation bootstraps: half of 1 + 0.5 × 4.
    assert values(agent, here) == pytest.approx([4, 1.5])
    agent.learn(Transition(here, 1, 1.0, Percept(here.obs, np.array([False, True])), False, False))
    assert values(agent, here) == pytest.approx([4, 1.625])


@pytest.mark.parametrize("kind", [OnlineCascade, CachedCascade])
def test_an_afterstate_has_one_value_whichever_action_leads_to_it(kind):
    agent, afterstates = started(kind), np.array([[1.0, 0.0], [-1.0, 0.0]])
    here, elsewhere = Percept(np.zeros(2), BOTH, afterstates), Percept(np.ones(2), BOTH, afterstates[::-1].copy())
    agent.learn(Transition(here, 0, 1.0, here, True, False))
    assert values(agent, here)[0] > 0
    assert values(agent, elsewhere).tolist() == values(agent, here)[::-1].tolist()


def test_the_cache_is_a_table_until_it_is_full_and_then_moves_into_the_network():
    agent = started(CachedCascade, patterns=4, cache_rate=0.5, learning_rate=1.0, max_epochs=500, phase_patterns=2000)
    percepts = [Percept(corner.astype(float), BOTH) for corner in CORNERS]
    for index in 0, 0, 1, 2:
        agent.learn(Transition(percepts[index], 0, XOR[index], percepts[index], True, False))
    assert [values(agent, percept)[0] for percept in percepts] == [-0.75, 0.5, 0.5, 0]
    assert not agent.network.output.any()
    agent.learn(Transition(percepts[3], 0, XOR[3], percepts[3], True, False))
    assert (agent.size()["experience"], agent.size()["hidden_units"]) == (0, 1)
    assert [values(agent, percept)[0] for percept in percepts] == pytest.approx([-0.75, 0.5, 0.5, -0.5], abs=0.02)
