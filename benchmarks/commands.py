"""Times every command and its Python twin, for every agent, on a small input and on tenfold ones.

python benchmarks/commands.py [--agents concept,dqn] [--inputs steps,stages] [--cpu]

Prints one Markdown table for each agent. A cell holds the seconds of the command, start-up included, and then those of
its twin in a warm process. The small input is 2 stages of 500 steps, with 4 sensors and 3 actions; each other column
multiplies one of these by ten. More steps and stages also mean more concepts.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

from lifelong import Life  # noqa: E402
from lifelong.agents import AGENTS  # noqa: E402

SMALL = {"steps": 500, "stages": 2, "sensors": 4, "actions": 3}
ENVIRONMENT = '''
import gymnasium as gym
import numpy as np

class Drift(gym.Env):
    """Actions push the first sensor, which should stay at `target`; the other sensors are noise."""

    def __init__(self, sensors, actions, target):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (sensors,), np.float64)
        self.action_space = gym.spaces.Discrete(actions)
        self.pushes, self.target = np.linspace(-0.2, 0.2, actions), target

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = self.np_random.normal(size=self.observation_space.shape)
        return self.obs, {}

    def step(self, action):
        position = self.obs[0] + self.pushes[action]
        self.obs = self.np_random.normal(size=self.observation_space.shape)
        self.obs[0] = position
        return self.obs, -abs(position - self.target), False, False, {}

gym.register("Drift-v0", Drift, max_episode_steps=20)
'''


def write_curriculum(folder: Path, steps: int, stages: int, sensors: int, actions: int) -> Path:
    """Two tasks that take turns."""
    entries = [
        f'[[task]]\nname = "{"ab"[stage % 2]}"\nenv = "drift:Drift-v0"\nsteps = {steps}\nscore_range = [-30, 0]\n'
        f"kwargs = {{ sensors = {sensors}, actions = {actions}, target = {stage % 2} }}\n"
        for stage in range(stages)
    ]
    (folder / "drift.py").write_text(ENVIRONMENT)
    (folder / "drift.toml").write_text("eval_episodes = 5\n" + "".join(entries))
    return folder / "drift.toml"


def jobs(life: Life, agent: str, file: Path, sensors: int) -> Iterator[tuple[list[object], Callable[[], object]]]:
    """Each command's arguments with its twin, in an order in which each can run."""
    page, graph, query = file.with_suffix(".html"), file.with_suffix(".graphml"), "SELECT count(*) FROM provenance"
    yield ["train", "--curriculum", file, "--agent", agent], lambda: life.train(file, agent=agent)
    yield ["evaluate"], life.evaluate
    yield ["report"], life.report
    yield ["report", "--html", page], lambda: life.report(page)
    yield ["sql", query], lambda: life.sql(query)
    yield ["checkpoints"], life.checkpoints
    last = life.checkpoints()[-1]["id"]
    yield ["diff", 1, last], lambda: life.diff(1, last)
    yield ["play", "--task", "a"], lambda: life.play("a")
    if found := life.concepts(limit=1):
        yield ["concepts"], life.concepts
        yield ["show", found[0]["id"]], lambda: life.show(found[0]["id"])
        yield ["explain", "--task", "a", "--obs", json.dumps([0] * sensors)], lambda: life.explain("a", [0] * sensors)
        yield ["rules", "--task", "a"], lambda: life.rules("a")
        yield ["export", graph], lambda: (graph.unlink(), life.export(graph))
        yield ["forget", "--task", "a"], lambda: life.forget("a")
    yield ["rollback", 1], lambda: life.rollback(1)


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def measure(agent: str, sizes: dict[str, int], folder: Path, clock: Callable[[], float]) -> dict[str, str]:
    """The command and its twin each work on a store of their own."""
    folder.mkdir()
    file, life = write_curriculum(folder.parent, **sizes), Life(folder / "twin.db")
    cells = {}
    for arguments, twin in jobs(life, agent, file, sizes["sensors"]):
        command = [sys.executable, "-m", "lifelong", *map(str, arguments), "--store", str(folder / "command.db")]
        start = clock()
        done = subprocess.run(command, capture_output=True, text=True)
        middle = clock()
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        twin()
        name = "report --html" if "--html" in arguments else arguments[0]
        cells[f"`{name}`"] = f"{middle - start:.2f} / {clock() - middle:.2f}"
    cells["concepts in the store"] = str(life.checkpoints()[sizes["stages"]]["size"].get("concepts", "-"))
    shutil.rmtree(folder)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agents", default=",".join(name for name in AGENTS if name != "sac"))
    parser.add_argument("--inputs", default=",".join(SMALL), help="which sizes to multiply by ten")
    parser.add_argument("--cpu", action="store_true", help="count CPU seconds, for a busy machine")
    options = parser.parse_args()
    clock = cpu_seconds if options.cpu else time.perf_counter
    inputs = {"small": SMALL} | {f"10 × {key}": SMALL | {key: 10 * SMALL[key]} for key in options.inputs.split(",")}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "stores"
        for agent in options.agents.split(","):
            warm = Life(Path(scratch) / f"{agent}.db")
            warm.train(write_curriculum(Path(scratch), **SMALL | {"steps": 100}), agent=agent)
            warm.report(Path(scratch) / "drift.html")
            columns = [measure(agent, sizes, folder, clock) for sizes in inputs.values()]
            print(f"\n| `{agent}` | {' | '.join(inputs)} |\n|---|{'---:|' * len(inputs)}")
            for row in columns[0]:
                print(f"| {row} | {' | '.join(column.get(row, '-') for column in columns)} |", flush=True)


if __name__ == "__main__":
    main()
