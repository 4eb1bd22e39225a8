"""`concept`, with its defaults, beside Stable-Baselines3's DQN and PPO on the RL Zoo's settings.

python -m benchmarks.peers [--seeds N] [--peer-seeds N] [--first-seed N] [--jobs N] [--task NAME]...
"""

import argparse
import math
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.trials import NEVER, Trial, time_concept, time_peer
from lifelong import Life

TRIALS = {
    "Discrete Catch": Trial("lifelong/DiscreteCatch-v0", {1_000: 1.0}, 50, test_episodes=100),
    "Continuous Catch": Trial("lifelong/ContinuousCatch-v0", {2_000: 0.95}, 50, test_episodes=100),
    "CartPole-v1": Trial("CartPole-v1", {5_000: 475}, 250),
    "Acrobot-v1": Trial("Acrobot-v1", {8_000: -100}, 250),
    "MountainCar-v0": Trial("MountainCar-v0", {15_000: -110}, 250),
    "FrozenLake-v1": Trial("FrozenLake-v1", {20_000: 0.70}, 250),
    "Taxi-v4": Trial("Taxi-v4", {10_000: 7.7}, 250),
    "CartPole, 32 noise sensors": Trial("CartPole-v1", {15_000: 475}, 250, ("benchmarks.other_tasks:NoiseSensors",)),
    "MiniGrid-DoorKey-5x5": Trial(
        "MiniGrid-DoorKey-5x5-v0", {30_000: 0.9}, 1_000, ("minigrid.wrappers:ImgObsWrapper",)
    ),
}
WITH_PEERS = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0")


class Run(NamedTuple):
    steps: float
    seconds: float
    """Both until the first test at the threshold; infinite if none was."""
    final: float
    """The return on fresh episodes at the trial's budget."""
    rate: float
    """Training steps a second."""
    concepts: int = 0


def run_of(watch):
    budget = watch.trial.budget
    steps, seconds, _ = watch.reached.get(budget, NEVER)
    return Run(steps, seconds, watch.finals[budget].score, watch.steps / watch.seconds)


def concept_run(trial, seed):
    """One run finds when the threshold is reached. Its twin, through a real store, is stopped there and timed."""
    watch, agent = time_concept(trial, seed)
    run = run_of(watch)._replace(concepts=agent.size()["concepts"])
    if run.steps == math.inf:
        return run
    with tempfile.TemporaryDirectory() as folder:
        (stage,) = Life(Path(folder, "life.db")).train(trial.curriculum(run.steps), seed=seed)["stages"]
    return run._replace(seconds=stage["train_seconds"])


def peer_run(algorithm, trial, seed):
    from benchmarks.recipes import RECIPES

    return run_of(time_peer(algorithm, RECIPES[algorithm][trial.env], trial, seed))


def bare_rate(trial):
    """Steps a second of the environment alone, under random actions."""
    env = trial.open().env
    actions = np.random.default_rng(0).integers(env.action_space.n, size=5_000).tolist()
    env.reset(seed=0)
    start = time.perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return len(actions) / (time.perf_counter() - start)


def job(name, agent, seeds):
    """Runs in a process of its own, so that the peak memory is its own."""
    trial = TRIALS[name]
    runs = [concept_run(trial, seed) if agent == "concept" else peer_run(agent, trial, seed) for seed in seeds]
    return runs, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, bare_rate(trial)


def row(name, agent, results):
    runs, trial = [run for result in results for run in result[0]], TRIALS[name]
    threshold = trial.targets[trial.budget]
    steps, seconds, final, rate, concepts = (median(column) for column in zip(*runs, strict=True))
    cells = [
        f"{name} ({threshold:g})",
        agent,
        *((f"{steps:,.0f}", f"{seconds:.3g}") if steps < math.inf else ("not reached", "")),
        f"{final:.3g} at {trial.budget:,}",
        f"{sum(run.final >= threshold for run in runs)} of {len(runs)}",
        f"{concepts:.0f}" if concepts else "",
        f"{rate:,.0f}",
        f"{median(result[2] for result in results):,.0f}",
        f"{max(result[1] for result in results):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--task", action="append", choices=TRIALS)
    options = parser.parse_args()
    ours, theirs = (range(options.first_seed, options.first_seed + n) for n in (options.seeds, options.peer_seeds))
    print(
        "| Task (threshold) | Agent | Steps to it | Seconds to it | Final return | Seeds still there | Concepts "
        "| Steps a second | Bare environment | Peak MB |\n" + "|---" * 10 + "|"
    )
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        pending = {}
        for name in options.task or TRIALS:
            pending[name, "concept"] = [pool.submit(job, name, "concept", ours)]
            for peer in ("dqn", "ppo") if name in WITH_PEERS and theirs else ():
                pending[name, peer] = [pool.submit(job, name, peer, [seed]) for seed in theirs]
        for (name, agent), futures in pending.items():
            print(row(name, agent, [future.result() for future in futures]), flush=True)


if __name__ == "__main__":
    main()
