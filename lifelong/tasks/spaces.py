"""Maps Gymnasium's observation spaces to named sensors, and its action spaces to named choices or numbers."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lifelong.core.errors import LifelongError
from lifelong.percepts import Image, Sensor

MAX_SENSORS = 2_048
MAX_IMAGE_CELLS, MAX_IMAGE_NUMBERS = 1_600, 32_768
"""In one plane, and in all images together."""
_LEAST_SIDE = 5
MAX_CATEGORIES = 100_000
MAX_ACTIONS = 1_024
MAX_ACTION_NUMBERS = 64
MAX_BOUND = 1e12


def sensors_of(space: spaces.Space, prefix: str) -> tuple[Sensor, ...]:
    """A sensor for each number in an observation, named after its Dict keys or else `prefix`, with an index."""
    leaves = list(_leaves(space, ""))
    sizes = [(math.prod(leaf.shape or ()), _image_axis(leaf, 0) is not None) for _, leaf in leaves]
    count, in_images = sum(size for size, _ in sizes), sum(size for size, is_image in sizes if is_image)
    if not count or count - in_images > MAX_SENSORS or in_images > MAX_IMAGE_NUMBERS:
        raise LifelongError(
            f"it has {count:,} sensors, and the limit is 1 to {MAX_SENSORS:,}, with {MAX_IMAGE_NUMBERS:,} more in "
            f"images of up to {MAX_IMAGE_CELLS:,} cells. "
            "Give the task a wrapper that reduces the observation to the values that matter."
        )
    found = [(path, *kind) for path, leaf in leaves for kind in _categories(leaf)]
    if (total := sum(categories for _, categories, _ in found)) > MAX_CATEGORIES:
        raise LifelongError(
            f"its sensors have {total:,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Split the observation into its parts with a MultiDiscrete or Dict space."
        )
    lengths, seen = Counter(path for path, _, _ in found), Counter[str]()
    sensors = []
    for path, categories, start in found:
        name = path if path and lengths[path] == 1 else f"{path or prefix}[{seen[path]}]"
        seen[path] += 1
        sensors.append(Sensor(name, categories, start))
    return tuple(sensors)


def images_of(space: spaces.Space, named: int) -> tuple[Image, ...]:
    """With default names. That so many planes have been `named` may settle which of an image's axes count them."""
    images, first = [], 0
    for path, leaf in _leaves(space, ""):
        shape = tuple(leaf.shape or ())
        if (axis := _image_axis(leaf, named)) is not None:
            planes = math.prod(shape[:axis] + shape[axis + 2 :])
            names = tuple(f"{path or 'channel'}[{k}]" if planes > 1 else path or "cell" for k in range(planes))
            bounded = isinstance(leaf, spaces.Box) and leaf.low.min() == 0 and leaf.high.max() == 1
            binary = leaf.dtype is not None and bounded and leaf.dtype.kind != "f"
            images.append(Image(first, shape, axis, names, bool(binary or isinstance(leaf, spaces.MultiBinary))))
        first += math.prod(shape)
    return tuple(images)


def _image_axis(leaf: spaces.Space, planes: int) -> int | None:
    """That of its rows, if it is a small image. Square is likelier than large, and that than planes coming last."""
    shape = leaf.shape or ()
    sides = {
        axis: shape[axis : axis + 2] for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= _LEAST_SIDE
    }

    def likelihood(axis: int) -> tuple[bool, bool, int]:
        height, width = sides[axis]
        return height * width * planes == math.prod(shape), height == width, height * width

    axis = max(sides, key=likelihood, default=None)
    return axis if axis is not None and math.prod(sides[axis]) <= MAX_IMAGE_CELLS else None


def _leaves(space: spaces.Space, path: str) -> Iterator[tuple[str, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _leaves(part, f"{path}.{key}" if path else str(key))
    elif isinstance(space, spaces.Tuple):
        for part in space:
            yield from _leaves(part, path)
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space
    else:
        raise LifelongError(
            f"its observation{f' {path!r}' if path else ''} is a {type(space).__name__}, which has no fixed numbers. "
            "Use Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict, or drop that part with `wrappers` "
            '(for MiniGrid, wrappers = ["minigrid.wrappers:ImgObsWrapper"]).'
        )


def _categories(leaf: spaces.Space) -> list[tuple[int, int]]:
    """How many values each of the space's numbers can take (0 for any), and the first of them."""
    if isinstance(leaf, spaces.Discrete):
        return [(int(leaf.n), int(leaf.start))]
    if isinstance(leaf, spaces.MultiDiscrete):
        return list(zip(leaf.nvec.ravel().tolist(), leaf.start.ravel().tolist(), strict=True))
    return [(2 if isinstance(leaf, spaces.MultiBinary) else 0, 0)] * math.prod(leaf.shape or ())


def layout_of(space: spaces.Space) -> Any:
    """How observations nest, as JSON: a list for a Tuple, `{"keys", "parts"}` for a Dict, None for numbers."""
    if isinstance(space, spaces.Dict):
        return {"keys": list(space.keys()), "parts": [layout_of(part) for part in space.values()]}
    if isinstance(space, spaces.Tuple):
        return [layout_of(part) for part in space]
    return None


def action_bounds(space: spaces.Box) -> tuple[tuple[float, float], ...]:
    """The least and the greatest value of each number in a continuous action."""
    if not 0 < space.low.size <= MAX_ACTION_NUMBERS:
        raise LifelongError(
            f"its actions consist of {space.low.size:,} numbers, and the limit is 1 to {MAX_ACTION_NUMBERS}. "
            "Give the task a wrapper that fills in the others."
        )
    advice = "Give the Box the least and the greatest values that are worth trying."
    if not space.is_bounded():
        raise LifelongError(f"its actions are unbounded. {advice}")
    low, high = (end.ravel().astype(np.float64).tolist() for end in (space.low, space.high))
    widest = max(*low, *high, key=abs)
    if abs(widest) > MAX_BOUND or _is_extreme(widest, space.low.dtype):
        raise LifelongError(f"its actions reach {widest:g}, which is as good as unbounded. {advice}")
    return tuple(zip(low, high, strict=True))


def _is_extreme(bound: float, dtype: np.dtype[Any]) -> bool:
    """The ends of a type stand for no bound, except in the small integers, whose whole range is often meant."""
    if dtype.kind == "f":
        return abs(bound) >= float(np.finfo(dtype).max)
    return dtype.itemsize > 2 and abs(bound) >= np.iinfo(dtype).max


def action_values(space: spaces.Space, bins: int | None) -> tuple[list[Any], list[int]]:
    """Every action as the environment takes it, and the number of choices along each dimension."""
    if isinstance(space, spaces.Box):
        assert bins is not None
        if not space.is_bounded():
            raise LifelongError("its actions are unbounded, so they cannot be cut into bins. Give the Box bounds.")
        sizes = [bins] * space.low.size
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        if bins is not None:
            raise LifelongError("its actions are discrete already. Remove `bins`.")
        sizes = [count for count, _ in _categories(space)]
    else:
        raise LifelongError(
            f"its actions are a {type(space).__name__}. Use Discrete, MultiDiscrete, MultiBinary or Box."
        )
    if (count := math.prod(sizes[:64])) > MAX_ACTIONS or (count := math.prod(sizes)) > MAX_ACTIONS:
        raise LifelongError(
            f"it has {f'{count:,}' if count < 2**63 else 'over 10^18'} actions, and the limit is {MAX_ACTIONS:,}. "
            "Offer fewer choices, with a wrapper or fewer `bins`."
        )
    if isinstance(space, spaces.Discrete):
        return list(range(space.start, space.start + space.n)), sizes
    if isinstance(space, spaces.Box):
        ends = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), sizes, strict=True)
        axes: list[Any] = [np.unique(np.linspace(*axis).astype(space.dtype)) for axis in ends]
    else:
        axes = [range(start, start + count) for count, start in _categories(space)]
    values = [np.array(value, space.dtype).reshape(space.shape or ()) for value in itertools.product(*axes)]
    return values, [len(axis) for axis in axes]


def action_names(values: Sequence[Any], prefix: str) -> tuple[str, ...]:
    """Default names, such as `CartPole:1` or `Pendulum:-2`: the prefix and what the environment is given."""
    return tuple(f"{prefix}:{','.join(f'{number:.7g}' for number in np.ravel(value))}" for value in values)


def number_names(count: int, prefix: str) -> tuple[str, ...]:
    """Default names for the numbers of a continuous action, such as `Hopper:action[2]`."""
    return tuple(f"{prefix}:action[{index}]" for index in range(count))
