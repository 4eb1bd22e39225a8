"""Value iteration (Bellman, 1957) on counted transitions, with pseudo-counts for a prior and for optimism."""

from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.model.tabular import NO_LINK, Counts
from lifelong.core.compiled import kernel
from lifelong.percepts import Floats


class Backup(NamedTuple):
    """What a plan believes beyond the counts."""

    prior_count: float = 1.0
    """The weight of the prior, in tries."""
    optimistic_value: float = 0.0
    optimism_count: float = 0.0
    """The weight of `optimistic_value`, in tries."""
    stochasticity: float = 1.0
    """How much of the two counts is left once an action has been tried: none, where outcomes never vary."""
    discount: float = 0.0
    tolerance: float = 0.0
    pooling: float = 0.0
    """In tries: the weight, in what follows an action, of what followed any action in that state."""


@kernel
def value_iteration(
    counts: Counts, prior: Floats, q: Floats, values: Floats, first: int, last: int, backup: Backup, most: int
) -> None:
    """Value iteration over the states `first` to `last - 1`, latest first, until nothing moves by the tolerance.

    Q is the mean of r + γ V′ over the tries, of the prior and of the optimistic value, each as often as it counts.
    A step that stays where it is gets solved for directly, as iterating would take 1 / (1 − γ) rounds.
    """
    tries, rewards, allowed, first_link, links = counts
    prior_count, optimistic_value, optimism_count, stochasticity, discount, tolerance, pooling = backup
    later, stays = np.empty(q.shape[1]), np.empty(q.shape[1])
    for _ in range(most):
        moved = 0.0
        for state in range(last - 1, first - 1, -1):
            best, visits, all_later, all_stays = -np.inf, 1e-9, 0.0, 0.0
            for a in range(q.shape[1]):
                later[a], stays[a], link = 0.0, 0.0, first_link[state, a]
                while link != NO_LINK:
                    target, count = links[link, 0], links[link, 1]
                    later[a] += count * values[target]
                    stays[a] += count * (target == state)
                    link = links[link, 2]
                visits, all_later, all_stays = visits + tries[state, a], all_later + later[a], all_stays + stays[a]
            for a in range(q.shape[1]):
                if pooling:
                    own = tries[state, a] / (tries[state, a] + pooling)
                    later[a] = own * (later[a] + pooling * all_later / visits)
                    stays[a] = own * (stays[a] + pooling * all_stays / visits)
                earned = rewards[state, a] + discount * later[a]
                unsure = stochasticity if tries[state, a] else 1.0
                weight = tries[state, a] + unsure * (prior_count + optimism_count)
                q[state, a] = (
                    earned + unsure * (prior_count * prior[state, a] + optimism_count * optimistic_value)
                ) / weight
                if allowed[state, a]:
                    loop = discount * stays[a] / weight
                    best = max(best, (q[state, a] - loop * values[state]) / (1 - loop))
            if best > -np.inf:
                moved = max(moved, abs(best - values[state]))
                values[state] = best
        if moved <= tolerance:
            return
