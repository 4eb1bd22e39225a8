"""Keeps as many smooth concepts, with as many inputs, as acting needs.

The loss is regret: what the critic says that the concepts' favourite actions lose. While concepts are few, and so
worth reading one by one, the error of their Q-values counts a little too.
"""

import numpy as np

from lifelong.agents.concept.basis import spread_out
from lifelong.agents.concept.fitting import Draft, Fitted, Fitter, Lesson, shortcomings
from lifelong.agents.concept.senses import standardised
from lifelong.agents.concept.smooth import Smooth
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Floats, Signature

_TOLERANCE = 0.015
"""Concepts are born while the loss is above this share of a random policy's regret..."""
_STEADY, _MOST_UNSTEADY = 0.7, 0.2
"""...and above this share of what the critic's own last verdict loses, up to a limit."""
_PRICE, _SPARE = 0.1, 0.8
"""A concept goes if that costs this share of its part of the tolerance, or leaves the loss this far within it."""
_PEDANTRY = 0.14
_FEW = 12
_MOST_CONCEPTS = 100
_VAGUE = 0.1
"""The least variance along an input, against that of all moments, at which a concept tries doing without it."""
_TRIES = 2


class Gardener:
    """One round of growing, pruning and merging."""

    def __init__(
        self, old: Smooth, lesson: Lesson, signature: Signature, ledger: Ledger, rng: np.random.Generator
    ) -> None:
        self.old, self.lesson, self.signature, self.ledger, self.rng = old, lesson, signature, ledger, rng
        self.fitter = Fitter(lesson)
        self.pedantry = _PEDANTRY * max(1 - len(old.ids) / (2 * _FEW), 0)
        allowed = np.where(lesson.mask, self.fitter.targets, np.nan)
        stake = np.mean(np.nanmax(allowed, 1) - np.nanmean(allowed, 1))
        regrets, errors = shortcomings(lesson.former, self.fitter.targets, lesson.mask)
        unsteady = min(np.mean(regrets + self.pedantry * errors), _MOST_UNSTEADY * stake)
        self.tolerance = float(max(_TOLERANCE * stake, _STEADY * unsteady))

    def tend(self, most: int) -> Smooth:
        old, fitter, most = self.old, self.fitter, min(most, _MOST_CONCEPTS)
        draft = fitter.spaced(old.ids, old.centres, (old.widths < np.inf)[fitter.heeded])
        if not len(old.ids):
            draft = self._with_newborns(draft, np.abs(self.lesson.q).max(1) + 1e-300, 1)
        now = fitter.fitted(draft)
        if self._loss(now) > self.tolerance and not draft.inputs.any(1).all():
            now = fitter.fitted(self._with_all_sensors(draft))
        for _ in range(_TRIES):
            count = len(now.draft.ids)
            if self._loss(now) <= self.tolerance or count >= most:
                break
            surprise = now.regrets + self.pedantry * now.errors
            now = fitter.fitted(self._with_newborns(now.draft, surprise, min(most - count, 1 + count // 8)))
        now = self._merged(self._pruned(now))
        self.ledger.touch("changed", now.draft.ids.tolist())
        return fitter.concepts(now)

    def _loss(self, fitted: Fitted) -> float:
        return float(fitted.regrets.mean() + self.pedantry * fitted.errors.mean())

    def _price(self, fitted: Fitted) -> float:
        return _PRICE * self.tolerance / len(fitted.draft.ids)

    def _affordable(self, before: Fitted, after: Fitted) -> bool:
        return self._loss(after) <= max(self._loss(before) + self._price(before), _SPARE * self.tolerance)

    def _with_all_sensors(self, draft: Draft) -> Draft:
        """Every concept takes up the sensors that none has, about their usual values."""
        new, centres, obs = draft.inputs.sum(1) == 0, draft.centres.copy(), self.fitter.obs
        centres[self.fitter.heeded[new]] = np.sort(obs[:, new], 0)[len(obs) // 2, :, None]
        return self.fitter.spaced(draft.ids, centres, draft.inputs | new[:, None])

    def _with_newborns(self, draft: Draft, surprise: Floats, count: int) -> Draft:
        """At moments that are surprising, and far from every concept."""
        fitter, rows = self.fitter, np.flatnonzero(surprise > 0)
        distance = fitter.gaps(fitter.obs[rows], draft).sum(1).min(1, initial=1e6).astype(np.float32)
        columns = ((fitter.obs[rows] - fitter.origin) * fitter.scale).T.astype(np.float32, order="C")
        need = (surprise[rows] / surprise.max()).astype(np.float32)
        born = rows[spread_out(columns, need, distance, self.rng.random(count))]
        ids = np.array([self.ledger.birth(float(surprise[row])) for row in born], np.int64)
        inputs = np.hstack([draft.inputs, np.ones((len(fitter.heeded), len(born)), np.bool_)])
        return fitter.spaced(np.append(draft.ids, ids), np.hstack([draft.centres, self.lesson.obs[born].T]), inputs)

    def _pruned(self, now: Fitted) -> Fitted:
        """Try doing without a vague input: in all concepts if they are few, and else in its own."""
        if (vague := self._vague_input(now)) is None:
            return now
        draft, (j, k) = now.draft, vague
        everywhere, there = draft.inputs[j] & (draft.inputs.sum(0) > 1), np.arange(len(draft.ids)) == k
        for losers in (everywhere, there) if len(draft.ids) <= _FEW else (there,):
            inputs = draft.inputs.copy()
            inputs[j, losers] = False
            trial = self.fitter.fitted(draft._replace(inputs=inputs))
            acts_as_well = trial.regrets.mean() <= now.regrets.mean() + self._price(now)
            if self._affordable(now, trial) or (acts_as_well and self._loss(trial) < 2 * self.tolerance):
                for concept in draft.ids[losers].tolist():
                    self.ledger.record(concept, "pruned", note=self.signature.sensors[self.fitter.heeded[j]].name)
                return trial
        return now

    def _vague_input(self, now: Fitted) -> tuple[int, int] | None:
        """An input and its concept, whose moments spread widely along it. It is not that concept's last."""
        led, inputs = now.weights == now.weights.max(1, keepdims=True), now.draft.inputs
        shares, scores = led / np.maximum(led.sum(0), 1), standardised(self.fitter.obs)[0]
        spread = (scores**2).T @ shares - (scores.T @ shares) ** 2
        vagueness = spread * (inputs & (inputs.sum(0) > 1) & (spread > _VAGUE)) * self.rng.uniform(0.5, 1, spread.shape)
        return divmod(int(vagueness.argmax()), len(now.draft.ids)) if vagueness.any() else None

    def _merged(self, now: Fitted) -> Fitted:
        """Try merging a few older concepts into those that would take their moments, if they favour one action.

        Many concepts are refitted only at the end, as one fewer changes little.
        """
        count, targets = len(now.draft.ids), self.fitter.targets
        tries = min(_TRIES + len(self.old.ids) // 16, count - 1)
        for concept in self.rng.permutation(self.old.ids)[:tries].tolist():
            others, share = np.flatnonzero(now.draft.ids != concept), now.weights[:, now.draft.ids == concept][:, 0]
            trial = self.fitter.fitted(now.draft.only(others), None if count <= _FEW else now.fits[others])
            if not self._affordable(now, trial):
                continue
            heir = np.argmax(share @ trial.weights)
            if share.sum() < 0.5:
                self.ledger.record(concept, "removed", note="it answered for no moment")
                now = trial
            elif np.argmax(share @ targets) == np.argmax(now.weights[:, others[heir]] @ targets):
                self.ledger.record(concept, "merged", int(trial.draft.ids[heir]))
                now = trial
        return self.fitter.fitted(now.draft) if count > max(_FEW, len(now.draft.ids)) else now
