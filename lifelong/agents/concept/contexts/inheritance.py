"""Starts a context from another's concepts: shared while they serve, and copied before they change.

A form of policy reuse (Fernández and Veloso, 2006), in which the parent is chosen by its predictions.
"""

from collections.abc import Iterable

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.parts.ledger import Ledger
from lifelong.graph import Edge


def inherit(child: LearningContext, parent: LearningContext, ledger: Ledger) -> None:
    """The same concepts serve both if the actions mean the same, and otherwise copies with the actions renamed."""
    child.lineage.parent, knowledge = parent.id, parent.knowledge
    child.learner.reshape(knowledge.memory.traces, conjunctive=parent.learner.conjunctions is not None)
    if child.permutation.outward == parent.permutation.outward:
        child.draft, child.lineage.origins = knowledge, dict(parent.lineage.origins)
        for concept in knowledge.ids:
            ledger.record(concept, "inherited")
    else:
        _copy(child, knowledge, (parent.id,), ledger)


def unshare(context: LearningContext, related: Iterable[LearningContext], ledger: Ledger) -> None:
    """A context that is about to change concepts which are still relied on takes copies of them."""
    if len(sharers := holders(context.draft, related)) > 1 or context.draft is context.proven:
        _copy(context, context.draft, sharers, ledger)


def holders(knowledge: Knowledge, contexts: Iterable[LearningContext]) -> tuple[int, ...]:
    return tuple(context.id for context in contexts if knowledge.ids and context.knowledge.key == knowledge.key)


def by_knowledge(contexts: Iterable[LearningContext]) -> list[list[LearningContext]]:
    """Those that have concepts, in groups that share them."""
    groups: dict[int, list[LearningContext]] = {}
    for context in contexts:
        if context.knowledge.ids:
            groups.setdefault(context.knowledge.key, []).append(context)
    return list(groups.values())


def _copy(context: LearningContext, knowledge: Knowledge, owners: tuple[int, ...], ledger: Ledger) -> None:
    signature, concepts, earlier = (
        context.learner.signature,
        sorted(knowledge.describe(owners)),
        context.lineage.origins,
    )
    # A copy of the context's own copy is traced to where that one came from.
    originals = {c.id: earlier.get(c.id, c.id) if owners == (context.id,) else c.id for c in concepts}
    ids = {concept: ledger.birth(None, original) for concept, original in originals.items()}
    names = dict(zip(knowledge.signature.actions, signature.actions, strict=True))
    copies = [
        concept._replace(
            id=ids[concept.id],
            q={names[action]: value for action, value in concept.q.items()},
            edges=tuple(Edge(ids[e.target], e.kind, e.weight, e.action and names[e.action]) for e in concept.edges),
        )
        for concept in concepts
    ]
    context.draft = Knowledge.from_description(copies, context.learner.memory)
    context.lineage.origins = {c: earlier[c] for c in ids if c in earlier} | {ids[c]: originals[c] for c in ids}
