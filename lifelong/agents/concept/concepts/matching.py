"""Finds the conjunctions that hold, given the atoms that do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.concepts.atoms import Atom, Lexicon, Numbers, Tables, Vocabulary, true_atoms
from lifelong.core.compiled import kernel
from lifelong.percepts import Floats, Ints

ORDER = 4
"""The most atoms in a conjunction."""


def terms_of(conjunctions: Sequence[tuple[Atom, ...]], vocabulary: Vocabulary) -> Numbers:
    """(conjunctions, ORDER) the numbers of their atoms, which the vocabulary learns in their own order."""
    atoms = sorted({atom for each in conjunctions for atom in each})
    numbers = dict(zip(atoms, vocabulary.learn(atoms).tolist(), strict=True))
    terms = [[*map(numbers.__getitem__, each), *[0] * (ORDER - len(each))] for each in conjunctions]
    return np.array(terms, np.uint16).reshape(-1, ORDER)


class Filing(NamedTuple):
    """Conjunctions in the order of their first atoms, so that only those of the true atoms are looked at."""

    terms: Numbers
    """(conjunctions, ORDER) their atoms, padded with 0."""
    first: Ints
    """By atom, where its conjunctions begin."""

    @classmethod
    def of(cls, terms: Numbers, atoms: int) -> Filing:
        return cls(terms, np.searchsorted(terms[:, 0], np.arange(atoms + 1)))


@kernel
def true_conjunctions(atoms: Numbers, filing: Filing, holds: NDArray[np.uint8], out: Numbers) -> int:
    """Write their places, and say how many. `out` has room for all."""
    terms, first = filing
    for atom in atoms:
        holds[atom] = 1
    n = np.uint64(first[1])
    out[0] = 0  # The empty conjunction, if there is one.
    for atom in atoms:
        for k in range(np.uint64(first[atom]), np.uint64(first[atom + 1])):
            out[n] = k
            n += np.uint64(holds[terms[k, 1]] & holds[terms[k, 2]] & holds[terms[k, 3]])
    for atom in atoms:
        holds[atom] = 0
    return int(n)


@kernel
def _summed(
    obs: Floats, out: Floats, tables: Tables, lexicon: Lexicon, filing: Filing, q: Floats, says: Floats, room: Numbers
) -> tuple[int, int]:
    atoms, true, leader = room[1, : true_atoms(obs, tables, lexicon, False, room[1])], room[0], 0
    count = true_conjunctions(atoms, filing, lexicon[2], true)
    for i in range(count):
        if not i or says[true[i]] > says[leader]:
            leader = int(true[i])
    for a in range(len(out)):
        total = 0.0
        for i in range(count):
            total += q[true[i], a]
        out[a] = total
    return count, leader


class Adder:
    """Answers with the sum of the Q-vectors of the conjunctions that hold."""

    def __init__(self, tables: Tables, lexicon: Lexicon, filing: Filing, q: Floats) -> None:
        self._room, self._actions = np.zeros((2, max(len(lexicon.codes), len(q)) + 1), np.uint16), q.shape[1]
        # numba takes plain tuples several times faster than named ones.
        self._arguments: tuple[Any, ...] = (
            tuple(tables),
            tuple(lexicon),
            tuple(filing),
            q,
            np.ptp(q, axis=1),
            self._room,
        )

    def __call__(self, obs: Floats) -> tuple[Floats, int, Numbers]:
        """The sum, the place of the part that sets the actions furthest apart, and for now those of all."""
        count, leader = _summed(obs, out := np.empty(self._actions), *self._arguments)
        return out, leader, self._room[0, :count]
