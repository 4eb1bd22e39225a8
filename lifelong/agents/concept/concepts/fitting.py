"""Fits a given set of smooth concepts to the critic's Q-values, and measures what acting on them would lose."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.concepts.smooth import Smooth, focus_of_each
from lifelong.agents.concept.numerics import standardised
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints


@dataclass(frozen=True)
class FitConfig:
    width: float = 0.36
    """A concept's variance, as a share of its mean squared distance to its three nearest neighbours."""
    passes: int = 3
    slope_ridge: float = 0.03
    most_inputs: int = 24


class Targets(NamedTuple):
    """Observations, and what the concepts should answer there."""

    obs: Floats
    mask: Bools
    q: Floats
    former: Floats
    """The critic's advantages a consolidation ago."""
    sensor_weights: Floats
    categorical: Bools


class Placement(NamedTuple):
    """Where concepts are, before they have values."""

    ids: Ints
    centres: Floats
    """(all sensors, concepts) in their own units."""
    inputs: Bools
    """(heeded sensors, concepts)"""
    variances: Floats

    def only(self, chosen: Ints) -> Placement:
        return Placement(self.ids[chosen], self.centres[:, chosen], self.inputs[:, chosen], self.variances[chosen])


class Fitted(NamedTuple):
    placement: Placement
    weights: Floats
    """(rows, concepts)"""
    fits: Floats
    """(concepts, terms, actions)"""
    regrets: Floats
    errors: Floats
    """(rows,) each: see `regrets_and_errors`."""


@kernel
def regrets_and_errors(answers: Floats, q: Floats, mask: Bools) -> tuple[Floats, Floats]:
    """What the allowed action with the highest answer loses by `q`; and the mean error of the answers' advantages."""
    regrets, errors = np.empty(len(q)), np.zeros(len(q))
    for i in range(len(q)):
        chosen, best, offset, allowed = -1, -np.inf, 0.0, 0
        for a in range(q.shape[1]):
            if mask[i, a]:
                best, offset, allowed = max(best, q[i, a]), offset + answers[i, a] - q[i, a], allowed + 1
                if chosen < 0 or answers[i, a] > answers[i, chosen]:
                    chosen = a
        regrets[i] = best - q[i, chosen]
        for a in range(q.shape[1]):
            if mask[i, a]:
                errors[i] += abs(answers[i, a] - q[i, a] - offset / allowed) / allowed
    return regrets, errors


class Fitter:
    """Works on the sensors that count most, scaled by their weights over their deviations."""

    def __init__(self, wanted: Targets, config: FitConfig) -> None:
        self.config = config
        _, origin, spread = standardised(wanted.obs)
        weights = wanted.sensor_weights * (spread > 0)
        ranked = np.argsort(-weights, kind="stable")
        self.heeded = heeded = np.sort(ranked[: min(np.count_nonzero(weights), self.config.most_inputs)])
        self.categorical, self.origin, self.mask = wanted.categorical[heeded], origin[heeded], wanted.mask
        self.scale = np.sqrt(weights[heeded]) * np.where(self.categorical, np.sqrt(2), 1 / spread[heeded])
        self.obs = np.ascontiguousarray(wanted.obs[:, heeded])
        self.terms = self._terms(self.obs)
        self.products = np.einsum("ij,ik->ijk", self.terms, self.terms).reshape(len(self.obs), -1)
        self.level = wanted.q.mean()
        self.targets = wanted.q - self.level

    def _terms(self, obs: Floats) -> Floats:
        """What the slopes multiply, about the mean of the observations, and a last column of ones."""
        return np.column_stack([(obs - self.origin) * self.scale * ~self.categorical, np.ones(len(obs))])

    def gaps(self, obs: Floats, placement: Placement) -> Floats:
        """(observations, heeded sensors, concepts) squared and scaled distances."""
        away = obs[:, :, None] - placement.centres[self.heeded]
        return (np.where(self.categorical[:, None], away != 0, away) * self.scale[:, None]) ** 2 * placement.inputs

    def spaced(self, ids: Ints, centres: Floats, inputs: Bools) -> Placement:
        """Concepts that are as wide as their three nearest neighbours are far."""
        placement = Placement(ids, centres, inputs, np.ones(len(ids)))
        if len(ids) < 2:
            return placement
        distances = np.einsum("ijk,ji->ik", self.gaps(centres[self.heeded].T, placement), inputs)
        variances = np.maximum(np.sort(distances, 1)[:, 1:4].mean(1), 1e-4)
        general = ~inputs.all(0)  # Their neighbours only seem near, for want of an input.
        variances[general] = np.maximum(variances[general], np.sort(variances)[len(variances) // 2])
        return placement._replace(variances=variances)

    def fitted(self, placement: Placement, fits: Floats | None = None) -> Fitted:
        """The placement with values: these, or else newly fitted ones."""
        centres = np.ascontiguousarray(placement.centres[self.heeded])
        weights = focus_of_each(self.obs, centres, self._sharpness(placement), self.categorical)
        fits = self._fit(placement, weights) if fits is None else fits
        return Fitted(
            placement, weights, fits, *regrets_and_errors(self._answers(weights, fits), self.targets, self.mask)
        )

    def concepts(self, fitted: Fitted) -> Smooth:
        """In the sensors' own units."""
        placement, fits = fitted.placement, fitted.fits
        widths = np.full(placement.centres.shape, np.inf)
        with np.errstate(divide="ignore"):
            widths[self.heeded] = 1 / self._sharpness(placement)
        q = np.einsum("kja,kj->ka", fits, self._terms(placement.centres[self.heeded].T)) + self.level
        slopes = np.zeros((len(q), len(widths), q.shape[1]))
        slopes[:, self.heeded] = fits[:, :-1] * self.scale[:, None]
        centres = np.ascontiguousarray(np.where(widths < np.inf, placement.centres, 0))
        return Smooth(placement.ids, centres, widths, q, slopes, fitted.weights.mean(0))

    def _sharpness(self, placement: Placement) -> Floats:
        return np.ascontiguousarray(
            placement.inputs * self.scale[:, None] / np.sqrt(self.config.width * placement.variances)
        )

    def _answers(self, weights: Floats, fits: Floats) -> Floats:
        blended = (weights @ fits.reshape(len(fits), -1)).reshape(len(weights), *fits.shape[1:])
        return np.einsum("ija,ij->ia", blended, self.terms)

    def _fit(self, placement: Placement, weights: Floats) -> Floats:
        """Each concept's own ridge fit, corrected for what their blend still misses."""
        size = self.terms.shape[1]
        used = np.column_stack([placement.inputs.T & ~self.categorical, np.ones(len(placement.ids), np.bool_)])
        normal = (weights.T @ self.products).reshape(-1, size, size)
        ridge = np.append(np.full(size - 1, self.config.slope_ridge), 1e-6) * np.eye(size)
        pairs = used[:, :, None] & used[:, None, :]
        inverse = np.linalg.inv(normal * pairs + ridge * placement.variances[:, None, None]) * pairs
        fits, rest = np.zeros((len(used), size, self.targets.shape[1])), self.targets
        for turn in range(self.config.passes):
            if turn:
                rest = self.targets - self._answers(weights, fits)
            projected = weights.T @ np.einsum("ij,ia->ija", self.terms, rest).reshape(len(rest), -1)
            fits += inverse @ projected.reshape(fits.shape)
        return fits
