"""Eight small tasks of four kinds that Gymnasium's classics lack, each with a planned policy to be measured against.

One task of each kind was used to choose the `concept` agent's constants. The other was held out.
"""

import itertools
import math

import gymnasium as gym
import numpy as np
from scipy.ndimage import map_coordinates


class Planned(gym.Env):
    """A task whose mean dynamics `move(state, action) -> (state, reward, over)` are known to the planner alone."""

    numeric: dict[str, tuple[float, float]]
    categorical: dict[str, int] = {}
    action_names: tuple[str, ...]
    limit: int

    def __init__(self):
        spaces = {name: gym.spaces.Box(*bounds, (), np.float64) for name, bounds in self.numeric.items()}
        spaces |= {name: gym.spaces.Discrete(count) for name, count in self.categorical.items()}
        self.observation_space = gym.spaces.Dict(spaces, sort_keys=False)
        self.action_space = gym.spaces.Discrete(len(self.action_names))
        self.bounds = [*self.numeric.values(), *((0, count - 1) for count in self.categorical.values())]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start(self.np_random)
        return self.observation(), {}

    def step(self, action):
        self.state, reward, over = self.bounded_move(self.state, int(action))
        return self.observation(), self.paid(reward), bool(over), False, {}

    def paid(self, reward):
        return reward

    def bounded_move(self, state, action):
        state, reward, over = self.move(*state, action)
        return [min(max(x, low), high) for x, (low, high) in zip(state, self.bounds, strict=True)], reward, over

    def observation(self):
        names = self.observation_space.keys()
        return {n: np.array(float(x)) if n in self.numeric else int(x) for n, x in zip(names, self.state, strict=True)}

    def planner(self):
        """A policy, from a state to an action, by value iteration on a fine grid."""
        sizes = [161] * len(self.numeric) + list(self.categorical.values())
        low, high = np.array(self.bounds, float).T
        axes = [np.linspace(*bounds, size).tolist() for bounds, size in zip(self.bounds, sizes, strict=True)]

        def outcomes(states):
            moves = [self.bounded_move(state, action) for state in states for action in range(self.action_space.n)]
            after, rewards, over = map(np.array, zip(*moves, strict=True))
            return ((after - low) / (high - low) * (np.array(sizes) - 1)).T, rewards, 0.999 * ~over

        def q(where, rewards, carry):
            return (rewards + carry * map_coordinates(values, where, order=1, mode="nearest")).reshape(
                -1, self.action_space.n
            )

        values, everywhere = np.zeros(sizes), outcomes(itertools.product(*axes))
        for _ in range(self.limit):
            values = q(*everywhere).max(1).reshape(sizes)
        return lambda state: int(q(*outcomes([state])).argmax())


def _walk(x, y, action, stride):
    dx, dy = ((1, 0), (-1, 0), (0, 1), (0, -1), (0, 0))[action]
    return x + stride * dx, y + stride * dy


class Marsh(Planned):
    """Far goal: cross a marsh to the opposite corner. Steps cost least near the start."""

    numeric = {"east": (0, 100), "north": (0, 100)}
    action_names = ("east", "west", "north", "south")
    limit = 300

    def start(self, rng):
        return rng.uniform(5, 15, 2).tolist()

    def move(self, x, y, action):
        x, y = _walk(x, y, action, 2.5)
        cost = 0.3 + 0.7 * min(math.hypot(x - 10, y - 10) / 50, 1) + 0.25 * math.sin(x / 9) * math.cos(y / 7)
        arrived = x > 88 and y > 88
        return (x, y), 100 * arrived - cost, arrived


class Convoy(Planned):
    """Far goal: drive 600 m over hills to a depot. Fuel and rough road cost; standing still costs least."""

    numeric = {"metres": (0, 620), "speed": (-8, 12)}
    action_names = ("reverse", "coast", "throttle")
    limit = 300

    def start(self, rng):
        return [rng.uniform(10, 40), 0.0]

    def move(self, x, speed, action):
        speed += 0.9 * (action - 1) - 0.1 * speed - 0.4 * math.sin(x / 25)
        x += speed
        cost = 0.2 + 0.3 * (action != 1) + 0.3 * math.sin(x / 60) ** 2
        return (x, speed if x > 0 else 0.0), 150 * (x >= 600) - cost, x >= 600


class Oven(Planned):
    """Set point: hold 453 K with an element that heats the chamber only slowly."""

    numeric = {"element_kelvin": (290, 900), "chamber_kelvin": (290, 620)}
    action_names = ("off", "1 kW", "2 kW")
    limit = 200

    def start(self, rng):
        return [rng.uniform(380, 500)] * 2

    def move(self, element, chamber, action):
        flow = element - chamber
        element, chamber = element + 9 * action - 0.08 * flow, chamber + 0.02 * flow - 0.015 * (chamber - 293)
        return (element, chamber), -abs(chamber - 453), False


class Boiler(Planned):
    """Set point: hold 310 kPa with a valve that turns a little at a time."""

    numeric = {"valve": (0, 1), "pascal": (100_000, 600_000)}
    action_names = ("close", "hold", "open")
    limit = 150

    def start(self, rng):
        return [rng.uniform(0.2, 0.8), rng.uniform(200_000, 450_000)]

    def move(self, valve, pascal, action):
        pascal += 30_000 * valve - 30 * math.sqrt(pascal - 100_000)
        return (valve + 0.04 * (action - 1), pascal), -(((pascal - 310_000) / 1_000) ** 2), False


class Docking(Planned):
    """Noisy rewards: bring a puck to rest at 0. The noise is as large as the whole range of the mean reward."""

    numeric = {"position": (-2, 2), "velocity": (-0.5, 0.5)}
    action_names = ("left", "none", "right")
    limit = 60

    def start(self, rng):
        return [rng.uniform(-1.5, 1.5), rng.uniform(-0.1, 0.1)]

    def move(self, x, velocity, action):
        velocity = 0.97 * velocity + 0.03 * (action - 1)
        return (x + velocity, velocity), -abs(x) / 2, False

    def paid(self, reward):
        return reward + self.np_random.normal()


class Fishing(Planned):
    """Noisy rewards: each step catches a fish or none, most likely over a shoal."""

    numeric = {"x": (0, 10), "y": (0, 10)}
    action_names = ("east", "west", "north", "south", "stay")
    limit = 60

    def start(self, rng):
        return rng.uniform(0, 10, 2).tolist()

    def move(self, x, y, action):
        x, y = _walk(x, y, action, 0.5)
        return (x, y), 0.05 + 0.7 * math.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 8), False

    def paid(self, reward):
        return float(self.np_random.random() < reward)


class Courier(Planned):
    """Mixed sensors: carry a parcel to the one of three houses that it is addressed to."""

    numeric = {"x": (0, 1), "y": (0, 1)}
    categorical = {"address": 3}
    action_names = ("east", "west", "north", "south")
    limit = 100

    def start(self, rng):
        return [*rng.uniform(0, 1, 2).tolist(), int(rng.integers(3))]

    def move(self, x, y, address, action):
        x, y = _walk(x, y, action, 0.06)
        there = math.dist((x, y), ((0.2, 0.8), (0.8, 0.7), (0.5, 0.15))[int(address)]) < 0.12
        return (x, y, address), 10 * there - 0.2, there


class Gearbox(Planned):
    """Mixed sensors: keep to the road's speed limit, in a gear that can pull at that speed."""

    numeric = {"speed": (0, 130)}
    categorical = {"gear": 3, "road": 3}
    action_names = ("throttle", "brake", "up", "down")
    limit = 80

    def start(self, rng):
        return [rng.uniform(0, 100), int(rng.integers(3)), int(rng.integers(3))]

    def move(self, speed, gear, road, action):
        pull = 7 * math.exp(-(((speed - (15, 55, 95)[int(gear)]) / 30) ** 2))
        speed += (pull, -5, 0, 0)[action] - 0.02 * speed
        return (speed, gear + (0, 0, 1, -1)[action], road), -abs(speed - (30, 60, 100)[int(road)]) / 10, False


class NoiseSensors(gym.ObservationWrapper):
    """Appends 32 sensors of standard normal noise."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (env.observation_space.shape[0] + 32,), np.float64)

    def observation(self, observation):
        return np.append(observation, self.np_random.standard_normal(32))


TUNED_ON = (Marsh, Oven, Docking, Courier)
HELD_OUT = (Convoy, Boiler, Fishing, Gearbox)
for _task in TUNED_ON + HELD_OUT:
    gym.register(f"{_task.__name__}-v0", _task, max_episode_steps=_task.limit)
