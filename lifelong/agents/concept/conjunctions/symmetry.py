"""Mirror images: where a game plays much the same on either side, a conjunction learns from its twin as well.

A symmetry is an automorphism of the decision process (Ravindran and Barto, 2001). Here it is only a prior: twins are
drawn together before each fit, which parts them again where much experience insists.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lifelong.agents.concept.concepts.atoms import IS, Atom, Numbers, Vocabulary
from lifelong.agents.concept.memory.traces import ACTION, Memory
from lifelong.agents.concept.numerics import Singles
from lifelong.percepts import Ints


@dataclass(frozen=True)
class SymmetryConfig:
    likeness: float = 0.6
    """The least correlation between the advantages of atoms and those of their twins."""
    covered: float = 0.4
    """The least share of all atoms' advantages that those with a twin have."""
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


def likeliest(vocabulary: Vocabulary, q: Singles, held: Singles, config: SymmetryConfig) -> Mirror | None:
    """From each atom's own Q-vector, and how often it `held`."""
    advantages, found, least = (q - q.mean(1, keepdims=True)).astype(float), None, config.likeness
    squares = np.square(advantages).sum(1)
    for axis in (0, 1):
        twins = vocabulary.reflected(axis)
        weights = np.minimum(held, held[twins]) * (twins != np.arange(len(twins)))
        if (held * squares) @ (weights > 0) <= config.covered * (held @ squares):
            continue
        likeness = (advantages.T * weights) @ advantages[twins] / (weights @ squares)
        own, others = linear_sum_assignment(likeness, maximize=True)
        if (others[others] == own).all() and (score := likeness[own, others].sum()) > least:
            found, least = Mirror(axis, others.tolist()), score
    return found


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
