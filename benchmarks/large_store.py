"""Times the reading commands, start-up included, on a store of 100,000 concepts and 100 checkpoints.

    python benchmarks/large_store.py [--concepts N] [--stages N] [--keep FILE]

The concepts are made up, in the shape of CartPole's: four conditions, two Q-values, slopes and two edges. Each stage
adds its share of them, changes 300 older ones and uses 2,000.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from lifelong import Life
from lifelong.graph import Concept, Condition, Context, Edge, Event, Graph
from lifelong.percepts import Signature
from lifelong.snapshot import Snapshot
from lifelong.store import CurvePoint, Evaluation, Progress, Store, Writer

TASKS, STEPS, CHANGED, USED, REPEATS = 10, 5000, 300, 2000, 3


def made_up(key: int, context: int, signature: Signature, rng: np.random.Generator) -> Concept:
    conditions = tuple(Condition(sensor.name, "near", rng.normal(), rng.random()) for sensor in signature.sensors)
    q = {action: 100 * rng.random() for action in signature.actions}
    edges = tuple(Edge(int(rng.integers(key + 1)), "leads to", rng.random(), action) for action in signature.actions)
    detail = {"slopes": rng.normal(size=(len(q), len(conditions))).tolist()}
    return Concept(key, "smooth", (context,), conditions, q, rng.random(), edges, detail)


def build(path: Path, concepts: int, stages: int, scratch: Path) -> None:
    """The tasks and the run are those of a real, tiny life."""
    names = [f"pole-{stage % TASKS}" for stage in range(stages)]
    first = {"env": "CartPole-v1", "score_range": [22, 500], "eval_episodes": 1}
    entries = [{"name": name, "steps": 1, **(first if place < TASKS else {})} for place, name in enumerate(names)]
    Life(scratch / "model.db").train({"name": "large", "task": entries}, agent="random")
    with Store(scratch / "model.db") as model:
        life, tasks, run = model.life()._replace(agent="concept"), model.tasks(), model.runs()[0]
    rng = np.random.default_rng(0)
    contexts = tuple(Context(*pair) for pair in enumerate(tasks))
    graph: list[Concept] = []
    with Writer.create(path, life, Snapshot(), {"concepts": 0}) as writer:
        for task in tasks.values():
            writer.put_task(task)
        writer.begin_run(run.identity, run.tasks, run.details)
        writer.add_evaluations(0, [Evaluation(task, 22.0, 20) for task in tasks])
        for stage, name in enumerate(names):
            old, step = rng.permutation(len(graph)).tolist(), stage * STEPS
            new = range(len(graph), concepts * (stage + 1) // stages)
            for key in old[:CHANGED]:
                graph[key] = graph[key]._replace(importance=rng.random())
            graph += [made_up(key, stage % TASKS, tasks[name].signature, rng) for key in new]
            events = [Event(key, "born", step, rng.random()) for key in new]
            events += [Event(key, "changed", step) for key in old[:CHANGED]]
            events += [Event(key, "used", step) for key in old[:USED]]
            size = {"concepts": len(graph), "contexts": len(contexts)}
            writer.save(
                Snapshot(graph=Graph(tuple(graph), contexts)),
                events,
                Progress(name, STEPS, 50, 1.0, size, True),
                curve=[CurvePoint(name, k * STEPS // 10, rng.uniform(22, 500), k / 10, size) for k in range(11)],
                evaluations=[Evaluation(task, rng.uniform(22, 500), 20) for task in tasks],
            )
        writer.finish_run()


def seconds(arguments: list[str]) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "lifelong", *arguments], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--concepts", type=int, default=100_000)
    parser.add_argument("--stages", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="Build the store in this file, or use the one that is there.")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        path, page = options.keep or Path(folder, "large.db"), Path(folder, "report.html")
        if not path.exists():
            build(path, options.concepts, options.stages, Path(folder))
        commands = [
            ["concepts", "--limit", "20"],
            ["concepts", "--limit", "20", "--task", "pole-3", "--sort", "importance"],
            ["show", "7"],
            ["sql", "SELECT born_in, count(*) FROM concepts GROUP BY 1"],
            ["sql", "SELECT action, avg(value) FROM q_values GROUP BY 1"],
            ["checkpoints"],
            ["diff", "1", str(options.stages)],
            ["report", "--html", str(page)],
        ]
        print(f"{options.concepts:,} concepts, {options.stages} stages, {path.stat().st_size / 1e6:.0f} MB.\n")
        print(f"| Command | Seconds, median of {REPEATS} |\n|---|---:|")
        print(f"| `--help` | {statistics.median(seconds(['--help']) for _ in range(REPEATS)):.2f} |")
        for command in commands:
            median = statistics.median(seconds([*command, "--store", str(path)]) for _ in range(REPEATS))
            shown = subprocess.list2cmdline(command).replace(str(page), page.name)
            print(f"| `{shown}` | {median:.2f} |", flush=True)
        print(f"\nThe page takes {page.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
