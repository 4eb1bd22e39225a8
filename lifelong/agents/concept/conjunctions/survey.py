"""Which atoms are worth looking for in some observations."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.concepts.atoms import ABOVE, AT_MOST, COUNT, IS, OFFSET, Atom, Vocabulary
from lifelong.agents.concept.numerics import loose_sensors, sample_of
from lifelong.percepts import Floats, Plane


@dataclass(frozen=True)
class SurveyConfig:
    sample: int = 1_000
    most_values: int = 16
    """In a plane. With more it is a picture of shades, and not of things."""
    most_channels: int = 64
    single: float = 0.9
    """The share of the observations in which an anchor has exactly one cell..."""
    fewest_rows: int = 200
    """...of at least so many."""
    most_anchors: int = 4
    most_levels: int = 32
    """A numeric sensor with more values has only thresholds."""
    thresholds: int = 7
    most_compared: int = 8
    """The differences between so many numeric sensors have thresholds too."""
    most_tests: int = 8_192


def cells_of(plane: Plane, obs: NDArray[Any]) -> NDArray[Any]:
    """(observations, cells)"""
    return obs[:, plane.cells.ravel()]


def survey(vocabulary: Vocabulary, obs: NDArray[Any], fresh: int, review: bool, config: SurveyConfig) -> None:
    """Add the values that are new in the rows from `fresh` on and, in a `review`, anchors and thresholds."""
    signature, sample = vocabulary.signature, obs[sample_of(np.arange(len(obs)), config.sample)]
    loose = loose_sensors(signature)
    _add_channels(vocabulary, obs[fresh:], sample, review and len(obs) >= config.fewest_rows, config)
    tests = _tests(vocabulary, loose, obs[fresh:, loose], sample[:, loose].astype(float), review, config)
    new = [test for test in tests if test not in vocabulary.tests]
    vocabulary.learn(new[: max(config.most_tests - len(vocabulary.tests), 0)], numbered=False)


def _add_channels(
    vocabulary: Vocabulary, fresh: NDArray[Any], sample: NDArray[Any], anchoring: bool, config: SurveyConfig
) -> None:
    """A plane's commonest value is its background, and has no channel."""
    new = []
    for p, plane in enumerate(vocabulary.signature.planes):
        cells, known = cells_of(plane, fresh), [value for own, value in vocabulary.channels if own == p]
        values = np.setdiff1d(np.flatnonzero(np.bincount(cells.ravel())) if cells.itemsize == 1 else cells, known)
        if len(values) > 1:
            usual = cells_of(plane, sample)
            values = np.delete(values, np.argmax([np.count_nonzero(usual == value) for value in values[:256]]))
            new += [Atom(COUNT, p, float(value)) for value in values[: config.most_values - len(known)]]
    vocabulary.learn(new[: max(config.most_channels - len(vocabulary.channels), 0)], numbered=False)
    for p, value in list(vocabulary.channels) if anchoring else ():
        held = cells_of(vocabulary.signature.planes[p], sample) == value
        moves = np.count_nonzero(held.any(0)) > 1
        if moves and np.mean(held.sum(1) == 1) > config.single and len(vocabulary.anchors) < config.most_anchors:
            vocabulary.learn([Atom(OFFSET, p, value, p, value)], numbered=False)


def _tests(
    vocabulary: Vocabulary, loose: list[int], fresh: NDArray[Any], sample: Floats, review: bool, config: SurveyConfig
) -> list[Atom]:
    """Of a sensor with two values, 0 needs no test if there are many such: they are as sparse as an image's cells."""
    tests, graded, sensors = [], {}, vocabulary.signature.sensors
    for j, news, readings in zip(loose, fresh.T, sample.T, strict=True):
        levels = np.unique(np.append(readings, news))
        if sensors[j].categories or len(levels) <= config.most_levels:
            skip_zero = len(loose) > 4 * config.most_levels and set(levels.tolist()) <= {0, 1}
            tests += [Atom(IS, j, level) for level in (levels[levels != 0] if skip_zero else levels).tolist()]
        if not sensors[j].categories and len(levels) > 2:
            graded[j] = readings
    compared = combinations(graded, 2) if len(graded) <= config.most_compared else ()
    subjects = {(j, -1): graded[j] for j in graded} | {(j, k): graded[j] - graded[k] for j, k in compared}
    known: dict[tuple[int, int], list[float]] = {subject: [] for subject in subjects}
    for test in vocabulary.tests:
        if test.kind == ABOVE:
            known.setdefault((test.subject, test.other), []).append(test.value)
    for (j, k), readings in subjects.items() if review else ():
        cuts = _cuts(readings, known[j, k], config.thresholds)
        tests += [Atom(kind, j, cut, k) for cut in cuts for kind in (ABOVE, AT_MOST)]
    return tests


def _cuts(readings: Floats, known: list[float], count: int) -> list[float]:
    """Between two readings at each of `count` quantiles, unless a `known` one has about the same share below it."""
    ranked, levels, cuts = np.sort(readings), np.unique(readings), list(known)
    for share in np.arange(1, count + 1) / (count + 1):
        k = min(int(np.searchsorted(levels, ranked[int(share * len(ranked))])), len(levels) - 2)
        below = np.searchsorted(ranked, [*cuts, levels[k]], "right") / len(ranked)
        if k >= 0 and (np.abs(below[:-1] - below[-1]) > 0.5 / (count + 1)).all():
            cuts.append(float(levels[k] + levels[k + 1]) / 2)
    return cuts[len(known) :]
