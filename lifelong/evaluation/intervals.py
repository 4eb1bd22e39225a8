"""Seeded bootstrap intervals over whole seeds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtr, stdtrit

from lifelong.percepts import Floats

RESAMPLES = 2000
FEWEST_SEEDS = 5
"""With fewer, an interval is just the range of the seeds, and misses the true mean far more often than it says."""


class IntervalEstimate(NamedTuple):
    """A figure with its 95 % interval. One seed gives no interval.

    `reason` says why `mean` is None, or what a defined mean leaves out.
    """

    mean: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


class Measure(NamedTuple):
    overall: IntervalEstimate
    by_task: dict[str, IntervalEstimate]
    """The tasks to which the metric applies."""


def _resamples(seeds: int) -> np.ndarray:
    """(RESAMPLES, seeds) indices; always the same, so that a report does not change when it is made again."""
    return np.random.default_rng(0).integers(seeds, size=(RESAMPLES, seeds))


def _tails(seeds: int) -> tuple[float, float]:
    """The expanded percentiles of Hesterberg (2015). With five seeds, 2.5 and 97.5 would miss one time in six."""
    tail = 100 * float(ndtr(np.sqrt(seeds / max(seeds - 1, 1)) * stdtrit(max(seeds - 1, 1), 0.025)))
    return tail, 100 - tail


def estimate(
    samples: Floats, statistic: Callable[[Floats], Floats] = lambda drawn: drawn.mean(axis=1)
) -> IntervalEstimate:
    """A statistic of (seeds, ...) finite samples. It is called with (draws, seeds, ...) and gives (draws,)."""
    mean = float(statistic(samples[np.newaxis])[0])
    if len(samples) == 1:
        return IntervalEstimate(mean)
    low, high = np.percentile(statistic(samples[_resamples(len(samples))]), _tails(len(samples)))
    return IntervalEstimate(mean, float(low), float(high))


def band(curves: Floats) -> tuple[Floats, Floats]:
    """The 95 % interval of the mean of (seeds, points) curves, at each point."""
    seeds = len(curves)
    weights = (_resamples(seeds)[:, :, np.newaxis] == np.arange(seeds)).mean(axis=1)
    low, high = np.percentile(weights @ curves, _tails(seeds), axis=0)
    return low, high
