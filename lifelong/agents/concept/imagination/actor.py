"""Smooth concepts in a form that gradients can move: the gates and answers of `concepts/smooth.py`, for a batch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.concepts.smooth import FAINT, REACH
from lifelong.agents.concept.networks.soap import Soap
from lifelong.agents.concept.numerics import Singles, nested
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Signature
from lifelong.snapshot import Columns

_F = np.float32
_ABSENT = 1e30
"""The misfit of a place that holds no concept."""


@dataclass(frozen=True)
class ActorConfig:
    places: int = 64
    """The most concepts."""
    rate: float = 0.018
    half_life: int = 500
    """The rate has halved after so many steps for each sensor and action."""
    gate_rate: float = 0.45
    """The gates' share of the rate."""
    momentum: float = 0.8
    decay: float = 0.1
    """It draws actions back from their bounds, where no gradient passes."""
    logit_decay: float = 0.01
    sharpness: float = 3.0
    """A first concept's misfit at a typical distance from its centre."""
    own_gain: float = 6.0
    shared_gain: float = 2.0
    """An answer is the sum of a concept's own part and one that all share, which gives the rarely used a good start."""


class Matrices(NamedTuple):
    """What the terms [x², x, 1] of scaled readings x are multiplied by."""

    misfits: Singles
    """(terms, places)"""
    answers: Singles
    """(sensors + 1, actions × places), for the terms [x, 1]."""


class ActorWeights(NamedTuple):
    gates: Singles
    """(2, sensors, places) the centres, and the logarithms of 1 / width²."""
    own: Singles
    """(actions, sensors + 1, places)"""
    shared: Singles
    """(1, sensors + 1, actions)"""

    def answers(self, config: ActorConfig) -> Singles:
        """(sensors + 1, actions, places)"""
        return _F(config.own_gain) * self.own.transpose(1, 0, 2) + _F(config.shared_gain) * self.shared[0, ..., None]

    def matrices(self, alive: Bools, config: ActorConfig) -> Matrices:
        centres, sharpness = self.gates[0], np.exp(self.gates[1])
        constant = np.where(alive, (sharpness * centres * centres).sum(0), _F(_ABSENT))
        answers = np.ascontiguousarray(self.answers(config))
        misfits = np.concatenate([sharpness, -2 * sharpness * centres, constant[None]])
        return Matrices(misfits, answers.reshape(len(answers), -1))


@kernel
def _mix(misfits: Singles, answers: Singles, weights: Singles, slopes: Singles, outputs: Singles) -> None:
    """`slopes` are each weight's along its own misfit, before the weights are normalised."""
    for i in range(len(misfits)):
        misfit, weight, slope = misfits[i], weights[i], slopes[i]
        least, total = misfit[0], _F(0)
        for k in range(len(misfit)):
            least = min(least, misfit[k])
        for k in range(len(misfit)):
            base = max(_F(1) - (misfit[k] - least) * _F(0.5 / REACH), _F(0))
            square = base * base
            seventh = square * square * square * base
            seventh = seventh if seventh * base > _F(FAINT) else _F(0)
            weight[k], slope[k] = seventh * base, _F(-4 / REACH) * seventh
            total += seventh * base
        for k in range(len(misfit)):
            weight[k] /= total
            slope[k] /= total
        for a in range(outputs.shape[1]):
            answer, total = answers[i, a], _F(0)
            for k in range(len(misfit)):
                total += weight[k] * answer[k]
            outputs[i, a] = total


@kernel
def _unmix(
    errors: Singles, outputs: Singles, answers: Singles, weights: Singles, slopes: Singles,
    by_misfit: Singles, by_answer: Singles,
) -> None:  # fmt: skip
    for i in range(len(errors)):
        row, weight, slope = by_misfit[i], weights[i], slopes[i]
        for k in range(len(row)):
            row[k] = 0
        for a in range(errors.shape[1]):
            error, output, answer, out = errors[i, a], outputs[i, a], answers[i, a], by_answer[i, a]
            for k in range(len(row)):
                row[k] += error * (answer[k] - output) * slope[k]
                out[k] = error * weight[k]
        row[weight.argmax()] -= row.sum()  # Every misfit is counted from the least.


class Focus:
    """Room for the concepts' answers to one batch. Write the `terms`, or have `read` do it."""

    def __init__(self, terms: Singles, outputs: Singles, places: int) -> None:
        self.terms, self.outputs, self.linear = terms, outputs, terms[:, terms.shape[1] // 2 :]
        self.answers = np.zeros((*outputs.shape, places), _F)
        self.misfits, self.weights, self._slopes = np.zeros((3, len(terms), places), _F)
        self._flat = self.answers.reshape(len(terms), -1)

    @classmethod
    def on(cls, readings: Singles, matrices: Matrices) -> Focus:
        terms = np.concatenate([readings * readings, readings, np.ones((len(readings), 1), _F)], 1)
        places = matrices.misfits.shape[1]
        focus = cls(terms, np.zeros((len(readings), matrices.answers.shape[1] // places), _F), places)
        focus.forward(matrices)
        return focus

    def forward(self, matrices: Matrices) -> Singles:
        np.matmul(self.linear, matrices.answers, self._flat)
        misfits = np.matmul(self.terms, matrices.misfits, self.misfits)
        _mix(misfits, self.answers, self.weights, self._slopes, self.outputs)
        return self.outputs

    def backward(self, errors: Singles, by_misfit: Singles, by_answer: Singles) -> None:
        _unmix(errors, self.outputs, self.answers, self.weights, self._slopes, by_misfit, by_answer)


class ConceptActor:
    """The `live` concepts learn and explore. Their running `average` is what the context comes to know."""

    def __init__(self, signature: Signature, config: ActorConfig) -> None:
        sensors, actions = len(signature.sensors), len(signature.actions)
        self._half_life = config.half_life * (sensors + actions)
        self._decay = config.decay if signature.continuous else config.logit_decay
        shapes = (2, sensors, config.places), (actions, sensors + 1, config.places), (1, sensors + 1, actions)
        self.config, self.ids = config, np.zeros(config.places, np.int64)
        """The id of the concept in each place, or 0."""
        self.live, self.average = (ActorWeights(*(np.zeros(shape, _F) for shape in shapes)) for _ in range(2))
        self.live.gates[1] = self.average.gates[1] = np.log(config.sharpness / sensors)
        self._optimisers = [Soap(each, config.momentum, each is not self.live.gates) for each in self.live]

    def state(self) -> Columns:
        optimisers = {f"soap{k}": each.state() for k, each in enumerate(self._optimisers)}
        return nested(optimisers | {"live": self.live._asdict(), "average": self.average._asdict()}) | {"ids": self.ids}

    def matrices(self, average: bool = False) -> Matrices:
        return (self.average if average else self.live).matrices(self.ids > 0, self.config)

    def learn(self, gradient: Matrices, steps: int) -> None:
        """One step down a gradient, of which only the direction counts. One that is not finite is ignored."""
        config, (centres, logarithms) = self.config, self.live.gates
        (squares, linear), constant = gradient.misfits[:-1].reshape(2, *centres.shape), gradient.misfits[-1]
        by_gate = np.exp(logarithms) * np.array(
            [2 * (centres * constant - linear), squares - 2 * centres * linear + centres * centres * constant]
        )
        by_gate *= squares.any(1)[:, None]  # Along a sensor that never moves, a gate would turn into a hidden bias.
        by_answer = gradient.answers.reshape(len(centres) + 1, -1, config.places)
        size = np.sqrt((by_gate * by_gate).sum() + config.own_gain**2 * (by_answer * by_answer).sum())
        if not 1e-20 < size < np.inf:
            return
        rate = config.rate / (1 + steps / self._half_life)
        parts = by_gate, by_answer.transpose(1, 0, 2), by_answer.sum(2)[None]
        paces = (config.gate_rate * rate, 0.0), (rate, self._decay), (rate, self._decay)
        for optimiser, part, pace in zip(self._optimisers, parts, paces, strict=True):
            optimiser.step(np.divide(part, size, order="C"), *pace)

    def settle(self, share: float) -> None:
        """Move the average by this share of the way."""
        for optimiser, live, average in zip(self._optimisers, self.live, self.average, strict=True):
            optimiser.settle()
            average += _F(share) * (live - average)

    def rescale(self, gain: Singles, shift: Singles) -> None:
        """Answer as before, now that what read x reads (x − shift) / gain."""
        for gates, own, shared in (self.live, self.average):
            gates[0], gates[1] = (gates[0] - shift[:, None]) / gain[:, None], gates[1] + 2 * np.log(gain[:, None])
            for answers in (own, shared):
                answers[:, -1] += shift @ answers[:, :-1]
                answers[:, :-1] *= gain[:, None]

    def copy(self, source: int, place: int, centre: Singles) -> None:
        for gates, own, _ in (self.live, self.average):
            gates[0, :, place], gates[1, :, place], own[..., place] = centre, gates[1, :, source], own[..., source]
