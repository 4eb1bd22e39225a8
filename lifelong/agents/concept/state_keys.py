"""Reads and writes attributes under the keys that a store holds."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from lifelong.snapshot import Columns

Keys = Mapping[str, str]
"""The attribute, or path of attributes, under each key."""


def same(keys: str, owner: str = "") -> dict[str, str]:
    return {key: owner + key for key in keys.split()}


def read(owner: object, keys: Keys) -> dict[str, Any]:
    return {key: attrgetter(path)(owner) for key, path in keys.items()}


def arrays_of(owner: object, keys: Keys, prefix: str = "", rows: int | None = None) -> Columns:
    return {prefix + key: array[:rows].copy() for key, array in read(owner, keys).items()}


def fields(saved: Mapping[str, Any], keys: Keys, prefix: str = "") -> dict[str, Any]:
    return {path: saved[prefix + key] for key, path in keys.items()}


def write(owner: object, keys: Keys, saved: Mapping[str, Any], prefix: str = "") -> None:
    for path, value in fields(saved, keys, prefix).items():
        within, _, name = path.rpartition(".")
        setattr(attrgetter(within)(owner) if within else owner, name, value)
