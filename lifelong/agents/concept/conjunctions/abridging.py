"""Distils a teacher's conjunctions into the few that decide most, which are the context's concepts."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.atoms import Numbers, Vocabulary
from lifelong.agents.concept.concepts.conjunctive import Conjunctive
from lifelong.agents.concept.conjunctions.index import SparseRows, select, tally
from lifelong.agents.concept.conjunctions.regression import imitate, sums
from lifelong.agents.concept.numerics import Singles
from lifelong.agents.parts.ledger import Ledger
from lifelong.core.compiled import kernel
from lifelong.percepts import Floats, Ints

_F = np.float32


@dataclass(frozen=True)
class AbridgingConfig:
    most: int = 2_000
    covered: float = 0.999
    """Fewer do if they have this share of all importance."""
    sample: int = 16_000
    shrinking: float = 0.5
    """The share that stays in a round, after which the rest take over what the others did."""
    rate: float = 0.5
    passes: int = 2
    """After the last round."""


@kernel
def _fingerprints(rows: SparseRows, keys: Ints, count: int) -> Ints:
    """Equal for the entries that are in the same rows."""
    prints = np.zeros(count, np.int64)
    for t, key in enumerate(keys):
        for k in rows.entries[rows.starts[t] : rows.starts[t + 1]]:
            prints[k] ^= key
    return prints


def _importance(q: Singles, held: Singles) -> Floats:
    """The variance that each adds to the differences between actions. The first conjunction always holds."""
    return np.append(np.inf, (held * (1 - held / held[0]) * q.var(1))[1:])


def abridged(
    terms: Numbers, q: Singles, holding: SparseRows, sample: Ints, rng: np.random.Generator, config: AbridgingConfig
) -> tuple[Ints, Singles, Floats]:
    """The places of those that stay, their Q-vectors and their importance, judged on a `sample` of the rows."""
    rows = SparseRows(
        np.empty(np.diff(holding.starts)[sample].sum() + 1, np.uint16), np.zeros(len(sample) + 1, np.int64)
    )
    every, actions, held = np.arange(len(sample)), q.shape[1], np.zeros((len(terms), 1), _F)
    select(holding, sample, np.ones(len(terms), np.bool_), np.arange(len(terms), dtype=np.uint16), rows)
    tally(rows, every, np.zeros_like(every), held)
    q = np.pad(q, ((0, 0), (0, actions % 2)))
    targets, places, held = sums(rows, q), np.arange(len(terms)), held[:, 0]
    # Those that hold in the same rows merge into the shortest.
    by_size = np.argsort(np.count_nonzero(terms, 1), kind="stable")
    prints = _fingerprints(rows, rng.integers(2**62, size=len(sample)), len(terms))[by_size]
    _, firsts, groups = np.unique(prints, return_index=True, return_inverse=True)
    q, parts = np.zeros_like(q), q[by_size]
    np.add.at(q, by_size[firsts][groups], parts)
    while True:
        importance = _importance(q[:, :actions], held)
        ranked = np.argsort(-importance, kind="stable")
        shares = np.cumsum(importance[ranked[1:]])
        needed = 1 + int(np.count_nonzero(np.append(0, shares)[:-1] < config.covered * shares[-1:].sum()))
        wanted = min(needed, max(config.most, int(config.shrinking * needed)))
        kept = np.isin(np.arange(len(q)), ranked[:wanted])
        select(rows, every, kept, (np.cumsum(kept) - 1).astype(np.uint16), rows)
        q, held, places = q[kept], held[kept], places[kept]
        for _ in range(config.passes if wanted <= config.most else 1):
            imitate(rows, rng.permutation(every), targets, q, (held + 10) ** _F(-0.5), config.rate)
        if wanted <= config.most:
            importance = np.append(0, _importance(q[:, :actions], held)[1:])
            return places, q[:, :actions], importance / (importance.sum() or 1)


def published(
    terms: Numbers, q: Floats, importance: Floats, vocabulary: Vocabulary, known: Conjunctive, ledger: Ledger
) -> Conjunctive:
    """As concepts, in the place of the `known`. A conjunction keeps its id for as long as it stays."""
    numbers = np.unique(terms[terms > 0])
    atoms = dict(zip(numbers.tolist(), vocabulary.atoms(numbers), strict=True))
    conjunctions = [tuple(sorted(atoms[number] for number in row if number)) for row in terms.tolist()]
    old = dict(zip(known.conjunctions, known.ids.tolist(), strict=True))
    ledger.touch("changed", [old[each] for each in conjunctions if each in old])
    surprises = np.ptp(q, axis=1).tolist()
    ids = [old.pop(each, 0) or ledger.birth(surprise) for each, surprise in zip(conjunctions, surprises, strict=True)]
    for concept in old.values():
        ledger.record(concept, "removed", note="others decide more")
    return Conjunctive(vocabulary.signature, np.array(ids, np.int64), conjunctions, q, importance)
