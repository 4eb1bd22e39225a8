"""Finds small trees of tests on sensors and their differences whose leaves lose the least advantage.

Greedy splits miss relations: no single cut of `ball - paddle` need beat the best cut of `ball`. So every subtree
of two levels is searched exhaustively, and larger trees are put together from those.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lifelong.core.compiled import kernel
from lifelong.graph import Condition
from lifelong.percepts import Bools, Floats, Ints, Signature
from lifelong.rules.rulebook import NO_SENSOR, Premise, Tree, tightened

_MOST_SENSORS = 12
_MOST_RELATED = 8
"""Of many sensors, those that say most about the best action are searched, and the differences among the first few."""
_MOST_ACTIONS = 8
_SENSOR_PRICE = 0.004
"""What each sensor that a tree reads must save, as a share of what a random policy loses."""
_NO_CUT = -1

Path = tuple[tuple[int, int, bool], ...]
"""The way to a leaf: at each node a feature, the index of a threshold, and whether the value is above it."""


def losses(q: Floats, mask: Bools) -> Floats:
    """(states, actions) the advantage lost by each action. One that is not allowed counts as a random one."""
    lost = np.max(q, 1, where=mask, initial=-np.inf, keepdims=True) - q
    return np.where(mask, lost, np.mean(lost, 1, where=mask, keepdims=True))


@kernel
def _best_cut(totals: Floats, count: int) -> tuple[float, float, int]:
    """The least loss uncut, the least with one cut, and that cut. `totals` is (bins, actions), summed over bins."""
    whole, least, best = np.inf, np.inf, _NO_CUT
    for a in range(totals.shape[1]):
        whole = min(whole, totals[count, a])
    for cut in range(count):
        below, above = np.inf, np.inf
        for a in range(totals.shape[1]):
            below, above = min(below, totals[cut, a]), min(above, totals[count, a] - totals[cut, a])
        if below + above < least:
            least, best = below + above, cut
    return whole, least, best


@kernel
def two_levels(bins: NDArray[np.uint8], counts: Ints, loss: Floats, prices: Floats) -> tuple[Floats, Ints]:
    """For each first cut and each of its sides, the least loss uncut and cut again, and that second cut.

    `bins` is (features, states), `counts` the thresholds of each feature, and `prices` (first, second feature).
    The results are (features, thresholds, sides, 2).
    """
    features, size, actions = len(bins), 1, loss.shape[1]
    for f in range(features):
        size = max(size, counts[f] + 1)
    found = np.full((features, size, 2, 2), np.inf)
    second = np.zeros((features, size, 2, 2), np.int64)
    totals, side = np.empty((size, size, actions)), np.empty((size, actions))
    for f in range(features):
        for g in range(features):
            last = counts[f]
            for t in range(last + 1):
                for u in range(counts[g] + 1):
                    for a in range(actions):
                        totals[t, u, a] = 0
            for i in range(len(loss)):
                for a in range(actions):
                    totals[bins[f, i], bins[g, i], a] += loss[i, a]
            for t in range(last + 1):
                for a in range(actions):
                    row = 0.0
                    for u in range(counts[g] + 1):
                        row += totals[t, u, a]
                        totals[t, u, a] = row + (totals[t - 1, u, a] if t else 0.0)
            for t in range(last):
                for above in range(2):
                    for u in range(counts[g] + 1):
                        for a in range(actions):
                            side[u, a] = totals[last, u, a] - totals[t, u, a] if above else totals[t, u, a]
                    found[f, t, above, 0], least, cut = _best_cut(side, counts[g])
                    if least + prices[f, g] < found[f, t, above, 1]:
                        found[f, t, above, 1] = least + prices[f, g]
                        second[f, t, above, 0], second[f, t, above, 1] = g, cut
    return found, second


def thresholds_for(values: Floats, most: int) -> Floats:
    """Round numbers that part the values: one in each gap, or about `most` spread evenly, with the gaps at 0."""
    ranked = np.sort(values)
    gaps = np.diff(ranked)
    wide = np.flatnonzero(gaps > 1e-5 * (ranked[-1] - ranked[0]))  # Narrower ones are errors of rounding.
    cuts, room = ranked[wide] + gaps[wide] / 2, gaps[wide]
    if len(cuts) > most:
        marks, zero = cuts[np.arange(most + 1) * (len(cuts) - 1) // most], np.searchsorted(cuts, 0)
        near = slice(max(zero - 1, 0), zero + 1 if (ranked == 0).any() else 0)
        cuts, room = np.append(marks[1:-1], cuts[near]), np.append((marks[2:] - marks[:-2]) / 2, room[near])
        if ranked[0] < 0 < ranked[-1] and not near.stop:
            cuts, room = np.append(cuts, 0), np.append(room, 1)
    digits = -np.floor(np.log10(room) - np.log10(2))
    return np.array(sorted({round(cut, int(n)) + 0.0 for cut, n in zip(cuts.tolist(), digits.tolist(), strict=True)}))


def _telling(obs: Floats, loss: Floats) -> list[int]:
    """The sensors that vary; if they are many, those that go most with the actions' losses, the best first."""
    shifted = obs - obs[0]
    reach = np.abs(shifted).max(0)
    varied = np.flatnonzero(reach > 0)
    if len(varied) > _MOST_RELATED:
        scores = shifted[:, varied] / reach[varied]
        scores = (scores - scores.mean(0)) / scores.std(0)
        strength = ((scores.T @ (loss - loss.mean(1, keepdims=True))) ** 2).sum(1)
        varied = varied[np.argsort(-strength, kind="stable")[:_MOST_SENSORS]]
    return varied.tolist()


class Induction:
    """The search on one set of states. `loss` is (states, actions), and `cuts` the most thresholds of a feature."""

    def __init__(self, obs: Floats, loss: Floats, signature: Signature, cuts: int) -> None:
        loss = loss / (loss.mean(1).sum() or 1)
        saved = np.bincount(loss.argmin(1), loss.mean(1), loss.shape[1])
        self._actions = np.sort(np.argsort(-saved, kind="stable")[:_MOST_ACTIONS])
        self._loss, self._sensors = np.ascontiguousarray(loss[:, self._actions]), signature.sensors
        telling, kinds = _telling(obs, self._loss), [sensor.categories for sensor in signature.sensors]
        pairs = [(j, k) for j, k in combinations(sorted(telling[:_MOST_RELATED]), 2) if kinds[j] == kinds[k]]
        self._features = [(j, NO_SENSOR) for j in sorted(telling)] + pairs
        self._reads = np.array([[j in feature for j in telling] for feature in self._features], np.float64)
        self._thresholds: list[Floats] = []
        self._bins = np.empty((len(self._features), len(obs)), np.uint8)
        for f, (j, k) in enumerate(self._features):
            values = obs[:, j] if k == NO_SENSOR else obs[:, j] - obs[:, k]
            thresholds = thresholds_for(values, cuts)
            self._thresholds.append(np.unique(np.floor(thresholds)) if kinds[j] else thresholds)
            self._bins[f] = np.searchsorted(self._thresholds[f], values)
        self._counts = np.array([len(thresholds) for thresholds in self._thresholds], np.int64)
        self._subtrees: dict[Path, list[list[Path]]] = {}
        self._leaves: dict[Path, tuple[int, float]] = {}

    def trees(self, most: int) -> Iterator[Tree]:
        """The best trees found with 1, 2, ... `most` leaves, but for those that are no better than a smaller one."""
        best: dict[int, list[Path]] = {1: [()]}
        least = np.inf
        for size in range(1, most + 1):
            # Up to three leaves, the root's own search is exhaustive.
            grown = [
                [*leaves[:place], *subtree, *leaves[place + 1 :]]
                for leaves in best.values()
                if len(leaves) == 1 or size > 3
                for place, leaf in enumerate(leaves)
                if 0 < size - len(leaves) < 4
                for subtree in self._subtrees_of(leaf)
                if len(subtree) == size - len(leaves) + 1
            ]
            if grown:
                best[size] = min(grown, key=self._cost)
            if size in best and (cost := self._cost(best[size])) < least - 1e-9:
                least = cost
                yield self._tree(best[size])

    def _rows(self, path: Path) -> Bools:
        rows = np.ones(len(self._loss), np.bool_)
        for feature, cut, above in path:
            rows &= (self._bins[feature] > cut) == above
        return rows

    def _leaf(self, path: Path) -> tuple[int, float]:
        """The best action there, and what it loses."""
        if path not in self._leaves:
            totals = self._rows(path) @ self._loss
            self._leaves[path] = int(self._actions[totals.argmin()]), float(totals.min())
        return self._leaves[path]

    def _cost(self, leaves: list[Path]) -> float:
        sensors = {j for path in leaves for feature, _, _ in path for j in self._features[feature]} - {NO_SENSOR}
        return sum(self._leaf(path)[1] for path in leaves) + _SENSOR_PRICE * len(sensors)

    def _subtrees_of(self, path: Path) -> list[list[Path]]:
        """The best ways to turn this leaf into two, three and four."""
        if path in self._subtrees:
            return self._subtrees[path]
        subtrees = self._subtrees[path] = []
        if self._leaf(path)[1] <= 1e-9 or not self._counts.any():
            return subtrees
        rows = self._rows(path)
        unread = self._reads * ~self._reads[[feature for feature, _, _ in path]].any(0)
        first_price, second_price = _SENSOR_PRICE * unread.sum(1), _SENSOR_PRICE * (1 - self._reads) @ unread.T
        found, second = two_levels(self._bins.compress(rows, 1), self._counts, self._loss[rows], second_price)
        for again in ((0, 0), (0, 1), (1, 0), (1, 1)):
            costs = found[:, :, 0, again[0]] + found[:, :, 1, again[1]] + first_price[:, None]
            feature, cut = divmod(int(costs.argmin()), costs.shape[1])
            leaves: list[Path] = []
            for above in (False, True):
                side, (g, u) = (*path, (feature, cut, above)), second[feature, cut, int(above)].tolist()
                leaves += [(*side, (g, u, False)), (*side, (g, u, True))] if again[above] else [side]
            subtrees.append(leaves)
        return subtrees

    def _tree(self, leaves: list[Path]) -> Tree:
        actions, lost = zip(*map(self._leaf, leaves), strict=True)
        return Tree(tuple(map(self._premise, leaves)), actions, sum(lost))

    def _premise(self, path: Path) -> Premise:
        conditions = []
        for feature, cut, above in path:
            j, k = self._features[feature]
            name, minus = self._sensors[j].name, None if k == NO_SENSOR else self._sensors[k].name
            value = float(self._thresholds[feature][cut])
            conditions.append(Condition(name, "above" if above else "at most", value, minus=minus))
        return tightened(conditions)
