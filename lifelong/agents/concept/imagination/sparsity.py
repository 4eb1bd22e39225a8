"""How much the rewards so far say about where to go."""

from typing import Literal

import numpy as np

from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Ints

Rewards = Literal["flat", "sparse", "dense"]
"""No place has been worth more than another; only the few with prizes have; or many have."""


def sparsity(sampler: Sampler, scales: Scales) -> Rewards:
    if _is_flat(sampler.transitions, sampler.rows, scales):
        return "flat"
    return "sparse" if _is_flat(sampler.transitions, np.delete(sampler.rows, sampler.prizes), scales) else "dense"


def _is_flat(transitions: Transitions, rows: Ints, scales: Scales) -> bool:
    """Every reward follows from the action alone, and an ending is no better or worse than going on at least cost."""
    actions, rewards = scales.inputs(transitions.taken[rows]).astype(float), transitions.reward[rows]
    terms = np.column_stack([np.ones(len(rows)), actions, actions * actions, np.abs(actions)])
    explained, tolerance = terms @ np.linalg.lstsq(terms, rewards)[0], 1e-3 * np.abs(rewards).max()
    neutral = not transitions.terminated[rows].any() or abs(rewards.max()) <= tolerance
    return bool(neutral and np.abs(explained - rewards).max() <= tolerance)
