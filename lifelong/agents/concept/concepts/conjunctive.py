"""Conjunctive concepts: each holds where all its atoms do, and the Q-vectors of those that hold add up."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from lifelong.agents.concept.concepts.atoms import KINDS, Atom, Vocabulary
from lifelong.agents.concept.concepts.matching import Adder, Filing, terms_of
from lifelong.agents.concept.concepts.wording import condition_of
from lifelong.agents.concept.memory.traces import Memory
from lifelong.graph import Concept, Edge
from lifelong.percepts import Floats, Ints, Signature

Conjunction = tuple[Atom, ...]
"""Sorted."""


class Conjunctive:
    """All conjunctive concepts of a context, in the order of their conjunctions. Nobody writes to them."""

    def __init__(
        self, signature: Signature, ids: Ints, conjunctions: Sequence[Conjunction], q: Floats, importance: Floats
    ) -> None:
        order = sorted(range(len(ids)), key=conjunctions.__getitem__)
        self.signature, self.conjunctions = signature, [conjunctions[k] for k in order]
        self.ids, self.q, self.importance = ids[order], q[order], importance[order]

    @classmethod
    def empty(cls, signature: Signature) -> Conjunctive:
        return from_description((), signature)

    @cached_property
    def atoms(self) -> list[Atom]:
        return sorted({atom for conjunction in self.conjunctions for atom in conjunction})

    @cached_property
    def answer(self) -> Adder:
        vocabulary = Vocabulary(self.signature, len(self.atoms))
        filing = Filing.of(terms_of(self.conjunctions, vocabulary), len(vocabulary))
        return Adder(vocabulary.tables, vocabulary.lexicon, filing, self.q)

    def parts(self, obs: Floats) -> list[tuple[int, float, Floats]]:
        """The id, the weight and the Q-vector of each that holds. Its weight is how far it sets the actions apart."""
        places = self.answer(obs)[2]
        says = np.ptp(self.q[places], axis=1) + 1e-300
        ranked = zip(places[np.argsort(-says, kind="stable")], -np.sort(-says) / says.sum(), strict=True)
        return [(int(self.ids[k]), float(weight), self.q[k]) for k, weight in ranked]


def describe(conjunctive: Conjunctive, memory: Memory, contexts: tuple[int, ...]) -> list[Concept]:
    """A concept is built on the largest of its parts that are concepts too."""
    ids = dict(zip(conjunctive.conjunctions, conjunctive.ids.tolist(), strict=True))
    words, concepts = {atom: condition_of(atom, memory) for atom in conjunctive.atoms}, []
    for atoms, q, importance in zip(ids, conjunctive.q.tolist(), conjunctive.importance.tolist(), strict=True):
        sizes = (
            [ids[part] for part in combinations(atoms, size) if part in ids] for size in range(len(atoms) - 1, 0, -1)
        )
        edges = tuple(Edge(parent, "built on") for parent in next(filter(None, sizes), []))
        conditions, values = tuple(map(words.__getitem__, atoms)), dict(zip(memory.task.actions, q, strict=True))
        detail = {"atoms": [[KINDS[atom.kind], *atom[1:]] for atom in atoms]}
        concepts.append(Concept(ids[atoms], "conjunctive", contexts, conditions, values, importance, edges, detail))
    return concepts


def from_description(concepts: Sequence[Concept], signature: Signature) -> Conjunctive:
    conjunctions = [tuple(Atom(KINDS.index(kind), *rest) for kind, *rest in each.detail["atoms"]) for each in concepts]
    q = np.array([[concept.q[action] for action in signature.actions] for concept in concepts], float)
    ids, importance = np.array([c.id for c in concepts], np.int64), np.array([c.importance for c in concepts], float)
    return Conjunctive(signature, ids, conjunctions, q.reshape(len(concepts), len(signature.actions)), importance)
