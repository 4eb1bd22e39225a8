"""Tells whether a world's observations repeat in a way that makes a table of them worth keeping."""

import numpy as np

from lifelong.agents.concept.memory import Moments, fingerprints
from lifelong.agents.concept.senses import SIGNIFICANT, sample_of
from lifelong.percepts import Bools, Floats, Ints

_MOST_LEVELS = 48
_FEWEST_ROUNDED_LEVELS = 5
_BLURRED_SHARE = 0.2
_LOOK_BACK = 4_000


def repetition(moments: Moments, numeric: Bools) -> tuple[float, bool]:
    """The share of moments whose observation came more than once, and whether the later half held nothing new.

    Readings of a continuous quantity do not count as repeating, even where they happen to or have been rounded.
    """
    acted = moments.acted
    sample = np.sort(moments.obs[sample_of(acted, 1_000)], 0)
    levels = 1 + np.count_nonzero(np.diff(sample, axis=0), 0)
    if ((levels > _MOST_LEVELS) & (sample % 1).any(0)).any():
        return 0.0, False
    prints = fingerprints(moments.obs)
    _, firsts, states, visits = np.unique(prints[acted], True, True, True)
    rows = acted[:_LOOK_BACK]
    choices = states[:_LOOK_BACK] * moments.mask.shape[1] + moments.action[rows]
    graded = numeric & (levels >= _FEWEST_ROUNDED_LEVELS)
    if graded.any() and _blurred(rows, choices, prints[rows + 1], moments.obs, graded):
        return 0.0, False
    return 1 - np.count_nonzero(visits == 1) / len(acted), bool(firsts.max() < len(acted) // 2)


def _blurred(rows: Ints, choices: Ints, outcomes: Floats, obs: Floats, graded: Bools) -> bool:
    """Whether outcomes vary much, and one step's luck foretells the next one's, as it does behind rounded sensors."""
    order = np.argsort(choices, kind="stable")
    again = np.diff(choices[order]) == 0
    if np.count_nonzero(again & (np.diff(outcomes[order]) != 0)) <= _BLURRED_SHARE * np.count_nonzero(again):
        return False
    starts = np.flatnonzero(np.append(True, ~again))
    sizes, after = np.diff(starts, append=len(rows)), obs[rows[order] + 1][:, graded]
    luck = np.empty_like(after)
    luck[order] = after - np.repeat(np.add.reduceat(after, starts) / sizes[:, None], sizes, 0)
    luck /= np.abs(after).max(0) + 1e-300
    echoes = (luck[:-1] * luck[1:])[np.diff(rows) == 1]
    return bool((echoes.sum(0) ** 2 > SIGNIFICANT**2 * (echoes**2).sum(0) + 1e-30).any())
