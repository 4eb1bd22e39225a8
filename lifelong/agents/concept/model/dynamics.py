"""What a context expects of its world: the likely outcome of an action, judged by the most similar remembered ones.

An outcome has a channel for each sensor's change, one for the reward and one for termination. Channels that take few
values are counted together, as one token. The others are predicted by locally linear regression (Atkeson, Moore and
Schaal, 1997), whose uncertainty grows away from the experience, so that an unvisited corner surprises nobody.
"""

import math
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.model.prediction import (
    ALL_EPISODES,
    FLOOR,
    VAGUENESS,
    VOTERS,
    consult,
    distances,
    outcomes_of,
    tokens_of,
)
from lifelong.agents.concept.numerics import count_values, key_of, lots, row_hashes, sample_of, standardised, within
from lifelong.agents.concept.replay import END, Transitions
from lifelong.percepts import Bools, Floats, Ints, Transition

FEWEST_CASES = 16
GROWN = 500
"""With fewer transitions, small errors are as likely the fit's as the world's."""
MOST_A_STEP = 5.0
"""The most that one transition says for a hypothesis, as a logarithm."""
_MOST_CASES = 4_096
_MOST_CASE_VALUES = 200_000
_MOST_CELLS, _STRETCH = 4_000_000, 100
"""Of more readings it takes a sample, in stretches of up to so many rows."""
_MOST_AXES = 12
_FEW_VALUES = 4
UNKNOWN_STATE, _UNKNOWN_PLACE = 4.0, 1.0
"""What it costs a fit to have no cases to vote on the token, where observations repeat and where they do not."""
_USUAL_MISFIT = 0.5
"""What a numeric channel costs a fit on average, if its errors are as large as the model expects."""
_MARGIN = 0.25
_REHEARSALS = 96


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
    """A log-likelihood, comparable between contexts once their `DynamicsModel.credit` is added."""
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
    sharpness: float
    """The part of the fit that is due to expecting something definite, right or wrong."""


class DynamicsModel:
    """Never changes. It is worth little before `FEWEST_CASES` transitions."""

    def __init__(self, transitions: Transitions, categorical: Bools) -> None:
        if (cells := transitions.obs.size) > _MOST_CELLS:
            stretches = np.cumsum(transitions.action == END) + np.arange(len(transitions.step)) // _STRETCH
            transitions = transitions.without(lots(stretches) * cells > _MOST_CELLS)
        transitions = transitions._replace(obs=np.ascontiguousarray(transitions.obs, float))
        rows = transitions.acted
        self.count, obs = len(rows), transitions.obs[rows]
        self.last_step, low, high = int(transitions.step[-1]), obs.min(0), obs.max(0)
        self._range, self._bounds = (low, high), np.array([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])
        scores, origin, deviation = standardised(obs)
        places = _ranks(row_hashes(np.where(categorical, obs, scores)))
        self.repeating = bool(np.mean(np.bincount(places)[places] > 1) > 0.5)
        outcomes = outcomes_of(transitions.obs, rows, transitions.reward, transitions.terminated, categorical)
        self.gauge = gauge = self._gauge(categorical, origin, deviation, scores, outcomes)
        self._gradual = ~categorical & (count_values(obs) > _FEW_VALUES) & outcomes[:, :-2].any(0)
        outcomes /= gauge.spread
        tokens, actions = tokens_of(outcomes, gauge.discrete), transitions.action[rows]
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
        kept, episodes = kept[chosen], np.cumsum(transitions.action == END)[rows]
        if episodes[0] == episodes[-1]:
            episodes = np.arange(len(rows)) * 8 // len(rows)
        self.cases = Cases(
            np.searchsorted(actions[kept], np.arange(transitions.mask.shape[1] + 1)),
            np.ascontiguousarray(obs[kept].T),
            scores[kept] @ gauge.axes,
            outcomes[kept],
            tokens[kept],
            times[chosen].astype(np.float64),
            episodes[kept],
        )
        self._arguments = (*self.cases, *gauge)
        self._near_novelty, self.reach = math.inf, 0.0
        self._confusions: dict[int, float] = {}
        self._rehearsals: list[tuple[Transition, int]] = []
        """Some transitions, with their episodes."""
        self._rehearse(transitions, rows, episodes)

    def _gauge(self, categorical: Bools, origin: Floats, deviation: Floats, scores: Floats, outcomes: Floats) -> Gauge:
        sharpness = 1 / np.where(deviation > 0, deviation, np.where(origin != 0, np.abs(origin), 1))
        discrete = (count_values(outcomes) <= _FEW_VALUES) | np.append(categorical | self.repeating, [False, True])
        numeric = np.flatnonzero(~categorical & (deviation > 0) & (not discrete.all()))
        axes = np.eye(len(origin))[:, numeric]
        if len(numeric) > _MOST_AXES:
            sample = scores[sample_of(np.arange(len(scores)), 256)][:, numeric]
            axes = axes @ np.linalg.svd(sample, full_matrices=False)[2][:_MOST_AXES].T
        _, level, spread = standardised(outcomes)
        spread = np.where(spread > 0, spread, np.where(level != 0, np.abs(level), 1))
        spread[:-2][categorical] = 1
        return Gauge(categorical, origin, sharpness, axes.copy(), spread, discrete, np.ones(len(spread)))

    def _rehearse(self, transitions: Transitions, rows: Ints, episodes: Ints) -> None:
        """Predict some transitions from the other episodes, to see how far such predictions can be trusted."""
        if self.repeating and self.gauge.discrete.all():
            return
        errors, nearest, misses = [], [], 0.5
        for i in sample_of(np.arange(len(rows)), _REHEARSALS).tolist():
            row = rows[i]
            step = transitions.obs[row], transitions.action[row], transitions.obs[row + 1], transitions.reward[row]
            _, error, _, near, _, agreed, *_ = consult(
                *self._arguments, *step, transitions.terminated[row], episodes[i]
            )
            self._rehearsals.append((transitions.transition(row), episodes[i]))
            errors.append(error)
            nearest.append(near[0] if len(near) else 0.0)
            misses += not agreed
        high = int(0.9 * len(errors))
        self.gauge.caution[:] = np.maximum(np.sort(np.abs(errors), 0)[high] / 1.7, 1)
        if not self.repeating:
            self._near_novelty, self.reach = VOTERS * misses / (len(errors) + 1 - misses), 4 * sorted(nearest)[high]

    def as_repeating(self) -> DynamicsModel:
        """A copy that has an opinion only on the observations that it has met."""
        twin = copy(self)
        twin.repeating, twin.reach = True, 0.0
        vars(twin).pop("places", None)
        return twin

    def confusion(self, orders: Ints) -> float:
        """log E exp(what other `orders` of the actions gain in fit over the first), on its own transitions.

        That is at most 0 for true likelihoods. Noise that it takes for an effect of the actions makes it more.
        """
        if len(orders) not in self._confusions:
            fits = np.array([self.fits(step, orders[:, step.action], episode) for step, episode in self._rehearsals])
            gains = (fits[:, 1:] - fits[:, :1]).clip(-MOST_A_STEP, MOST_A_STEP) if len(fits) else fits
            self._confusions[len(orders)] = math.log(np.exp(gains).mean()) if gains.size else 0.0
        return self._confusions[len(orders)]

    def fits(self, transition: Transition, actions: Ints, without: int = ALL_EPISODES) -> Floats:
        """How well the transition fits each of these actions, of which the first is the one taken."""
        fits: dict[int, float] = {}
        for action in dict.fromkeys(actions.tolist()):
            judged = self.judge(transition, action, without)
            fits[action] = judged.fit - self._unpaid(judged)
            # Another action is a better match only if it foretells the outcome, and not for being less known.
            if judged.novel or (self.repeating and not judged.voters):
                fits[action] = min(fits[action], fits[transition.action])
        return np.array([fits[action] for action in actions.tolist()])

    def _unpaid(self, judged: Judgement) -> float:
        """A handful of cases makes no error as it predicts nothing, and would beat a model of a noisy world."""
        if self.count >= FEWEST_CASES or judged.errors.any():
            return 0.0
        return _USUAL_MISFIT * np.count_nonzero(~self.gauge.discrete)

    def judge(self, transition: Transition, action: int, without: int = ALL_EPISODES) -> Judgement:
        """As if the transition had followed this action, and this episode were not remembered."""
        step = transition.before.obs, action, transition.after.obs, float(transition.reward)
        density, errors, pay, near, votes, agreed, paid, *more = consult(
            *self._arguments, *step, bool(transition.terminated), without
        )
        if (
            not len(near)
            or near[0] > self.reach
            or (near[0] and paid and not agreed and self._is_at_a_wall(transition))
        ):
            fit = density - (UNKNOWN_STATE if self.repeating else _UNKNOWN_PLACE)
            return Judgement(fit, errors * (not self.repeating), pay, 1.0, False, 1.0, near, 0.0, *more)
        fresh = self._near_novelty if near[0] else self._exact_novelty
        fit = density + math.log((agreed or fresh / 20) / (votes + fresh))
        chance = (paid if agreed else fresh) / (votes + fresh)
        return Judgement(fit, errors, pay, chance, not agreed, fresh / (votes + fresh), near, votes, *more)

    def _is_at_a_wall(self, transition: Transition) -> bool:
        """Whether a sensor that usually moves by degrees ended at the edge of all that was seen, or beyond."""
        obs = transition.after.obs
        return bool((self._gradual & ((obs <= self._range[0]) | (obs >= self._range[1]))).any())

    def credit(self, spread: Floats, among: Bools | bool = True) -> float:
        """What the discrete channels would add to a fit as exact numeric ones, given a `spread` that all share."""
        return -VAGUENESS * float(np.log(FLOOR * spread[self.gauge.discrete & among]).sum())

    def distances(self, obs: Floats, others: Floats, count: int) -> Floats:
        """Squared, to the first columns of `others`."""
        return distances(obs, others, 0, count, self.gauge.categorical, self.gauge.sharpness)

    def covers(self, obs: Floats) -> bool:
        """Whether every sensor is in or near the range that it was seen in."""
        return within(obs, self._bounds)

    @cached_property
    def places(self) -> frozenset[bytes] | None:
        """In a finite world, the keys of the observations outside which every fit is that of an unknown state."""
        return frozenset(map(key_of, self.cases.obs.T)) if self.repeating and self.gauge.discrete.all() else None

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
        theta = float(surprises / (repeats @ (1 / (theta + np.arange(1, len(repeats) + 1))) + 1))
    return theta
