"""The critic's value and advantages, as functions on a few landmarks among the experience."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.numerics import Singles, sample_of, spread_out
from lifelong.agents.concept.value.basis import expand, roughness, solver
from lifelong.agents.concept.value.relevance import Metric
from lifelong.percepts import Floats


@dataclass(frozen=True)
class FunctionConfig:
    landmarks: float = 3.0
    """So many times the square root of the number of transitions."""
    most_landmarks: int = 500
    ridge: float = 0.03
    """For targets without noise, as the advantages are."""


class ValueFunction(NamedTuple):
    """A value and the actions' advantages as functions of the features, in units of `scale`."""

    metric: Metric
    landmarks: Singles
    weights: Floats
    """(basis, 1 + actions)"""
    scale: float
    ridge: float

    def __call__(self, features: Floats) -> Floats:
        """(rows, 1 + actions) in units of return: the value, then the advantages."""
        weights = np.asfortranarray(self.weights)  # BLAS rounds by memory order, which saving does not keep.
        return expand(self.metric.points(features), self.landmarks) @ weights * self.scale

    def redrawn(
        self, features: Floats, metric: Metric, rng: np.random.Generator, config: FunctionConfig
    ) -> ValueFunction:
        """About the same functions at these features, on landmarks among them."""
        points = metric.points(features)
        landmarks = draw_landmarks(points, np.ones(len(points)), rng, config)
        basis = expand(points, landmarks)
        weights = solver(basis.T @ basis + config.ridge * roughness(landmarks))(basis.T @ self(features))
        return self._replace(metric=metric, landmarks=landmarks, weights=weights / self.scale)


def draw_landmarks(points: Singles, need: Floats, rng: np.random.Generator, config: FunctionConfig) -> Singles:
    """(dimensions, landmarks) among the points, far apart and where the need is."""
    count = min(int(config.landmarks * np.sqrt(len(points))), config.most_landmarks)
    rows = sample_of(np.arange(len(points)), 12 * count)
    weights = need[rows] / (need.max() or 1) + 1e-6
    columns = points[rows].T.copy()
    chosen = spread_out(columns, weights.astype(np.float32), np.full(len(rows), 1e6, np.float32), rng.random(count))
    return np.ascontiguousarray(columns[:, chosen])
