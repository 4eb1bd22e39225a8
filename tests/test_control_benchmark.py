"""The control benchmark measures what it says, and its plants are sound."""

import json
import math
from types import SimpleNamespace

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from benchmarks import control, trials
from benchmarks.control_results import Result, append, load, tables
from benchmarks.trials import Mark, Stopwatch, Trial


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("task", control.CONTROLLERS)
def test_a_plants_best_controller_meets_its_target(task):
    trial = control.TRIALS[task]
    check_env(gym.make(trial.env).unwrapped, skip_render_check=True)
    best = control.CONTROLLERS[task][-1].__name__
    assert control.yardstick(task, "controller", best) >= trial.targets[trial.budget]


@pytest.mark.parametrize(("limit", "last", "reached"), [(math.inf, 70, {20: 30, 40: 70}), (45, 45, {20: 30})])
def test_the_stopwatch_leaves_the_tests_out(monkeypatch, limit, last, reached):
    """A step takes a second and adds 1 to the return. A test takes 1,000 seconds."""
    now = SimpleNamespace(time=0, steps=0)
    monkeypatch.setattr(trials, "time", SimpleNamespace(perf_counter=lambda: now.time))

    def test(episodes, seed):
        now.time += 1000
        return now.steps

    watch = Stopwatch(Trial("", {20: 25, 40: 61}, 10), test, lambda _: limit)
    while watch.check(now.steps):
        now.time, now.steps = now.time + 1, now.steps + 1
    assert (watch.steps, watch.seconds) == (last, last)
    assert watch.reached == {goal: (steps,) * 3 for goal, steps in reached.items()}
    assert watch.finals == {20: (20, 20, 20), 40: (40, 40, 40)}


def result(agent, variant, seed, final, seconds=None):
    reached = {} if seconds is None else {600: Mark(100 * seconds, seconds, -160)}
    return Result("Pendulum-v1", agent, variant, seed, 600, 99, reached, {600: Mark(600, 7, final)})


def test_the_tables_give_each_peer_its_better_settings(tmp_path):
    runs = [result("concept", "", 0, -999), result("concept", "", 0, -150, 2), result("concept", "", 1, -213)]
    runs += [result("concept", "", 2, -212, 4), result("ppo", "zoo", 0, -1200), result("ppo", "zoo", 1, -1100)]
    runs += [result("sac", "zoo", 0, -900, 30), result("sac", "zoo", 1, -800, 70)]
    runs += [result("sac", "defaults", 0, -700, 80), result("sac", "defaults", 1, -600, 50)]
    for run in runs:
        append(tmp_path / "file", run)
    lines = tables(load(tmp_path / "file"), control.TRIALS).splitlines()
    assert [line.split(" | ")[2:] for line in lines if line.startswith("| Pendulum")] == [
        ["−170", "−212", "−150; −213; −212", "1 of 3", "7 |"],
        ["−170", "−212", "−650 (defaults)", "", "−1,150 (zoo)", "", "", "", " |"],
        ["4 s, 400 steps (2 of 3 seeds)", "50 s, 5,000 steps (zoo)", "", "2 of 2 runs not in 99 s", "", "10 |"],
    ]


def test_a_race_stops_a_peer_and_a_second_command_repeats_nothing(workdir, monkeypatch):
    monkeypatch.setitem(control.TRIALS, "Pendulum-v1", Trial("Pendulum-v1", {600: -170}, 1_000, test_episodes=1))
    append(workdir / "control.jsonl", result("sac", "zoo", 0, -900, 0.01))
    for _ in range(2):
        assert not control.main(["--task=Pendulum-v1", "--agent=ppo", "--peer-seeds=1", "--jobs=1", "--race"])
    _, *rows = map(json.loads, (workdir / "control.jsonl").read_text().splitlines())
    assert [(row["variant"], row["steps"] < 600) for row in rows] == [("zoo", True), ("defaults", True)]
