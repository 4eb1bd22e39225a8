"""MinAtar (Young and Tian, 2019) and bsuite (Osband et al., 2020) as `benchmarks.games:MinAtar-v0` and `:Bsuite-v0`."""

from importlib import import_module

import gymnasium as gym
import numpy as np


class MinAtar(gym.Env):
    """A game with its minimal actions, and its authors' sticky actions and rising difficulty."""

    def __init__(self, game):
        from minatar import Environment

        self.game = Environment(game)
        self.moves = self.game.minimal_action_set()
        self.channel_names = sorted(self.game.env.channels, key=self.game.env.channels.get)
        self.action_names = [("wait", "left", "up", "right", "down", "fire")[move] for move in self.moves]
        self.observation_space = gym.spaces.MultiBinary(self.game.state_shape())
        self.action_space = gym.spaces.Discrete(len(self.moves))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.game.seed(int(self.np_random.integers(2**31)))
        self.game.last_action = 0  # Its reset leaves the action that may stick.
        self.game.reset()
        return self.game.state(), {}

    def step(self, action):
        reward, terminated = self.game.act(self.moves[action])
        return self.game.state(), float(reward), bool(terminated), False, {}


class Bsuite(gym.Env):
    """`kind` is a class such as "environments.deep_sea.DeepSea", which takes a seed if it is `seeded`."""

    def __init__(self, kind, seeded=True, **settings):
        module, name = kind.rsplit(".", 1)
        make = getattr(import_module(f"bsuite.{module}"), name)
        self.make = lambda seed: make(**settings, **{"seed": seed} if seeded else {})
        world = self.make(0)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (np.prod(world.observation_spec().shape),))
        self.action_space = gym.spaces.Discrete(world.action_spec().num_values)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.world = self.make(int(self.np_random.integers(2**31)))
        return self.world.reset().observation.ravel(), {}

    def step(self, action):
        outcome = self.world.step(int(action))
        return outcome.observation.ravel(), float(outcome.reward), outcome.last(), False, {}


gym.register("MinAtar-v0", MinAtar, max_episode_steps=2_600)
gym.register("Bsuite-v0", Bsuite, max_episode_steps=2_000)
