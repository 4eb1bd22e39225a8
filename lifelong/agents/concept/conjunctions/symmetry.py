"""Mirror images: where a game plays much the same on either side, a conjunction learns from its twin as well.

A symmetry is an automorphism of the decision process (Ravindran and Barto, 2001). Here it is only a prior: twins are
drawn together before each fit, which parts them again where much experience insists.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.concepts.atoms import IS, Atom, Numbers, Vocabulary
from lifelong.agents.concept.conjunctions.survey import cells_of
from lifelong.agents.concept.memory.traces import ACTION, Memory
from lifelong.agents.concept.numerics import Singles, sample_of
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Floats, Ints, Plane


@dataclass(frozen=True)
class SymmetryConfig:
    likeness: float = 0.4
    """The least correlation between what atoms say of the actions that are swapped, and what their twins do."""
    push: float = 0.3
    """How often and how surely an action must move an anchor one way, and the most that its twin may differ."""
    fewest_rows: int = 3_000


class Mirror(NamedTuple):
    axis: int
    """0 swaps top and bottom, and 1 left and right."""
    actions: list[int]
    """The twin of each."""


def draw_together(weights: Singles, counts: Singles, twins: Ints, mirror: Mirror) -> None:
    """To their mean, by how often each held. `weights` are as `regression` has them."""
    held = counts.sum(1, keepdims=True) + 1
    images = weights[twins][:, [*mirror.actions, -2]]
    weights[:, :-1] += held[twins] / (held + held[twins]) * (images - weights[:, :-1])


def _pushes(seen: Transitions, rows: Ints, plane: Plane, value: float, least: float) -> Floats:
    """(actions, 2) which way each moves an anchor, down and right, if it does in the `least` share of its tries."""
    before, after = (cells_of(plane, seen.obs[at]) == value for at in (rows, rows + 1))
    moves = np.subtract(*(np.divmod(each.argmax(1), plane.cells.shape[1]) for each in (after, before)))
    taken = seen.action[rows] == np.arange(seen.mask.shape[1])[:, None]
    moved = taken & before.any(1) & after.any(1) & moves.any(0)
    counts = moved.sum(1, keepdims=True)
    return moved @ np.sign(moves.T) / (counts + 10) * (counts > least * taken.sum(1, keepdims=True))


def steered(seen: Transitions, vocabulary: Vocabulary, config: SymmetryConfig) -> list[Mirror]:
    """The mirrors that swap actions which push an anchor opposite ways. Values alone could feign one by chance."""
    rows, planes = sample_of(seen.acted, config.fewest_rows), vocabulary.signature.planes
    anchors = map(list(vocabulary.channels).__getitem__, vocabulary.anchors)
    every = (_pushes(seen, rows, planes[p], value, config.push) for p, value in anchors)
    pushes, found = max(every, key=lambda each: each.var(0).sum()), []
    for axis, flip in enumerate(([-1, 1], [1, -1])):
        distances, own = np.abs((pushes * flip)[:, None] - pushes).max(2), np.arange(len(pushes))
        along = np.abs(pushes[:, axis]) > config.push
        twins = np.where(along, distances.argmin(1), own)
        if along.any() and (twins[twins] == own).all() and (distances[own, twins][along] < config.push).all():
            found.append(Mirror(axis, twins.tolist()))
    return found


def likeliest(
    mirrors: list[Mirror], vocabulary: Vocabulary, q: Singles, held: Singles, config: SymmetryConfig
) -> Mirror | None:
    """From each atom's own Q-vector, and how often it `held`. What an atom without a twin says counts against."""

    def likeness(mirror: Mirror) -> float:
        twins, sides = vocabulary.reflected(mirror.axis), (q - q[:, mirror.actions]).astype(float)
        weights = np.minimum(held, held[twins])
        return float(-weights @ (sides * sides[twins]).sum(1) / (weights @ (sides * sides).sum(1) or 1))

    scores = [likeness(mirror) for mirror in mirrors]
    return mirrors[np.argmax(scores)] if max(scores, default=0) > config.likeness else None


def twin_atoms(mirror: Mirror, vocabulary: Vocabulary, memory: Memory) -> Numbers:
    """By number. The twin of a remembered action is that of the action."""
    twins = vocabulary.reflected(mirror.axis)
    for sensor, trace in enumerate(memory.traces, len(memory.task.sensors)):
        tests = [Atom(IS, sensor, float(action)) for action in mirror.actions]
        if trace.kind == ACTION and all(test in vocabulary.tests for test in tests):
            numbers = vocabulary.learn(tests, numbered=False)
            twins[numbers[mirror.actions]] = numbers if numbers.all() else numbers[mirror.actions]
    return twins


def twin_terms(terms: Numbers, atoms: Numbers) -> Ints:
    """The place of each one's twin, or its own if that is not among them."""
    images = np.where(terms < len(atoms), atoms.take(terms, mode="clip"), terms)
    keys, wanted = (np.sort(each, 1).view(np.uint64)[:, 0] for each in (terms, images))
    order = np.argsort(keys)
    places = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[places] == wanted, places, np.arange(len(keys)))
