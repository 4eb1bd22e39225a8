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
_SPARE = 0.8
_VAGUE = 0.1
_PEDANTRY = 0.1
_FEW = 12
"""Up to this many concepts, the others are refitted before the loss of one is judged."""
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


class _Fitted(NamedTuple):
    draft: _Draft
    weights: Floats
    """(moments, concepts)"""
    fits: Floats
    lost: Floats
    """(moments,) regrets, whose mean is `loss`."""
    loss: float


@kernel
def regrets(answers: Floats, q: Floats, mask: Bools, pedantry: float) -> Floats:
    """What the allowed action with the highest answer loses by `q`, plus `pedantry` times the advantages' error."""
    lost = np.empty(len(q))
    for i in range(len(q)):
        chosen, best, offset, allowed = -1, -np.inf, 0.0, 0
        for a in range(q.shape[1]):
            if mask[i, a]:
                best, offset, allowed = max(best, q[i, a]), offset + answers[i, a] - q[i, a], allowed + 1
                if chosen < 0 or answers[i, a] > answers[i, chosen]:
                    chosen = a
        lost[i] = best - q[i, chosen]
        for a in range(q.shape[1]):
            if mask[i, a]:
                lost[i] += pedantry * abs(answers[i, a] - q[i, a] - offset / allowed) / allowed
    return lost


class Gardener:
    """One round of growing, pruning and refitting."""

    def __init__(
        self, old: Smooth, lesson: Lesson, signature: Signature, ledger: Ledger, rng: np.random.Generator
    ) -> None:
        self.old, self.lesson, self.signature, self.ledger, self.rng = old, lesson, signature, ledger, rng
        self.pedantry = _PEDANTRY * max(1 - len(old.ids) / (2 * _FEW), 0)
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
        unsteady = min(regrets(lesson.former, self.targets, lesson.mask, self.pedantry).mean(), _UNSTEADY * stake)
        self.tolerance = max(_TOLERANCE * stake, _STEADY * unsteady)

    def _terms(self, obs: Floats) -> Floats:
        """What the slopes multiply, about the mean of the moments, and a last column of ones."""
        return np.column_stack([(obs - self.origin) * self.scale * ~self.categorical, np.ones(len(obs))])

    def tend(self, most: int) -> Smooth:
        old, most = self.old, min(most, _MOST_CONCEPTS)
        draft = self._spaced(_Draft(old.ids, old.centres, (old.widths < np.inf)[self.heeded], np.ones(len(old.ids))))
        if not len(old.ids):
            draft = self._with_newborns(draft, np.abs(self.lesson.q).max(1) + 1e-300, 1)
        now = self._fitted(draft)
        if now.loss > self.tolerance and not draft.inputs.any(1).all():
            now = self._fitted(self._with_all_sensors(draft))
        for _ in range(_TRIES):
            count = len(now.draft.ids)
            if now.loss <= self.tolerance or count >= most:
                break
            now = self._fitted(self._with_newborns(now.draft, now.lost, min(most - count, 1 + count // 8)))
        return self._finished(self._merged(self._pruned(now), len(old.ids)))

    def _with_all_sensors(self, draft: _Draft) -> _Draft:
        """Every concept takes up the sensors that none has, about their usual values."""
        new, centres = draft.inputs.sum(1) == 0, draft.centres.copy()
        centres[self.heeded[new]] = np.sort(self.obs[:, new], 0)[len(self.obs) // 2, :, None]
        return self._spaced(draft._replace(centres=centres, inputs=draft.inputs | new[:, None]))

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
        variances = np.maximum(nearest.mean(1), 1e-4)
        general = ~draft.inputs.all(0)  # Their neighbours only seem near, for want of an input.
        variances[general] = np.maximum(variances[general], np.sort(variances)[len(variances) // 2])
        return draft._replace(variances=variances)

    def _sharpness(self, draft: _Draft) -> Floats:
        return np.ascontiguousarray(draft.inputs * self.scale[:, None] / np.sqrt(_WIDTH * draft.variances))

    def _weights(self, draft: _Draft) -> Floats:
        centres = np.ascontiguousarray(draft.centres[self.heeded])
        return focus_of_each(self.obs, centres, self._sharpness(draft), self.categorical)

    def _answers(self, weights: Floats, fits: Floats) -> Floats:
        blended = (weights @ fits.reshape(len(fits), -1)).reshape(len(weights), *fits.shape[1:])
        return np.einsum("ija,ij->ia", blended, self.terms)

    def _fitted(self, draft: _Draft, fits: Floats | None = None) -> _Fitted:
        weights = self._weights(draft)
        fits = self._fit(draft, weights) if fits is None else fits
        lost = regrets(self._answers(weights, fits), self.targets, self.lesson.mask, self.pedantry)
        return _Fitted(draft, weights, fits, lost, lost.mean())

    def _fit(self, draft: _Draft, weights: Floats) -> Floats:
        """(concepts, terms, actions) each concept's own ridge fit, corrected for what their blend still misses."""
        size = self.terms.shape[1]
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
        return fits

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

    def _affordable(self, before: _Fitted, after: _Fitted) -> bool:
        return after.loss <= max(before.loss + _PRICE * self.tolerance / len(before.draft.ids), _SPARE * self.tolerance)

    def _acts_as_well(self, before: _Fitted, after: _Fitted) -> bool:
        lost = (regrets(self._answers(f.weights, f.fits), self.targets, self.lesson.mask, 0.0) for f in (after, before))
        return bool(np.subtract(*lost).mean() <= _PRICE * self.tolerance / len(before.draft.ids))

    def _pruned(self, now: _Fitted) -> _Fitted:
        """Try doing without a vague input: in all concepts if they are few, and else in its own."""
        if (vague := self._vague_input(now.draft, now.weights)) is None:
            return now
        draft, (j, k) = now.draft, vague
        everywhere = draft.inputs[j] & (draft.inputs.sum(0) > 1)
        for losers in [everywhere] * (len(draft.ids) <= _FEW) + [np.arange(len(draft.ids)) == k]:
            inputs = draft.inputs.copy()
            inputs[j, losers] = False
            trial = self._fitted(draft._replace(inputs=inputs))
            if self._affordable(now, trial) or (trial.loss < 2 * self.tolerance and self._acts_as_well(now, trial)):
                for concept in draft.ids[losers].tolist():
                    self.ledger.record(concept, "pruned", note=self.signature.sensors[self.heeded[j]].name)
                return trial
        return now

    def _merged(self, now: _Fitted, grown_up: int) -> _Fitted:
        """Try merging a few older concepts into those that would take their moments, if they favour one action."""
        count = len(now.draft.ids)
        for concept in self.rng.permutation(now.draft.ids[:grown_up])[
            : min(_TRIES + grown_up // 16, count - 1)
        ].tolist():
            others, share = np.flatnonzero(now.draft.ids != concept), now.weights[:, now.draft.ids == concept][:, 0]
            trial = self._fitted(now.draft.only(others), None if count <= _FEW else now.fits[others])
            if not self._affordable(now, trial):
                continue
            heir = np.argmax(share @ trial.weights)
            if share.sum() < 0.5:
                self.ledger.record(concept, "removed", note="it answered for no moment")
                now = trial
            elif np.argmax(share @ self.targets) == np.argmax(now.weights[:, others[heir]] @ self.targets):
                self.ledger.record(concept, "merged", int(trial.draft.ids[heir]))
                now = trial
        return self._fitted(now.draft) if _FEW < count > len(now.draft.ids) else now

    def _vague_input(self, draft: _Draft, weights: Floats) -> tuple[int, int] | None:
        """An input and its concept, whose moments spread along it much as all moments do. It is not the last."""
        led = weights == weights.max(1, keepdims=True)
        shares, scores = led / np.maximum(led.sum(0), 1), standardised(self.obs)[0]
        spread = (scores**2).T @ shares - (scores.T @ shares) ** 2
        spare = draft.inputs & (draft.inputs.sum(0) > 1)
        vagueness = spread * spare * (spread > _VAGUE) * self.rng.uniform(0.5, 1, spread.shape)
        return divmod(int(vagueness.argmax()), len(draft.ids)) if vagueness.any() else None

    def _finished(self, now: _Fitted) -> Smooth:
        draft, weights, fits, _, _ = now
        widths = np.full(draft.centres.shape, np.inf)
        with np.errstate(divide="ignore"):
            widths[self.heeded] = 1 / self._sharpness(draft)
        q = np.einsum("kja,kj->ka", fits, self._terms(draft.centres[self.heeded].T)) + self.level
        slopes = np.zeros((len(q), len(widths), q.shape[1]))
        slopes[:, self.heeded] = fits[:, :-1] * self.scale[:, None]
        self.ledger.touch("changed", draft.ids.tolist())
        centres = np.ascontiguousarray(np.where(widths < np.inf, draft.centres, 0))
        return Smooth(draft.ids, centres, widths, q, slopes, weights.mean(0))
