"""Imports the environments, wrappers and agents that users name as `package.module:Name`."""

import importlib
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from lifelong.core.errors import LifelongError, unknown

EXTRAS = {
    "minigrid": "minigrid",
    "Box2D": "box2d",
    "mujoco": "mujoco",
    "imageio": "mujoco",
    "stable_baselines3": "peers",
    "sb3_contrib": "peers",
    "bsuite": "bsuite",
}
FAULTS = (Exception, SystemExit)
"""How users' code can fail. A call of `sys.exit()` in it must not pass for success."""


def locate(path: str, folders: Iterable[str | None]) -> str | None:
    """The first of `folders` that holds the module of `package.module:Name`."""
    top = path.partition(":")[0].partition(".")[0]
    importlib.invalidate_caches()
    return next((folder for folder in folders if folder and PathFinder.find_spec(top, [folder])), None)


def import_module(name: str, folder: str | None) -> ModuleType:
    """The module `name`, from `folder` if it lies there."""
    top = name.partition(".")[0]
    if folder is not None and locate(name, [folder]) and (found := PathFinder.find_spec(top, [folder])):
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
        if found.origin and getattr(sys.modules.get(top), "__file__", found.origin) != found.origin:
            del sys.modules[top]  # A namesake from beside another curriculum.
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        place = f", or put {top}.py in {folder}" if folder and error.name == top else ""
        raise LifelongError(f"cannot import {name!r}: {missing(error) or f'{error}. Install it{place}.'}") from error
    except FAULTS as error:
        raise LifelongError(f"cannot import {name!r}: {describe(error)}") from error


def import_object(path: str, folder: str | None) -> Any:
    """What `package.module:Name` names."""
    module_name, _, name = path.partition(":")
    if not module_name or not name:
        raise LifelongError(f"{path!r} must have the form 'package.module:Name'.")
    module = import_module(module_name, folder)
    if not hasattr(module, name):
        raise unknown(f"name in {module_name}:", name, (known for known in dir(module) if known[0] != "_"))
    return getattr(module, name)


def missing(error: BaseException | None) -> str | None:
    """How to install the extra whose absence caused this error, if that is what happened."""
    while error is not None:
        if isinstance(error, ImportError) and (extra := EXTRAS.get((error.name or "").partition(".")[0])):
            return f"the `{extra}` extra is not installed. In lifelong's checkout, run: pip install '.[{extra}]'"
        error = error.__cause__
    return None


def describe(error: BaseException) -> str:
    """An exception from users' code, in one line."""
    return missing(error) or f"{type(error).__name__}: {error} (--debug shows the traceback)"
