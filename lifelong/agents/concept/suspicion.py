"""Decides whether the latest transitions still come from a context's world.

A surprise alone proves nothing: it may be noise, or a place that the context knows badly. The world has changed if the
*same* surprise keeps coming where the context has experience to the contrary. So each transition settles a bet, made
beforehand, that it will deviate as the most similar recent ones did; the evidence is the logarithm of the winnings.
Against it stands the pooled experience, which would also predict the deviation where the recent ones are the nearest.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lifelong.agents.concept.context import during
from lifelong.agents.concept.expectation import Expectation, Judgement
from lifelong.agents.concept.memory import with_room
from lifelong.agents.parts.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints, Percept, Signature, Transition
from lifelong.snapshot import Columns

_PROOF = 16.0
_DOUBT = 4.0
"""From this much evidence on, transitions are held back."""
_SLIGHT = 0.3
_DISMISSAL = -1.5
_FADING = 0.004
_LONGEST = 2_000
_LONGEST_HOLD = 800
_LOUDEST = 8.0
_BLOCK = 250
"""A longer episode counts as several."""
_GROSS = 6.0
"""Errors that lean by fewer deviations may be a flaw of the local fit. They count only if they pervade episodes."""
_PERVASIVE = 0.7
_SOFT_TAX = 0.15
_SOFT_AN_EPISODE = 10.0
_PRECEDENTS = 6
_ECHO = 5
"""The steps just before are no precedents: they share a transition's noise and its blind spots."""


class Docket(NamedTuple):
    """The transitions under suspicion, with room to spare."""

    step: Ints
    episode: Ints
    obs: Floats
    mask: Bools
    action: Ints
    reward: Floats
    next_obs: Floats
    next_mask: Bools
    terminated: Bools
    truncated: Bools
    errors: Floats
    pay: Ints
    novel: Bools
    weight: Floats
    """How much each spoke for a change."""


@kernel
def _blend(hits: int, tries: int, prior: float, weight: float) -> float:
    return (hits + weight * prior) / (tries + weight)


@kernel
def _log_student(error: float, variance: float) -> float:
    return -0.5 * math.log(variance) - 2.5 * math.log1p(error * error / (4 * variance))


@kernel
def _numeric_bet(
    errors: Floats, near: Floats, squares: Floats, eligible: Bools, earlier: Floats, contrary: int
) -> tuple[float, float]:
    """That the errors lean as the precedents' did, against their being as large without leaning; and by how much."""
    total, power, count, nearest = np.zeros(len(errors)), np.zeros(len(errors)), 0, 0.0
    for _ in range(_PRECEDENTS):
        best = -1
        for i in range(len(squares)):
            if eligible[i] and (best < 0 or squares[i] <= squares[best]):
                best = i
        if best < 0:
            break
        eligible[best], nearest, count = False, nearest if count else squares[best], count + 1
        for c in range(len(errors)):
            total[c] += earlier[best, c]
            power[c] += earlier[best, c] ** 2
    gain = leaning = 0.0
    for c in range(len(errors)):
        if total[c] ** 2 > count * (1 + math.log(len(errors))):
            mean, square = total[c] / count, power[c] / count
            leaning = max(leaning, abs(mean))
            scatter = 1 + (square - mean**2) * (1 + 2 / count) + mean**2 * (0.05 + 0.2 / count)
            gain += _log_student(errors[c] - mean, scatter) - _log_student(errors[c], max(square, 1.0))
    for square in near:
        contrary += square <= nearest
    pooled = 2 / (2 + contrary)
    return max(-math.log(pooled + (1 - pooled) * math.exp(-max(gain, -20.0))), -2.0), leaning


@kernel
def _bets(
    errors: Floats, pay: int, chance: float, novel: bool, novelty: float, near: Floats, voters: float,
    action: int, episode: int, pervasive: bool, squares: Floats,
    actions: Ints, episodes: Ints, earlier: Floats, pays: Ints, novels: Bools,
) -> tuple[float, float, float]:  # fmt: skip
    """What a transition adds to the hard evidence, to the soft, and to a hunch. `squares` lead to those before it.

    Only other episodes give evidence: one alone may be odd, as when the wind blows. Its own gives the hunch,
    unless gross errors are `pervasive`.
    """
    count, radius = len(squares), near[min(len(near), int(voters)) - 1] if near[0] and voters else 0.0
    others, ours, repeated = np.zeros(count, np.bool_), np.zeros(count, np.bool_), False
    precedents, strange, alike, odd, nearest = 0, 0, 0, 0, radius
    for i in range(count):
        odd += novels[i]
        if actions[i] == action:
            own = episodes[i] == episode
            others[i], ours[i] = not own, own and i < count - _ECHO
            if squares[i] <= radius:
                repeated |= own and (novel or not radius)
                if not own:
                    precedents, nearest = precedents + 1, min(nearest, squares[i])
                    strange, alike = strange + novels[i], alike + (pays[i] == pay and not novels[i])
    soft, leaning = _numeric_bet(errors, near, squares, others, earlier, 2 * pervasive)
    hard, soft = (soft, 0.0) if leaning > _GROSS else (0.0, soft)
    hunch = _numeric_bet(errors, near, squares, ours, earlier, 2 * pervasive)[0]
    if pervasive and not leaning:
        hard = min(hunch, 1.0)
    if repeated or not voters:
        return hard, soft, hunch
    if radius and precedents:
        voters = 0.0
        for square in near[:8]:
            voters += square <= nearest
    # One bet is on more new tokens than expected, and one on the pay. A mere shift in the odds of known places is left
    # out: it is noise, and one context learns more from all of it than two would.
    usual = _blend(strange, precedents, novelty, voters + 0.5)
    changed = max(usual, _blend(strange, precedents, max(novelty, _blend(odd, count, 0.1, 2)), 1))
    if novel:
        return hard + min(math.log(changed / usual), 6.0), soft, hunch
    chance, precedents = chance / (1 - novelty), precedents - strange
    ratio = _blend(alike, precedents, chance, 1) / _blend(alike, precedents, chance, max(voters + 0.5, 1))
    return hard + math.log(ratio * (1 - changed) / (1 - usual)), soft, hunch


class Suspicion:
    """The case against one context. Of its transitions, the first `released` have been learned from already."""

    def __init__(self, signature: Signature) -> None:
        sensors, actions = len(signature.sensors), len(signature.actions)
        whole, flag = np.zeros(0, np.int64), np.zeros(0, np.bool_)
        obs, mask = np.zeros((0, sensors)), np.zeros((0, actions), np.bool_)
        errors, real = np.zeros((0, sensors + 2)), np.zeros(0)
        self.docket = Docket(whole, whole, obs, mask, whole, real, obs, mask, flag, flag, errors, whole, flag, real)
        self.size = self.released = self.episode = self.patience = 0
        self.block = self.familiar = self.gross = 0
        """Of the episode's steps: all, those in familiar places, and those of them with a gross error."""
        self.hard = self.soft = self.soft_before = 0.0
        """The evidence from tokens and gross errors, that from slight ones, and the latter as the episode began."""
        self.alarm = 0.0
        """Rises at any surprise, and soon falls again. It holds transitions back until there is evidence."""

    @property
    def evidence(self) -> float:
        return self.hard + self.soft

    @property
    def proven(self) -> bool:
        return self.evidence > _PROOF

    def weight(self, first: int = 0) -> float:
        """All that has spoken for a change since this transition, hunches and surprises included."""
        return float(self.docket.weight[first : self.size].sum())

    def is_slight_beside(self, weight: float) -> bool:
        return self.evidence < _DOUBT and self.weight() < _SLIGHT * weight

    def onset(self) -> int:
        """The first transition that came from the other world, as far as can be told."""
        weights = self.docket.weight[: self.size]
        onset = int(np.argmin(np.append(0, np.cumsum(weights - weights.mean() / 2)[:-1])))
        # Worlds mostly change between episodes, and the first steps may have looked as usual.
        start = int(np.searchsorted(self.docket.episode[: self.size], self.docket.episode[onset]))
        return start if onset - start < _BLOCK // 5 else onset

    def discard(self, steps: Sequence[range]) -> None:
        """Keep only the transitions that are held back and lie outside these life steps."""
        kept = np.flatnonzero(~during(self.docket.step[: self.size], steps))
        kept = kept[kept >= self.released]
        self.docket, self.size, self.released = Docket._make(column[kept] for column in self.docket), len(kept), 0

    @property
    def doubtful(self) -> bool:
        return (self.alarm > 0 or self.evidence > _DOUBT) and self.size - self.released < self.patience

    def weigh(self, step: int, transition: Transition, expectation: Expectation | None) -> None:
        judged = None if expectation is None else expectation.judge(transition, transition.action)
        surprise = _surprise(judged) if judged is not None else -0.5
        hard = soft = hunch = 0.0
        if self.released == self.size:
            fresh = surprise > 0 and self.evidence < 1 and self.weight(max(self.size - _BLOCK, 0)) < _DOUBT
            if fresh or self.evidence < _DISMISSAL or self.size >= _LONGEST:
                self.size, self.released, self.hard, self.soft, self.soft_before = 0, 0, 0.0, 0.0, 0.0
        if expectation is not None and judged is not None and (judged.voters or judged.errors.any()):
            d = self.docket
            squares = expectation.distances(transition.before.obs, d.obs.T, self.size)
            earlier = d.action, d.episode, d.errors, d.pay, d.novel
            pervasive = expectation.covers(transition.before.obs) and self._is_pervasive(judged)
            hard, soft, hunch = _bets(*judged[1:-1], transition.action, self.episode, pervasive, squares, *earlier)
        self.patience = 0 if expectation is None else min(max(expectation.count // 2, 30), _LONGEST_HOLD)
        self.alarm = min(max(self.alarm + surprise + hunch, 0), _LOUDEST)
        self.hard = max(self.hard + hard - _FADING, 2 * _DISMISSAL)
        self.soft = min(max(self.soft + soft - _SOFT_TAX, 0.0), self.soft_before + _SOFT_AN_EPISODE)
        self.add(step, transition, judged, hard + soft + hunch + max(surprise, 0))

    def _is_pervasive(self, judged: Judgement) -> bool:
        """Whether gross errors have been the rule in familiar places since the episode began. No corner does that."""
        self.familiar += 1
        self.gross += bool(np.abs(judged.errors).max() > _GROSS)
        return self.gross > _PERVASIVE * self.familiar + 2

    def add(self, step: int, transition: Transition, judged: Judgement | None = None, weight: float = 0.0) -> None:
        if self.size == len(self.docket.step):
            self.docket = Docket(*(with_room(column, 2 * self.size + 64) for column in self.docket))
        before, after, over = transition.before, transition.after, (transition.terminated, transition.truncated)
        seen = before.obs, before.mask, transition.action, transition.reward, after.obs, after.mask, *over
        found = (0, -1, False) if judged is None else (judged.errors, judged.pay, judged.novel)
        row: tuple[Any, ...] = step, self.episode, *seen, *found, weight
        for column, value in zip(self.docket, row, strict=True):
            column[self.size] = value
        self.size, self.block = self.size + 1, self.block + 1
        if any(over) or self.block == _BLOCK:
            self.episode, self.soft_before = self.episode + 1, self.soft
            self.block = 0
            if self.gross < _PERVASIVE * self.familiar:
                self.familiar = self.gross = 0

    def transitions(self, first: int = 0) -> list[tuple[int, Transition]]:
        """With their life steps."""
        d, found = self.docket, []
        for i in range(first, self.size):
            before, after = (
                Percept(d.obs[i].copy(), d.mask[i].copy()),
                Percept(d.next_obs[i].copy(), d.next_mask[i].copy()),
            )
            over = bool(d.terminated[i]), bool(d.truncated[i])
            found.append((int(d.step[i]), Transition(before, int(d.action[i]), float(d.reward[i]), after, *over)))
        return found

    def release(self) -> list[tuple[int, Transition]]:
        """The transitions that were held back."""
        first, self.released = self.released, self.size
        return self.transitions(first)

    def save(self) -> tuple[dict[str, float], Columns]:
        columns = {name: column[: self.size].copy() for name, column in self.docket._asdict().items()}
        return {name: value for name, value in vars(self).items() if name != "docket"}, columns

    def load(self, values: dict[str, float], columns: Columns) -> None:
        vars(self).update(values)
        self.docket = Docket(**{name: column.copy() for name, column in columns.items()})


def _surprise(judged: Judgement) -> float:
    """Above 0 for a token that had less than one chance in twenty, or an error of over three deviations."""
    largest = float(np.abs(judged.errors).max())
    return max(min(largest - 3, 3), -math.log(judged.chance) - 3, -0.5)
