"""Digests of functions and objects as they are in memory, equal in every process that built them alike."""

import dis
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from hashlib import sha256
from numbers import Number
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numpy as np


@dataclass
class Mentions:
    """What the values refer to, without holding it."""

    modules: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)


def fingerprint(*values: Any, mentions: Mentions | None = None) -> str:
    """Of the values, their code, and the globals that it names. Line numbers and file names do not count.

    What can be imported counts by its name, and its module is added to `mentions`. But a kernel counts by its code
    wherever it lies, and so does a constant, as numba compiles both into their callers.
    """
    digest, waiting, mentions = sha256(), list(values), mentions or Mentions()
    seen: dict[int, tuple[int, Any]] = {}  # Holding a value keeps its id from being used again.
    while waiting:
        value = waiting.pop()
        if type(value) in (type(None), bool, int, float, complex, str, bytes):
            digest.update(sha256(value if isinstance(value, bytes) else ascii(value).encode()).digest())
            if isinstance(value, str):
                mentions.strings.add(value)
        elif id(value) in seen:
            digest.update(b"again %d" % seen[id(value)][0])
        else:
            if not isinstance(value, tuple | frozenset):  # Whether equal constants are one object is up to Python.
                seen[id(value)] = len(seen), value
            parts = _parts(value, mentions)
            waiting += [*parts, len(parts), type(value).__name__]
    return digest.hexdigest()


def _parts(value: Any, mentions: Mentions) -> list[Any]:
    if type(value) in (tuple, list):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if type(value) in (set, frozenset):
        return sorted(fingerprint(each, mentions=mentions) for each in value)
    if isinstance(value, ModuleType):
        mentions.modules.add(value.__name__)
        return [value.__name__]
    if isinstance(value, CodeType):
        mentions.modules.update(step.argval for step in dis.get_instructions(value) if step.opname == "IMPORT_NAME")
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if _is_kernel(value):
        return [*_function_parts(value.py_func), value.targetoptions]
    if _is_importable(value):
        mentions.modules.add(value.__module__)
        members = [member.value for member in value] if isinstance(value, type) and issubclass(value, Enum) else []
        fields = getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
        return [value.__module__, value.__qualname__, *members, *fields]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, type):
        # The other dunders are bookkeeping, some of it with addresses.
        own = {name: each for name, each in vars(value).items() if name[:2] != "__" or isinstance(each, FunctionType)}
        return [value.__qualname__, value.__bases__, own]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if callable(value) and hasattr(value, "__wrapped__") or isinstance(value, classmethod):
        return [value.__wrapped__]
    try:
        reduced = value.__reduce_ex__(2)
    except Exception:  # A lock or a file has no content to speak of.
        return []
    return (
        [reduced]
        if isinstance(reduced, str)
        else [list(each) if isinstance(each, Iterator) else each for each in reduced]
    )


def resolve_imports(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Make the lazy imports under these names, as their first use would. Until then they cannot be copied."""
    for name in names:
        if isinstance(found := namespace.get(name), LazyImportType):
            with suppress(ImportError):
                namespace[name] = found.resolve()


def _function_parts(function: Any) -> list[Any]:
    names = sorted(set(_names(function.__code__)))
    resolve_imports(function.__globals__, names)
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [each for each in used.values() if isinstance(each, ModuleType)]
    constants = []
    for module in modules:
        for each in (vars(module)[name] for name in names if name in vars(module)):
            if isinstance(each, ModuleType) and each not in modules:
                modules.append(each)
            elif isinstance(each, Number | str | tuple | np.ndarray) or _is_kernel(each):
                constants.append(each)
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, used, modules, constants]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_kernel(value: Any) -> bool:
    return type(value).__module__.startswith("numba.") and hasattr(value, "py_func")


def _is_importable(value: Any) -> bool:
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(name, str) or module == "__main__":
        return False
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value
