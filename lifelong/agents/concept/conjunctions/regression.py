"""Fits Q as a sum over the conjunctions that hold, to Peng's λ-returns (Peng and Williams, 1996).

The steps are those of normalised least mean squares (Nagumo and Noda, 1967), and larger for rarer conjunctions.
"""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.conjunctions.index import Index, SparseRows
from lifelong.agents.concept.numerics import Singles
from lifelong.agents.concept.replay import Transitions
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Ints

_F = np.float32
_LANES = 4


@dataclass(frozen=True)
class RegressionConfig:
    sweeps: int = 2
    impatience: float = 2.0
    """The horizon is so many times shorter than the discount's."""
    trace: float = 0.5
    gap: float = 0.3
    rate: float = 0.3
    own_share: float = 0.4
    """Of the step that the shared value takes."""
    rarity: float = 0.75
    """A conjunction's steps fall with this power of how often it held."""
    ridge: float = 30.0
    """In rows."""


@kernel
def _sums(rows: SparseRows, weights: Singles, out: Singles) -> None:
    """Four columns, whose sums stay in registers."""
    for t in range(len(out)):
        a = b = c = d = _F(0)
        for k in rows.entries[rows.starts[t] : rows.starts[t + 1]]:
            a, b, c, d = a + weights[k, 0], b + weights[k, 1], c + weights[k, 2], d + weights[k, 3]
        out[t, 0], out[t, 1], out[t, 2], out[t, 3] = a, b, c, d


def sums(rows: SparseRows, weights: Singles) -> Singles:
    """(rows, columns) of the weights of each row's entries."""
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % _LANES)))
    blocks = np.empty((padded.shape[1] // _LANES, rows.size, _LANES), _F)
    for block, out in zip(np.hsplit(padded, len(blocks)), blocks, strict=True):
        _sums(rows, np.ascontiguousarray(block), out)
    return np.ascontiguousarray(np.hstack(list(blocks))[:, : weights.shape[1]])


@kernel
def _lambda_returns(
    q: Singles,
    mask: Bools,
    actions: Ints,
    rewards: Singles,
    terminated: Bools,
    discount: float,
    trace: float,
    gap: float,
) -> Singles:
    """By row. One at which no action was taken only serves to bootstrap from.

    A share of the action `gap` is taken off, as in advantage learning (Bellemare et al., 2016).
    """
    returns, later, value = np.zeros(len(rewards), _F), 0.0, 0.0
    for t in range(len(rewards) - 1, -1, -1):
        best = -np.inf
        for a in range(q.shape[1]):
            if mask[t, a]:
                best = max(best, q[t, a])
        best = best if best > -np.inf else 0.0
        if actions[t] < 0:
            later = best
        else:
            later = rewards[t] + (0.0 if terminated[t] else discount * (trace * later + (1 - trace) * value))
            returns[t] = later - gap * (best - q[t, actions[t]])
        value = best
    return returns


@kernel
def _sweep(
    rows: SparseRows, order: Ints, actions: Ints, targets: Singles, weights: Singles, rate: float, share: float
) -> float:
    """One pass, with a step that falls to 0. Gives its mean.

    The columns of `weights` are each action's own part, then the value that all share, then the size of the steps.
    """
    total, value = 0.0, np.uint64(weights.shape[1] - 2)
    size = value + np.uint64(1)
    for i, t in enumerate(order):
        action, row = np.uint64(actions[t]), rows.entries[rows.starts[t] : rows.starts[t + 1]]
        own = shared = norm = _F(0)
        for k in row:
            own, shared, norm = own + weights[k, action], shared + weights[k, value], norm + weights[k, size]
        step = rate * (1 - i / len(order)) / float(norm)
        total += step
        change = _F(step * (targets[t] - own - shared))
        for k in row:
            weights[k, action] += _F(share) * change * weights[k, size]
            weights[k, value] += change * weights[k, size]
    return total / len(order)


@kernel
def imitate(rows: SparseRows, order: Ints, targets: Singles, weights: Singles, sizes: Singles, rate: float) -> None:
    """One pass toward whole Q-vectors, of which it takes two columns at a time."""
    for i, t in enumerate(order):
        row, norm = rows.entries[rows.starts[t] : rows.starts[t + 1]], _F(0)
        for k in row:
            norm += sizes[k]
        step = _F(rate * (1 - i / len(order))) / norm
        for a in range(0, weights.shape[1], 2):
            one, other, first, second = np.uint64(a), np.uint64(a + 1), targets[t, a], targets[t, a + 1]
            for k in row:
                first, second = first - weights[k, one], second - weights[k, other]
            first, second = step * first, step * second
            for k in row:
                weights[k, one] += first * sizes[k]
                weights[k, other] += second * sizes[k]


def q_of(weights: Singles) -> Singles:
    return weights[:, :-2] + weights[:, -2:-1]


@dataclass(frozen=True)
class Problem:
    index: Index
    seen: Transitions
    rewards: Singles
    discount: float
    config: RegressionConfig

    def _returns(self, q: Singles, trace: float) -> Singles:
        seen, config = self.seen, self.config
        discount = max(1 - config.impatience * (1 - self.discount), self.discount / 2)
        return _lambda_returns(q, seen.mask, seen.action, self.rewards, seen.terminated, discount, trace, config.gap)

    def errors(self, weights: Singles, trace: float) -> Singles:
        q = sums(self.index.holding, q_of(weights))
        return self._returns(q, trace) - q[np.arange(len(q)), self.seen.action]

    def fit(self, weights: Singles, rng: np.random.Generator) -> None:
        """Some sweeps, each toward new returns, and followed by the shrinking that a ridge would cause."""
        config, rows, acted, counts = self.config, self.index.holding, self.seen.acted, self.index.counts
        counts = np.hstack([counts, counts.sum(1, keepdims=True)])
        weights[:, -1] = (counts[:, -1] + 10) ** _F(-config.rarity)
        sizes = weights[:, -1:] * np.array([config.own_share] * (counts.shape[1] - 1) + [1], _F)
        for _ in range(config.sweeps):
            targets, order = self._returns(sums(rows, q_of(weights)), config.trace), rng.permutation(acted)
            steps = sizes * _F(_sweep(rows, order, self.seen.action, targets, weights, config.rate, config.own_share))
            weights[:, :-1] *= 1 - steps * config.ridge / (1 + steps * (counts + config.ridge))
