"""Small functions of arrays that several parts of the agent need."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints, Signature

Singles = NDArray[np.float32]

SIGNIFICANT = 4.5
"""In standard errors."""


def categorical_sensors(signature: Signature) -> Bools:
    return np.array([sensor.categories > 0 for sensor in signature.sensors], np.bool_)


def loose_sensors(signature: Signature) -> list[int]:
    """Those in no image."""
    loose = np.ones(len(signature.sensors), np.bool_)
    for image in signature.images:
        loose[image.first : image.first + np.prod(image.shape)] = False
    return [int(j) for j in np.flatnonzero(loose)]


def row_hashes(rows: Floats) -> Floats:
    """A number for each row, which equal rows share and others almost never do, unless they are far from 0."""
    return np.einsum("...j,j->...", rows, np.sqrt(np.arange(rows.shape[-1]) + np.pi))


def fingerprints(rows: Floats) -> Floats:
    """`row_hashes` that tell the rows of one table apart, wherever they lie."""
    return row_hashes(rows - rows[0])


def key_of(obs: Floats) -> bytes:
    return (obs + 0.0).tobytes()  # Adding 0 turns −0 into 0.


def keys_of(obs: Floats) -> list[bytes]:
    """`key_of` each row."""
    keys: list[bytes] = np.add(obs, 0.0, order="C").view(f"V{obs.itemsize * obs.shape[1]}").ravel().tolist()
    return keys


def with_room(array: NDArray[Any], rows: int, fill: float = 0) -> NDArray[Any]:
    """A copy with more rows."""
    shape = rows, *array.shape[1:]
    larger = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
    larger[: len(array)] = array
    return larger


def lots(numbers: Ints) -> Floats:
    """A lot from 0 to 1 for each number. By the golden ratio, those of any run of numbers are evenly spread."""
    return numbers.astype(np.float64) * 0.618034 % 1


def sample_of(rows: Ints, size: int) -> Ints:
    """At most `size` rows, spread evenly but in no rhythm that an episode's length could match."""
    if len(rows) <= size:
        return rows
    turns = np.arange(size)
    return rows[((turns + lots(turns)) * (len(rows) / size)).astype(np.int64)]


def standardised(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Standard scores, means and deviations by column. A constant column scores 0 and has no deviation."""
    shifted = features - features[0]
    mean = shifted.mean(0)
    shifted -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / len(features))
    return shifted / np.where(spread > 0, spread, 1), features[0] + mean, spread


@kernel
def within(obs: Floats, bounds: Floats) -> bool:
    inside = True
    for j in range(len(obs)):
        inside &= bounds[0, j] <= obs[j] <= bounds[1, j]
    return inside


@kernel
def extent(obs: Floats, margin: float) -> Floats:
    """(2, sensors) the lowest and highest readings, moved apart by this share of their distance on each side."""
    bounds = np.empty((2, obs.shape[1]))
    for j in range(obs.shape[1]):
        low = high = obs[0, j]
        for i in range(len(obs)):
            low, high = min(low, obs[i, j]), max(high, obs[i, j])
        bounds[0, j], bounds[1, j] = low - margin * (high - low), high + margin * (high - low)
    return bounds


@kernel
def squared_distances(point: Singles, others: Singles, out: Singles) -> None:
    """From one point to the columns of `others`."""
    for k in range(len(out)):
        out[k] = 0
    for j in range(len(point)):
        value = point[j]
        for k in range(len(out)):
            out[k] += (value - others[j, k]) * (value - others[j, k])


@kernel
def spread_out(columns: Singles, need: Singles, distance: Singles, draws: Floats) -> Ints:
    """Draw points in turn, each with probability ∝ need × squared distance to those before.

    This is the seeding of k-means++ (Arthur and Vassilvitskii, 2007), with weights.
    `columns` is (dimensions, points), and `distance` starts as the distance to whatever was chosen earlier.
    """
    chosen, fresh = np.empty(len(draws), np.int64), np.empty(len(need), np.float32)
    point = np.empty(len(columns), np.float32)
    for k in range(len(draws)):
        total = 0.0
        for i in range(len(need)):
            total += distance[i] * need[i]
        if total <= 0:
            return chosen[:k]
        total *= draws[k]
        pick = 0
        for i in range(len(need)):
            if distance[i] * need[i] > 0:
                pick = i
                total -= distance[i] * need[i]
                if total < 0:
                    break
        chosen[k] = pick
        for j in range(len(point)):
            point[j] = columns[j, pick]
        squared_distances(point, columns, fresh)
        for i in range(len(need)):
            distance[i] = min(distance[i], fresh[i])
    return chosen


def count_values(table: Floats) -> Ints:
    """How many distinct values each column has, on a sample of the rows."""
    ranked = np.sort(table[sample_of(np.arange(len(table)), 1_000)], 0)
    return 1 + np.count_nonzero(np.diff(ranked, axis=0), 0)


def transposed(stack: Singles) -> Singles:
    """A contiguous copy, which BLAS multiplies by faster than by a view."""
    return stack.swapaxes(-1, -2).copy()


def nested(parts: Mapping[str, Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """The arrays of several parts, each under `part.name`."""
    return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}
