"""The processes of a comparison: how they end, what reaches them, and when their results may be used again."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import pytest

import lifelong
from lifelong.comparison import sweep
from lifelong.core.fingerprints import fingerprint
from lifelong.store import Store

WORLD = """
import ctypes, os, pathlib, gymnasium as gym

PAY = 1

class World(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, quirk=None, table=None):
        self.quirk, self.steps = quirk, 0

    def reset(self, *, seed=None, options=None):
        self.training = seed >= 2**30
        return 0, {}

    def step(self, action):
        self.steps += self.training
        if self.quirk == "tells" and self.steps == 50:
            pathlib.Path(f"{os.getpid()}.pid").touch()
        if self.quirk == "dies":
            ctypes.CDLL(None).puts(b"last words")
            ctypes.CDLL(None).fflush(None)
            os._exit(9)
        return 0, float(pathlib.Path("pay.txt").read_text()) if self.quirk == "reads" else PAY, True, False, {}

gym.register("World-v0", World)
"""
ENDLESS = """
import lifelong
task = {"env": "world:World-v0", "kwargs": {"quirk": "tells"}, "steps": 10**8, "score_range": [0, 1]}
task["eval_episodes"] = 1
try:
    lifelong.compare({"task": [task]}, "out", agents="random", seeds=3, jobs=2)
except KeyboardInterrupt:
    raise SystemExit(130)
"""
NOTEBOOK = """
import json, gymnasium as gym, lifelong
from pathlib import Path
from lifelong.agents.random import RandomAgent
from lifelong.comparison import sweep
from world import World
lazy from operator import mul

sweep.write_figures = sweep.write_page = lambda *_: None

class Mine(RandomAgent):
    def act(self, percept):
        return 1

class Paying(World):
    def step(self, action):
        return 0, mul(PAY, action), True, False, {}

class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

def pays():
    task = {"env": "Paying-v0", "steps": 5, "wrappers": ["__main__:Doubled"], "score_range": [0, 1], "eval_episodes": 1}
    lifelong.compare({"task": [task]}, "out", agents="__main__:Mine", seeds=1, jobs=2, references=False)
    return Path("out/evaluations.csv").read_text().splitlines()[-1], len(list(Path("out/runs").glob("*.db")))

gym.register("Paying-v0", "__main__:Paying")
found = []
for PAY in 3, 4:
    found.append(pays())
print(json.dumps(found))
"""


@pytest.fixture(autouse=True)
def world(workdir, monkeypatch):
    (workdir / "world.py").write_text(WORLD)
    sys.modules.pop("world", None)
    gymnasium.registry.pop("World-v0", None)
    for name in ("write_figures", "write_page"):
        monkeypatch.setattr(sweep, name, lambda *_: None)
    return workdir / "world.py"


def stores():
    return sorted(Path("out/runs").glob("*.db"))


def paid(env="world:World-v0", listen=print, **kwargs):
    """The return that a comparison reports."""
    task = {"env": env, "kwargs": kwargs, "steps": 5, "score_range": [0, 1], "eval_episodes": 1}
    found = lifelong.compare({"task": [task]}, "out", agents="random", seeds=1, references=False, listen=listen)
    return found["details"]["random"]["returns"][-1][0]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGTERM, os.kill), (signal.SIGHUP, os.killpg), (signal.SIGKILL, os.kill)]
)
def test_workers_save_and_end_with_their_caller(workdir, number, send):
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stderr=subprocess.PIPE, start_new_session=True) as caller:
        try:
            until(lambda: len(list(workdir.glob("*.pid"))) == 2)
            send(caller.pid, number)
            if number != signal.SIGKILL:
                assert caller.wait(60) == 130
                assert sorted(Path("out/runs").iterdir()) == stores()
            assert caller.communicate(timeout=60)[1] == b""  # The pipe closes with the last worker.
        except BaseException:
            os.killpg(caller.pid, signal.SIGKILL)
            raise
    assert sorted(Path("out/runs").iterdir()) == stores() and len(stores()) == 2
    for path in stores():
        with Store(path) as store:
            assert store.checkpoint().life_step >= 50


def test_a_death_is_a_failure_with_one_process_too_and_output_from_c_goes_aside(capfd):
    with pytest.raises(lifelong.LifelongError, match="Every job failed.*died with status 9"):
        paid(quirk="dies")
    printed = capfd.readouterr()
    assert "last words" in printed.err and "last words" not in printed.out


def test_code_typed_into_a_notebook_reaches_workers_and_counts_when_it_changes():
    runs = [subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True) for _ in range(2)]
    assert [run.returncode for run in runs] == [0, 0], runs[0].stderr
    for run, counts in zip(runs, ([1, 2], [2, 2]), strict=True):  # The second process trains nothing.
        (first, before), (second, after) = json.loads(run.stdout)
        assert (",6.0," in first, ",8.0," in second, [before, after]) == (True, True, counts)


def test_a_changed_data_file_renews_a_job_and_the_old_data_find_the_old_store():
    for pay, count in (2, 1), (3, 2), (2, 2):
        Path("pay.txt").write_text(str(pay))
        assert (paid(quirk="reads"), len(stores())) == (pay, count)


def test_a_file_that_an_argument_names_counts_though_python_never_opens_it():
    for text in "ab":
        Path("model.xml").write_text(text)
        paid(table="model.xml")
    assert len(stores()) == 2


def test_an_edited_module_needs_no_restart(world):
    assert paid() == 1
    world.write_text(WORLD.replace("PAY = 1", "PAY = 0.5"))
    assert paid() == 0.5


def test_a_factory_may_make_what_only_the_caller_registered(world, monkeypatch):
    monkeypatch.syspath_prepend(world.parent)
    monkeypatch.setitem(gymnasium.registry, "Inner-v0", gymnasium.envs.registration.EnvSpec("Inner-v0", "world:World"))

    def make():
        return gymnasium.wrappers.TransformReward(gymnasium.make("Inner-v0"), lambda reward: 3 * reward)

    assert paid(make) == 3
    world.write_text(WORLD.replace("PAY = 1", "PAY = 0.5"))
    assert paid(make) == 1.5


def test_what_cannot_be_copied_runs_here_and_is_never_taken_for_finished(monkeypatch):
    from toy_envs import Constant

    live, told = (pay for pay in ()), []
    spec = gymnasium.envs.registration.EnvSpec("Live-v0", lambda: live and Constant(terminates=True))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert [paid(spec.id, told.append) for _ in range(2)] == [1, 1]
    assert len(stores()) == 2 and "cannot be copied" in str(told)


@pytest.mark.parametrize(
    ("old", "new"),
    [("K = 1", "K = 2"), ("x + K", "x - K"), ("n=3", "n=4"), ("size = 5", "size = 6"), ("[7]", "[8]"), ("9", "0")],
)
def test_a_fingerprint_follows_code_constants_and_state_but_not_lines(old, new):
    def of(source):
        exec(source, program := {"__name__": "__main__"})
        return fingerprint(program["thing"])

    source = (
        "import numpy\nK = 1\ndef helper(x, n=3): return x + K\n"
        "class Thing:\n size = 5\n def f(self): return helper(1)\n @property\n def g(self): return 9\n"
        "thing = Thing()\nthing.table, thing.me = numpy.array([7]), thing"
    )
    assert of(source) == of("\n# A comment.\nunused = 1\n" + source) != of(source.replace(old, new))
