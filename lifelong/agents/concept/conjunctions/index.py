"""Which atoms and which conjunctions hold at each remembered observation, as compressed sparse rows."""

from collections.abc import Callable
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.concepts.atoms import Lexicon, Numbers, Tables, Vocabulary, true_atoms
from lifelong.agents.concept.concepts.matching import Filing, true_conjunctions
from lifelong.agents.concept.numerics import Singles, with_room
from lifelong.agents.concept.replay import Transitions
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Ints

_ROOM = 2**16
"""No row is longer."""


class SparseRows(NamedTuple):
    entries: Numbers
    starts: Ints
    """Row t is `entries[starts[t] : starts[t + 1]]`."""

    @classmethod
    def empty(cls, room: int = 0) -> SparseRows:
        return cls(np.empty(room + _ROOM, np.uint16), np.zeros(1, np.int64))

    @property
    def size(self) -> int:
        return len(self.starts) - 1


def _extended(rows: SparseRows, size: int, fill: Callable[[SparseRows, int], int]) -> SparseRows:
    """`fill` writes from a row on for as long as there is room, and says where it stopped."""
    done, rows = rows.size, SparseRows(rows.entries, np.append(rows.starts, np.zeros(size - rows.size, np.int64)))
    while (done := fill(rows, done)) < size:
        used = rows.starts[done]
        entries = np.empty(int(1.3 * used * min(size / max(done, 1), 8)) + 2 * _ROOM, np.uint16)
        entries[:used] = rows.entries[:used]
        rows = SparseRows(entries, rows.starts)
    return rows


@kernel
def _fill_atoms(rows: SparseRows, first: int, obs: NDArray[Any], tables: Tables, lexicon: Lexicon) -> int:
    entries, starts = rows
    for t in range(first, len(obs)):
        if starts[t] + _ROOM > len(entries):
            return t
        starts[t + 1] = starts[t] + true_atoms(obs[t], tables, lexicon, True, entries[starts[t] :])
    return len(obs)


@kernel
def _fill_conjunctions(
    rows: SparseRows, first: int, atoms: SparseRows, filing: Filing, holds: NDArray[np.uint8]
) -> int:
    entries, starts = rows
    for t in range(first, len(starts) - 1):
        if starts[t] + _ROOM > len(entries):
            return t
        own = atoms.entries[atoms.starts[t] : atoms.starts[t + 1]]
        starts[t + 1] = starts[t] + true_conjunctions(own, filing, holds, entries[starts[t] :])
    return len(starts) - 1


def with_atoms(rows: SparseRows, obs: NDArray[Any], vocabulary: Vocabulary) -> SparseRows:
    """`rows` are those of the first observations. Atoms that are met for the first time get a number."""
    return _extended(rows, len(obs), lambda out, t: _fill_atoms(out, t, obs, vocabulary.tables, vocabulary.lexicon))


def print_of(obs: NDArray[Any]) -> int:
    """Equal observations of one type have the same, and others hardly ever."""
    return crc32(obs.data)


@kernel
def tally(rows: SparseRows, chosen: Ints, actions: Ints, counts: Singles) -> None:
    """Add to the (entries, actions) `counts` how often each action was taken where each entry holds."""
    for t in chosen:
        action = np.uint64(actions[t])
        for k in rows.entries[rows.starts[t] : rows.starts[t + 1]]:
            counts[k, action] += np.float32(1)


@kernel
def select(rows: SparseRows, chosen: Ints, kept: Bools, places: Numbers, out: SparseRows) -> None:
    """Write the `chosen` rows, with the `kept` entries under their new `places`. `out` may be `rows` itself."""
    n, end = 0, 0
    for i, t in enumerate(chosen):
        start, stop = rows.starts[t], rows.starts[t + 1]
        out.starts[i] = end
        for k in rows.entries[start:stop]:
            out.entries[np.uint64(n)] = places[k]
            n += kept[k]
        end = n
    out.starts[len(chosen)] = end


class Index:
    """Of one `edition` of a buffer. It follows from that, and so is not saved."""

    def __init__(self, edition: int, actions: int) -> None:
        self.edition, self.atoms, self.holding = edition, SparseRows.empty(), SparseRows.empty()
        self.atom_counts, self.counts = np.zeros((2, 0, actions), np.float32)
        """How often each action was taken where each atom holds, and where each conjunction does."""
        self.prints = np.zeros(0, np.int64)

    @property
    def nbytes(self) -> int:
        return 2 * int(self.atoms.starts[-1] + self.holding.starts[-1])

    def forget_conjunctions(self) -> None:
        self.holding, self.counts = SparseRows(self.holding.entries, np.zeros(1, np.int64)), self.counts[:0]

    def catch_up(self, seen: Transitions, sensors: int, vocabulary: Vocabulary, terms: Numbers) -> None:
        """The prints are of the first so many `sensors`. The last row that it knew may since have got an action."""
        acted, known, matched, holds = seen.acted, self.atoms.size, self.holding.size, vocabulary.lexicon.holds
        self.prints = np.append(self.prints, np.fromiter(map(print_of, seen.obs[known:, :sensors]), np.int64))
        self.atoms = atoms = with_atoms(self.atoms, seen.obs, vocabulary)
        filing = Filing.of(terms, len(vocabulary))
        self.holding = _extended(
            self.holding, atoms.size, lambda out, t: _fill_conjunctions(out, t, atoms, filing, holds)
        )
        self.atom_counts, self.counts = with_room(self.atom_counts, len(vocabulary)), with_room(self.counts, len(terms))
        tally(atoms, acted[acted >= known - 1], seen.action, self.atom_counts)
        tally(self.holding, acted[acted >= matched - 1], seen.action, self.counts)
