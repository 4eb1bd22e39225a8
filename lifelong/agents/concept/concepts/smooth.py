"""Smooth concepts: bell-shaped conditions, a Q-vector with slopes, and the answer of their focus set.

Together they are a normalised Gaussian network of local linear models, as in Schaal and Atkeson (1998).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lifelong.core.compiled import kernel
from lifelong.graph import Concept, Condition
from lifelong.percepts import Bools, Floats, Ints, Signature
from lifelong.snapshot import Columns

REACH = 8.0
"""A concept leaves the focus set when it fits this much worse than the best, in units of log activation."""
FAINT = 1e-3


class Smooth(NamedTuple):
    """All smooth concepts of a context. Nobody writes to the arrays."""

    ids: Ints
    centres: Floats
    """(sensors, concepts) in the sensors' own units."""
    widths: Floats
    """(sensors, concepts) standard deviations, infinite where a concept ignores a sensor. A categorical sensor is
    1 away when it differs."""
    q: Floats
    """(concepts, actions) at the centre."""
    slopes: Floats
    """(concepts, sensors, actions) for each unit away from the centre."""
    importance: Floats
    """(concepts,) the share of the context's experience that each answers for."""
    values: Floats | None = None
    """(concepts,) the return where each answers, if `q` and `slopes` hold continuous actions in place of Q-values."""
    ordinal: bool = False
    """Whether categorical sensors count as numbers."""

    @classmethod
    def empty(cls, signature: Signature) -> Smooth:
        sensors, actions = len(signature.sensors), len(signature.actions)
        none, slopes = np.zeros((sensors, 0)), np.zeros((0, sensors, actions))
        return cls(np.zeros(0, np.int64), none, none, np.zeros((0, actions)), slopes, np.zeros(0))

    def by_id(self) -> Smooth:
        """In the order of their ids, as the graph lists them: sums round by their order."""
        order = np.argsort(self.ids)
        axes = {name: int(name in ("centres", "widths")) for name in self.arrays()}
        return self._replace(**{name: getattr(self, name).take(order, axis).copy() for name, axis in axes.items()})

    def arrays(self) -> Columns:
        return {name: array for name, array in self._asdict().items() if isinstance(array, np.ndarray)}


@kernel
def focus(obs: Floats, centres: Floats, sharpness: Floats, categorical: Bools, weights: Floats) -> int:
    """Fill in each concept's weight, and give the index of the greatest. `sharpness` is 1 / width.

    The activation exp(−d² / 2) is taken relative to the best concept's, as a polynomial that reaches 0.
    """
    count = len(weights)
    for k in range(count):
        weights[k] = 0
    for j in range(len(obs)):
        value = obs[j]
        if categorical[j]:
            for k in range(count):
                weights[k] += (value != centres[j, k]) * sharpness[j, k] * sharpness[j, k]
        else:
            for k in range(count):
                away = (value - centres[j, k]) * sharpness[j, k]
                weights[k] += away * away
    best, least = 0, weights[0]
    for k in range(1, count):
        if weights[k] < least:
            best, least = k, weights[k]
    total = 0.0
    for k in range(count):
        active = max(1 - (weights[k] - least) * (0.5 / REACH), 0.0)
        active *= active
        active *= active
        active *= active
        weights[k] = active if active > FAINT else 0.0
        total += weights[k]
    if not total > 0:  # Beyond the range of floating point, every concept is equally far.
        for k in range(count):
            weights[k] = k == best
        return best
    for k in range(count):
        weights[k] /= total
    return best


@kernel
def focus_of_each(obs: Floats, centres: Floats, sharpness: Floats, categorical: Bools) -> Floats:
    """(observations, concepts) weights."""
    weights = np.empty((len(obs), centres.shape[1]))
    for i in range(len(obs)):
        focus(obs[i], centres, sharpness, categorical, weights[i])
    return weights


@kernel
def answer(
    obs: Floats, centres: Floats, sharpness: Floats, categorical: Bools, q: Floats, slopes: Floats, out: Floats
) -> int:
    """Fill in the focus set's Q-values, and give the index of its leading concept."""
    weights = np.empty(len(q))
    leader = focus(obs, centres, sharpness, categorical, weights)
    for a in range(len(out)):
        out[a] = 0
    for k in range(len(q)):
        if weights[k] > 0:
            for a in range(len(out)):
                out[a] += weights[k] * q[k, a]
            for j in range(len(obs)):
                if sharpness[j, k] > 0:
                    away = weights[k] * (obs[j] - centres[j, k])
                    for a in range(len(out)):
                        out[a] += away * slopes[k, j, a]
    return leader


def describe(smooth: Smooth, signature: Signature, contexts: tuple[int, ...]) -> list[Concept]:
    concepts, sensors = [], signature.sensors
    for k, concept in enumerate(smooth.ids.tolist()):
        inputs = zip(sensors, smooth.centres[:, k].tolist(), smooth.widths[:, k].tolist(), strict=True)
        conditions = tuple(
            Condition(sensor.name, "is" if sensor.categories and not smooth.ordinal else "near", value, width)
            for sensor, value, width in inputs
            if width < np.inf
        )
        heeded = np.flatnonzero(smooth.widths[:, k] < np.inf).tolist()
        sloped = [j for j in heeded if smooth.ordinal or not sensors[j].categories]
        slopes = {sensors[j].name: smooth.slopes[k, j].tolist() for j in sloped}
        q = dict(zip(signature.actions, smooth.q[k].tolist(), strict=True))
        importance = float(smooth.importance[k])
        node = Concept(concept, "smooth", contexts, conditions, q, importance, (), {"slopes": slopes})
        concepts.append(node if smooth.values is None else node._replace(q={}, action=q, value=float(smooth.values[k])))
    return concepts


def from_description(concepts: Sequence[Concept], signature: Signature) -> Smooth:
    sensors = signature.sensors
    index = {sensor.name: j for j, sensor in enumerate(sensors)}
    shape, actions = (len(index), len(concepts)), len(signature.actions)
    centres, widths, slopes = np.zeros(shape), np.full(shape, np.inf), np.zeros((*shape[::-1], actions))
    for k, concept in enumerate(concepts):
        for condition in concept.conditions:
            centres[index[condition.sensor], k], widths[index[condition.sensor], k] = condition.value, condition.width
        for name, row in concept.detail["slopes"].items():
            slopes[k, index[name]] = row
    q = np.array([[(c.action or c.q)[action] for action in signature.actions] for c in concepts]).reshape(-1, actions)
    values = np.array([concept.value for concept in concepts], float) if signature.continuous else None
    ordinal = any(
        each.test == "near" and sensors[index[each.sensor]].categories for c in concepts for each in c.conditions
    )
    ids, importance = np.array([c.id for c in concepts], np.int64), np.array([c.importance for c in concepts], float)
    return Smooth(ids, centres, widths, q, slopes, importance, values, ordinal)
