"""Transfer by abstract concepts, and the size and return of `lifelong rules`, over ten seeds.

OMP_NUM_THREADS=1 python -m benchmarks.rules [--seeds N] [--first-seed N]
"""

import argparse
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np

from lifelong import Life

CATCH, COURIER = "lifelong/DiscreteCatch-v0", "Courier-v0"


class Courier(gym.Env):
    """Walks to a parcel on a square of `size` cells, counted from `origin`.

    Reward: 1 on arriving, which ends the episode. It is cut off after twice `size` steps; the longest way is 2 less.
    """

    sensor_names = ("x", "y", "parcel_x", "parcel_y")
    action_names = ("west", "east", "south", "north")
    action_space = gym.spaces.Discrete(4)
    moves = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])

    def __init__(self, size: int = 4, origin: int = 0) -> None:
        self.size, self.origin = size, origin
        self.observation_space = gym.spaces.Box(origin, origin + size - 1, (4,))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        cells = self.np_random.choice(self.size**2, 2, replace=False)
        self.places, self.steps = np.column_stack(np.divmod(cells, self.size)), 0
        return self.observe(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.places[0] = np.clip(self.places[0] + self.moves[action], 0, self.size - 1)
        self.steps += 1
        arrived = bool((self.places[0] == self.places[1]).all())
        return self.observe(), float(arrived), arrived, self.steps >= 2 * self.size, {}

    def observe(self) -> Any:
        return (self.places.ravel() + self.origin).astype(np.float32)


if COURIER not in gym.registry:
    gym.register(COURIER, Courier)


def trained(store: Path, env: str, steps: int, seed: int, agent: str = "concept") -> Life:
    life = Life(store)
    life.train(env=env, steps=steps, seed=seed, agent=agent, eval_every_steps=steps)
    return life


def untrained_return(life: Life, env: str, episodes: int, **kwargs: int) -> float:
    """On a variant that the life has never met."""
    task = {"name": "variant", "env": env, "kwargs": kwargs, "steps": 0}
    return life.evaluate(curriculum={"task": [task]}, episodes=episodes)["tasks"][0]["mean_return"]


def reaching(values: list[float], bar: float) -> str:
    return f"{sum(value >= bar for value in values)} of {len(values)} (lowest {min(values):.3g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cases = [(CATCH, 1_000, 0.95), (CATCH, 2_000, 0.95), (COURIER, 2_000, 0.95), ("CartPole-v1", 5_000, 475)]
    print("| Trained on | Steps | Bar | Agent | Shifted by 3, untrained | 12 × 12, untrained | Rules alone | Rules |")
    print("|---|---|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for case, (env, steps, bar) in enumerate(cases):
            print(env, steps, file=sys.stderr)
            lives = [trained(Path(folder, f"{case}-{seed}.db"), env, steps, seed) for seed in seeds]
            found = [life.rules(env) for life in lives]
            counts = [len(each["rules"]) for each in found]
            transfer = [
                reaching([untrained_return(life, env, 200, **kwargs) for life in lives], bar) if bar < 1 else ""
                for kwargs in ({"origin": 3}, {"size": 12})
            ]
            agent, alone = (reaching([each[key] for each in found], bar) for key in ("agent_return", "mean_return"))
            size = f"{median(counts):g} ({min(counts)} to {max(counts)})"
            print("|", " | ".join([env, f"{steps:,}", str(bar), agent, *transfer, alone, size]), "|", flush=True)


if __name__ == "__main__":
    main()
