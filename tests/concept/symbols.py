"""Small worlds of images, of symbols, and of things that must be remembered."""

import gymnasium as gym
import numpy as np
from dreams import Puck


class Rain(gym.Env):
    """A bucket moves along the bottom row, and earns 1 for each drop that it catches. `specks` are noise.

    `form` turns the (rows, columns, channels) picture into the observation, within `space`.
    """

    channel_names, action_names = ("bucket", "drop", "speck"), ("left", "stay", "right")
    action_space = gym.spaces.Discrete(3)

    def __init__(self, side=7, specks=2, form="last", mirrored=False):
        self.side, self.specks, self.form, self.way = side, specks, FORMS[form], -1 if mirrored else 1
        sample = self.form(np.zeros((side, side, 3), bool))
        self.observation_space = gym.spaces.Box(0, 9 if form == "grid" else 1, sample.shape, sample.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bucket, self.time = self.side // 2, 0
        self.drop = self.np_random.integers(self.side)
        return self._seen(), {}

    def step(self, action):
        self.bucket, self.time = np.clip(self.bucket + self.way * (action - 1), 0, self.side - 1), self.time + 1
        over = self.time == self.side - 1
        return self._seen(), float(over and self.bucket == self.drop), over, False, {}

    def _seen(self):
        picture = np.zeros((self.side, self.side, 3), bool)
        picture[(*self.np_random.integers(self.side - 1, size=(2, self.specks)), 2)] = True
        picture[-1, self.bucket, 0] = picture[self.time, self.drop, 1] = True
        return self.form(picture)


FORMS = {
    "last": lambda picture: picture,
    "first": lambda picture: picture.transpose(2, 0, 1).astype(np.float32),
    "grid": lambda picture: np.where(picture.any(2), 4 + picture.argmax(2), 9),
    "halves": lambda picture: picture * np.float32(0.5),
}


class Perch(gym.Env):
    """Now and then a bird crosses. The net catches one within two cells along the row, and earns 1.

    The top row ends the episode, as a bird's touch does. Mostly there is nothing to do but wait.
    """

    channel_names, action_names = ("hunter", "bird"), ("wait", "left", "right", "up", "down", "net")
    observation_space, action_space = gym.spaces.MultiBinary((9, 10, 2)), gym.spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.birds, self.time = np.array([2, 4]), [], 0
        return self._seen(), {}

    def step(self, action):
        self.place = np.clip(self.place + [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0), (0, 0)][action], 0, [8, 9])
        (row, column), rng, self.time = self.place, self.np_random, self.time + 1
        caught = [bird for bird in self.birds if action == 5 and bird[0] == row and abs(bird[1] - column) <= 2]
        moved = [(y, x + way * (self.time % 4 == 0), way) for y, x, way in self.birds if (y, x, way) not in caught]
        self.birds = [bird for bird in moved if 0 <= bird[1] < 10]
        if rng.random() < 0.02:
            self.birds.append((rng.integers(1, 9), *[(0, 1), (9, -1)][rng.integers(2)]))
        over = row == 0 or any(bird[:2] == (row, column) for bird in self.birds)
        return self._seen(), float(len(caught)), bool(over), self.time == 200, {}

    def _seen(self):
        picture = np.zeros((9, 10, 2), bool)
        picture[*self.place, 0] = True
        for row, column, _ in self.birds:
            picture[row, column, 1] = True
        return picture


class Bits(gym.Env):
    """Episodes of one step among 24 coins, which pay for saying whether the first two differ."""

    observation_space, action_space = gym.spaces.MultiBinary(24), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins = self.np_random.integers(2, size=24, dtype=np.int8)
        return self.coins, {}

    def step(self, action):
        return self.coins, float(action == self.coins[0] ^ self.coins[1]), True, False, {}


class DelayedCue(gym.Env):
    """Shows one of two cues and then a corridor, at whose end the action must name the cue."""

    observation_space, action_space = gym.spaces.MultiDiscrete([3, 16]), gym.spaces.Discrete(2)
    sensor_names = "cue", "place"

    def __init__(self, length=4):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.place = int(self.np_random.integers(2)), 0
        return np.array([self.cue, 0]), {}

    def step(self, action):
        self.place += 1
        over = self.place > self.length
        return np.array([2, self.place]), float(over and action == self.cue), over, False, {}


class Echo(gym.Env):
    """Each of 40 steps pays for naming the symbol that came `lag` steps before."""

    observation_space = action_space = gym.spaces.Discrete(3)
    sensor_names = ("symbol",)

    def __init__(self, lag=2):
        self.lag = lag

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.symbols, self.time = self.np_random.integers(3, size=41), 0
        return self.symbols[0], {}

    def step(self, action):
        right, self.time = action == self.symbols[max(self.time - self.lag, 0)], self.time + 1
        return self.symbols[self.time], right / 40, self.time == 40, False, {}


class Trench(gym.Env):
    """Only `depth` right choices in a row pay, and each costs a little. Which is right differs from place to place."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, depth=12):
        self.depth, self.observation_space = depth, gym.spaces.MultiDiscrete([depth + 1] * 2)
        self.right = np.random.default_rng(0).integers(2, size=(depth, depth))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2, int)
        return self.place, {}

    def step(self, action):
        right = action == self.right[tuple(self.place)]
        self.place = np.maximum(self.place + (1, 1 if right else -1), 0)
        return self.place, (self.place[1] == self.depth) - 0.001 * right, self.place[0] == self.depth, False, {}


class Lamps(gym.Env):
    """One of 80 lamps is lit, always among the first four. It pays to say whether its number is odd."""

    observation_space, action_space = gym.spaces.Box(0, 1, (80,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = np.eye(80, dtype=np.float32)[self.np_random.integers(4)]
        return self.lit, {}

    def step(self, action):
        return self.lit, float(action == self.lit.argmax() % 2), True, False, {}


class Patience(gym.Env):
    """The first action earns 1 at once, or 1.1 after 60 steps. The time is read as a fraction."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.choice, self.time = -1, 0
        return np.float32([-1, 0]), {}

    def step(self, action):
        self.choice, self.time = self.choice if self.time else action, self.time + 1
        reward = {(0, 1): 1.0, (1, 60): 1.1}.get((self.choice, self.time), 0.0)
        return np.float32([self.choice, self.time / 60]), reward, self.time == 60, False, {}


class Sled(Puck):
    """A thrust changes the speed, which no sensor reads."""

    def reset(self, *, seed=None, options=None):
        self.speed = np.zeros(2)
        return super().reset(seed=seed)

    def step(self, action):
        self.speed = self.speed + 0.3 * action
        self.place = self.place + self.speed - self.gain * action
        return super().step(action)


def blind_pole():
    box = gym.spaces.Box(-np.inf, np.inf, (2,))
    return gym.wrappers.TransformObservation(gym.make("CartPole-v1").unwrapped, lambda obs: obs[::2], box)


for kind in (Rain, Perch, Bits, DelayedCue, Echo, Trench, Lamps, Patience, Sled):
    gym.register(f"{kind.__name__}-v0", kind)
gym.register("BlindPole-v0", blind_pole, max_episode_steps=200)
