"""Finds conjunctions that correlate with what is left of the error, as cascade-correlation finds units (Fahlman and
Lebiere, 1990): each is a known one and one more atom."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.atoms import Numbers
from lifelong.agents.concept.concepts.matching import ORDER
from lifelong.agents.concept.conjunctions.index import Index, SparseRows
from lifelong.agents.concept.numerics import Singles
from lifelong.agents.concept.replay import Transitions
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints

_F = np.float32
_CHILDREN = 2


@dataclass(frozen=True)
class SplitConfig:
    order: int = ORDER
    fewest_rows: int = 10
    most_rows: int = 1_500
    """A parent is split on a sample of so many."""
    budget: float = 7.0
    """All parents together get so many times the rows..."""
    least_budget: int = 10_000
    """...or this number of rows, if that is more."""
    gain: float = 7.0
    """What a split must explain beyond chance, in variances of the error."""


@kernel
def _samples(holding: SparseRows, order: Ints, parents: Ints, quotas: Ints, count: int) -> Ints:
    """For one parent after another, its quota of the rows in which it holds."""
    ends = np.zeros(count, np.int64)
    ends[parents] = np.cumsum(quotas)
    slots, rows = ends.copy(), np.empty(quotas.sum(), np.int64)
    slots[parents] -= quotas
    for t in order:
        for k in holding.entries[holding.starts[t] : holding.starts[t + 1]]:
            if slots[k] < ends[k]:
                rows[slots[k]] = t
                slots[k] += 1
    return rows


@kernel
def _gain(sums: Singles, totals: Floats, variance: float) -> float:
    """The variances that a split takes away: with one value for all actions or, less chance, with one for each.

    `sums` has the centred error and the rows of one side for each action, and `totals` the rows of both.
    """
    error = rows = every = apart = 0.0
    for a in range(len(totals)):
        error, rows, every = error + sums[a, 0], rows + sums[a, 1], every + totals[a]
        apart += sums[a, 0] ** 2 / (sums[a, 1] * (1 - sums[a, 1] / totals[a]) + 2)
    return max(error**2 / (rows * (1 - rows / every) + 2) / variance, apart / variance - (len(totals) - 1))


@kernel
def _split(
    atoms: SparseRows, rows: Ints, actions: Ints, errors: Singles, sums: Singles, least: float, found: Ints
) -> None:
    """Write the best atoms to split these rows by. What each explains leaves the errors, so its twins gain nothing."""
    count = sums.shape[1]
    totals, means, variance = np.full(count, 1e-9), np.zeros(count), 1e-12
    scores = np.zeros(len(sums))
    for t in rows:
        totals[actions[t]] += 1
        means[actions[t]] += errors[t]
    means /= totals
    for t in rows:
        action, error = np.uint64(actions[t]), _F(errors[t] - means[actions[t]])
        variance += np.float64(error * error) / len(rows)
        for atom in atoms.entries[atoms.starts[t] : atoms.starts[t + 1]]:
            sums[atom, action, 0] += error
            sums[atom, action, 1] += _F(1)
    for atom in range(len(sums)):
        seen = _F(0)
        for a in range(count):
            seen += sums[atom, a, 1]
        if seen:
            scores[atom] = _gain(sums[atom], totals, variance)
            sums[atom] = 0
    for child in range(len(found)):
        best = np.argmax(scores)
        if scores[best] < least:
            return
        scores[best], wanted = 0.0, np.uint16(best)
        side, own = np.zeros(len(rows), np.bool_), np.zeros((count, 2), _F)
        for i, t in enumerate(rows):
            row, has = atoms.entries[atoms.starts[t] : atoms.starts[t + 1]], False
            for e in range(len(row)):
                has |= row[e] == wanted
            side[i] = has
            own[actions[t], 0] += _F(has) * (errors[t] - means[actions[t]])
            own[actions[t], 1] += _F(has)
        if _gain(own, totals, variance) >= least:
            found[child] = wanted
            for i, t in enumerate(rows):
                error, held = own[actions[t], 0], own[actions[t], 1]
                share = held / totals[actions[t]]
                errors[t] -= error / (held * (1 - share) + 2) * (_F(side[i]) - share)


@kernel
def _splits(
    atoms: SparseRows, samples: Ints, quotas: Ints, actions: Ints, errors: Singles, sums: Singles, least: float
) -> Ints:
    found, start = np.zeros((len(quotas), _CHILDREN), np.int64), 0
    for k, quota in enumerate(quotas):
        _split(atoms, samples[start : start + quota], actions, errors, sums, least, found[k])
        start += quota
    return found


def children(
    terms: Numbers, kept: Bools, index: Index, seen: Transitions, errors: Singles, rng: np.random.Generator,
    config: SplitConfig,
) -> Numbers:  # fmt: skip
    """New conjunctions, from random parents among the `kept` terms."""
    sizes, rows, acted = np.count_nonzero(terms, 1), kept * index.counts.sum(1).astype(np.int64), seen.acted
    parents = rng.permutation(np.flatnonzero((sizes > 0) & (sizes < config.order) & (rows >= config.fewest_rows)))
    paid = np.cumsum(np.minimum(rows[parents], config.most_rows) + 50) < config.budget * max(
        len(acted), config.least_budget
    )
    parents = parents[paid][np.argsort(sizes[parents[paid]], kind="stable")]
    quotas, sums = np.minimum(rows[parents], config.most_rows), np.zeros((*index.atom_counts.shape, 2), _F)
    samples = _samples(index.holding, rng.permutation(acted), parents, quotas, len(terms))
    found = _splits(index.atoms, samples, quotas, seen.action, errors, sums, config.gain)
    parent, child = np.nonzero(found)
    new = terms[parents[parent]]
    new[:, -1] = found[parent, child]
    return new
