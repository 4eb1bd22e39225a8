"""`concept`, with its defaults, on control problems: against a target, tuned peers, and policies that do not learn.

python -m benchmarks.control [--task NAME]... [--held-out] [--agent NAME]... [--seeds N] [--peer-seeds N] [--race]

Each run is added to the results file as it ends, and is not made again. The tables are printed from that file.
It needs the extras peers, box2d, mujoco and bsuite.
"""

import argparse
import math
import sys
import traceback
from pathlib import Path

import gymnasium
import numpy as np
from joblib import Parallel, delayed

from benchmarks import held_out, plants
from benchmarks.control_results import Result, append, fastest_seconds, load, own_seconds, tables
from benchmarks.recipes import recipes_for
from benchmarks.trials import FINAL_EPISODES, FINAL_SEED, TEST_SEED, Arena, Mark, Trial, time_concept, time_peer

TUNED_ON = {
    "Pendulum-v1": Trial("Pendulum-v1", {600: -170}, 50, test_episodes=100),
    "MountainCarContinuous-v0": Trial("MountainCarContinuous-v0", {3_000: 90}, 250),
    "Reacher-v5": Trial("Reacher-v5", {5_000: -5}, 250, test_episodes=100),
    "InvertedDoublePendulum-v5": Trial("InvertedDoublePendulum-v5", {4_000: 9_000}, 250),
    "LunarLander-v3": Trial("LunarLander-v3", {15_000: 200, 30_000: 240}, 1_000),
    "LunarLanderContinuous-v3": Trial("LunarLanderContinuous-v3", {10_000: 200, 20_000: 250}, 1_000),
    "HalfCheetah-v5": Trial("HalfCheetah-v5", {12_000: 3_500, 25_000: 6_500}, 1_000, test_episodes=10),
    "Hopper-v5": Trial("Hopper-v5", {25_000: 3_000}, 1_000, test_episodes=10),
    "Inventory-v0": Trial("benchmarks.plants:Inventory-v0", {1_500: -650}, 100, test_episodes=100),
    "HeatPump-v0": Trial("benchmarks.plants:HeatPump-v0", {2_000: -35}, 100, test_episodes=50),
    "CartpoleSwingup-v0": Trial("benchmarks.swingup:CartpoleSwingup-v0", {30_000: 100}, 1_000, test_episodes=10),
}
HELD_OUT = {
    "Pusher-v5": Trial("Pusher-v5", {10_000: -33}, 500, test_episodes=50),
    "Swimmer-v5": Trial("Swimmer-v5", {25_000: 100}, 1_000, test_episodes=10),
    "Walker2d-v5": Trial("Walker2d-v5", {25_000: 1_500}, 1_000, test_episodes=10),
    "Dosing-v0": Trial("benchmarks.held_out:Dosing-v0", {2_000: -16}, 100, test_episodes=50),
    "Boiler-v0": Trial("benchmarks.held_out:Boiler-v0", {4_000: 50}, 250, test_episodes=50),
}
TRIALS = TUNED_ON | HELD_OUT
CONTROLLERS = {
    "Inventory-v0": [plants.base_stock],
    "HeatPump-v0": [plants.thermostat, plants.preheating],
    "Dosing-v0": [held_out.ratio_control],
    "Boiler-v0": [held_out.three_loops],
}
# The peers likeliest to be fastest come first, so that a race can cut the others short.
AGENTS = ("random", "constant", "controller", "concept", "ppo", "sac", "dqn", "crossq")


def best_constant(arena, space):
    """The best single action. Continuous ones are searched one number after another, at 21 levels."""

    def score(action):
        return arena.mean_return(lambda obs: [action] * len(obs), 3, TEST_SEED)

    if isinstance(space, gymnasium.spaces.Discrete):
        return max(range(space.n), key=score)
    action, levels = (space.low + space.high) / 2, np.linspace(space.low, space.high, 21, dtype=space.dtype)
    for varied in np.eye(len(action), dtype=bool):
        action = max(np.where(varied, levels, action), key=score)
    return action


def yardstick(task, agent, variant):
    """The return of a policy that does not learn."""
    arena = Arena(TRIALS[task].env)
    space = arena.envs[0].action_space
    space.seed(0)
    policies = {controller.__name__: controller for controller in CONTROLLERS.get(task, ())}
    if agent == "controller":
        policy = policies[variant]
    else:
        constant = best_constant(arena, space) if agent == "constant" else None
        policy = lambda obs: space.sample() if constant is None else constant  # noqa: E731
    return arena.mean_return(lambda batch: map(policy, batch), FINAL_EPISODES, FINAL_SEED)


def measure(task, agent, variant, seed, options):
    trial = TRIALS[task]

    def limit(watch):
        results = load(options.results)
        rivals = results if options.race else []
        fastest = (fastest_seconds(rivals, task, steps).get(seed, math.inf) for steps in watch.unreached)
        ours = [each for steps in trial.targets if (each := own_seconds(results, task, steps)) < math.inf]
        return min(options.time_limit, max(fastest, default=math.inf), options.lead * max(ours, default=math.inf))

    if seed is None:
        finals = dict.fromkeys(trial.targets, Mark(0, 0.0, yardstick(task, agent, variant)))
        return Result(task, agent, variant, seed, 0, 0.0, {}, finals)
    if agent == "concept":
        watch, _ = time_concept(trial, seed)
    else:
        watch = time_peer(agent, recipes_for(agent, trial.env)[variant], trial, seed, limit)
    return Result(task, agent, variant, seed, watch.steps, watch.seconds, watch.reached, watch.finals)


def attempt(run, options):
    """One failure must not cost the other runs."""
    try:
        return measure(*run, options)
    except Exception:
        print(f"{run} failed:\n{traceback.format_exc()}", file=sys.stderr)
        return None


def runs_of(task, agent, options):
    """Each as (task, agent, variant, seed)."""
    first, env_id = options.first_seed, TRIALS[task].env
    if agent == "controller":
        return [(task, agent, controller.__name__, None) for controller in CONTROLLERS.get(task, ())]
    if agent in ("random", "constant"):
        return [(task, agent, "", None)]
    if agent == "concept":
        return [(task, agent, "", seed) for seed in range(first, first + options.seeds)]
    discrete = isinstance(gymnasium.make(env_id).action_space, gymnasium.spaces.Discrete)
    variants = recipes_for(agent, env_id) if agent == "ppo" or discrete == (agent == "dqn") else {}
    chosen = list(reversed(variants))[: 1 if options.tuned else None]
    return [(task, agent, each, seed) for each in chosen for seed in range(first, first + options.peer_seeds)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--task", action="append", choices=TRIALS, help="default: all that are not held out")
    parser.add_argument("--held-out", action="store_true", help="the tasks that no constant was chosen on")
    parser.add_argument("--agent", action="append", choices=AGENTS, help="default: all")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--time-limit", type=float, default=1800, help="a peer's seconds of training")
    parser.add_argument("--race", action="store_true", help="stop a peer once it is behind the fastest on its seed")
    parser.add_argument("--lead", type=float, default=math.inf, help="or at so many times the seconds of `concept`")
    parser.add_argument("--tuned", action="store_true", help="leave out the peers' default settings")
    parser.add_argument("--results", type=Path, default=Path("control.jsonl"))
    parser.add_argument("--again", action="store_true", help="repeat runs that the file has; the later line counts")
    parser.add_argument("--tables", action="store_true", help="run nothing")
    options = parser.parse_args(arguments)
    tasks = dict.fromkeys([*(options.task or ()), *(HELD_OUT if options.held_out else ())] or TUNED_ON)
    agents = [] if options.tables else [agent for agent in AGENTS if agent in (options.agent or AGENTS)]
    asked = [run for agent in agents for task in tasks for run in runs_of(task, agent, options)]
    done = set() if options.again else {result.run for result in load(options.results)}
    runs, failures = [run for run in asked if run not in done], 0
    if len(runs) < len(asked):
        print(f"{options.results} has {len(asked) - len(runs)} of the runs. --again repeats them.", file=sys.stderr)
    pool = Parallel(options.jobs, return_as="generator_unordered", batch_size=1)
    for number, result in enumerate(pool(delayed(attempt)(run, options) for run in runs), 1):
        if result is None:
            failures += 1
        else:
            append(options.results, result)
            print(f"{number} of {len(runs)}: {result.summary()}", file=sys.stderr)
    print(tables(load(options.results), TRIALS))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
