"""What a context knows: its concepts, and how they answer. Whatever decides a greedy action is in here."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lifelong.agents.concept import exact as exact_concepts
from lifelong.agents.concept import smooth as smooth_concepts
from lifelong.agents.concept.exact import Exact
from lifelong.agents.concept.smooth import Smooth, answer, focus_of_each
from lifelong.agents.concept.tally import key_of
from lifelong.agents.parts.compiled import kernel
from lifelong.graph import Concept, Explanation, Share
from lifelong.percepts import Bools, Floats, Percept, Signature

NO_CONCEPT = 0


@kernel
def best_allowed(q: Floats, mask: Bools) -> int:
    best = -1
    for a in range(len(q)):
        if mask[a] and (best < 0 or q[a] > q[best]):
            best = a
    return best


class Knowledge:
    """Never changes: a consolidation makes a new one.

    An exact concept answers for its own observation. Elsewhere the smooth concepts do or, if there are none, the
    nearest exact one.
    """

    def __init__(self, signature: Signature, smooth: Smooth | None = None, exact: Exact | None = None) -> None:
        self.signature = signature
        self.smooth = Smooth.empty(signature) if smooth is None else smooth
        self.exact = Exact.empty(signature) if exact is None else exact
        self._categorical = np.array([sensor.categories > 0 for sensor in signature.sensors], np.bool_)
        self._gates = self.smooth.centres, 1 / self.smooth.widths, self._categorical
        self._arguments = *self._gates, self.smooth.q, self.smooth.slopes
        self._smooth_ids, self._exact_ids = self.smooth.ids.tolist(), self.exact.ids.tolist()
        self._described: dict[tuple[int, ...], list[Concept]] = {}

    @classmethod
    def from_description(cls, concepts: Sequence[Concept], signature: Signature) -> "Knowledge":
        smooth = smooth_concepts.from_description([c for c in concepts if c.kind == "smooth"], signature)
        exact = exact_concepts.from_description([c for c in concepts if c.kind == "exact"], signature)
        return cls(signature, smooth, exact)

    @property
    def ids(self) -> list[int]:
        return self._smooth_ids + self._exact_ids

    def describe(self, contexts: tuple[int, ...]) -> list[Concept]:
        if contexts not in self._described:
            smooth = smooth_concepts.describe(self.smooth, self.signature, contexts)
            self._described = {contexts: smooth + exact_concepts.describe(self.exact, self.signature, contexts)}
        return self._described[contexts]

    def answer(self, obs: Floats) -> tuple[Floats, int]:
        """The Q-values, and the id of the concept with the greatest say in them."""
        if self._exact_ids and (k := self._exact_for(obs)) is not None:
            return self.exact.q[k], self._exact_ids[k]
        q = np.zeros(len(self.signature.actions))
        return q, self._smooth_ids[answer(obs, *self._arguments, q)] if self._smooth_ids else NO_CONCEPT

    def act(self, percept: Percept) -> int:
        return best_allowed(self.answer(percept.obs)[0], percept.mask)

    def smooth_q(self, obs: Floats) -> Floats:
        """(observations, actions) what the smooth concepts alone answer."""
        q = np.zeros((len(obs), len(self.signature.actions)))
        if self._smooth_ids:
            for row, out in zip(obs, q, strict=True):
                answer(row, *self._arguments, out)
        return q

    def explain(self, percept: Percept) -> Explanation:
        obs, actions, smooth = percept.obs, self.signature.actions, self.smooth
        q, leader = self.answer(obs)
        parts = [(leader, 1.0, q)] if leader != NO_CONCEPT else []
        if leader in self._smooth_ids:
            weights = focus_of_each(obs[None], *self._gates)[0]
            own = smooth.q + np.einsum("kja,jk->ka", smooth.slopes, obs[:, None] - smooth.centres)
            ranked = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
            parts = [(self._smooth_ids[k], float(weights[k]), weights[k] * own[k]) for k in ranked]
        shares = tuple(Share(c, weight, dict(zip(actions, part.tolist(), strict=True))) for c, weight, part in parts)
        return Explanation(best_allowed(q, percept.mask), dict(zip(actions, q.tolist(), strict=True)), shares)

    def _exact_for(self, obs: Floats) -> int | None:
        k = self.exact.position.get(key_of(obs))
        if k is None and not self._smooth_ids:
            away = self.exact.obs - obs
            return int(np.argmin(np.where(self._categorical, 2 * (away != 0), (away / self._spread) ** 2).sum(1)))
        return k

    @cached_property
    def _spread(self) -> Floats:
        spread = self.exact.obs.std(0)
        return np.where(spread > 0, spread, np.inf)
