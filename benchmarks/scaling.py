"""How `concept` scales with steps on one task, and how fast `predict` is with 500 concepts.

python -m benchmarks.scaling [--env ID]...
"""

import argparse
import resource
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from lifelong import Life
from lifelong.agents.concept import ConceptAgent
from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.policy import Policy
from lifelong.tasks.codec import Codec


def row(env, steps):
    """Runs in a process of its own, so that the peak memory is its own."""
    with tempfile.TemporaryDirectory() as folder:
        life = Life(Path(folder, "life.db"))
        (stage,) = life.train(env=env, steps=steps, eval_episodes=100, eval_every_steps=steps)["stages"]
        peak, size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, life.path.stat().st_size / 1e6
    cells = f"{stage['train_seconds'] / steps * 1e6:.0f}", f"{peak:.0f}", f"{size:.1f}", stage["concepts"]
    return f"| {env} | {steps:,} | {' | '.join(map(str, cells))} | {stage['mean_return']:.1f} |"


def predict_microseconds(concepts=500):
    """Training never grows so many smooth concepts, so a lander's are copied and scattered until there are."""
    with tempfile.TemporaryDirectory() as folder:
        life = Life(Path(folder, "life.db"))
        critic = {"imagination": False}
        life.train(env="LunarLander-v3", steps=2_000, eval_episodes=1, eval_every_steps=2_000, settings=critic)
        trained, agent = life.policy(), life.agent()
    codec: Codec = trained.codec
    context, rng = next(iter(agent.repertoire.contexts.values())), np.random.default_rng(0)
    smooth = context.knowledge.smooth
    chosen = rng.integers(len(smooth.ids), size=concepts)
    centres, widths = smooth.centres.take(chosen, 1), smooth.widths.take(chosen, 1)
    centres = centres + rng.standard_normal(centres.shape) * centres.std(1, keepdims=True)
    values = smooth.q[chosen], smooth.slopes[chosen], smooth.importance[chosen]
    context.draft = Knowledge(codec.signature, Smooth(np.arange(1, concepts + 1), centres, widths, *values))
    assert agent.size()["concepts"] == concepts
    policy = Policy(trained.task, agent.policy(codec.signature, trained.task, 0), codec)
    observations = centres.T.astype(np.float32)
    return min(timeit.repeat(lambda: list(map(policy.predict, observations)), number=20)) / 20 / concepts * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", action="append", help="default: Acrobot-v1")
    options = parser.parse_args()
    ConceptAgent.warm_up(lambda: None)
    print(f"`predict` with 500 concepts over 8 sensors: {predict_microseconds():.1f} µs\n")
    print("| Task | Steps | µs a step | Peak MB | Store, MB | Concepts | Return |\n" + "|---" * 7 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for env in options.env or ["Acrobot-v1"]:
            for steps in (100_000, 1_000_000):
                print(pool.submit(row, env, steps).result(), flush=True)


if __name__ == "__main__":
    main()
