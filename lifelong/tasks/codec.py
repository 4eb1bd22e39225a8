"""Turns what an environment says into percepts, and actions into its own terms, without needing the environment."""

from collections.abc import Callable, Mapping
from math import hypot, isfinite
from typing import Any

import numpy as np

from lifelong.percepts import Floats, Percept, Signature
from lifelong.tasks.actions import Choices, Ranges, actions_from_json

MAX_MAGNITUDE = 1e100
_FEW = 128
MASK_KEY = "action_mask"


class Codec:
    """One task's translation. Its methods raise ValueError, TypeError or LookupError for what does not fit.

    `layout` says how observations nest (see `spaces.layout_of`).
    """

    def __init__(self, signature: Signature, layout: Any, actions: Choices | Ranges) -> None:
        self.signature, self._layout, self.actions = signature, layout, actions
        self._flatten = _flattener(layout)
        self._width = len(signature.sensors)
        self._categorical = [
            (index, sensor.start, sensor.start + sensor.categories)
            for index, sensor in enumerate(signature.sensors)
            if sensor.categories
        ]
        self._ranges = np.array(self._categorical, np.int64).reshape(-1, 3).T
        self._takes_flags = all(low <= 0 and high > 1 for _, low, high in self._categorical)
        self._everything = np.ones(len(signature.actions), bool)
        self._holds_mask = isinstance(layout, dict) and MASK_KEY in layout["keys"]

    def to_json(self) -> dict[str, Any]:
        """All but the signature, as JSON values."""
        return {"layout": self._layout, **self.actions.to_json()}

    @classmethod
    def from_json(cls, signature: Signature, saved: Mapping[str, Any]) -> Codec:
        return cls(signature, saved["layout"], actions_from_json(signature, saved))

    def percept(self, observation: Any, mask: Any = None, afterstates: Any = None, over: bool = False) -> Percept:
        """A percept that shares no array with the environment. Only an episode that is `over` may allow no action."""
        if mask is None and self._holds_mask and isinstance(observation, dict):
            mask = observation.get(MASK_KEY)
        allowed = self._everything if mask is None else self.actions.allowed(mask)
        if mask is not None and not over and not np.count_nonzero(allowed):
            raise ValueError("the mask allows no action, though the episode is not over")
        if afterstates is None or self.signature.continuous:
            return Percept(self.read(observation), allowed)
        return Percept(self.read(observation), allowed, self._afterstates(afterstates))

    def read(self, observation: Any) -> Floats:
        """The sensors' values in an observation, which may also be flat, or a dict by sensor name."""
        try:
            obs = self._flatten(observation)
        except TypeError, LookupError:
            obs = _numbers(self._by_name(observation) if isinstance(observation, dict) else observation)
        if obs.size != self._width:
            raise ValueError(f"the observation has {obs.size} values, but the task has {self._width} sensors")
        if self._width > _FEW and (self._is_flags(observation) or self._is_sound(obs)):
            return obs
        numbers = obs.tolist()
        if not hypot(*numbers) < MAX_MAGNITUDE:
            self._refuse_extremes(numbers)
        for index, low, high in self._categorical:
            if not (low <= numbers[index] < high and numbers[index].is_integer()):
                name = self.signature.sensors[index].name
                raise ValueError(
                    f"sensor {name!r} reads {numbers[index]:g}, not a whole number from {low} to {high - 1}"
                )
        return obs

    def _is_flags(self, observation: Any) -> bool:
        return self._takes_flags and isinstance(observation, np.ndarray) and observation.dtype == np.bool_

    def _is_sound(self, obs: Floats) -> bool:
        """What `read` checks number by number, which is quicker only where there are few."""
        if not max(obs.max(), -obs.min()) < MAX_MAGNITUDE:
            return False
        if not self._categorical:
            return True
        places, low, high = self._ranges
        values = obs[places]
        return bool(((low <= values) & (values < high) & (values == values.round())).all())

    def _by_name(self, values: dict[str, Any]) -> list[Any]:
        return [values[sensor.name] for sensor in self.signature.sensors]

    def _refuse_extremes(self, numbers: list[float]) -> None:
        for sensor, value in zip(self.signature.sensors, numbers, strict=True):
            if not abs(value) < MAX_MAGNITUDE:
                raise ValueError(_extreme(f"sensor {sensor.name!r}", value))

    def _afterstates(self, afterstates: Any) -> Floats:
        if len(afterstates) != (count := len(self._everything)):
            raise ValueError(f"there are {len(afterstates)} afterstates, but the task has {count} actions")
        rows = afterstates if self._layout is None else [self._flatten(row) for row in afterstates]
        table = np.array(rows, np.float64, order="C").reshape(count, -1)
        if table.shape[1] != self._width:
            raise ValueError(f"an afterstate has {table.shape[1]} values, but the task has {self._width} sensors")
        if not isfinite(table.sum()):
            raise ValueError("an afterstate holds NaN or infinity")
        return table


def checked_reward(reward: Any) -> float:
    try:
        value = float(reward if getattr(reward, "ndim", 0) == 0 and type(reward) is not list else np.squeeze(reward))
    except TypeError, ValueError:
        raise ValueError(f"the reward is {reward!r:.80}, but must be one number") from None
    if not abs(value) < MAX_MAGNITUDE:
        raise ValueError(_extreme("the reward", value))
    return value


def _extreme(what: str, value: float) -> str:
    """Says what is wrong with a number that no agent could learn from."""
    if isfinite(value):
        return f"{what} is {value:g}, and the limit is ±{MAX_MAGNITUDE:g}"
    return f"{what} is {'NaN' if value != value else value}"


def _numbers(observation: Any) -> Floats:
    return np.array(observation, np.float64).ravel()


def _flattener(layout: Any) -> Callable[[Any], Floats]:
    if layout is None:
        return _numbers
    keys, parts = (layout["keys"], layout["parts"]) if isinstance(layout, dict) else (range(len(layout)), layout)
    readers = [(key, _flattener(part)) for key, part in zip(keys, parts, strict=True)]

    def flatten(observation: Any) -> Floats:
        if isinstance(layout, list) and len(observation) != len(readers):
            raise IndexError(f"the observation has {len(observation)} parts, not {len(readers)}")
        return np.concatenate([read(observation[key]) for key, read in readers])

    return flatten
