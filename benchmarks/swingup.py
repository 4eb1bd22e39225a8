"""bsuite's cartpole swing-up (Osband et al. 2020) as `benchmarks.swingup:CartpoleSwingup-v0`."""

import gymnasium as gym
import numpy as np
from bsuite.experiments.cartpole_swingup.cartpole_swingup import CartpoleSwingup


class Swingup(gym.Env):
    """The pole hangs down at first. A push left or right costs 0.1, and a step upright, slow and central pays 1.

    An episode terminates off the track, or after 10 s: the time is among the eight sensors.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (8,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.world = CartpoleSwingup(seed=int(self.np_random.integers(2**31)))
        return self.world.reset().observation[0], {}

    def step(self, action):
        outcome = self.world.step(int(action))
        return outcome.observation[0], float(outcome.reward), outcome.last(), False, {}


gym.register("CartpoleSwingup-v0", Swingup, max_episode_steps=2000)
