"""Abstract concepts: rules on sensors and their differences, of which exactly one holds for any observation."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from lifelong.graph import Concept, Edge
from lifelong.percepts import Floats, Ints, Signature
from lifelong.rules.rulebook import Premise


class Abstract(NamedTuple):
    """All abstract concepts of a context. Nobody writes to them."""

    ids: Ints
    premises: tuple[Premise, ...]
    q: Floats
    """(rules, actions) the mean over the observations at which each holds."""
    importance: Floats
    """(rules,) the share of the observations at which each holds."""
    links: Ints
    """Rows of a rule's position, the id of a specific concept that it abstracts, and 1 if the rule decides there."""
    familiar: Floats | None
    """(2, sensors) the lowest and highest readings between which smooth concepts answer instead; None for nowhere."""

    @classmethod
    def empty(cls, signature: Signature) -> Abstract:
        return from_description((), signature)


def describe(
    abstract: Abstract, signature: Signature, contexts: tuple[int, ...], specific: Collection[int]
) -> list[Concept]:
    """An edge names the rule's action if the rule decides for that concept."""
    concepts, links, actions = [], abstract.links.tolist(), signature.actions
    familiar = None
    if abstract.familiar is not None:
        ranges = zip(signature.sensors, abstract.familiar.T.tolist(), strict=True)
        familiar = {sensor.name: bounds for sensor, bounds in ranges if bounds[1] < np.inf}
    for k, (concept, premise) in enumerate(zip(abstract.ids.tolist(), abstract.premises, strict=True)):
        action, q = actions[abstract.q[k].argmax()], dict(zip(actions, abstract.q[k].tolist(), strict=True))
        edges = tuple(
            Edge(target, "abstracts", 1.0, action if decides else None)
            for rule, target, decides in links
            if rule == k and target in specific
        )
        importance = float(abstract.importance[k])
        concepts.append(Concept(concept, "abstract", contexts, premise, q, importance, edges, {"familiar": familiar}))
    return concepts


def from_description(concepts: Sequence[Concept], signature: Signature) -> Abstract:
    q = np.array([[concept.q[action] for action in signature.actions] for concept in concepts])
    links = [
        (k, edge.target, edge.action is not None)
        for k, concept in enumerate(concepts)
        for edge in concept.edges
        if edge.kind == "abstracts"
    ]
    familiar = None
    if concepts and (ranges := concepts[0].detail["familiar"]) is not None:
        familiar = np.array([ranges.get(sensor.name, (-np.inf, np.inf)) for sensor in signature.sensors]).T.copy()
    return Abstract(
        np.array([concept.id for concept in concepts], np.int64),
        tuple(concept.conditions for concept in concepts),
        q.reshape(len(concepts), len(signature.actions)),
        np.array([concept.importance for concept in concepts], np.float64),
        np.array(links, np.int64).reshape(-1, 3),
        familiar,
    )
