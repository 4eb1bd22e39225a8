"""Atoms, the tests that conjunctions consist of, and which of them hold at an observation.

Relations to an *anchor*, a channel that has one cell, are the deictic representation of Agre and Chapman (1987).
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.core.compiled import kernel
from lifelong.percepts import Floats, Ints, Signature

KINDS = "is", "above", "at most", "count", "cell", "row", "column", "offset", "rows off", "columns off", "zone"
IS, ABOVE, AT_MOST, COUNT, CELL, ROW, COLUMN, OFFSET, ROWS_OFF, COLUMNS_OFF, ZONE = range(len(KINDS))
NEAR = 3
"""A zone ends so many cells from the anchor."""
MANY = 31
"""Higher counts are taken for this one."""
_ZERO = 2048
"""Added to the coordinates in a code."""

Numbers = NDArray[np.uint16]
"""Of atoms or conjunctions. Atom 0 always holds."""


class Atom(NamedTuple):
    """A test of a sensor, less maybe an `other`; or of a *channel*: the cells of a plane that have a value."""

    kind: int
    subject: int
    value: float
    other: int = -1
    other_value: float = 0.0
    """With `other`, the anchor."""
    down: int = 0
    """A row, a number of rows, or a count."""
    right: int = 0


class Tables(NamedTuple):
    planes: Ints
    tests: Ints
    """Rows of kind, sensor and other sensor."""
    levels: Floats
    channels: Ints
    """The plane of each."""
    values: Floats
    anchors: Ints
    """Channels."""


@kernel
def _code(kind: int, subject: int, other: int, down: int, right: int) -> int:
    return (((kind << 16 | subject) << 16 | other) << 12 | (down + _ZERO)) << 12 | (right + _ZERO)


@kernel
def _codes(obs: NDArray[Any], tables: Tables, places: Ints, out: Ints) -> int:
    """Write the codes of the atoms that hold, some more than once, and say how many. `places` is room to work in."""
    planes, tests, levels, channels, values, anchors = tables
    n = m = 0
    for k in range(len(tests)):
        kind, sensor, other = tests[k, 0], tests[k, 1], tests[k, 2]
        reading = float(obs[sensor]) - (float(obs[other]) if other >= 0 else 0.0)
        out[n] = _code(kind, k, 0, 0, 0)
        n += reading == levels[k] if kind == IS else (reading > levels[k]) == (kind == ABOVE)
    ends = np.zeros(len(channels) + 1, np.int64)
    for c in range(len(channels)):
        first, down, right, height, width = planes[channels[c], :5]
        for y in range(height):
            for x in range(width):
                if obs[first + y * down + x * right] == values[c]:
                    places[m, 0], places[m, 1] = y, x
                    out[n], out[n + 1] = _code(CELL, c, 0, y, x), _code(ROW, c, 0, y, 0)
                    out[n + 2] = _code(COLUMN, c, 0, 0, x)
                    n, m = n + 3, m + 1
        ends[c + 1], out[n] = m, _code(COUNT, c, 0, min(m - ends[c], MANY), 0)
        n += 1
    for anchor in anchors:
        for c in range(len(channels) if ends[anchor + 1] - ends[anchor] == 1 else 0):
            if c != anchor and planes[channels[c], 5] == planes[channels[anchor], 5]:
                for i in range(ends[c], ends[c + 1]):
                    y, x = places[i, 0] - places[ends[anchor], 0], places[i, 1] - places[ends[anchor], 1]
                    zone = np.sign(y) * (1 + (abs(y) > NEAR)), np.sign(x) * (1 + (abs(x) > NEAR))
                    out[n], out[n + 1] = _code(OFFSET, c, anchor, y, x), _code(ROWS_OFF, c, anchor, y, 0)
                    out[n + 2], out[n + 3] = _code(COLUMNS_OFF, c, anchor, 0, x), _code(ZONE, c, anchor, *zone)
                    n += 4
    return n


class Lexicon(NamedTuple):
    """Numbers the codes, in a hash table with linear probing."""

    codes: Ints
    """By number, with room to spare. The first entry is how many are taken."""
    slots: Numbers
    holds: NDArray[np.uint8]
    """Room to mark atoms in, by number. Between uses only atom 0 is marked."""
    places: Ints
    found: Ints


@kernel
def _number(code: int, codes: Ints, slots: Numbers, learning: bool) -> int:
    slot = (code % 2_147_483_629 * 2_654_435_761 >> 20) & (len(slots) - 1)
    while slots[slot] and codes[slots[slot]] != code:
        slot = (slot + 1) & (len(slots) - 1)
    if learning and not slots[slot] and codes[0] < len(codes):
        slots[slot], codes[codes[0]] = codes[0], code
        codes[0] += 1
    return int(slots[slot])


@kernel
def _enter(new: Ints, codes: Ints, slots: Numbers) -> None:
    for code in new:
        _number(code, codes, slots, True)


@kernel
def true_atoms(obs: NDArray[Any], tables: Tables, lexicon: Lexicon, learning: bool, out: Numbers) -> int:
    """Write the numbers of the atoms that hold, and say how many. If `learning`, those that have none get one."""
    codes, slots, holds, places, found = lexicon
    n = 0
    for i in range(_codes(obs, tables, places, found)):
        out[n] = atom = _number(found[i], codes, slots, learning)
        n += 1 - holds[atom]
        holds[atom] = 1
    for i in range(n):
        holds[out[i]] = 0
    return n


class Vocabulary:
    """What is looked for at each observation: `tests` of sensors, and `channels`, of which some are `anchors`.

    These only ever grow, so an atom keeps its code. At most `room` atoms have a number.
    """

    def __init__(self, signature: Signature, room: int) -> None:
        self.signature = signature
        self.tests: dict[Atom, int] = {}
        self.channels: dict[tuple[int, float], int] = {}
        self.anchors: dict[int, None] = {}
        self._codes, self._slots = np.ones(room + 1, np.int64), np.zeros(2 << room.bit_length(), np.uint16)
        self.learn(())

    def __len__(self) -> int:
        """The atoms that have a number, with atom 0."""
        return int(self._codes[0])

    @property
    def extent(self) -> tuple[int, int, int]:
        return len(self.tests), len(self.channels), len(self.anchors)

    def learn(self, atoms: Iterable[Atom], numbered: bool = True) -> Numbers:
        """Look for these from now on, and for all that share their channels. Gives their numbers, if any."""
        codes = np.array([self._code(atom) for atom in atoms], np.int64)
        planes = np.array([plane[:6] for plane in self.signature.planes], np.int64).reshape(-1, 6)
        tests = np.array([(each.kind, each.subject, each.other) for each in self.tests], np.int64).reshape(-1, 3)
        channels, values = np.array(list(self.channels), float).reshape(-1, 2).T.copy()
        levels, anchors = np.array([each.value for each in self.tests], float), np.array(list(self.anchors), np.int64)
        self.tables = Tables(planes, tests, levels, channels.astype(np.int64), values, anchors)
        cells = int(planes[:, 3] @ planes[:, 4])
        found = np.zeros(len(tests) + len(channels) + cells * (3 + 4 * len(anchors)) + 1, np.int64)
        holds = (np.arange(len(self._codes)) == 0).astype(np.uint8)
        self.lexicon = Lexicon(self._codes, self._slots, holds, np.zeros((cells, 2), np.int64), found)
        if numbered:
            _enter(codes, self._codes, self._slots)
        return self._numbers(codes)

    def reflected(self, axis: int) -> Numbers:
        """By number, each atom's mirror image; or itself, if that was never met. Axis 0 swaps top and bottom."""
        codes, shift = self._codes[1 : len(self)], 12 * (1 - axis)
        kinds, place = codes >> 56, (codes >> shift & 0xFFF) - _ZERO
        placed, relative = np.isin(kinds, (CELL, (ROW, COLUMN)[axis])), kinds >= OFFSET
        image = np.where(relative, -place, place)
        image[placed] = self.tables.planes[self.tables.channels[codes[placed] >> 40 & 0xFFFF], 3 + axis] - 1
        image[placed] -= place[placed]
        twins = np.append(np.uint16(0), self._numbers(codes + ((image - place) << shift)))
        return np.where(twins > 0, twins, np.arange(len(self), dtype=np.uint16))

    def _numbers(self, codes: Ints) -> Numbers:
        """0 for those that have none."""
        known = np.argsort(self._codes[1 : len(self)]) + 1
        numbers = np.append(known, 0)[np.searchsorted(self._codes[known], codes)]
        return np.where(self._codes[numbers] == codes, numbers, 0).astype(np.uint16)

    def _code(self, atom: Atom) -> int:
        if atom.kind <= AT_MOST:
            return _code(atom.kind, self.tests.setdefault(atom, len(self.tests)), 0, 0, 0)
        channel, anchor = self.channels.setdefault((atom.subject, atom.value), len(self.channels)), 0
        if atom.kind >= OFFSET:
            self.anchors[anchor := self.channels.setdefault((atom.other, atom.other_value), len(self.channels))] = None
        return _code(atom.kind, channel, anchor, atom.down, atom.right)

    def atoms(self, numbers: Sequence[int] | NDArray[Any]) -> list[Atom]:
        tests, channels, atoms = list(self.tests), list(self.channels), []
        for code in self._codes[numbers].tolist():
            kind, subject, place = (
                code >> 56,
                code >> 40 & 0xFFFF,
                ((code >> 12 & 0xFFF) - _ZERO, (code & 0xFFF) - _ZERO),
            )
            if kind <= AT_MOST:
                atoms.append(tests[subject])
            else:
                anchor = channels[code >> 24 & 0xFFFF] if kind >= OFFSET else (-1, 0.0)
                atoms.append(Atom._make((kind, *channels[subject], *anchor, *place)))
        return atoms

    def state(self) -> dict[str, NDArray[Any]]:
        _, tests, levels, channels, values, anchors = self.tables
        arrays = {"tests": np.column_stack([tests, levels]), "channels": np.column_stack([channels, values])}
        return arrays | {"anchors": anchors.copy(), "codes": self._codes[1 : len(self)].copy()}

    def load(self, state: dict[str, NDArray[Any]]) -> None:
        """Into a new one."""
        tests = (
            Atom(int(kind), int(sensor), level, int(other)) for kind, sensor, other, level in state["tests"].tolist()
        )
        self.tests = {test: k for k, test in enumerate(tests)}
        self.channels = {(int(plane), value): k for k, (plane, value) in enumerate(state["channels"].tolist())}
        self.anchors = dict.fromkeys(state["anchors"].tolist())
        _enter(state["codes"], self._codes, self._slots)
        self.learn(())
