"""A sensor's glitches, and far readings that are real."""

import gymnasium as gym
import numpy as np
import pytest
from dreams import STILL, Puck, dreaming, puck
from pupils import world

from lifelong.agents.concept.model.outliers import wild_readings
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Percept, Sensor, Signature, Transition

PAIR = Signature((Sensor("x"), Sensor("y")), ("push",), ((-1.0, 1.0),))


class GlitchingPuck(Puck):
    def __init__(self, at, code):
        super().__init__()
        self.at, self.code = at, code

    def _seen(self):
        return np.where([self.steps in self.at, False, False], self.code, super()._seen())


gym.register("GlitchingPuck-v0", GlitchingPuck)


@pytest.mark.parametrize(
    ("far", "wild"),
    [
        ([1e6], [0]),
        ([-9999] * 8, range(8)),
        ([1e30, 0, -1e4, 1e3], [0, 2, 3]),
        (3.0 ** np.arange(15), []),
        ([500, 501, 503, 502], []),
        ([500, 501, 503, 502, 0, 1e6], [5]),
        ([500] * 30, []),
        ([20], []),
    ],
)
def test_far_readings_are_wild_only_if_few_sudden_and_leading_nowhere(far, wild):
    obs = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    obs[700 : 700 + len(far), 1] = far
    assert np.argwhere(wild_readings(obs)).tolist() == [[700 + row, 1] for row in wild]


def test_a_sensor_that_mostly_rests_may_show_touches_of_any_strength():
    obs = np.zeros((1000, 1))
    obs[[100, 300, 500], 0] = 0.01, 1, 9999
    assert not wild_readings(obs[:400]).any() and np.flatnonzero(wild_readings(obs)).tolist() == [500]


def test_a_glitch_before_a_switch_first_moves_is_found_out_then():
    obs = np.column_stack([np.random.default_rng(0).normal(size=301), np.zeros(301)])
    obs[40, 1], obs[250, 1] = 1e6, 1
    scales, replay, mask = Scales(PAIR), ReplayBuffer(PAIR), np.ones(1, bool)
    for step in range(300):
        now, then = Percept(obs[step], mask), Percept(obs[step + 1], mask)
        replay.add(step, Transition(now, np.zeros(1), 0.0, then, False, False))
        if step % 100 == 99:
            scales.update(Sampler(replay.transitions, np.random.default_rng(0)), 100)
    assert scales.switch.tolist() == [False, True] and scales.readings(obs[[0, 250]])[:, 1].tolist() == [0, 2]
    assert scales.range[:, 0].tolist() == [obs[:-1, 0].min(), obs[:-1, 0].max()]


@pytest.mark.parametrize(("at", "code"), [([13], -9999), ([84], 1e6), ([13, 14, 15], 1e30)])
def test_wild_readings_spoil_neither_the_scale_nor_the_policy(at, code):
    """The three are too many to count as wild at first."""
    pupil = dreaming()
    pupil.train(world("GlitchingPuck-v0", at=at, code=code), 300, "puck")
    context = pupil.contexts[1]
    assert code in context.replay.transitions.obs and context.world_model.scales.spread[0] < 5
    assert pupil.score(puck(), 20, "puck") > STILL / 5
