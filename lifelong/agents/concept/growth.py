"""Fits smooth concepts to the critic's Q-values, and keeps as many of them, with as many inputs, as acting needs.

The measure throughout is regret: what the critic says that the concepts' favourite actions lose.
"""

from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.basis import spread_out
from lifelong.agents.concept.senses import standardised
from lifelong.agents.concept.smooth import Smooth, focus_of_each
from lifelong.agents.parts.compiled import kernel
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Bools, Floats, Ints, Signature

_TOLERANCE = 0.015
"""Concepts are born while the regret is above this share of a random policy's."""
_UNSTEADY = 0.2
_STEADY = 0.7
_PRICE = 0.1
"""A concept goes if that costs less than this share of its part of the tolerance."""
_WIDTH = 0.36
_PASSES = 3
_SLOPE_RIDGE = 0.03
_MOST_INPUTS = 24
_MOST_CONCEPTS = 100
_TRIES = 2


class Lesson(NamedTuple):
    """Moments, and what the concepts should answer there."""

    obs: Floats
    mask: Bools
    q: Floats
    sensor_weights: Floats
    former: Floats
    """The critic's advantages a consolidation ago. Concepts need not be more exact than it is steady."""


class _Draft(NamedTuple):
    """Concepts while they are being shaped, over the heeded sensors in scaled units."""

    ids: Ints
    centres: Floats
    """(all sensors, concepts) in their own units."""
    inputs: Bools
    """(heeded sensors, concepts)"""
    variances: Floats

    def only(self, chosen: Ints) -> "_Draft":
        return _Draft(self.ids[chosen], self.centres[:, chosen], self.inputs[:, chosen], self.variances[chosen])


@kernel
def regrets(answers: Floats, q: Floats, mask: Bools) -> Floats:
    """What the allowed action with the highest answer loses by `q`."""
    lost = np.empty(len(q))
    for i in range(len(q)):
        chosen, best = -1, -np.inf
        for a in range(q.shape[1]):
            if mask[i, a]:
                best = max(best, q[i, a])
                if chosen < 0 or answers[i, a] > answers[i, chosen]:
                    chosen = a
        lost[i] = best - q[i, chosen]
    return lost


class Gardener:
    """One round of growing, pruning and refitting."""

    def __init__(self, lesson: Lesson, signature: Signature, ledger: Ledger, rng: np.random.Generator) -> None:
        self.lesson, self.signature, self.ledger, self.rng = lesson, signature, ledger, rng
        _, origin, spread = standardised(lesson.obs)
        weights = lesson.sensor_weights * (spread > 0)
        self.heeded = heeded = np.sort(
            np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), _MOST_INPUTS)]
        )
        self.categorical = np.array([signature.sensors[j].categories > 0 for j in heeded], np.bool_)
        self.origin = origin[heeded]
        self.scale = np.sqrt(weights[heeded]) * np.where(self.categorical, np.sqrt(2), 1 / spread[heeded])
        self.obs = np.ascontiguousarray(lesson.obs[:, heeded])
        self.terms = self._terms(self.obs)
        self.products = (self.terms[:, :, None] * self.terms[:, None, :]).reshape(len(self.obs), -1)
        self.level = lesson.q.mean()
        self.targets = lesson.q - self.level
        allowed = np.where(lesson.mask, self.targets, np.nan)
        stake = np.mean(np.nanmax(allowed, 1) - np.nanmean(allowed, 1))
        unsteady = min(regrets(lesson.former, self.targets, lesson.mask).mean(), _UNSTEADY * stake)
        self.tolerance = max(_TOLERANCE * stake, _STEADY * unsteady)

    def _terms(self, obs: Floats) -> Floats:
        """What the slopes multiply, about the mean of the moments, and a last column of ones."""
        return np.column_stack([(obs - self.origin) * self.scale * ~self.categorical, np.ones(len(obs))])

    def tend(self, old: Smooth, most: int) -> Smooth:
        inputs = (old.widths < np.inf)[self.heeded]
        # A sensor that no concept has is new to them, and they all take it up about its usual value.
        new, centres = inputs.sum(1) == 0, old.centres.copy()
        centres[self.heeded[new]] = np.sort(self.obs[:, new], 0)[len(self.obs) // 2, :, None]
        draft = self._spaced(_Draft(old.ids, centres, inputs | new[:, None], np.ones(len(old.ids))))
        if not len(old.ids):
            draft = self._with_newborns(draft, np.abs(self.lesson.q).max(1) + 1e-300, 1)
        fits, weights = self._fit(draft)
        for _ in range(2):
            lost = self._regrets(weights, fits)
            room = min(most, _MOST_CONCEPTS) - len(draft.ids)
            if lost.mean() <= self.tolerance or room <= 0:
                break
            draft = self._with_newborns(draft, lost, min(room, 1 + len(draft.ids) // 8))
            fits, weights = self._fit(draft)
        draft, fits, weights = self._simplified(draft, fits, weights, len(old.ids))
        return self._finished(draft, fits, weights)

    def _distances(self, obs: Floats, draft: _Draft) -> Floats:
        """(observations, concepts) squared and scaled."""
        away = obs[:, :, None] - draft.centres[self.heeded]
        away = np.where(self.categorical[:, None], away != 0, away) * self.scale[:, None]
        return np.einsum("ijk,ijk,jk->ik", away, away, draft.inputs)

    def _spaced(self, draft: _Draft) -> _Draft:
        """Each concept is as wide as its three nearest neighbours are far."""
        if len(draft.ids) < 2:
            return draft
        centres = draft.centres[self.heeded].T
        both = draft.inputs[None] & draft.inputs.T[:, :, None]
        away = centres[:, :, None] - centres.T
        away = np.where(self.categorical[:, None], away != 0, away) * self.scale[:, None] * both
        nearest = np.sort((away * away).sum(1), 1)[:, 1:4]
        return draft._replace(variances=np.maximum(nearest.mean(1), 1e-4))

    def _sharpness(self, draft: _Draft) -> Floats:
        return np.ascontiguousarray(draft.inputs * self.scale[:, None] / np.sqrt(_WIDTH * draft.variances))

    def _weights(self, draft: _Draft) -> Floats:
        centres = np.ascontiguousarray(draft.centres[self.heeded])
        return focus_of_each(self.obs, centres, self._sharpness(draft), self.categorical)

    def _answers(self, weights: Floats, fits: Floats) -> Floats:
        blended = (weights @ fits.reshape(len(fits), -1)).reshape(len(weights), *fits.shape[1:])
        return np.einsum("ija,ij->ia", blended, self.terms)

    def _regrets(self, weights: Floats, fits: Floats) -> Floats:
        return regrets(self._answers(weights, fits), self.targets, self.lesson.mask)

    def _fit(self, draft: _Draft) -> tuple[Floats, Floats]:
        """(concepts, terms, actions) each concept's own ridge fit, corrected for what their blend still misses."""
        weights, size = self._weights(draft), self.terms.shape[1]
        used = np.column_stack([draft.inputs.T & ~self.categorical, np.ones(len(draft.ids), np.bool_)])
        normal = (weights.T @ self.products).reshape(-1, size, size)
        ridge = np.append(np.full(size - 1, _SLOPE_RIDGE), 1e-6) * np.eye(size)
        pairs = used[:, :, None] & used[:, None, :]
        inverse = np.linalg.inv(normal * pairs + ridge * draft.variances[:, None, None]) * pairs
        fits, rest = np.zeros((len(used), size, self.targets.shape[1])), self.targets
        for turn in range(_PASSES):
            if turn:
                rest = self.targets - self._answers(weights, fits)
            moments = weights.T @ np.einsum("ij,ia->ija", self.terms, rest).reshape(len(rest), -1)
            fits += inverse @ moments.reshape(fits.shape)
        return fits, weights

    def _with_newborns(self, draft: _Draft, surprise: Floats, count: int) -> _Draft:
        rows = np.flatnonzero(surprise > 0)
        distance = self._distances(self.obs[rows], draft._replace(inputs=draft.inputs | True)).min(1, initial=1e6)
        columns = ((self.obs[rows] - self.origin) * self.scale).T.astype(np.float32, order="C")
        need = (surprise[rows] / surprise.max()).astype(np.float32)
        born = rows[spread_out(columns, need, distance.astype(np.float32), self.rng.random(count))]
        ids = np.array([self.ledger.birth(float(surprise[row])) for row in born], np.int64)
        centres = np.hstack([draft.centres, self.lesson.obs[born].T])
        inputs = np.hstack([draft.inputs, np.ones((len(self.heeded), len(born)), np.bool_)])
        return self._spaced(_Draft(np.append(draft.ids, ids), centres, inputs, np.ones(len(centres.T))))

    def _simplified(self, draft: _Draft, fits: Floats, weights: Floats, grown_up: int) -> tuple[_Draft, Floats, Floats]:
        """Try doing without a few of the older concepts, and without an input of a few others."""
        start, loss = draft, self._regrets(weights, fits).mean()
        price = _PRICE * self.tolerance / len(draft.ids)
        for concept in self.rng.permutation(draft.ids[:grown_up])[: _TRIES + grown_up // 16].tolist():
            k, others = np.flatnonzero(draft.ids == concept)[0], np.flatnonzero(draft.ids != concept)
            if len(others):
                without = self._weights(draft.only(others))
                if (after := self._regrets(without, fits[others]).mean()) <= loss + price:
                    if weights[:, k].sum() < 0.5:
                        self.ledger.record(concept, "removed", note="it answered for no moment")
                    else:
                        self.ledger.record(
                            concept, "merged", int(draft.ids[others[np.argmax(weights[:, k] @ without)]])
                        )
                    draft, fits, weights, loss = draft.only(others), fits[others], without, after
                    continue
            if (draft.inputs[:, k] & (draft.inputs.sum(1) > 1)).sum() > 1:
                j, wider, flatter = self._without_vaguest_input(draft, fits, weights, k)
                spread = self._weights(wider)
                if (after := self._regrets(spread, flatter).mean()) <= loss + price / len(self.heeded):
                    self.ledger.record(concept, "pruned", note=self.signature.sensors[self.heeded[j]].name)
                    draft, fits, weights, loss = wider, flatter, spread, after
        if draft is not start:
            fits, weights = self._fit(draft)
        return draft, fits, weights

    def _without_vaguest_input(
        self, draft: _Draft, fits: Floats, weights: Floats, k: int
    ) -> tuple[int, _Draft, Floats]:
        """The input along which the concept's moments spread most, against the spread of all moments."""
        share = weights[:, k] / (weights[:, k].sum() or 1)
        local = share @ (self.obs - share @ self.obs) ** 2 / self.obs.var(0)
        j = int(np.argmax(np.where(draft.inputs[:, k] & (draft.inputs.sum(1) > 1), local, -1)))
        inputs, fits = draft.inputs.copy(), fits.copy()
        inputs[j, k] = False
        fits[k, -1] += fits[k, j] * (share @ self.terms[:, j])
        fits[k, j] = 0
        return j, draft._replace(inputs=inputs), fits

    def _finished(self, draft: _Draft, fits: Floats, weights: Floats) -> Smooth:
        widths = np.full(draft.centres.shape, np.inf)
        with np.errstate(divide="ignore"):
            widths[self.heeded] = 1 / self._sharpness(draft)
        q = np.einsum("kja,kj->ka", fits, self._terms(draft.centres[self.heeded].T)) + self.level
        slopes = np.zeros((len(q), len(widths), q.shape[1]))
        slopes[:, self.heeded] = fits[:, :-1] * self.scale[:, None]
        self.ledger.touch("changed", draft.ids.tolist())
        centres = np.ascontiguousarray(np.where(widths < np.inf, draft.centres, 0))
        return Smooth(draft.ids, centres, widths, q, slopes, weights.mean(0))
