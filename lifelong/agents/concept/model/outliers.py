"""Finds wild readings, such as a sensor's glitches or its code for a missing value."""

import numpy as np

from lifelong.agents.concept.numerics import extent
from lifelong.percepts import Bools, Floats, Ints

_GAP = 30
"""In ranges of the readings on its near side."""
_RARE = 0.02
"""The greatest share of a sensor's readings that is wild, at either end."""
_MOVES = 3
"""So many steps from one reading beyond a gap to another show a real region."""
_GLANCE = 256


def wild_readings(obs: Floats) -> Bools:
    """Which of these (rows, sensors), in the order of time, are among a few beyond a wide gap that lead nowhere."""
    wild = np.zeros(obs.shape, np.bool_)
    if not (few := int(_RARE * len(obs))):
        return wild
    # Sorting a long buffer is dear, and most sensors have no room for such a gap.
    glance = np.sort(obs[:: 1 + len(obs) // _GLANCE], 0)
    usual = glance[-len(glance) // 10] - glance[len(glance) // 10]
    for sensor in np.flatnonzero(np.ptp(extent(obs, 0.0), axis=0) > _GAP * usual):
        wild[:, sensor] = _too_high(obs[:, sensor], few) | _too_high(-obs[:, sensor], few)
    return wild


def tame_steps(rows: Ints, wild: Bools) -> Ints:
    """Those that neither start nor end at a wild reading."""
    marked = np.flatnonzero(wild) // wild.shape[1]
    return rows[~np.isin(rows, [marked, marked - 1])]


def _too_high(readings: Floats, few: int) -> Bools:
    ordered = np.sort(readings)
    top = ordered[-few - 1 :]
    ranges = top[:-1] - ordered[few]
    # Of a sensor that nearly always rests, the first other reading cannot be judged, and says little about the next.
    gap = _GAP if ranges[0] else _GAP**2
    for edge in top[:-1][(ranges > 0) & (np.diff(top) > gap * ranges)]:
        beyond = readings > edge
        if np.count_nonzero(beyond[1:] & beyond[:-1] & (np.diff(readings) != 0)) < _MOVES:
            return np.asarray(beyond)
    return np.zeros(len(readings), np.bool_)
