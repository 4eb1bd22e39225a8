"""Tiny environments with known answers, and the faults that real ones have. Their ids are `toy_envs:NAME-v0`."""

import signal

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SPACES = {
    "box": lambda: spaces.Box(0, 1, (1,)),
    "two": lambda: spaces.Discrete(2),
    "from 2": lambda: spaces.Discrete(19, start=2),
    "from -1": lambda: spaces.Discrete(3, start=-1),
    "multi": lambda: spaces.MultiDiscrete([2, 3], start=[1, -1]),
    "binary": lambda: spaces.MultiBinary(2),
    "unbounded": lambda: spaces.Box(-np.inf, np.inf, (2, 2)),
    "huge": lambda: spaces.Box(-1e38, 1e38, (2,)),
    "nested": lambda: spaces.Dict(
        arm=spaces.Dict(angle=spaces.Box(-1, 1, (2,)), grip=spaces.Discrete(2)),
        cards=spaces.Tuple([spaces.Discrete(4, start=1), spaces.MultiBinary(2)]),
    ),
    "atari": lambda: spaces.Box(0, 255, (210, 160, 3), np.uint8),
    "million": lambda: spaces.Discrete(10**6),
    "switches": lambda: spaces.MultiBinary(100),
    "text": lambda: spaces.Text(5),
}


class Cue(gym.Env):
    """Shows 0 or 1 for `length` steps; the action with that number (the other, if `swapped`) earns 1.

    It hands out the same array every time, as some environments do.
    """

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)
    sensor_names = ("cue",)
    action_names = ("zero", "one")

    def __init__(self, length=1, swapped=False):
        self.length, self.swapped, self.obs = length, swapped, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def show(self):
        self.obs[0] = self.np_random.integers(2)
        return self.obs

    def step(self, action):
        reward = float((action == self.obs[0]) != self.swapped)
        self.time += 1
        return self.show(), reward, self.time == self.length, False, {}


class Faulty(Cue):
    """Goes wrong at its 50th step in the way that `Faulty.fault` says, in any instance that is not told to `spare`."""

    fault = None
    only_training = False

    def __init__(self):
        super().__init__(length=4)
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        self.spare = self.only_training and seed < 2**30
        return super().reset(seed=seed)

    def step(self, action):
        obs, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps == 50 and not self.spare:
            if self.fault == "exception":
                raise RuntimeError("the motor burnt out")
            if self.fault == "ctrl-c":
                signal.raise_signal(signal.SIGINT)
            obs = {"nan": [np.nan], "shape": [0, 0], "none": None}.get(self.fault, obs)
            reward = np.inf if self.fault == "reward" else reward
        return obs, reward, *rest


class Constant(gym.Env):
    """One state, one action, and always a reward of 1."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(1)

    def __init__(self, terminates=False):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), 1.0, self.terminates, False, {}


class Spaces(gym.Env):
    """Random observations from one of `SPACES`. It raises on an action outside its space, and pays for the last."""

    def __init__(self, observations="box", actions="two"):
        self.observation_space, self.action_space = SPACES[observations](), SPACES[actions]()

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space, action
        return self.observation_space.sample(), float(np.sum(action)), False, False, {}


class Masked(gym.Env):
    """Allows a random two of four actions, and raises on the others. At the end it allows none."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(4)

    def __init__(self, by_method=False):
        self.mask = np.zeros(4, np.int8)
        self.info = {} if by_method else {"action_mask": self.mask}
        if by_method:
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.mask[:] = self.np_random.permutation([1, 1, 0, 0])
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        assert self.mask[action], "a masked action"
        self.time += 1
        self.mask[:] = 0 if self.time == 3 else self.np_random.permutation(self.mask)
        return np.float32([self.time / 3]), float(action), self.time == 3, False, self.info


for kind in (Cue, Faulty, Constant, Spaces, Masked):
    gym.register(f"{kind.__name__}-v0", kind, max_episode_steps=5)


def toy(kind, name=None, steps=100, **keys):
    """A `[[task]]` entry."""
    return {"name": name or kind.lower(), "env": f"toy_envs:{kind}-v0", "steps": steps, "eval_episodes": 20, **keys}


def course(*entries, **keys):
    return {"task": list(entries), **keys}
