"""The cache of compiled kernels, in real processes."""

import json
import os
import subprocess
import sys
from types import FunctionType

import numba
import pytest

from lifelong import Life
from lifelong.agents import agent_class

KERNELS = """
import numpy as np
import consts
from consts import OFFSET, TABLE, Pair, double
from lifelong.core.compiled import kernel

@kernel
def imported(): return OFFSET
@kernel
def dotted(): return consts.SCALE
@kernel
def array(): return TABLE[0]
@kernel
def calling(): return double(1)
@kernel
def field(pair): return pair.a
@kernel
def unrelated(): return np.sqrt(4.0)
"""
CONSTS = """
from collections import namedtuple
import numpy as np
from lifelong.core.compiled import kernel

OFFSET, SCALE, FACTOR, TABLE = 1, 1, 1, np.array([1])
Pair = namedtuple("Pair", "a b")

@kernel
def double(x): return 2 * x * FACTOR
"""
PROBE = """
import json, numba
before = dict(vars(numba.config))
from kernels import *
results = [imported(), dotted(), int(array()), calling(), field(Pair(a=1, b=2)), unrelated()]
assert vars(numba.config) == before
loaded = [bool(each.stats.cache_hits) for each in (imported, dotted, array, calling, field, unrelated)]
print(json.dumps([results, loaded]))
"""
EVERY_AGENT = """
from lifelong.agents import AGENTS, agent_class

for kind in map(agent_class, AGENTS.keys() - {"random"}):
    kind.warm_up(lambda: print("compiling"))
"""


def run(program, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=inherited | variables)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def sources(workdir):
    (workdir / "kernels.py").write_text(KERNELS)
    (workdir / "consts.py").write_text(CONSTS)
    return workdir


def test_a_kernel_is_compiled_anew_just_when_something_in_it_has_changed(sources):
    assert json.loads(run(PROBE).stdout) == [[1, 1, 1, 2, 1, 2], [False] * 6]
    edited = CONSTS.replace("1, 1, 1, np.array([1])", "10, 20, 30, np.array([40])").replace('"a b"', '"b a"')
    (sources / "consts.py").write_text(edited)
    assert json.loads(run(PROBE).stdout) == [[10, 20, 40, 60, 1, 2], [False] * 5 + [True]]


def test_kernels_are_kept_though_the_install_and_the_home_are_read_only(sources):
    """A file in a folder's place stops even root from writing there."""
    for name in "__pycache__", "home":
        (sources / name).touch()
    (sources / "tmp").mkdir()
    places = {"HOME": str(sources / "home"), "XDG_CACHE_HOME": str(sources / "home"), "TMPDIR": str(sources / "tmp")}
    assert [json.loads(run(PROBE, **places).stdout)[1] for _ in range(2)] == [[False] * 6, [True] * 6]


def test_every_agent_runs_without_the_compiler():
    """Warming up reaches every kernel."""
    done = run(EVERY_AGENT, NUMBA_DISABLE_JIT="1")
    assert (done.stdout, done.stderr) == ("", "")


def test_a_cache_that_is_cut_short_is_made_again(sources):
    first = run(PROBE).stdout
    for file in sources.rglob("*.nb[ic]"):
        file.write_bytes(b"" if file.suffix == ".nbi" else file.read_bytes()[:99])
    assert run(PROBE).stdout == first
    assert all(json.loads(run(PROBE).stdout)[1])


@pytest.mark.parametrize(("module", "notices"), [("lifelong.agents.late", 1), ("a_users_plant", 0), (None, 0)])
def test_kernels_that_an_agent_needs_only_later_are_announced_once(workdir, monkeypatch, module, notices):
    said, kind = [], agent_class("random")

    def learn(self, transition):
        numba.njit(FunctionType((lambda: 0).__code__, {"__name__": module}))()

    monkeypatch.setattr(kind, "warm_up", lambda notify: None, raising=False)
    monkeypatch.setattr(kind, "learn", learn)
    Life(listen=said.append).train(env="CartPole-v1", steps=2, agent="random", eval_episodes=1)
    assert sum("Compiling" in str(each) for each in said) == notices
