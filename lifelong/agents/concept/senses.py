"""Turns observations into points of a space in which distance means difference in value, whatever the units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.memory import Moments, lots
from lifelong.percepts import Bools, Floats, Ints, Signature

Singles = NDArray[np.float32]

_CODE_LENGTH = 16
_MOST_FEATURES = 256
_MOST_DIMENSIONS = 32
_EXTENT = 0.18
"""The total variance of the points, in units of the kernel's length."""
_RELEVANCE_FLOOR = 0.1
SIGNIFICANT = 4.5
_SAMPLE = 1_000


class Features:
    """A numeric sensor is one feature. A categorical one is one-hot or, with many values, a fixed random code."""

    def __init__(self, signature: Signature) -> None:
        sensors = signature.sensors
        self.categorical: Bools = np.array([sensor.categories > 0 for sensor in sensors], np.bool_)
        self._numeric = np.flatnonzero(~self.categorical)
        self._codes = [
            (j, sensor.start, _codes(sensor.categories, j)) for j, sensor in enumerate(sensors) if sensor.categories
        ]
        self.sensor: Ints = np.concatenate([self._numeric, *(np.full(len(codes.T), j) for j, _, codes in self._codes)])
        """The sensor of each feature."""
        self.share: Floats = 1 / np.bincount(self.sensor)[self.sensor]

    def __call__(self, obs: Floats) -> Floats:
        if not self._codes:
            return obs
        coded = (codes[obs[:, j].astype(np.int64) - start] for j, start, codes in self._codes)
        return np.hstack([obs[:, self._numeric], *coded])


def _codes(categories: int, seed: int) -> Floats:
    if categories <= _CODE_LENGTH:
        return np.eye(categories)
    return np.random.default_rng(seed).standard_normal((categories, _CODE_LENGTH))


class Lens(NamedTuple):
    """Maps features to points: `(features[:, columns] - origin) / spread @ metric`."""

    columns: Ints
    origin: Floats
    spread: Floats
    metric: Floats

    def points(self, features: Floats) -> Singles:
        return ((features[:, self.columns] - self.origin) @ (self.metric / self.spread[:, None])).astype(np.float32)


def sample_of(rows: Ints, size: int) -> Ints:
    """At most `size` rows, spread evenly but in no rhythm that an episode's length could match."""
    if len(rows) <= size:
        return rows
    turns = np.arange(size)
    return rows[((turns + lots(turns)) * (len(rows) / size)).astype(np.int64)]


def standardised(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Standard scores, means and deviations by column. A constant column scores 0 and has no deviation."""
    shifted = features - features[0]
    mean = shifted.mean(0)
    shifted -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / len(features))
    return shifted / np.where(spread > 0, spread, 1), features[0] + mean, spread


def correlated(left: Floats, right: Floats) -> Bools:
    """For each column of `left`, whether its product with any column of `right` has a mean far from 0."""
    return ((left.T @ right) ** 2 - SIGNIFICANT**2 * ((left**2).T @ right**2)).max(1) > 1e-18


class Attention:
    """Which features matter, and in which directions among them the values change."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.proven: Bools = np.zeros(len(features.sensor), np.bool_)
        """Features that were seen to predict the errors of the values."""
        self.columns: Ints = np.zeros(0, np.int64)
        self.relevance: Floats = np.zeros((0, 0))
        """Over `columns`, the running mean outer product of the values' gradients, per standard deviation."""

    def lens(self, moments: Moments, features: Floats) -> Lens:
        _, origin, spread = standardised(features)
        varied = spread > 0
        rows = sample_of(np.flatnonzero((moments.action >= 0) & ~moments.terminated), _SAMPLE)
        heeded = varied.copy()
        if len(rows) > 2 * varied.sum() + 10:
            before, after = (features[np.stack([rows, rows + 1])][..., varied] - origin[varied]) / spread[varied]
            lawful = _lawful(before, after, moments.action[rows])
            if lawful.any():
                heeded[varied] = lawful | self.proven[varied]
        self._attend(np.flatnonzero(heeded)[np.argsort(~self.proven[heeded], kind="stable")[:_MOST_FEATURES]])
        columns = self.columns
        if not len(columns):
            return Lens(columns, origin[columns], spread[columns], np.zeros((0, 1)))
        strength, axes = np.linalg.eigh(self.relevance)
        strength = np.sqrt(np.maximum(strength / strength.mean(), 0)) + _RELEVANCE_FLOOR
        metric = np.sqrt(self.features.share[columns])[:, None] * (axes * np.sqrt(strength)) @ axes.T
        lens = Lens(columns, origin[columns], spread[columns], metric * np.sqrt(_EXTENT / (metric**2).sum()))
        if len(columns) > _MOST_DIMENSIONS:
            points = lens.points(features[sample_of(moments.acted, _SAMPLE)]).astype(np.float64)
            lens = lens._replace(metric=lens.metric @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_DIMENSIONS:])
        return lens

    def _attend(self, columns: Ints) -> None:
        """Carry the relevance over to these columns. A newcomer starts as an average one."""
        columns = np.sort(columns)
        if not np.array_equal(columns, self.columns):
            relevance = np.eye(len(columns)) / max(len(columns), 1)
            _, new, old = np.intersect1d(columns, self.columns, return_indices=True)
            relevance[np.ix_(new, new)] += self.relevance[np.ix_(old, old)]
            self.columns, self.relevance = columns, relevance

    def learn(self, lens: Lens, slopes: list[Floats]) -> None:
        """Turn toward the directions of these gradients, each array (samples, dimensions) and of equal weight."""
        self.relevance = 0.7 * self.relevance / (np.trace(self.relevance) or 1)
        for gradients in slopes:
            outer = lens.metric @ (gradients.T @ gradients) @ lens.metric.T
            self.relevance += 0.3 / len(slopes) * outer / (np.trace(outer) or 1)

    def review(self, features: Floats, actions: Ints, errors: Floats) -> None:
        """Admit a feature if it, its square, or its product with an action or a heeded feature predicts errors."""
        if len(self.columns) == features.shape[1]:
            return
        scores = standardised(features)[0]
        partners = np.hstack([np.ones((len(scores), 1)), _one_hot(actions), scores[:, self.columns]])
        errors = (errors - errors.mean())[:, None] / (errors.std() or 1)
        self.proven |= correlated(scores * errors, partners) | correlated(scores**2 - (scores**2).mean(0), errors)

    def sensor_weights(self, lens: Lens) -> Floats:
        """How much each sensor counts in a distance. They average 1 over those that count at all."""
        weights = np.bincount(
            self.features.sensor[lens.columns], (lens.metric**2).sum(1), len(self.features.categorical)
        )
        return weights * np.count_nonzero(weights) / (weights.sum() or 1)


def _one_hot(actions: Ints) -> Floats:
    hot = (actions[:, None] == np.unique(actions)).astype(np.float64)
    return hot - hot.mean(0)


def _lawful(before: Floats, after: Floats, actions: Ints) -> Bools:
    """Which features follow from the past almost exactly, or answer to the actions. The rest may be mere noise."""
    known = np.hstack([before, np.ones((len(before), 1))])
    chosen = _one_hot(actions)
    wanted = np.hstack([after, chosen])
    unexplained = wanted - known @ np.linalg.solve(known.T @ known + 1e-6 * np.eye(len(known.T)), known.T @ wanted)
    rest, chosen = unexplained[:, : len(after.T)], unexplained[:, len(after.T) :]
    lawful = (((np.abs(rest) < 0.02) | (before == after)).mean(0) > 0.6) | correlated(rest, chosen)
    while lawful.any() and not lawful.all():
        # What follows a lawful feature, beyond following itself, is lawful too.
        own = before[:, ~lawful]
        news = after[:, ~lawful] - own * (own * after[:, ~lawful]).sum(0) / ((own**2).sum(0) + 1e-9)
        followers = correlated(news - news.mean(0), before[:, lawful])
        if not followers.any():
            break
        lawful[~lawful] = followers
    return lawful
