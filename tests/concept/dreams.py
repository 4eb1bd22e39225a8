"""A small plant with continuous actions, and an agent whose dreamer is small enough for quick tests."""

import gymnasium as gym
import numpy as np
from pupils import Pupil, world

from lifelong.agents.concept import ConceptAgent, changed

SMALL = {
    "random_steps": 50,
    "youth": 300,
    "search.survey": 0,
    "trials.first": 0,
    "world.prior": 30,
    "world.dynamics.width": 16,
    "world.dynamics.depth": 2,
    "world.dynamics.members": 2,
    "world.reward.width": 16,
    "world.batch": 64,
    "world.outcome_batch": 64,
    "values.network.width": 16,
    "values.batch": 64,
    "actor.places": 8,
    "population.first": 4,
    "population.sample": 64,
    "horizons.lengths": (6,),
    "rollouts": 0.67,
    "values.steps": 0.67,
    "rollout.trajectories": 32,
}


class Brief(ConceptAgent):
    config = changed(ConceptAgent.config, {f"learner.dreamer.{path}": value for path, value in SMALL.items()})


class Puck(gym.Env):
    """Each thrust, from -`reach` to `reach`, adds `gain` times itself to a position, whose square costs. 10 steps.

    The first two sensors read it in `unit`s from `zero`. The third reads 5, and noise from step `wakes` on.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    sensor_names, action_names = ("x", "y", "idle"), ("east", "north")

    def __init__(self, gain=1.0, reach=(1, 1), unit=1.0, zero=0.0, pay=1.0, wakes=10**9, length=10):
        self.gain, self.unit, self.zero, self.pay, self.wakes, self.length = gain, unit, zero, pay, wakes, length
        self.action_space, self.steps = gym.spaces.Box(-np.array(reach), np.array(reach), dtype=np.float64), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.uniform(-3, 3, 2), 0
        return self._seen(), {}

    def step(self, action):
        assert action in self.action_space
        self.place, self.time, self.steps = self.place + self.gain * action, self.time + 1, self.steps + 1
        over = self.time == self.length
        return self._seen(), -self.pay * self.place @ self.place, over and self.length == 1, over, {}

    def _seen(self):
        return np.append(self.zero + self.unit * self.place, 5 + (self.steps > self.wakes) * self.np_random.normal())


class Dial(gym.Env):
    """Episodes of one step, which pay for turning a dial to half the number that a categorical sensor reads."""

    observation_space, action_space = gym.spaces.Discrete(3, start=-1), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(-1, 2))
        return self.cue, {}

    def step(self, action):
        return self.cue, -(float(action[0] - self.cue / 2) ** 2), True, False, {}


gym.register("Puck-v0", Puck)
gym.register("Dial-v0", Dial)
STILL = -60
"""The mean return of the puck without thrust, which no other constant action beats. The best policy gets about -3."""


def puck(**kwargs):
    return world("Puck-v0", **kwargs)


def dreaming(seed=0, **settings):
    return Pupil(seed, Brief, **settings)
