"""A task's actions, as choices or as numbers within bounds. What does not fit raises ValueError or TypeError."""

from collections.abc import Mapping, Sequence
from operator import le
from typing import Any

import numpy as np

from lifelong.percepts import Action, Bools, Floats, Signature
from lifelong.tasks.masks import read_mask

_ROUNDING = 1e-6
"""A number may pass a bound by this share of the larger one, as float32 arithmetic makes it do."""


class Choices:
    """`values` holds each action as the environment takes it, and `sizes` the number of choices in each dimension."""

    def __init__(self, values: Sequence[Any], sizes: Sequence[int]) -> None:
        self._values, self._sizes = list(values), list(sizes)
        self._scalar = isinstance(values[0], int)

    def to_json(self) -> dict[str, Any]:
        values = np.array(self._values)
        return {"values": values.tolist(), "dtype": values.dtype.name, "sizes": self._sizes}

    def allowed(self, mask: Any) -> Bools:
        return read_mask(mask, self._sizes)

    def given(self, index: Action) -> Any:
        """What the environment is given for this choice."""
        return self._values[index] if self._scalar else np.array(self._values[index])

    def taken(self, given: Any) -> Action:
        """The choice that an action of the environment's stands for."""
        index = int(given) - self._values[0] if self._scalar else self._nearest(given)
        if not 0 <= index < len(self._values):
            raise ValueError(f"{given} is none of the task's actions")
        return index

    def _nearest(self, given: Any) -> int:
        table = np.reshape(self._values, (len(self._values), -1))
        return int(np.abs(table - np.ravel(given)).sum(axis=1).argmin())


class Ranges:
    """The numbers of a Box with this shape and dtype. Those of an integer Box are rounded to the nearest."""

    def __init__(self, signature: Signature, shape: Sequence[int], dtype: Any) -> None:
        self._names, self._shape, self._dtype = signature.actions, tuple(shape), np.dtype(dtype)
        self._low, self._high = zip(*signature.bounds, strict=True)
        self._flat, self._whole = (len(self._names),), self._dtype.kind != "f"

    def to_json(self) -> dict[str, Any]:
        return {"shape": list(self._shape), "dtype": self._dtype.name}

    def allowed(self, mask: Any) -> Bools:
        if not np.all(mask):
            raise ValueError(
                "an action mask cannot restrict continuous actions. Give the task `bins`, or drop the mask"
            )
        return np.ones(self._flat, bool)

    def given(self, action: Action) -> Any:
        """A new array that the Box contains."""
        if type(action) is not np.ndarray or action.shape != self._flat or action.dtype.kind != "f":
            action = self._as_floats(action)
        numbers = action.tolist()  # On a few numbers this is several times quicker than NumPy.
        if not (all(map(le, self._low, numbers, strict=True)) and all(map(le, numbers, self._high, strict=True))):
            action = self._clipped(numbers)
        given = (action.round() if self._whole else action).astype(self._dtype)
        return given if self._shape == self._flat else given.reshape(self._shape)

    def taken(self, given: Any) -> Floats:
        """The numbers of an action of the environment's, in any shape."""
        return self.given(np.ravel(given)).astype(np.float64).ravel()

    def _as_floats(self, action: Any) -> Floats:
        array = np.asarray(action)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"the action is {action!r:.80}, but must be an array of numbers")
        if array.shape != self._flat:
            raise ValueError(f"the action has shape {array.shape}, but must have shape {self._flat}")
        return array.astype(np.float64)

    def _clipped(self, numbers: list[float]) -> Floats:
        for name, number, low, high in zip(self._names, numbers, self._low, self._high, strict=True):
            slack = _ROUNDING * max(-low, high)
            if not low - slack <= number <= high + slack:
                shown = "NaN" if number != number else f"{number:.7g}"
                raise ValueError(f"action {name!r} is {shown}, but must be from {low:.7g} to {high:.7g}")
        return np.clip(numbers, self._low, self._high)


def actions_from_json(signature: Signature, saved: Mapping[str, Any]) -> Choices | Ranges:
    if signature.continuous:
        return Ranges(signature, saved["shape"], saved["dtype"])
    values = np.array(saved["values"], saved["dtype"])
    scalar = values.ndim == 1 and values.dtype.kind == "i"
    return Choices(values.tolist() if scalar else list(values), saved["sizes"])
