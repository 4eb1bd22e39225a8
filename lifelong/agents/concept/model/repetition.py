"""Tells whether a world's observations repeat in a way that makes a table of them worth keeping."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.numerics import SIGNIFICANT, count_values, fingerprints, sample_of
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Bools, Floats, Ints


@dataclass(frozen=True)
class RepetitionConfig:
    most_levels: int = 48
    """A sensor with fractions and more values than this is continuous..."""
    fewest_visits: int = 6
    """...unless nearly all of them come so often, as the readings of a clock do."""
    fewest_rounded_levels: int = 5
    blurred_share: float = 0.3
    """Rounding is suspected where a repeated choice ends otherwise as often as this."""
    look_back: int = 4_000


def repetition(transitions: Transitions, numeric: Bools, config: RepetitionConfig) -> tuple[float, bool]:
    """The share of transitions whose observation came more than once, and whether the later half held nothing new.

    Readings of a continuous quantity do not count as repeating, even where they happen to or have been rounded.
    """
    acted = transitions.acted
    sample = transitions.obs[sample_of(acted, 1_000)]
    levels = count_values(sample)
    fine = np.flatnonzero((levels > config.most_levels) & (sample % 1).any(0))
    counts = (np.unique(transitions.obs[acted, j], return_counts=True)[1] for j in fine)
    if any(np.mean(each < config.fewest_visits) > 0.05 for each in counts):
        return 0.0, False
    prints = fingerprints(transitions.obs)
    _, firsts, states, visits = np.unique(prints[acted], True, True, True)
    rows = acted[: config.look_back]
    choices = states[: config.look_back] * transitions.mask.shape[1] + transitions.action[rows]
    graded = numeric & (levels >= config.fewest_rounded_levels)
    if graded.any() and _blurred(rows, choices, prints[rows + 1], transitions.obs, graded, config.blurred_share):
        return 0.0, False
    return 1 - np.count_nonzero(visits == 1) / len(acted), bool(firsts.max() < len(acted) // 2)


def _blurred(rows: Ints, choices: Ints, outcomes: Floats, obs: Floats, graded: Bools, share: float) -> bool:
    """Whether outcomes vary much, and one step's luck foretells the next one's, as it does behind rounded sensors."""
    order = np.argsort(choices, kind="stable")
    again = np.diff(choices[order]) == 0
    if np.count_nonzero(again & (np.diff(outcomes[order]) != 0)) <= share * np.count_nonzero(again):
        return False
    starts = np.flatnonzero(np.append(True, ~again))
    sizes, after = np.diff(starts, append=len(rows)), obs[rows[order] + 1][:, graded]
    luck = np.empty_like(after)
    luck[order] = after - np.repeat(np.add.reduceat(after, starts) / sizes[:, None], sizes, 0)
    luck /= np.abs(after).max(0) + 1e-300
    echoes = (luck[:-1] * luck[1:])[np.diff(rows) == 1]
    return bool((echoes.sum(0) ** 2 > SIGNIFICANT**2 * (echoes**2).sum(0) + 1e-30).any())
