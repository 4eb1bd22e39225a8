"""start.py's choices, with pip and the processes that it starts replaced."""

import importlib.util
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def start(tmp_path):
    spec = importlib.util.spec_from_file_location("start", Path(__file__).parents[1] / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.VENV, module.PYTHON = tmp_path, str(tmp_path / "python")
    Path(module.PYTHON).touch()
    return module


@pytest.mark.parametrize("offering", ["--index-url", "nowhere"])
def test_a_cpu_torch_is_sought_before_the_package_and_only_once(start, capsys, offering):
    installs = []

    def run(command, **_):
        if "install" in command:
            installs.append(command)
        return SimpleNamespace(returncode=int(not {"--version", "--editable", offering} & set(command)))

    start.subprocess = SimpleNamespace(run=run)
    start.sys = SimpleNamespace(platform="linux", stderr=start.sys.stderr)
    start.set_up("")
    start.set_up("")
    assert ["--editable" in command for command in installs] == [False, True]
    assert ("No CPU build" in capsys.readouterr().err) == (offering == "nowhere")


def test_on_windows_ctrl_c_is_left_to_the_command(start):
    def run(command):
        signal.raise_signal(signal.SIGINT)
        return SimpleNamespace(returncode=130)

    start.os, start.subprocess, start.set_up = SimpleNamespace(name="nt"), SimpleNamespace(run=run), lambda _: None
    before = signal.getsignal(signal.SIGINT)
    try:
        with pytest.raises(SystemExit, match="130"):
            start.main(["tasks"])
    finally:
        signal.signal(signal.SIGINT, before)
