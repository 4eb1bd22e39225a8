"""`concept`, with its defaults, on tasks of other kinds. A random policy scores 0 and a planned one 1.

python -m benchmarks.generality [--seeds N] [--steps N]
"""

import argparse

import numpy as np
from joblib import Parallel, delayed

from benchmarks import other_tasks
from lifelong.agents.concept import ConceptAgent
from lifelong.agents.random import RandomPolicy
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment
from lifelong.training.loop import evaluate_policy, train_stage

EPISODES = 50


class Planner(RandomPolicy):
    def __init__(self, world):
        self.world, self.plan = world, world.planner()

    def act(self, percept):
        return self.plan(self.world.state)


def row(task, seeds, steps):
    name = f"benchmarks.other_tasks:{task.__name__}-v0"
    curriculum = single_task(name, steps)
    env, arena = (Environment(curriculum.tasks[name]) for _ in range(2))
    arena.env.unwrapped.paid = float  # Policies are judged by the mean reward, without its noise.
    yardsticks = RandomPolicy(arena.signature, 0), Planner(arena.env.unwrapped)
    low, high = (np.mean(evaluate_policy(policy, arena, EPISODES)) for policy in yardsticks)
    scores = []
    for seed in range(seeds):
        agent = ConceptAgent(ConceptAgent.Settings(), seed)
        for _ in train_stage(agent, env, curriculum.stages[0], name, agent.settings, seed):
            pass
        achieved = np.mean(evaluate_policy(agent.policy(env.signature, name, seed), arena, EPISODES))
        scores.append((achieved - low) / (high - low))
    kind = task.__doc__.partition(":")[0]
    bar = 0.98 if kind == "Far goal" else 0.95
    cells = [task.__name__, kind, "no" if task in other_tasks.TUNED_ON else "yes", f"{np.median(scores):.3f}"]
    return f"| {' | '.join(cells)} | {min(scores):.3f} | {sum(score >= bar for score in scores)} of {seeds} at {bar} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=15_000)
    options = parser.parse_args()
    print("| Task | Kind | Held out | Median score | Lowest | Seeds |\n" + "|---" * 6 + "|")
    tasks = other_tasks.TUNED_ON + other_tasks.HELD_OUT
    print(*Parallel(-1)(delayed(row)(task, options.seeds, options.steps) for task in tasks), sep="\n")


if __name__ == "__main__":
    main()
