"""Which concepts a context still needs, once the experience of some life steps has gone.

It needs those that answer wherever its remaining tasks may come. That is more than where they have been, unless they
have been everywhere so often that nothing new is likely.
"""

from collections.abc import Sequence

import numpy as np

from lifelong.agents.concept.concepts.atoms import Vocabulary
from lifelong.agents.concept.concepts.conjunctive import Conjunctive
from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.concepts.matching import terms_of
from lifelong.agents.concept.conjunctions.index import SparseRows, with_atoms
from lifelong.agents.concept.numerics import fingerprints
from lifelong.agents.concept.replay import END, Transitions
from lifelong.percepts import Bools, Floats, Ints, Percept

_BLOCK = 4_096


def needed(knowledge: Knowledge, left: Transitions, forgotten: Floats, whole: bool, often: int) -> set[int]:
    """`left` is the remaining experience, which is `whole` unless some of its stages were thinned out altogether.

    A place has come `often` if it has in so many episodes.
    """
    rows = left.acted
    obs, episodes = left.obs[rows], np.cumsum(left.action == END)[rows]
    fallbacks = set() if whole else {*knowledge.smooth.ids.tolist(), *knowledge.abstract.ids.tolist()}
    if not len(rows):
        return fallbacks
    if _is_exhausted(prints := fingerprints(obs), episodes, often):
        places = [Percept(left.obs[row], left.mask[row]) for row in rows[np.unique(prints, return_index=True)[1]]]
        return fallbacks | {share.concept for place in places for share in knowledge.explain(place).focus}
    near = np.ones(len(forgotten), np.bool_)
    for sensor, ours, theirs in zip(knowledge.signature.sensors, obs.T, forgotten.T, strict=True):
        near &= _may_be_read(theirs, ours, episodes, sensor.categories > 0, often)
    obs = np.unique(np.vstack([obs, forgotten[near]]), axis=0)
    exact = {int(knowledge.exact.ids[k]) for k in map(knowledge.exact_for, obs) if k is not None}
    ruled = len(knowledge.abstract.ids) and knowledge.abstract.familiar is None
    return fallbacks | exact | set(knowledge.abstract.ids.tolist()) | (set() if ruled else smooth_at(knowledge, obs))


def conceivable(concepts: Conjunctive, left: Sequence[Transitions]) -> set[int]:
    """Those that consist of atoms of which each holds somewhere in the experience that is `left`."""
    vocabulary = Vocabulary(concepts.signature, len(concepts.atoms))
    terms = terms_of(concepts.conjunctions, vocabulary)
    met = np.arange(len(vocabulary)) == 0
    for each in left:
        rows = with_atoms(SparseRows.empty(), each.obs, vocabulary)
        met[rows.entries[: rows.starts[-1]]] = True
    return set(concepts.ids[met[terms].all(1)].tolist())


def smooth_at(knowledge: Knowledge, obs: Floats) -> set[int]:
    """The smooth concepts in the focus set of any of these observations."""
    active = np.zeros(len(knowledge.smooth.ids), np.bool_)
    for start in range(0, len(obs), _BLOCK):
        active |= knowledge.focus(obs[start : start + _BLOCK]).any(0)
    return set(knowledge.smooth.ids[active].tolist())


def _may_be_read(theirs: Floats, ours: Floats, episodes: Ints, categorical: bool, often: int) -> Bools:
    """Which of their readings of a sensor may be ours too: any, if the two overlap and ours still bring news."""
    same = np.isin(theirs, ours)
    overlap = same.any() if categorical else (theirs <= ours.max()).any() and (theirs >= ours.min()).any()
    return same | (overlap and not _is_exhausted(ours, episodes, often))


def _is_exhausted(values: Floats, episodes: Ints, often: int) -> bool:
    """Whether even the rarest value has come often."""
    ranks = np.unique(values, return_inverse=True)[1]
    visits = np.sort(episodes * len(ranks) + ranks, kind="stable")
    return bool(np.bincount(visits[np.diff(visits, prepend=-1) > 0] % len(ranks)).min() >= often)
