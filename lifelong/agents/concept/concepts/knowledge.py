"""What a context knows: its concepts, and how they answer. Whatever decides a greedy action is in here."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from lifelong.agents.concept.concepts import abstract as abstract_concepts
from lifelong.agents.concept.concepts import conjunctive as conjunctive_concepts
from lifelong.agents.concept.concepts import exact as exact_concepts
from lifelong.agents.concept.concepts import smooth as smooth_concepts
from lifelong.agents.concept.concepts.abstract import Abstract
from lifelong.agents.concept.concepts.conjunctive import Conjunctive
from lifelong.agents.concept.concepts.exact import Exact
from lifelong.agents.concept.concepts.smooth import Smooth, answer, focus_of_each
from lifelong.agents.concept.memory.traces import Memory
from lifelong.agents.concept.numerics import categorical_sensors, key_of, within
from lifelong.core.compiled import kernel
from lifelong.graph import Concept, Explanation, Share
from lifelong.percepts import Action, Bools, Floats, Percept
from lifelong.rules.rulebook import Rulebook

NO_CONCEPT = 0
_LIFT = 1e-4


@kernel
def best_allowed(q: Floats, mask: Bools) -> int:
    best = -1
    for a in range(len(q)):
        if mask[a] and (best < 0 or q[a] > q[best]):
            best = a
    return best


class Knowledge:
    """Never changes: a consolidation makes a new one.

    An exact concept answers for its own observation, though a rule may overrule its choice. Elsewhere the smooth
    concepts answer or, if there are none, the nearest exact one; but outside what is familiar, a rule does.
    Conjunctive concepts come without other kinds. All read the sensors of `signature`: the task's, and then the traces.
    """

    def __init__(
        self,
        memory: Memory,
        smooth: Smooth | None = None,
        exact: Exact | None = None,
        abstract: Abstract | None = None,
        conjunctive: Conjunctive | None = None,
    ) -> None:
        self.memory, self.signature = memory, (signature := memory.signature)
        self.conjunctive = Conjunctive.empty(signature) if conjunctive is None else conjunctive
        self.smooth = Smooth.empty(signature) if smooth is None else smooth
        self.exact = Exact.empty(signature) if exact is None else exact
        self.abstract = Abstract.empty(signature) if abstract is None else abstract
        self._categorical = categorical_sensors(signature) & (not self.smooth.ordinal)
        self._gates = self.smooth.centres, 1 / self.smooth.widths, self._categorical
        self._arguments = *self._gates, self.smooth.q, self.smooth.slopes
        self._smooth_ids, self._exact_ids = self.smooth.ids.tolist(), self.exact.ids.tolist()
        self._abstract_ids, self._conjunctive_ids = self.abstract.ids.tolist(), self.conjunctive.ids.tolist()
        self.ids: list[int] = self._smooth_ids + self._exact_ids + self._abstract_ids + self._conjunctive_ids
        self.key = min(self.ids, default=NO_CONCEPT)
        """Equal for contexts that share their concepts, which is all or none."""
        self._rulebook = Rulebook(self.abstract.premises, signature) if self._abstract_ids else None
        self._familiar = self.abstract.familiar if self._smooth_ids else None
        self._exact_q, self._exact_leaders = self._overruled()
        self._described: dict[tuple[int, ...], list[Concept]] = {}

    @classmethod
    def from_description(cls, concepts: Sequence[Concept], memory: Memory) -> Knowledge:
        signature = memory.signature
        conjunctive = conjunctive_concepts.from_description([c for c in concepts if c.kind == "conjunctive"], signature)
        smooth = smooth_concepts.from_description([c for c in concepts if c.kind == "smooth"], signature)
        exact = exact_concepts.from_description([c for c in concepts if c.kind == "exact"], signature)
        abstract = abstract_concepts.from_description([c for c in concepts if c.kind == "abstract"], signature)
        return cls(memory, smooth, exact, abstract, conjunctive)

    def without(self, unwanted: Collection[int]) -> Knowledge:
        """Rules go all or none, as exactly one has to hold."""
        gone = {concept for concept in self.ids if concept in unwanted}
        if not gone.issuperset(self._abstract_ids):
            gone.difference_update(self._abstract_ids)
        if not gone:
            return self
        kept = [c._replace(edges=tuple(e for e in c.edges if e.target not in gone)) for c in self.describe(())]
        return self.from_description([concept for concept in kept if concept.id not in gone], self.memory)

    def describe(self, contexts: tuple[int, ...]) -> list[Concept]:
        if contexts not in self._described:
            smooth = smooth_concepts.describe(self.smooth, self.signature, contexts)
            exact = exact_concepts.describe(self.exact, self.signature, contexts)
            abstract = abstract_concepts.describe(self.abstract, self.signature, contexts, set(self.ids))
            conjunctive = conjunctive_concepts.describe(self.conjunctive, self.memory, contexts)
            self._described = {contexts: smooth + exact + abstract + conjunctive}
        return self._described[contexts]

    def answer(self, obs: Floats) -> tuple[Floats, int]:
        """The Q-values, and the id of the concept with the greatest say in them."""
        if self._conjunctive_ids:
            q, leader, _ = self.conjunctive.answer(obs)
            return q, self._conjunctive_ids[leader]
        if self._exact_ids and (k := self.exact_for(obs)) is not None:
            return self._exact_q[k], self._exact_leaders[k]
        if self._rulebook is not None and (self._familiar is None or not within(obs, self._familiar)):
            k = self._rulebook.rule_for(obs)
            return self.abstract.q[k], self._abstract_ids[k]
        q = np.zeros(len(self.signature.actions))
        return q, self._smooth_ids[answer(obs, *self._arguments, q)] if self._smooth_ids else NO_CONCEPT

    def act(self, percept: Percept) -> Action:
        """A continuous action is yet to be clipped to the task's bounds."""
        answered = self.answer(percept.obs)[0]
        return answered if self.signature.bounds else best_allowed(answered, percept.mask)

    def smooth_q(self, obs: Floats) -> Floats:
        """(observations, actions) what the smooth concepts alone answer."""
        q = np.zeros((len(obs), len(self.signature.actions)))
        if self._smooth_ids:
            for row, out in zip(obs, q, strict=True):
                answer(row, *self._arguments, out)
        return q

    def focus(self, obs: Floats) -> Floats:
        """(observations, smooth concepts) weights."""
        return focus_of_each(obs, *self._gates) if self._smooth_ids else np.zeros((len(obs), 0))

    def explain(self, percept: Percept) -> Explanation:
        obs, actions, smooth = percept.obs, self.signature.actions, self.smooth
        q, leader = self.answer(obs)
        parts = [(leader, 1.0, q)] if leader != NO_CONCEPT else []
        if self._conjunctive_ids:
            parts = self.conjunctive.parts(obs)
        elif leader in self._smooth_ids:
            weights = self.focus(obs[None])[0]
            own = smooth.q + np.einsum("kja,jk->ka", smooth.slopes, obs[:, None] - smooth.centres)
            ranked = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
            parts = [(self._smooth_ids[k], float(weights[k]), weights[k] * own[k]) for k in ranked]
        elif leader in self._abstract_ids and (at := self.exact_for(obs)) is not None:
            parts = [(leader, 0.5, q - self.exact.q[at]), (self._exact_ids[at], 0.5, self.exact.q[at])]
        shares = tuple(Share(c, weight, dict(zip(actions, part.tolist(), strict=True))) for c, weight, part in parts)
        if smooth.values is not None and parts:
            return Explanation(q, {}, shares, value=float(weights @ smooth.values))
        return Explanation(best_allowed(q, percept.mask), dict(zip(actions, q.tolist(), strict=True)), shares)

    def _overruled(self) -> tuple[Floats, list[int]]:
        """The exact concepts' answers and leaders, once rules have lifted their actions to the top where they may."""
        if not self._abstract_ids or not self._exact_ids:
            return self.exact.q, self._exact_ids
        q, leaders = self.exact.q.copy(), self._exact_ids.copy()
        places, actions = {concept: k for k, concept in enumerate(leaders)}, self.abstract.q.argmax(1).tolist()
        favourites, tops = q.argmax(1).tolist(), q.max(1) + _LIFT * (np.abs(q).max() or 1)
        for rule, concept, decides in self.abstract.links.tolist():
            if decides and (k := places.get(concept)) is not None and favourites[k] != actions[rule]:
                q[k, actions[rule]], leaders[k] = tops[k], self._abstract_ids[rule]
        return q, leaders

    def exact_for(self, obs: Floats) -> int | None:
        """The position of its exact concept or, if no other kind could answer, of the nearest."""
        k = self.exact.position.get(key_of(obs))
        if k is None and self._exact_ids and not self._smooth_ids and not self._abstract_ids:
            away = self.exact.obs - obs
            return int(np.argmin(np.where(self._categorical, 2 * (away != 0), (away / self._spread) ** 2).sum(1)))
        return k

    @cached_property
    def _spread(self) -> Floats:
        spread = self.exact.obs.std(0)
        return np.where(spread > 0, spread, np.inf)
