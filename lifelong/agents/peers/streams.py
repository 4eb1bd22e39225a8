"""Stable-Baselines3 draws from torch's and numpy's global generators, which environments and users draw from too."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from lifelong.snapshot import Snapshot


class RandomStreams:
    """An agent's own random numbers, as Stable-Baselines3 would seed them."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        """For the action spaces."""
        self._torch = torch.Generator().manual_seed(seed).get_state()
        self._numpy: Any = np.random.RandomState(seed).get_state()

    @contextmanager
    def lent_to_torch(self) -> Iterator[None]:
        others = torch.get_rng_state()
        torch.set_rng_state(self._torch)
        try:
            yield
        finally:
            self._torch = torch.get_rng_state()
            torch.set_rng_state(others)

    @contextmanager
    def lent_to_numpy(self) -> Iterator[None]:
        """Only training needs this, and it is too slow for every step."""
        others = np.random.get_state()
        np.random.set_state(self._numpy)
        try:
            yield
        finally:
            self._numpy = np.random.get_state()
            np.random.set_state(others)

    def snapshot(self) -> Snapshot:
        kind, key, *rest = self._numpy
        values = {"rng": self.rng.bit_generator.state, "numpy": [kind, *rest]}
        return Snapshot(values=values, arrays={"numpy": key.copy(), "torch": self._torch.numpy().copy()})

    def restore(self, snapshot: Snapshot) -> None:
        kind, *rest = snapshot.values["numpy"]
        self.rng.bit_generator.state = snapshot.values["rng"]
        self._torch, self._numpy = torch.tensor(snapshot.arrays["torch"]), (kind, snapshot.arrays["numpy"], *rest)
