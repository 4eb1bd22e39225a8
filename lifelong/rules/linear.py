"""Small model trees for continuous actions: each leaf gives each number as a short linear formula, then clipped.

The trees are grown greedily on squared error, with a linear regression on each side of a cut.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lifelong.graph import Condition
from lifelong.percepts import Floats, Ints, Percept, Signature, Transition
from lifelong.rules.induction import thresholds_for
from lifelong.rules.rulebook import Premise, Rulebook, Tree, tightened

_MOST_SENSORS = 24
_MOST_TERMS = 8
_CUTS = 12
_STATES_PER_TERM = 3
_LEAST_GAIN = 0.002
"""What a cut must explain, as a share of the actions' variance."""
_RIDGE = 1e-6
_REFITS = 6
_STEADY = 1e-4
"""An action that varies by less than a hundredth of its range counts as varying by that much."""


class Formula(NamedTuple):
    """One number of an action, in its own and the sensors' units, before it is clipped to its bounds."""

    constant: float
    slopes: tuple[tuple[str, float], ...] = ()

    def __str__(self) -> str:
        terms = (f" {'-' if slope < 0 else '+'} {abs(slope):.15g} × {sensor}" for sensor, slope in self.slopes)
        text = f"{self.constant:.15g}{''.join(terms)}"
        return f"-{text[4:]}" if text.startswith("0 - ") else text.removeprefix("0 + ")


class LinearPolicy:
    """Acts by the rules alone."""

    def __init__(self, tree: Tree, signature: Signature) -> None:
        self._rulebook, index = Rulebook(tree.premises, signature), {s.name: j for j, s in enumerate(signature.sensors)}
        self._low, self._high = np.array(signature.bounds).T
        self._constants = np.array([[formula.constant for formula in leaf] for leaf in tree.actions])
        self._slopes = np.zeros((*self._constants.shape, len(index)))
        for rule, number in np.ndindex(self._constants.shape):
            for sensor, slope in tree.actions[rule][number].slopes:
                self._slopes[rule, number, index[sensor]] = slope

    def act(self, percept: Percept) -> Floats:
        rule = self._rulebook.rule_for(percept.obs)
        return np.minimum(np.maximum(self._constants[rule] + self._slopes[rule] @ percept.obs, self._low), self._high)

    def observe(self, transition: Transition) -> None:
        pass


def fidelity(predicted: Floats, actions: Floats, signature: Signature) -> float:
    """R² of (states, numbers) actions, with each number measured in its range."""
    spans = _spans(signature)
    return 1 - float((((predicted - actions) / spans) ** 2).mean(0).sum()) / _variance(actions / spans)


def _spans(signature: Signature) -> Floats:
    return np.array([high - low or 1.0 for low, high in signature.bounds])


def _variance(shares: Floats) -> float:
    return max(float(shares.var(0).sum()), _STEADY)


class _Cut(NamedTuple):
    gain: float
    sensor: int = 0
    threshold: float = 0.0


class _Leaf(NamedTuple):
    premise: Premise
    rows: Ints
    formulas: tuple[Formula, ...]
    cut: _Cut


class LinearInduction:
    """The search on one set of states. A term must explain the share `price` of the variance of its number."""

    def __init__(self, obs: Floats, actions: Floats, signature: Signature, price: float) -> None:
        self._obs, self._sensors = obs, signature.sensors
        self._low, self._spans = np.array(signature.bounds)[:, 0], _spans(signature)
        self._shares = (actions - self._low) / self._spans
        self._variance = len(obs) * _variance(self._shares)
        self._price = price * self._variance / actions.shape[1]
        varied = np.flatnonzero(np.ptp(obs, axis=0) > 0)
        self._scales = obs.std(0)
        scores = (obs[:, varied] - obs[:, varied].mean(0)) / self._scales[varied]
        strength = ((scores.T @ (self._shares - self._shares.mean(0))) ** 2).sum(1)
        telling = np.sort(np.argsort(-strength, kind="stable")[:_MOST_SENSORS])
        self._telling = varied[telling].tolist()
        numeric = [k for k in telling.tolist() if not self._sensors[varied[k]].categories]
        self._numeric = varied[numeric].tolist()
        self._design = np.column_stack([np.ones(len(obs)), scores[:, numeric]])

    def trees(self, most: int) -> Iterator[Tree]:
        """One constant action, and then trees of 1, 2, ... `most` leaves, for as long as a cut is worth it."""
        everything = np.arange(len(self._obs))
        yield Tree(((),), (tuple(self._formula(everything, number, 0) for number in range(len(self._low))),))
        leaves = [self._leaf((), everything)]
        while True:
            yield Tree(tuple(leaf.premise for leaf in leaves), tuple(leaf.formulas for leaf in leaves))
            place = max(range(len(leaves)), key=lambda k: leaves[k].cut.gain)
            premise, rows, _, (gain, sensor, threshold) = leaves[place]
            if len(leaves) >= most or gain < _LEAST_GAIN * self._variance:
                return
            above, name = self._obs[rows, sensor] > threshold, self._sensors[sensor].name
            leaves[place : place + 1] = (
                self._leaf(tightened([*premise, Condition(name, "at most", threshold)]), rows[~above]),
                self._leaf(tightened([*premise, Condition(name, "above", threshold)]), rows[above]),
            )

    def _leaf(self, premise: Premise, rows: Ints) -> _Leaf:
        formulas = tuple(self._formula(rows, number, _MOST_TERMS) for number in range(len(self._low)))
        cut = max((self._cut(rows, sensor) for sensor in self._telling), default=_Cut(0.0))
        # The cut's gain is over a fit that knows no clipping, which may leave more to gain than there is.
        return _Leaf(premise, rows, formulas, cut._replace(gain=min(cut.gain, self._error(rows, formulas))))

    def _error(self, rows: Ints, formulas: tuple[Formula, ...]) -> float:
        columns = dict(zip((sensor.name for sensor in self._sensors), self._obs[rows].T, strict=True))
        error = 0.0
        for number, (constant, slopes) in enumerate(formulas):
            share = (
                sum((slope * columns[name] for name, slope in slopes), constant - self._low[number])
            ) / self._spans[number]
            error += ((np.clip(share, 0, 1) - self._shares[rows, number]) ** 2).sum()
        return error

    def _cut(self, rows: Ints, sensor: int) -> _Cut:
        """The threshold at which two linear fits gain most over one."""
        values, width = self._obs[rows, sensor], self._design.shape[1]
        thresholds = thresholds_for(values, _CUTS)
        thresholds = np.unique(np.floor(thresholds)) if self._sensors[sensor].categories else thresholds
        bins, table = np.searchsorted(thresholds, values), np.hstack([self._design[rows], self._shares[rows]])
        parts = (table[bins == k] for k in range(len(thresholds) + 1))
        moments = np.cumsum([part[:, :width].T @ part for part in parts], axis=0)
        below, whole = moments[:-1], moments[-1:]
        enough = np.flatnonzero(np.minimum(below, whole - below)[:, 0, 0] >= _STATES_PER_TERM * width)
        if not len(enough):
            return _Cut(0.0)
        gains = _explained(below[enough]) + _explained(whole - below[enough]) - _explained(whole)
        return _Cut(float(gains.max()), sensor, float(thresholds[enough[gains.argmax()]]))

    def _formula(self, rows: Ints, number: int, most: int) -> Formula:
        """By forward selection. The slopes are rounded, and the constant then makes up for that."""
        design, target = self._design[rows], self._shares[rows, number]
        terms = [0]
        weights, error = _clipped_fit(design[:, terms], target)
        for _ in range(min(most, len(self._numeric))):
            rest = design - design[:, terms] @ _least_squares(design[:, terms], design)
            residual = target - np.clip(design[:, terms] @ weights, 0, 1)
            promise = (residual @ rest) ** 2 / ((rest**2).sum(0) + len(rows) * _RIDGE)
            promise[terms] = -1
            more = [*terms, int(promise.argmax())]
            fitted, less = _clipped_fit(design[:, more], target)
            if error - less <= self._price:
                break
            terms, weights, error = more, fitted, less
        span, sensors = self._spans[number], [self._numeric[term - 1] for term in terms[1:]]
        slopes = [float(f"{slope:.3g}") for slope in weights[1:] * span / self._scales[sensors]]
        constant = np.mean(self._low[number] + span * design[:, terms] @ weights - self._obs[rows][:, sensors] @ slopes)
        named = tuple((self._sensors[j].name, slope) for j, slope in sorted(zip(sensors, slopes, strict=True)))
        return Formula(round(float(constant), 3 - int(np.floor(np.log10(span)))) + 0.0, named)


def _least_squares(design: Floats, targets: Floats) -> Floats:
    gram = design.T @ design + _RIDGE * np.eye(design.shape[1])
    return np.asarray(np.linalg.solve(gram, design.T @ targets), np.float64)


def _clipped_fit(design: Floats, target: Floats) -> tuple[Floats, float]:
    """Weights for a prediction that is clipped to 0..1, and its squared error. Beyond a bound, further is as good."""
    counted, fits = np.ones(len(target), bool), []
    for _ in range(_REFITS):
        predicted = design @ (weights := _least_squares(design[counted], target[counted]))
        fits.append((weights, float(((predicted.clip(0, 1) - target) ** 2).sum())))
        before, counted = counted, ~(((target >= 1) & (predicted > 1)) | ((target <= 0) & (predicted < 0)))
        if (before == counted).all():
            break
    return min(fits, key=lambda fit: fit[1])


def _explained(moments: Floats) -> Floats:
    """The sum of squares that a linear fit explains. `moments` is (fits, terms, terms + numbers): XᵀX beside XᵀY."""
    width = moments.shape[1]
    gram, cross = moments[:, :, :width], moments[:, :, width:]
    return (cross * np.linalg.solve(gram + _RIDGE * np.eye(width), cross)).sum((1, 2))
