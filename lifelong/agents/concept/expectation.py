"""What a context expects of its world: the likely outcome of an action, judged by the most similar remembered ones.

An outcome has a channel for each sensor's change, one for the reward and one for termination. Channels that take few
values are counted together, as one token. The others are predicted by a local linear fit, whose uncertainty grows
away from the experience, so that an unvisited corner surprises nobody.
"""

import math
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.knowledge import within
from lifelong.agents.concept.memory import END, Moments
from lifelong.agents.concept.senses import sample_of, standardised
from lifelong.agents.parts.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints, Transition

FEWEST_CASES = 16
_MOST_CASES = 4_096
_MOST_CASE_VALUES = 200_000
_MOST_AXES = 12
_VOTERS = 8
_PAYS = 1_000_003
_WIDE = 200
_FLOOR = 0.01
"""No channel is expected to be more exact than this share of its standard deviation."""
_VAGUENESS = 0.25
"""What being vague costs a fit, against a true likelihood. It says less than being wrong."""
_MARGIN = 0.25
_REHEARSALS = 96
_ALL_EPISODES = -1


class Cases(NamedTuple):
    """Distinct remembered transitions, sorted by action."""

    edges: Ints
    obs: Floats
    """(sensors, cases)"""
    points: Floats
    """(cases, axes) what the local fit takes its slopes on."""
    outcomes: Floats
    """(cases, channels) in units of `Gauge.spread`."""
    tokens: Ints
    times: Floats
    episodes: Ints


class Gauge(NamedTuple):
    """Makes sensors and channels free of their units."""

    categorical: Bools
    origin: Floats
    sharpness: Floats
    axes: Floats
    spread: Floats
    """(channels,) standard deviations."""
    discrete: Bools
    caution: Floats
    """(channels,) how much larger errors turned out to be than the local fit believed."""


class Judgement(NamedTuple):
    """How well one transition fits."""

    fit: float
    """A log-likelihood, comparable between contexts once their `Expectation.credit` is added."""
    errors: Floats
    """(channels,) in standard deviations; 0 where nothing was expected."""
    pay: int
    """A hash of the reward and the termination."""
    chance: float
    """Of a known token with that pay or, if the token is `novel`, of any new one."""
    novel: bool
    novelty: float
    """The chance of a new token; 1 where nothing was expected."""
    near: Floats
    """The squared distances of the most similar cases, nearest first."""
    voters: float
    """How many cases the token was judged by."""
    gap: float
    """The largest numeric error, in standard deviations of its whole channel."""


@kernel
def distances(obs: Floats, others: Floats, first: int, last: int, categorical: Bools, sharpness: Floats) -> Floats:
    """Squared, to these columns of `others`."""
    squares = np.zeros(last - first)
    for j in range(len(obs)):
        value, scale, row = obs[j], sharpness[j], others[j, first:last]
        if categorical[j]:
            for i in range(len(squares)):
                squares[i] += 2.0 * (row[i] != value)
        else:
            for i in range(len(squares)):
                squares[i] += min(abs(row[i] - value) * scale, 1e50) ** 2
    return squares


@kernel
def _outcome(before: Floats, after: Floats, reward: float, terminated: bool, categorical: Bools) -> Floats:
    outcome = np.empty(len(before) + 2)
    for j in range(len(before)):
        outcome[j] = after[j] - before[j]
        if categorical[j] and outcome[j]:
            outcome[j] = after[j] + 0.5
    outcome[-2], outcome[-1] = reward, terminated
    return outcome


@kernel
def _token(scaled: Floats, discrete: Bools) -> int:
    """A hash of the discrete channels. Its remainder by `_PAYS` depends on the reward and the termination alone."""
    place = pay = 0
    for c in range(len(scaled)):
        value = int(math.floor(min(max(scaled[c], -1e9), 1e9) * 997.3 + 0.37)) if discrete[c] else 0
        if c < len(scaled) - 2:
            place = (place * 1_000_003 + value) % (2**41 - 21)
        else:
            pay = (pay * 7_919 + value) % _PAYS
    return place * _PAYS + pay


@kernel
def _outcomes(obs: Floats, rows: Ints, reward: Floats, terminated: Bools, categorical: Bools) -> Floats:
    outcomes = np.empty((len(rows), obs.shape[1] + 2))
    for i, row in enumerate(rows):
        outcome = _outcome(obs[row], obs[row + 1], reward[row], terminated[row], categorical)
        for c in range(len(outcome)):
            outcomes[i, c] = outcome[c]
    return outcomes


@kernel
def _tokens(outcomes: Floats, discrete: Bools) -> Ints:
    tokens = np.empty(len(outcomes), np.int64)
    for i in range(len(tokens)):
        tokens[i] = _token(outcomes[i], discrete)
    return tokens


@kernel
def _local_fit(points: Floats, outcomes: Floats, rows: Ints, point: Floats, errors: Floats, scales: Floats) -> float:
    """Take a ridge fit on these rows from `errors`, fill in its standard deviations, and give the leverage.

    Errors as small as those that the ridge itself may cause are taken away too.
    """
    count, size, channels = len(rows), len(point) + 1, len(errors)
    # The normal equations, with the query at the origin, and beside them a unit column and the channels.
    system, terms = np.zeros((size, size + 1 + channels)), np.ones(size)
    for row in rows:
        for j in range(size - 1):
            terms[j] = points[row, j] - point[j]
        for j in range(size):
            for k in range(size):
                system[j, k] += terms[j] * terms[k]
            for c in range(channels):
                system[j, size + 1 + c] += terms[j] * (outcomes[row, c] - outcomes[rows[0], c])
    for j in range(size - 1):
        system[j, j] += 3 * _FLOOR**2
    system[-1, size] = 1
    for c in range(channels):
        scales[c] = 0
        for row in rows:
            scales[c] += (outcomes[row, c] - outcomes[rows[0], c]) ** 2
    for j in range(size):
        pivot = system[j, j] = max(system[j, j], 1e-12)
        for c in range(channels):
            scales[c] -= system[j, size + 1 + c] ** 2 / pivot
        for k in range(j + 1, size):
            ratio = system[k, j] / pivot
            for column in range(j, system.shape[1]):
                system[k, column] -= ratio * system[j, column]
    leverage = 1 / system[-1, size - 1]
    for c in range(channels):
        error = errors[c] - outcomes[rows[0], c] - system[-1, size + 1 + c] * leverage
        errors[c] = math.copysign(max(abs(error) - 1.5 * _FLOOR * math.sqrt(1 + leverage), 0.0), error)
        scales[c] = math.sqrt((max(scales[c], 0) / (count - size) + _FLOOR**2) * (1 + leverage))
    return leverage


@kernel
def _consult(
    edges: Ints, known: Floats, points: Floats, outcomes: Floats, tokens: Ints, times: Floats, episodes: Ints,
    categorical: Bools, origin: Floats, sharpness: Floats, axes: Floats, spread: Floats, discrete: Bools,
    caution: Floats, before: Floats, action: int, after: Floats, reward: float, terminated: bool, without: int,
) -> tuple[float, Floats, int, Floats, float, float, float, float]:  # fmt: skip
    """The numeric channels' log density and errors, the pay, the neighbours' distances, all votes, those for the
    token and for the pay, and the gap.

    A rehearsal leaves out the episode `without`, and exact repeats.
    """
    errors, first = _outcome(before, after, reward, terminated, categorical), edges[action]
    for c in range(len(errors)):
        errors[c] /= spread[c]
    token, squares = (
        _token(errors, discrete),
        distances(before, known, first, edges[action + 1], categorical, sharpness),
    )
    most = 2 * axes.shape[1] + 12
    near, rows, count = np.empty(most), np.empty(most, np.int64), 0
    votes = agreed = paid = 0.0
    for i in range(len(squares)):
        if squares[i] == 0:
            if without != _ALL_EPISODES:
                continue
            votes += times[first + i]
            agreed += times[first + i] * (tokens[first + i] == token)
            paid += times[first + i] * (tokens[first + i] % _PAYS == token % _PAYS)
        if (count < most or squares[i] < near[-1]) and episodes[first + i] != without:
            count = min(count + 1, most)
            place = count - 1
            while place and near[place - 1] > squares[i]:
                near[place], rows[place], place = near[place - 1], rows[place - 1], place - 1
            near[place], rows[place] = squares[i], first + i
    if not votes:
        for k in range(min(count, _VOTERS)):
            votes, agreed = votes + 1, agreed + (tokens[rows[k]] == token)
            paid += tokens[rows[k]] % _PAYS == token % _PAYS
    point, scales = np.zeros(axes.shape[1]), np.ones(len(errors))
    for j in range(len(before)):
        for k in range(len(point)):
            point[k] += min(max((before[j] - origin[j]) * sharpness[j], -1e6), 1e6) * axes[j, k]
    enough, density, gap = count >= len(point) + 4, 0.0, 0.0
    if enough:
        wide_errors, wide_scales = errors.copy(), scales.copy()
        if _local_fit(points, outcomes, rows[:count], point, errors, scales) > 1 and len(squares) > count:
            # The neighbours say little about this place. All cases together may, if the world is nearly linear.
            wide = np.arange(first, first + len(squares), 1 + len(squares) // _WIDE)
            _local_fit(points, outcomes, wide, point, wide_errors, wide_scales)
            for c in range(len(errors)):
                if 2 * wide_scales[c] < scales[c]:
                    errors[c], scales[c] = wide_errors[c], 2 * wide_scales[c]
    for c in range(len(errors)):
        scale = scales[c] * caution[c]
        gap = max(gap, abs(errors[c]) if enough and not discrete[c] else 0.0)
        errors[c] = min(max(errors[c] / scale, -1e6), 1e6) if enough and not discrete[c] else 0.0
        if not discrete[c]:
            density -= _VAGUENESS * math.log(min(scale, 1.0) * spread[c]) + 2.5 * math.log1p(errors[c] ** 2 / 4)
    return density, errors, token % _PAYS, near[:count], votes, agreed, paid, gap


class Expectation:
    """Never changes. It needs `FEWEST_CASES` transitions."""

    def __init__(self, moments: Moments, categorical: Bools) -> None:
        rows = moments.acted
        self.count, obs = len(rows), moments.obs[rows]
        self.last_step, low, high = int(moments.step[-1]), obs.min(0), obs.max(0)
        self._bounds = np.array([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])
        scores, origin, deviation = standardised(obs)
        places = _ranks((np.where(categorical, obs, scores) * np.sqrt(np.arange(len(origin)) + np.pi)).sum(1))
        self.repeating = bool(np.mean(np.bincount(places)[places] > 1) > 0.5)
        outcomes = _outcomes(moments.obs, rows, moments.reward, moments.terminated, categorical)
        self.gauge = gauge = self._gauge(categorical, origin, deviation, scores, outcomes)
        outcomes /= gauge.spread
        tokens, actions = _tokens(outcomes, gauge.discrete), moments.action[rows]
        choices = _ranks(actions * len(rows) + places)
        results = _ranks(choices * len(rows) + _ranks(tokens))
        self._exact_novelty = _concentration(choices, results)
        most = min(_MOST_CASES, max(256, _MOST_CASE_VALUES // len(origin)))
        if self.repeating and gauge.discrete.all():
            kept, times = _commonest(choices, results, 2 * most)
        else:
            kept = sample_of(np.arange(len(rows)), most)
            times = np.ones(len(kept), np.int64)
        chosen = np.argsort(actions[kept], kind="stable")
        kept, episodes = kept[chosen], np.cumsum(moments.action == END)[rows]
        if episodes[0] == episodes[-1]:
            episodes = np.arange(len(rows)) * 8 // len(rows)
        self.cases = Cases(
            np.searchsorted(actions[kept], np.arange(moments.mask.shape[1] + 1)),
            np.ascontiguousarray(obs[kept].T),
            scores[kept] @ gauge.axes,
            outcomes[kept],
            tokens[kept],
            times[chosen].astype(np.float64),
            episodes[kept],
        )
        self._arguments = (*self.cases, *gauge)
        self._near_novelty, self.reach = math.inf, 0.0
        self._rehearse(moments, rows, episodes)

    def _gauge(self, categorical: Bools, origin: Floats, deviation: Floats, scores: Floats, outcomes: Floats) -> Gauge:
        sharpness = 1 / np.where(deviation > 0, deviation, np.where(origin != 0, np.abs(origin), 1))
        ranked = np.sort(outcomes[sample_of(np.arange(len(outcomes)), 1_000)], 0)
        values = 1 + np.count_nonzero(np.diff(ranked, axis=0), 0)
        discrete = (values <= 4) | np.append(categorical | self.repeating, [False, True])
        numeric = np.flatnonzero(~categorical & (deviation > 0) & (not discrete.all()))
        axes = np.eye(len(origin))[:, numeric]
        if len(numeric) > _MOST_AXES:
            sample = scores[sample_of(np.arange(len(scores)), 256)][:, numeric]
            axes = axes @ np.linalg.svd(sample, full_matrices=False)[2][:_MOST_AXES].T
        _, level, spread = standardised(outcomes)
        spread = np.where(spread > 0, spread, np.where(level != 0, np.abs(level), 1))
        spread[:-2][categorical] = 1
        return Gauge(categorical, origin, sharpness, axes.copy(), spread, discrete, np.ones(len(spread)))

    def _rehearse(self, moments: Moments, rows: Ints, episodes: Ints) -> None:
        """Predict some transitions from the other episodes, to see how far such predictions can be trusted."""
        if self.repeating and self.gauge.discrete.all():
            return
        errors, nearest, misses = [], [], 0.5
        for i in sample_of(np.arange(len(rows)), _REHEARSALS).tolist():
            row = rows[i]
            step = moments.obs[row], moments.action[row], moments.obs[row + 1], moments.reward[row]
            _, error, _, near, _, agreed, *_ = _consult(*self._arguments, *step, moments.terminated[row], episodes[i])
            errors.append(error)
            nearest.append(near[0] if len(near) else 0.0)
            misses += not agreed
        high = int(0.9 * len(errors))
        self.gauge.caution[:] = np.maximum(np.sort(np.abs(errors), 0)[high] / 1.7, 1)
        if not self.repeating:
            self._near_novelty, self.reach = _VOTERS * misses / (len(errors) + 1 - misses), 4 * sorted(nearest)[high]

    def judge(self, transition: Transition, action: int) -> Judgement:
        """As if the transition had followed this action."""
        step = transition.before.obs, action, transition.after.obs, float(transition.reward)
        density, errors, pay, near, votes, agreed, paid, gap = _consult(
            *self._arguments, *step, bool(transition.terminated), _ALL_EPISODES
        )
        if not len(near) or near[0] > self.reach:
            return Judgement(
                density - (4 if self.repeating else 1),
                errors * (not self.repeating),
                pay,
                1.0,
                False,
                1.0,
                near,
                0.0,
                gap,
            )
        fresh = self._near_novelty if near[0] else self._exact_novelty
        fit = density + math.log((agreed or fresh / 20) / (votes + fresh))
        chance = (paid if agreed else fresh) / (votes + fresh)
        return Judgement(fit, errors, pay, chance, not agreed, fresh / (votes + fresh), near, votes, gap)

    def credit(self, spread: Floats) -> float:
        """What the discrete channels would add to a fit as exact numeric ones, given a `spread` that all share."""
        return -_VAGUENESS * float(np.log(_FLOOR * spread[self.gauge.discrete]).sum())

    def distances(self, obs: Floats, others: Floats, count: int) -> Floats:
        """Squared, to the first columns of `others`."""
        return distances(obs, others, 0, count, self.gauge.categorical, self.gauge.sharpness)

    def covers(self, obs: Floats) -> bool:
        """Whether every sensor is in or near the range that it was seen in."""
        return within(obs, self._bounds)

    def knows(self, obs: Floats) -> bool:
        """Whether anything like this observation is remembered."""
        return bool(self.distances(obs, self.cases.obs, len(self.cases.tokens)).min() <= self.reach)


def _ranks(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _commonest(choices: Ints, results: Ints, most: int) -> tuple[Ints, Ints]:
    """A row and a count for every result of the most frequent choices. Half of a choice's results would mislead."""
    _, rows, times = np.unique(results, return_index=True, return_counts=True)
    order = np.argsort(-np.bincount(choices)[choices[rows]], kind="stable")
    if len(order) > most:
        order = order[:most][choices[rows[order[:most]]] != choices[rows[order[most]]]]
    return rows[order], times[order]


def _concentration(choices: Ints, results: Ints) -> float:
    """The θ by which a choice that was made n times ends in a new way with chance θ / (n + θ)."""
    visits = np.bincount(choices)
    repeats = np.cumsum(np.bincount(visits)[::-1])[::-1][2:]
    surprises, theta = results.max() + 1 - len(visits) + 0.5, 1.0
    for _ in range(8):
        theta = surprises / (repeats @ (1 / (theta + np.arange(1, len(repeats) + 1))) + 1)
    return float(theta)
