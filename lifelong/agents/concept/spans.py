"""Sets of life steps, each an ascending array of bounds: a start, its stop, the next start, and so on."""

from collections.abc import Sequence

import numpy as np

from lifelong.percepts import Bools, Ints

NO_STEPS: Ints = np.zeros(0, np.int64)


def from_ranges(ranges: Sequence[range]) -> Ints:
    starts, stops = (np.sort([getattr(each, end) for each in ranges if each]) for end in ("start", "stop"))
    points = _merged(starts, stops).astype(np.int64)
    return _bounds(points, starts.searchsorted(points, "right") > stops.searchsorted(points, "right"))


def since(step: int) -> Ints:
    return np.array([step, np.iinfo(np.int64).max])


def from_steps(steps: Ints) -> Ints:
    steps = np.sort(steps, kind="stable")  # They mostly come in order, which this sort is quick to see.
    gaps = np.flatnonzero(np.diff(steps) > 1)
    return np.sort(np.concatenate([steps[:1], steps[gaps] + 1, steps[gaps + 1], steps[-1:] + 1]))


def during(steps: Ints, spans: Ints) -> Bools:
    return spans.searchsorted(steps, "right") % 2 == 1


def union(one: Ints, other: Ints) -> Ints:
    points = _merged(one, other)
    return _bounds(points, during(points, one) | during(points, other))


def difference(one: Ints, other: Ints) -> Ints:
    points = _merged(one, other)
    return _bounds(points, during(points, one) & ~during(points, other))


def count(spans: Ints) -> int:
    return int((spans[1::2] - spans[::2]).sum())


def overlap(one: Ints, other: Ints) -> int:
    return count(one) - count(difference(one, other))


def _merged(one: Ints, other: Ints) -> Ints:
    return np.sort(np.concatenate([one, other]), kind="stable")


def _bounds(points: Ints, inside: Bools) -> Ints:
    return points[np.diff(inside, prepend=False)]
