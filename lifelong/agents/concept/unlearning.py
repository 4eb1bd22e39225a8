"""Removes the experience of some life steps from every context, with the concepts that rested on it alone."""

from collections.abc import Sequence

import numpy as np

from lifelong.agents.concept.context import Context, during
from lifelong.agents.concept.knowledge import Knowledge
from lifelong.agents.parts.ledger import Ledger

_STRAYS = 0.02
"""A context goes when less than this share of its own experience is left: it came in before a change was noticed."""


def unlearn(contexts: dict[int, Context], steps: Sequence[range], born: set[int], ledger: Ledger) -> None:
    before = _alive(contexts)
    for context in list(contexts.values()):
        own, gone = context.own, during(context.learner.memory.moments.step, steps)
        left = np.count_nonzero(~during(own.step[own.acted], steps))
        if left <= _STRAYS * len(own.acted):
            del contexts[context.id]
        elif gone.any():
            context.drop(gone)
            if left < (1 - _STRAYS) * len(own.acted):
                _prune(context, born, contexts)
    for concept in sorted(before - _alive(contexts)):
        ledger.record(concept, "removed", note="forgotten")


def _alive(contexts: dict[int, Context]) -> set[int]:
    return {
        concept for context in contexts.values() for concept in context.knowledge.ids + context.learner.knowledge.ids
    }


def _prune(context: Context, born: set[int], contexts: dict[int, Context]) -> None:
    """Where several tasks share a context, keep of `born` the concepts with a say in what is still remembered."""
    learner, knowledge = context.learner, context.knowledge
    sharers = [each for each in contexts.values() if each.knowledge.ids == knowledge.ids]
    needed = {
        share.concept for each in sharers for percept in each.places() for share in knowledge.explain(percept).focus
    }
    concepts = knowledge.describe((context.id,))
    ruled = any(c.kind == "abstract" and (c.id in needed or c.id not in born) for c in concepts)
    kept = [c for c in concepts if c.id in needed or c.id not in born or (c.kind == "abstract" and ruled)]
    alive = {concept.id for concept in kept}
    kept = [c._replace(edges=tuple(edge for edge in c.edges if edge.target in alive)) for c in kept]
    for each in sharers:
        each.learner.knowledge, each.proven = Knowledge.from_description(sorted(kept), learner.signature), None
