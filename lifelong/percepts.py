"""What an agent sees of a task: named sensors, named actions, and the steps between them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Action = Any
"""An index into the signature's actions or, if they are continuous, (actions,) `Floats` within its bounds."""


class Sensor(NamedTuple):
    """One named input. A categorical sensor reads `start`, ..., `start + categories - 1`; a numeric one has none."""

    name: str
    categories: int = 0
    start: int = 0


class Image(NamedTuple):
    """Consecutive sensors that are the cells of some planes of one size."""

    first: int
    shape: tuple[int, ...]
    axis: int
    """Of its rows. The next is that of its columns, and the others count its planes."""
    names: tuple[str, ...]
    """Of its planes."""
    binary: bool = False

    def to_json(self) -> list[Any]:
        return [self.first, list(self.shape), self.axis, list(self.names), self.binary]

    @classmethod
    def from_json(cls, fields: list[Any]) -> Image:
        first, shape, axis, names, binary = fields
        return cls(first, tuple(shape), axis, tuple(names), binary)


class Plane(NamedTuple):
    """The cell in row y and column x is the sensor `first + y * down + x * right`."""

    first: int
    down: int
    right: int
    height: int
    width: int
    image: int
    name: str
    binary: bool

    @property
    def cells(self) -> Ints:
        """(rows, columns) their sensors."""
        return self.first + self.down * np.arange(self.height)[:, None] + self.right * np.arange(self.width)


@dataclass(frozen=True)
class Signature:
    """A task's sensors and actions. Tasks share a sensor or an action when they use the same name."""

    sensors: tuple[Sensor, ...]
    actions: tuple[str, ...]
    """The choices or, if there are `bounds`, the numbers that a continuous action consists of."""
    bounds: tuple[tuple[float, float], ...] = ()
    """The least and the greatest value of each, in its own units."""
    images: tuple[Image, ...] = field(default=(), compare=False)
    """How some of the sensors are laid out. Tasks that differ only in this are alike to every agent."""

    @cached_property
    def planes(self) -> tuple[Plane, ...]:
        planes = []
        for number, (first, shape, axis, names, binary) in enumerate(self.images):
            (height, width), right = shape[axis : axis + 2], prod(shape[axis + 2 :])
            for k, name in enumerate(names):
                start = first + k // right * height * width * right + k % right
                planes.append(Plane(start, width * right, right, height, width, number, name, binary))
        return tuple(planes)

    @property
    def continuous(self) -> bool:
        return bool(self.bounds)

    @property
    def interface(self) -> Signature:
        """What stays the same when the bounds are moved."""
        return replace(self, bounds=((-np.inf, np.inf),) * len(self.bounds)) if self.bounds else self


@dataclass(slots=True)
class Percept:
    """One moment of an episode. The arrays are C-contiguous, and nobody writes to them."""

    obs: Floats
    """(sensors,) finite values in the sensors' own units."""
    mask: Bools
    """(actions,) which actions are allowed: at least one, unless the episode is over. Continuous ones all are."""
    afterstates: Floats | None = None
    """(actions, sensors) what each action leads to before the world answers, where the environment offers it."""


@dataclass(slots=True)
class Transition:
    """One step. Only `terminated` ends bootstrapping; either flag ends the episode."""

    before: Percept
    action: Action
    reward: float
    after: Percept
    terminated: bool
    truncated: bool


def random_action(mask: Bools, draw: float) -> int:
    """The allowed action that a uniform draw from [0, 1) picks, each being as likely as another."""
    allowed = mask.nonzero()[0]
    return int(allowed[int(draw * len(allowed))])


def random_continuous(signature: Signature, rng: np.random.Generator) -> Floats:
    """A continuous action, uniform within its bounds."""
    low, high = np.array(signature.bounds).T
    return low + (high - low) * rng.random(len(low))
