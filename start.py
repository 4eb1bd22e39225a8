#!/usr/bin/env python3
"""Sets lifelong up in .venv, with nothing but Python 3.15 or later, and runs it.

python3 start.py train --curriculum thesis    any lifelong command
python3 start.py test                         the tests, on all cores; further arguments go to pytest
"""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(BIN / ("python.exe" if os.name == "nt" else "python"))
TEST_EXTRAS = "[dev,cluster,minigrid,peers]"

# On Linux a plain `pip install torch` brings gigabytes of CUDA, which nothing here uses.
# PyTorch's own index has a build without. Dependencies come with the package.
CPU_TORCH = "--no-deps", "--index-url", "https://download.pytorch.org/whl/cpu", "torch"


def succeeds(*arguments: str) -> bool:
    return Path(PYTHON).exists() and subprocess.run([PYTHON, *arguments], capture_output=True).returncode == 0


def create_venv() -> None:
    try:
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot make {VENV}: {error}\nDelete it if an older Python made it. Debian needs python3-venv.")


def set_up(extras: str) -> None:
    """Install the package with these extras, unless that has been done since pyproject.toml last changed."""
    project = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    done = VENV / f".installed-{project[:12]}{extras}"
    if done.exists() and Path(PYTHON).exists():
        return
    print(f"Setting up {VENV}. The first time takes a few minutes.", file=sys.stderr)
    if not succeeds("-m", "pip", "--version"):
        create_venv()
    needs_torch = sys.platform == "linux" and not succeeds("-m", "pip", "show", "torch")
    if needs_torch and not succeeds("-m", "pip", "install", *CPU_TORCH):
        print("No CPU build of torch is to be had, so pip takes the default one, which is large.", file=sys.stderr)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.run(install, cwd=ROOT, stdout=sys.stderr).returncode != 0:
        sys.exit("The installation failed; pip's message is above.")
    done.touch()
    activate = BIN / "activate" if os.name == "nt" else f"source {shlex.quote(str(BIN / 'activate'))}"
    print(f"Ready. To have the `lifelong` command in this shell, run: {activate}", file=sys.stderr)


def main(arguments: list) -> None:
    if sys.version_info < (3, 15):  # noqa: UP036  This file runs before anything has checked the version.
        sys.exit(f"lifelong needs Python 3.15 or later, and this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"]
    set_up(TEST_EXTRAS if testing else "")
    if testing:
        os.chdir(ROOT)
    command = [
        PYTHON,
        "-m",
        *(["pytest", "-n", "auto", "--dist", "worksteal", *arguments[1:]] if testing else ["lifelong", *arguments]),
    ]
    if os.name == "nt":
        # Ctrl-C reaches both processes. If this one gave way, it would kill the other before it has saved.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.run(command).returncode)
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
