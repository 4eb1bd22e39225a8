"""`concept`, with its defaults, on small images, symbols and tasks that need memory; through a real store.

python -m benchmarks.symbolic [--task NAME]... [--held-out] [--agent concept|dqn|random]... [--seeds N] [--jobs N]

It needs the extras minatar, minigrid, popgym and bsuite.
"""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from lifelong import Life
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment
from lifelong.training.loop import rollout

TEST_SEED, TEST_STEPS, FEWEST_EPISODES, MOST_EPISODES = 2_000, 20_000, 10, 200
MINATAR_DQN = {
    "hidden": [128],
    "batch_size": 32,
    "learning_rate": 2.5e-4,
    "target_every_steps": 1_000,
    "memory": 100_000,
}
MINATAR_DQN |= {"epsilon_steps": 20_000, "warmup_steps": 1_000}


class Game(NamedTuple):
    env: str
    steps: int
    target: float
    options: dict
    last_reward: bool = False
    """Whether only an episode's last reward counts, as the others are noise."""


def minatar(game, target):
    return Game("benchmarks.games:MinAtar-v0", 100_000, target, {"kwargs": {"game": game}})


def minigrid(name):
    return Game(f"MiniGrid-{name}-v0", 50_000, 0.9, {"wrappers": ["minigrid.wrappers:ImgObsWrapper"]})


def popgym(name, steps):
    return Game(f"popgym:popgym-{name}Easy-v0", steps, 0.98, {})


def bsuite(kind, target, **kwargs):
    options = {"kwargs": {"kind": f"environments.{kind}", **kwargs}}
    return Game("benchmarks.games:Bsuite-v0", 20_000, target, options, last_reward="umbrella" in kind)


TUNED_ON = {
    "Breakout": minatar("breakout", 50),
    "Freeway": minatar("freeway", 60),
    "Space Invaders": minatar("space_invaders", 190),
    **{name: minigrid(name) for name in ("LavaCrossingS9N1", "DoorKey-8x8")},
    **{
        f"{name}{suffix}": popgym(name, steps)
        for name in ("RepeatPrevious", "RepeatFirst", "PositionOnlyCartPole")
        for suffix, steps in (("", 10_000), (", later", 100_000))
    },
    "Deep sea": bsuite("deep_sea.DeepSea", 0.99, size=20, mapping_seed=42),
    "Memory": bsuite("memory_chain.MemoryChain", 1, memory_length=5),
    "Umbrella": bsuite("umbrella_chain.UmbrellaChain", 1, chain_length=10, n_distractor=20),
    "Discounting chain": bsuite("discounting_chain.DiscountingChain", 1.1, seeded=False, mapping_seed=3),
}
HELD_OUT = {
    "Asterix": minatar("asterix", 35),
    "Seaquest": minatar("seaquest", 40),
    **{name: minigrid(name) for name in ("Unlock", "SimpleCrossingS9N2")},
    "CountRecall": popgym("CountRecall", 100_000),
}
GAMES = TUNED_ON | HELD_OUT


def tested(policy, task, last_reward):
    returns, total = [], 0.0
    with Environment(task) as env:
        for steps, step in enumerate(rollout(policy.inner, env, TEST_SEED), 1):
            total = step.reward + (0 if last_reward else total)
            if step.terminated or step.truncated:
                returns, total = [*returns, total], 0.0
                if len(returns) >= (FEWEST_EPISODES if steps >= TEST_STEPS else MOST_EPISODES):
                    break
    return fmean(returns)


def run(name, agent, seed):
    """In a process of its own, so that the peak memory is its own."""
    game = GAMES[name]
    steps = 1 if agent == "random" else game.steps
    curriculum = single_task(game.env, steps, eval_episodes=1, eval_every_steps=steps, **game.options)
    with tempfile.TemporaryDirectory() as folder:
        life = Life(Path(folder, "life.db"))
        settings = MINATAR_DQN if agent == "dqn" and "MinAtar" in game.env else {}
        (stage,) = life.train(curriculum, agent=agent, seed=seed, settings=settings)["stages"]
        score = tested(life.policy(game.env), curriculum.tasks[game.env], game.last_reward)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return score, len(life.concepts()), steps / stage["train_seconds"], peak, life.path.stat().st_size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--task", action="append", choices=GAMES, help="default: all that are not held out")
    parser.add_argument("--held-out", action="store_true", help="the tasks that no constant was chosen on")
    parser.add_argument("--agent", action="append", choices=("concept", "dqn", "random"), help="default: concept")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    names = [*(options.task or ()), *(HELD_OUT if options.held_out else ())] or TUNED_ON
    header = (
        "Task | Steps | Target | Agent | Median return | Each seed | Concepts | Steps a second | Peak MB | Store, MB"
    )
    print(f"| {header} |\n" + "|---" * 10 + "|")
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        pending = {
            (name, agent): [pool.submit(run, name, agent, seed) for seed in range(options.seeds)]
            for name in names
            for agent in options.agent or ["concept"]
        }
        for (name, agent), futures in pending.items():
            scores, *costs = zip(*(future.result() for future in futures), strict=True)
            start = name, f"{GAMES[name].steps:,}", f"{GAMES[name].target:g}", agent, f"{median(scores):.3g}"
            cells = *start, "; ".join(f"{score:.3g}" for score in scores), *(f"{median(each):,.0f}" for each in costs)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
