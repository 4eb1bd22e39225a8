"""Our `dqn` against Stable-Baselines3's, both on the RL Zoo's settings: returns and training steps a CPU second.

python -m benchmarks.dqn_parity [--seeds N] [--steps N] [--env ID]...
"""

import argparse
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from benchmarks import zoo
from benchmarks.recipes import RECIPES
from lifelong.agents.dqn import DQN
from lifelong.percepts import Percept
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment
from lifelong.training.loop import evaluation_seed, train_stage

TESTS = 10
EPISODES = 10


class Run(NamedTuple):
    returns: list[float]
    """The greedy mean return after each tenth of the steps."""
    seconds: float
    """CPU time, without the tests."""


class Tester(BaseCallback):
    """Tests both agents in the same way and keeps their time. As a callback, it also ends the peer's run."""

    def __init__(self, env_id: str, steps: int, choose: Callable[[], Callable[[Any], Any]]) -> None:
        super().__init__()
        self.env, self.every, self.choose = gymnasium.make(env_id), steps // TESTS, choose
        self.returns: list[float] = []
        self.seconds, self._since = 0.0, time.process_time()

    def reached(self, step: int) -> bool:
        """Test if it is time to; False once the last test is done."""
        if step >= self.every * (len(self.returns) + 1):
            self.seconds += time.process_time() - self._since
            act = self.choose()
            self.returns.append(sum(self._play(act, episode) for episode in range(EPISODES)) / EPISODES)
            self._since = time.process_time()
        return len(self.returns) < TESTS

    def _on_step(self) -> bool:
        return self.reached(self.num_timesteps)

    def _play(self, act: Callable[[Any], Any], episode: int) -> float:
        obs, _ = self.env.reset(seed=evaluation_seed(0, episode))
        total, terminated, truncated = 0.0, False, False
        while not (terminated or truncated):
            obs, reward, terminated, truncated, _ = self.env.step(int(act(obs)))
            total += float(reward)
        return total


def ours(env_id: str, steps: int, seed: int) -> Run:
    curriculum, settings = single_task(env_id, steps), DQN.Settings(**zoo.dqn_settings(env_id))
    agent, env = DQN(settings, seed), Environment(curriculum.tasks[env_id])

    def choose() -> Callable[[Any], int]:
        policy, mask = agent.policy(env.signature, None, seed), np.ones(len(env.signature.actions), bool)
        return lambda obs: policy.act(Percept(obs.astype(np.float64), mask))

    tester = Tester(env_id, steps, choose)
    for position in train_stage(agent, env, curriculum.stages[0], None, settings, seed, every=tester.every):
        if not tester.reached(position.steps):
            break
    return Run(tester.returns, tester.seconds)


def peer(env_id: str, steps: int, seed: int) -> Run:
    model = zoo.build("dqn", RECIPES["dqn"][env_id], env_id, seed)
    tester = Tester(env_id, steps, lambda: lambda obs: zoo.greedy(model, obs))
    model.learn(RECIPES["dqn"][env_id].steps, tester)
    return Run(tester.returns, tester.seconds)


def spread(values: Any) -> str:
    error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.0f}" if len(values) > 1 else ""
    return f"{np.mean(values):.0f}{error}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="stop early; the schedules stay the Zoo's")
    parser.add_argument("--env", action="append", choices=RECIPES["dqn"], help="default: CartPole and Acrobot")
    options = parser.parse_args()
    DQN.warm_up(lambda: None)
    print("| Task | Steps | DQN | Mean of the tests | Best test | Last test | Steps a CPU second |")
    print("|---|---|---|---|---|---|---|")
    for env_id in options.env or ["CartPole-v1", "Acrobot-v1"]:
        budget = RECIPES["dqn"][env_id].steps
        steps = min(options.steps or budget, budget) // TESTS * TESTS
        pairs = [(ours(env_id, steps, seed), peer(env_id, steps, seed)) for seed in range(options.seeds)]
        for name, runs in zip(("lifelong", "Stable-Baselines3"), zip(*pairs, strict=True), strict=True):
            returns = np.array([run.returns for run in runs])
            columns = returns.mean(1), returns.max(1), returns[:, -1], [steps / run.seconds for run in runs]
            print(f"| {env_id} | {steps:,} | {name} | {' | '.join(map(spread, columns))} |", flush=True)
    print(f"\nMean ± standard error over {options.seeds} seeds; {TESTS} greedy tests of {EPISODES} episodes a run.")


if __name__ == "__main__":
    main()
