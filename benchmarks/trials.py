"""Times `concept` and its peers on their way to a return. All are tested on the same episodes, off the clock."""

import math
import time
from typing import NamedTuple

import gymnasium
import numpy as np

from lifelong.agents.concept import ConceptAgent
from lifelong.percepts import Percept
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment
from lifelong.training.loop import evaluate_policy, evaluation_seed, train_stage

FINAL_EPISODES = 100
TEST_SEED, FINAL_SEED = 1_000, 2_000


class Trial(NamedTuple):
    env: str
    targets: dict[int, float]
    """The return to have after so many steps."""
    grid: int
    """The fewest steps between two tests."""
    wrappers: tuple[str, ...] = ()
    test_episodes: int = 20

    @property
    def budget(self):
        return max(self.targets)

    def curriculum(self, steps):
        return single_task(self.env, steps, wrappers=list(self.wrappers), eval_episodes=1, eval_every_steps=steps)

    def open(self):
        return Environment(self.curriculum(1).tasks[self.env])

    def next_test(self, steps):
        return steps + max(self.grid, steps // 12 // self.grid * self.grid)


class Mark(NamedTuple):
    """A mean greedy return, and the training that it took."""

    steps: float
    seconds: float
    score: float


NEVER = Mark(math.inf, math.inf, math.nan)


class Stopwatch:
    """Counts from its creation, and stands still while `test(episodes, seed)` plays.

    `reached` holds the first test at each target, and `finals` the return on fresh episodes at the target's steps;
    both go by those steps. `limit(self)` gives the seconds allowed, and is asked anew after each test.
    """

    def __init__(self, trial, test, limit=lambda watch: math.inf):
        self.trial, self.test, self.limit = trial, test, limit
        self.reached, self.finals = {}, {}
        self.steps, self.seconds, self._due = 0, 0.0, trial.grid
        self._allowed = limit(self)
        self._since = time.perf_counter()

    @property
    def unreached(self):
        return [steps for steps in self.trial.targets if steps not in self.reached]

    def check(self, steps):
        """Test if it is time to. False once all is measured, or the time is up."""
        self.steps, self.seconds = steps, self.seconds + time.perf_counter() - self._since
        targets = self.trial.targets
        passed = [goal for goal in targets if goal <= steps and goal not in self.finals]
        if self.unreached and (passed or steps >= self._due or self.seconds >= self._allowed):
            mark = self._mark(self.trial.test_episodes, TEST_SEED)
            self.reached |= {goal: mark for goal in self.unreached if mark.score >= targets[goal]}
            self._due, self._allowed = self.trial.next_test(steps), self.limit(self)
        if passed:
            self.finals |= dict.fromkeys(passed, self._mark(FINAL_EPISODES, FINAL_SEED))
        self._since = time.perf_counter()
        return self.seconds < self._allowed and (bool(self.unreached) or len(self.finals) < len(targets))

    def _mark(self, episodes, seed):
        return Mark(self.steps, self.seconds, self.test(episodes, seed))


def exact_return(policy, env):
    """The policy's expected return within the step limit, in an environment that publishes its transition table."""
    world, everything = env.env.unwrapped, np.ones(len(env.signature.actions), bool)
    rows = []
    for state, outcomes in world.P.items():
        mask = world.action_mask(state).astype(bool) if hasattr(world, "action_mask") else everything
        rows += [(state, *outcome) for outcome in outcomes[policy.act(Percept(np.array([float(state)]), mask))]]
    state, chance, after, reward, over = map(np.array, zip(*rows, strict=True))
    values = np.zeros(len(world.P))
    for _ in range(env.spec.max_episode_steps):
        values = np.bincount(state, chance * (reward + ~over * values[after]))
    return float(values @ world.initial_state_distrib)


class Arena:
    """Plays an evaluation's episodes side by side, in plain Gymnasium environments."""

    def __init__(self, env_id):
        self.envs = [gymnasium.make(env_id) for _ in range(FINAL_EPISODES)]

    def mean_return(self, choose, episodes, seed):
        """`choose` gives an action for each of a batch of observations."""
        playing = {env: env.reset(seed=evaluation_seed(seed, k))[0] for k, env in enumerate(self.envs[:episodes])}
        total = 0.0
        while playing:
            for env, action in zip(list(playing), choose(np.array(list(playing.values()))), strict=True):
                playing[env], reward, terminated, truncated, _ = env.step(action)
                total += float(reward)
                if terminated or truncated:
                    del playing[env]
        return total / episodes


def time_concept(trial, seed):
    """Trains it, with its defaults, through the trial's budget. Returns the stopwatch and the agent."""
    ConceptAgent.warm_up(lambda: None)
    ConceptAgent.warm_up_continuous(lambda: None)
    agent, env, arena = ConceptAgent(ConceptAgent.Settings(), seed), trial.open(), trial.open()

    def test(episodes, test_seed):
        policy = agent.policy(env.signature, trial.env, seed)
        if hasattr(arena.env.unwrapped, "P"):
            return exact_return(policy, arena)
        return float(np.mean(evaluate_policy(policy, arena, episodes, test_seed)))

    stage, every = trial.curriculum(trial.budget).stages[0], math.gcd(trial.grid, *trial.targets)
    watch = Stopwatch(trial, test)
    for position in train_stage(agent, env, stage, trial.env, agent.settings, seed, every=every):
        if position.steps % every == 0:
            watch.check(position.steps)
    return watch, agent


def time_peer(algorithm, recipe, trial, seed, limit=lambda watch: math.inf):
    """Trains it in its own loop until it has met every target and passed the budget, or its time or recipe ends."""
    from benchmarks import zoo

    model, arena = zoo.build(algorithm, recipe, trial.env, seed), Arena(trial.env)
    watch = Stopwatch(trial, lambda *episodes: arena.mean_return(lambda obs: zoo.greedy(model, obs), *episodes), limit)
    model.learn(recipe.steps, lambda *_: watch.check(model.num_timesteps))
    return watch
