"""Worlds with continuous actions, and a graph agent whose concepts for them are made by hand."""

import signal

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lifelong.agents.protocol import Settings
from lifelong.graph import Concept, Condition, Context, Event, Explanation, Forecast, Graph, Share
from lifelong.percepts import random_continuous
from lifelong.snapshot import Snapshot


class Raft(gym.Env):
    """Each of `size` thrusts, from -`reach` to `reach`, adds to one position. Distance from 0 costs. Lasts 10 steps."""

    reach = 1.0
    interrupt_at = None

    def __init__(self, size=2, named=True):
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = spaces.Box(-self.reach, self.reach, (size,))
        if named:
            self.sensor_names, self.action_names = ("x", "y")[:size], ("east", "north")[:size]
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.training, self.time = seed >= 2**30, 0
        self.place = self.np_random.uniform(-4, 4, self.observation_space.shape)
        return self.place, {}

    def step(self, action):
        assert action in self.action_space
        self.place, self.time, self.steps = self.place + action, self.time + 1, self.steps + 1
        if self.training and self.steps == self.interrupt_at:
            signal.raise_signal(signal.SIGINT)
        return self.place, -np.abs(self.place).sum(), False, self.time == 10, {}


class Steering:
    """Answers as smooth concepts do. Its forecasts are those of the raft."""

    def __init__(self, concepts, signature):
        self.concepts, self.signature = concepts, signature
        self.sensors = [sensor.name for sensor in signature.sensors]
        self.centres = np.array([[test.value for test in each.conditions] for each in concepts])
        self.widths = np.array([[test.width for test in each.conditions] for each in concepts])
        self.actions = np.array([list(each.action.values()) for each in concepts])
        self.slopes = np.array([list(each.detail["slopes"].values()) for each in concepts])
        self.low, self.high = np.array(signature.bounds).T

    def parts(self, obs):
        away = obs - self.centres
        distances = ((away / self.widths) ** 2).sum(1)
        weights = np.exp((distances.min() - distances) / 2)
        weights /= weights.sum()
        return weights, weights[:, None] * (self.actions + np.einsum("kj,kja->ka", away, self.slopes))

    def act(self, percept):
        return self.parts(percept.obs)[1].sum(0).clip(self.low, self.high) if self.concepts else self.low

    def observe(self, transition):
        pass

    def explain(self, percept):
        names, action, (weights, parts) = self.signature.actions, self.act(percept), self.parts(percept.obs)
        focus = [
            Share(each.id, weight, dict(zip(names, part, strict=True)))
            for each, weight, part in zip(self.concepts, weights.tolist(), parts.tolist(), strict=True)
        ]
        choices = {"chosen": action}
        for k, name in enumerate(names):
            choices |= {
                f"{name}={end:g}": np.where(np.arange(len(names)) == k, end, action) for end in self.signature.bounds[k]
            }
        forecasts = []
        for choice, numbers in choices.items():
            place = percept.obs + np.resize(numbers, len(self.sensors))
            readings, cost = dict(zip(self.sensors, place.tolist(), strict=True)), np.abs(place).sum()
            forecasts.append(Forecast(choice, readings, dict.fromkeys(self.sensors, 0.1), -cost, 0.0, -2 * cost))
        value = float(weights @ [each.value for each in self.concepts])
        return Explanation(action, {}, tuple(focus), None, value, tuple(forecasts))


class Helmsman:
    """Each task gets `count` concepts, in a row along its first sensor, which all steer by action = -gain × sensor.

    It trains at random, and keeps the actions that it is told of.
    """

    continuous_actions = True

    class Settings(Settings):
        count: int = 2
        gain: float = 0.5

    def __init__(self, settings, seed):
        self.rng, self.concepts, self.labels, self.events, self.taken = np.random.default_rng(seed), [], [], [], []

    def begin_episode(self, signature, label, settings):
        self.signature = signature
        if label not in self.labels:
            self.labels.append(label)
        context, names = self.labels.index(label), [sensor.name for sensor in signature.sensors]
        old = {each.id: each for each in self.concepts}
        slopes = 0 - settings.gain * np.eye(len(names), len(signature.actions))
        for k, position in enumerate(np.linspace(-1, 1, settings.count).tolist()):
            key, centre = 100 * context + k + 1, np.eye(len(names))[0] * position + 0.0
            tests = tuple(Condition(name, "near", x, 1.0) for name, x in zip(names, centre.tolist(), strict=True))
            action = dict(zip(signature.actions, (centre @ slopes).tolist(), strict=True))
            detail = {"slopes": dict(zip(names, slopes.tolist(), strict=True))}
            concept = Concept(key, "smooth", (context,), tests, {}, 1 / (k + 1), (), detail, action, position - 5)
            if old.get(key) != concept:
                self.events.append(Event(key, "changed" if key in old else "born", len(self.taken)))
            old[key] = concept
        self.concepts = sorted(old.values())

    resume_episode = begin_episode

    def act(self, percept):
        return random_continuous(self.signature, self.rng)

    def learn(self, transition):
        self.taken.append(transition.action.tolist())

    def policy(self, signature, label, seed):
        return Steering([each for each in self.concepts if self.labels[each.contexts[0]] == label], signature)

    def size(self):
        return {"concepts": len(self.concepts)}

    def take_events(self):
        events, self.events = self.events, []
        return events

    def forget(self, steps, born):
        self.events += [Event(key, "removed", len(self.taken)) for key in sorted(born)]
        self.concepts = [each for each in self.concepts if each.id not in born]

    def snapshot(self):
        graph = Graph(tuple(self.concepts), tuple(Context(*each) for each in enumerate(self.labels)))
        return Snapshot(1, {"rng": self.rng.bit_generator.state, "taken": list(self.taken)}, graph=graph)

    def restore(self, snapshot):
        self.rng.bit_generator.state, self.taken = snapshot.values["rng"], list(snapshot.values["taken"])
        self.concepts, self.labels = list(snapshot.graph.concepts), [each.label for each in snapshot.graph.contexts]
