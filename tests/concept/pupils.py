"""Small worlds, and an agent that is led through them step by step."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np

from lifelong.agents.concept import ConceptAgent
from lifelong.store import LifeRecord, Store, Writer
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment

POLE, BERRY, CATCH = "lifelong/CartPole-v0", "lifelong/Berry-v0", "lifelong/DiscreteCatch-v0"
LAKE = {"is_slippery": False}
OTHER_LAKE = LAKE | {"desc": ["SFFF", "HHFF", "FFHF", "HFFG"]}


class Room(gym.Env):
    """Walks in a walled square of `unit` metres, and pays minus the distance to `goal`. `idle` sensors read noise."""

    action_space = gym.spaces.Discrete(4)
    moves = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])

    def __init__(self, goal=(0.5, 0.5), stride=0.1, unit=1.0, start=(-1, 1), idle=0):
        self.goal, self.stride, self.unit, self.start = np.array(goal), stride, unit, start
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2 + idle,), np.float64)
        self.idle = idle

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(*self.start, 2)
        return self._seen(), {}

    def step(self, action):
        self.place = (self.place + self.stride * self.moves[action] + self.np_random.normal(0, 0.01, 2)).clip(-1, 1)
        return self._seen(), -float(np.linalg.norm(self.place - self.goal)) * self.unit, False, False, {}

    def _seen(self):
        return np.append(self.place * self.unit, self.np_random.normal(size=self.idle))


class Levers(gym.Env):
    """The `best` of three levers pays four times in five, and the others once."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

    def __init__(self, best=0):
        self.best = best

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.random() < (0.8 if action == self.best else 0.2)), True, False, {}


class Cells(gym.Env):
    """Episodes of one step in a cell from `low` to `high - 1`, where one of four actions pays."""

    observation_space, action_space = gym.spaces.Discrete(100), gym.spaces.Discrete(4)

    def __init__(self, low=0, high=10, key=0):
        self.cells, self.key = (low, high), key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(*self.cells))
        return self.cell, {}

    def step(self, action):
        return self.cell, float(action == (self.cell**2 + self.cell // 3 + self.key) % 4), True, False, {}


class Sign(gym.Env):
    """Episodes of one step, which pay for telling whether the first sensor is above `centre`. The others are noise."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, sensors=2, centre=0.0, flipped=False):
        self.centre, self.flipped = centre, flipped
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (sensors,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw(), {}

    def step(self, action):
        right = action == ((self.reading[0] > self.centre) != self.flipped)
        return self._draw(), float(right), True, False, {}

    def _draw(self):
        self.reading = self.centre + self.np_random.uniform(-1, 1, self.observation_space.shape)
        return self.reading


gym.register("Cells-v0", Cells)
gym.register("Sign-v0", Sign)
gym.register("Room-v0", Room, max_episode_steps=40)
gym.register("Levers-v0", Levers)


def world(env, **kwargs):
    (task,) = single_task(env, 1, kwargs=kwargs).tasks.values()
    return Environment(replace(task, bins=5) if env == "Pendulum-v1" else task)


def mostly(check, seeds=3):
    """Whether it holds on more than half of the seeds. Those that cannot change the verdict are not run."""
    verdicts = []
    while 2 * max(verdicts.count(True), verdicts.count(False)) <= seeds:
        verdicts.append(bool(check(len(verdicts))))
    return verdicts[-1]


def through_a_store(snapshot):
    with TemporaryDirectory() as folder:
        path = Path(folder, "life.db")
        with Writer.create(path, LifeRecord("concept", {}, 0, True, {}), snapshot, {}):
            pass
        with Store(path) as store:
            return store.load()


def mean_return(policy, env, episodes, observing=True):
    total = 0
    for seed in range(episodes):
        percept, over = env.reset(seed), False
        while not over:
            transition = env.step(percept, policy.act(percept))
            percept, over = transition.after, transition.terminated or transition.truncated
            total += transition.reward
            if observing:
                policy.observe(transition)
    return total / episodes


class Pupil:
    """An agent that goes through stages, without a store."""

    def __init__(self, seed=0, kind=ConceptAgent, **settings):
        self.agent, self.seed = kind(kind.Settings(**settings), seed), seed
        self.step, self.episodes, self.events = 0, 0, []
        self.steps = {}
        """The life steps of each world."""

    @property
    def contexts(self):
        return self.agent.repertoire.contexts

    def transitions(self, env, steps, label=None, ending=True):
        """Gives each once it is learned. Without an `ending`, the stage's last episode is left as it stands."""
        self.task, percept = (env.signature, label, self.agent.settings), None
        self.steps.setdefault(env, []).append(range(self.step, self.step + steps))
        for left in reversed(range(steps)):
            if percept is None:
                self.agent.begin_episode(*self.task)
                self.episodes += 1
                percept = env.reset(10**6 * (1 + self.seed) + self.episodes)
            transition = env.step(percept, self.agent.act(percept), ending and not left)
            self.agent.learn(transition)
            self.step += 1
            percept = None if transition.terminated or transition.truncated else transition.after
            yield transition

    def train(self, env, steps, label=None, ending=True):
        """Gives the id of the context that the stage ends in."""
        for _ in self.transitions(env, steps, label, ending):
            pass
        return self.agent.tracker.current and self.agent.tracker.current.id

    def restart(self, carry=lambda snapshot: snapshot):
        self.events += self.agent.take_events()
        snapshot, self.agent = carry(self.agent.snapshot()), type(self.agent)(self.agent.settings, 99)
        self.agent.restore(snapshot)

    def forget(self, env):
        self.events += self.agent.take_events()
        births = {}
        for event in self.events:
            births.setdefault(event.concept, event.step)
        born = {concept for concept, step in births.items() if any(step in span for span in self.steps[env])}
        self.agent.forget(self.steps[env], born, [steps for other, steps in self.steps.items() if other is not env])

    def score(self, env, episodes, label=None):
        return mean_return(self.agent.policy(env.signature, label, 0), env, episodes)

    def named(self, env):
        return self.agent.policy_learned_in(env.signature, self.steps[env], 0)

    def concepts(self, context):
        return [c._replace(contexts=()) for c in self.agent.snapshot().graph.concepts if context in c.contexts]


def task(name, env, steps, **kwargs):
    return {"name": name, "env": env, "steps": steps, "kwargs": kwargs, "score_range": [0, 1], "eval_episodes": 50}


def course(*tasks):
    return {"name": "contexts", "eval_every_steps": 10_000, "task": list(tasks)}
