"""Exact concepts: one for each observation that repeats, with its Q-vector and what its actions led to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.numerics import key_of
from lifelong.graph import Concept, Condition, Edge
from lifelong.percepts import Bools, Floats, Ints, Signature

_TIE = 1e-3


class Exact(NamedTuple):
    """All exact concepts of a context. Nobody writes to them."""

    ids: Ints
    obs: Floats
    """(concepts, sensors)"""
    q: Floats
    tries: Floats
    """(concepts, actions)"""
    links: Ints
    """Rows of concept, action, next concept and times, with concepts by position."""
    position: dict[bytes, int]
    """By an observation's `key_of`."""

    @classmethod
    def empty(cls, signature: Signature) -> Exact:
        return from_description((), signature)


def refuted(exact: Exact, actions: Ints) -> Bools:
    """Where a policy, with an action for each concept, was seen to do worse than the concepts' own."""
    own, places = np.where(exact.tries > 0, exact.q, -np.inf).argmax(1), np.arange(len(actions))
    worse = exact.q[places, actions] < exact.q[places, own] - _TIE * np.ptp(exact.q)
    return worse & ~_untried(exact, actions) & ~_untried(exact, own)


def _untried(exact: Exact, actions: Ints) -> Bools:
    """From where a policy mostly comes to an action that was never tried, so that its value is a guess."""
    tries = exact.tries[np.arange(len(actions)), actions]
    source, _, target, times = exact.links[exact.links[:, 1] == actions[exact.links[:, 0]]].T
    untried = tries == 0
    while (more := ~untried & (2 * np.bincount(source, times * untried[target], len(actions)) > tries)).any():
        untried |= more
    return untried


def describe(exact: Exact, signature: Signature, contexts: tuple[int, ...]) -> list[Concept]:
    ids, tries, actions = exact.ids.tolist(), exact.tries.astype(np.int64).tolist(), signature.actions
    edges: list[list[Edge]] = [[] for _ in ids]
    for source, action, target, times in exact.links.tolist():
        edges[source].append(Edge(ids[target], "leads to", times / tries[source][action], actions[action]))
    names, total = [sensor.name for sensor in signature.sensors], exact.tries.sum()
    concepts = []
    for k, (obs, q) in enumerate(zip(exact.obs.tolist(), exact.q.tolist(), strict=True)):
        conditions = tuple(Condition(name, "is", value) for name, value in zip(names, obs, strict=True))
        values, importance = dict(zip(actions, q, strict=True)), float(sum(tries[k]) / total)
        concepts.append(
            Concept(ids[k], "exact", contexts, conditions, values, importance, tuple(edges[k]), {"tries": tries[k]})
        )
    return concepts


def from_description(concepts: Sequence[Concept], signature: Signature) -> Exact:
    count, actions = len(concepts), {name: a for a, name in enumerate(signature.actions)}
    places = {concept.id: k for k, concept in enumerate(concepts)}
    obs = np.array([[c.value for c in concept.conditions] for concept in concepts]).reshape(
        count, len(signature.sensors)
    )
    q = np.array([[concept.q[name] for name in actions] for concept in concepts]).reshape(count, len(actions))
    tries = np.array([concept.detail["tries"] for concept in concepts], np.float64).reshape(q.shape)
    links = [
        (k, actions[edge.action], places[edge.target], round(edge.weight * tries[k, actions[edge.action]]))
        for k, concept in enumerate(concepts)
        for edge in concept.edges
        if edge.action is not None
    ]
    position = {key_of(row): k for k, row in enumerate(obs)}
    return Exact(np.array(list(places), np.int64), obs, q, tries, np.array(links, np.int64).reshape(-1, 4), position)
