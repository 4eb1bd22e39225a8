"""Observations as they are saved: the longest run of columns that read 0 or 1, as bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifelong.snapshot import Columns


def packed(obs: NDArray[Any]) -> tuple[list[int], Columns]:
    """Where that run starts and stops, and the columns `bits` and `obs`, which has the others."""
    binary = obs.max(0) <= 1 if obs.dtype == np.uint8 else ((obs == 0) | (obs == 1)).all(0)
    others = np.flatnonzero(np.concatenate([[True], ~binary, [True]]))
    k = np.diff(others).argmax()
    start, stop = int(others[k]), int(others[k + 1]) - 1
    bits = np.packbits(obs[:, start:stop].astype(np.uint8, copy=False), 1)
    return [start, stop], {"bits": bits, "obs": np.hstack([obs[:, :start], obs[:, stop:]])}


def unpacked(run: list[int], table: Columns) -> NDArray[Any]:
    start, stop = run
    return np.hstack([table["obs"][:, :start], np.unpackbits(table["bits"], 1, stop - start), table["obs"][:, start:]])
