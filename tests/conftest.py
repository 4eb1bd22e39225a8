import gc
import json
import os
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest
from hypothesis import settings
from typer.testing import CliRunner

# Most objects come from imports and live to the end, so searching them for garbage only costs time.
gc.set_threshold(100_000)

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# Tests start many processes, and each would compile the package's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# What the tests trust must not become what their user trusts. Processes that they start inherit the folder.
_state = TemporaryDirectory(prefix="lifelong-tests-")
os.environ["XDG_STATE_HOME"] = _state.name

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def life(workdir):
    """A life that has not begun, in the store that `cli` uses by default."""
    from lifelong import Life

    return Life()


@pytest.fixture
def cli(workdir):
    """Runs a command in this process, in the working folder."""
    from lifelong.cli.app import app

    def run(*arguments):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run
