"""The experiments of Eriksson and Westlund Gotby (2019), chapter 4 and section 5.1."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.papers.runs import Run, Variant, plot, print_table, run_all
from benchmarks.papers.setups import BERRY, CARTPOLE, CATCH, CONTINUOUS_CATCH, GRID, NOISY_BERRY, Setup
from lifelong.percepts import Percept

DYNAMIC: Variant = "dynamic", {}
DQN: Variant = "dqn", {}
RANDOM: Variant = "random", {}
SHARP = {"activation_threshold": 0.7}
PLAIN = {"double": False, "prioritised": False}
READINGS: dict[str, Variant] = {
    "Dynamic, absolute surprise": ("dynamic", {"surprise": "absolute"}),
    "Dynamic, recent surprise": ("dynamic", {"surprise": "recent"}),
}
FINAL = {"Final greedy return": (lambda run: run.tests[-1], 2)}
SIZE = {
    "Concepts": (lambda run: run.concepts[-1] or np.nan, 0),
    "Parameters": (lambda run: run.parameters[-1] or np.nan, 0),
}


def mean_return(first: int, last: int) -> dict[str, tuple[Callable[[Run], float], int]]:
    return {f"Return, episodes {first:,} to {last:,}": (lambda run: run.returns[first - 1 : last].mean(), 2)}


def berry(out: Path) -> None:
    results = run_all(BERRY, {"Dynamic": DYNAMIC, "Random": RANDOM})
    print_table(results, mean_return(1, 10) | mean_return(21, 30) | FINAL | SIZE)
    plot(out / "berry.png", BERRY, results, points=32)


def tastes(run: Run, random: bool, field: str) -> float:
    """The mean `field` of the random taste, or of the other two, in the nodes of the kind with a random taste."""
    values = []
    for concept in run.agent.snapshot().graph.concepts:
        by_sensor = {condition.sensor: condition for condition in concept.conditions}
        if by_sensor.keys() >= {"sweet", "bitter"} and by_sensor["sweet"].value > 0.5 > by_sensor["bitter"].value:
            values += [getattr(each, field) for sensor, each in by_sensor.items() if (sensor == "sour") == random]
    return float(np.mean(values)) if values else np.nan


def noisy_berry(out: Path) -> None:
    shown = {
        "Dynamic, θ = 0.5": DYNAMIC,
        "DQN": DQN,
        "Dynamic, θ = 0": ("dynamic", {"activation_threshold": 0}),
        "Dynamic, θ = 0.7, σ = 0.2": ("dynamic", SHARP | {"initial_width": 0.2}),
        "Random": RANDOM,
    }
    results = run_all(NOISY_BERRY, shown | READINGS)
    print_table(results, mean_return(1, 25) | mean_return(26, 100) | FINAL | SIZE)
    columns = {
        f"{field.capitalize()}, {name}": (lambda run, random=random, field=field: tastes(run, random, field), 3)
        for field in ("weight", "width")
        for name, random in (("random taste", True), ("other tastes", False))
    }
    growth = {f"Concepts at {at:,}": (lambda run, at=at: run.concepts[at - 1], 1) for at in (1000, 3000, 6000)}
    long = run_all(
        replace(NOISY_BERRY, length=6000), {name: shown[name] for name in ("Dynamic, θ = 0.5", "Dynamic, θ = 0")}
    )
    print_table(long, growth | columns)
    plot(out / "noisy-berry.png", NOISY_BERRY, {name: results[name] for name in shown}, first=200)


def grid_value(run: Run, colour: tuple[int, int, int], action: str) -> float:
    policy = run.agent.policy(GRID.environment().signature, None, 0)
    return policy.explain(Percept(np.array(colour, float), np.ones(4, bool))).q[action]


def first_perfect(run: Run) -> float:
    return min(np.flatnonzero(run.returns > 9.59) + 1, default=np.nan)


def grid(out: Path) -> None:
    shown = {
        "Dynamic": DYNAMIC,
        "DQN": DQN,
        "Dynamic, θ = 0.7": ("dynamic", SHARP),
        "DQN, plain": ("dqn", PLAIN),
        "Random": RANDOM,
    }
    plain = {"Dynamic, plain": ("dynamic", PLAIN), "Dynamic, θ = 0.7, plain": ("dynamic", SHARP | PLAIN)}
    results = run_all(GRID, shown | plain | READINGS)
    best = {"First episode at 9.6": (first_perfect, 0)}
    print_table(results, best | mean_return(1, 10) | mean_return(41, 80) | FINAL | SIZE)
    columns = {
        "Q(green, down)": (lambda run: grid_value(run, (0, 1, 0), "down"), 2),
        "Q(red, down)": (lambda run: grid_value(run, (1, 0, 0), "down"), 2),
        "Q(blue, right)": (lambda run: grid_value(run, (0, 0, 1), "right"), 2),
    }
    long = run_all(replace(GRID, length=800), {name: shown[name] for name in ("Dynamic", "Dynamic, θ = 0.7")})
    print_table(long, columns)
    plot(out / "grid.png", GRID, {name: results[name] for name in shown})


def catch(out: Path) -> None:
    slow = {"epsilon_steps": 2000}
    shown = {
        "Dynamic, 300": DYNAMIC,
        "DQN": DQN,
        "Dynamic, 300, θ = 0.7": ("dynamic", SHARP),
        "Dynamic, 2,000": ("dynamic", slow),
        "Dynamic, 2,000, θ = 0.7": ("dynamic", slow | SHARP),
        "Random": RANDOM,
    }
    results = run_all(CATCH, shown | READINGS)
    early = {
        "Greedy return at 200 episodes": (lambda run: run.tests[1], 2),
        "At 400": (lambda run: run.tests[3], 2),
    }
    print_table(results, early | FINAL | SIZE)
    plot(out / "catch.png", CATCH, {name: results[name] for name in shown})


def _hard_task(file: Path, setup: Setup, more: dict[str, Variant]) -> None:
    results = run_all(setup, {"Dynamic": DYNAMIC, "DQN": DQN, **more, "Random": RANDOM})
    print_table(results, {"Best greedy test": (lambda run: run.tests.max(), 2)} | FINAL | SIZE)
    plot(file, setup, results)


def continuous_catch(out: Path) -> None:
    _hard_task(out / "continuous-catch.png", CONTINUOUS_CATCH, {"Dynamic, θ = 0.7": ("dynamic", SHARP)})


def cartpole(out: Path) -> None:
    _hard_task(out / "cartpole.png", CARTPOLE, {})
