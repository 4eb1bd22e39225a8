"""Works out from a context's experience what each action is worth at each remembered observation.

The value V is fitted to λ-returns, in rounds, as in fitted Q iteration (Ernst, Geurts and Wehenkel, 2005). An action's
advantage is the reward that it adds, plus the slope of V along the change that it makes to the sensors, plus a fit of
what that leaves of the temporal-difference errors. Effects are far easier to learn than values, so every transition
says something about the actions that were not taken.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.numerics import sample_of
from lifelong.agents.concept.replay import END, Transitions
from lifelong.agents.concept.value.basis import crowding, expand, gradients, roughness, solver, steepness
from lifelong.agents.concept.value.function import FunctionConfig, ValueFunction, draw_landmarks
from lifelong.agents.concept.value.relevance import Metric
from lifelong.agents.concept.value.returns import action_gaps, cut_traces, lambda_returns
from lifelong.percepts import Floats


@dataclass(frozen=True)
class CriticConfig:
    effects: bool = True
    """Otherwise advantages come from the temporal-difference errors alone."""
    shared_ridge: float = 0.01
    """For what all actions do alike."""
    action_ridge: float = 1.3
    """For what each does otherwise."""
    one_step_ridge: float = 0.1
    """In place of the last where every episode has one step: there, the action is all that decides the reward."""
    first_ridge: float = 0.1
    least_ridge: float = 0.03
    noise_ridge: float = 2.0
    """The value's ridge moves toward this multiple of the share of the returns' variance that it leaves unexplained."""
    robust_passes: int = 2
    rounds: int = 5
    novelty_rounds: int = 3
    trace: float = 0.86
    """λ."""
    trace_cut: float = 0.16
    """How fast λ fades with an action gap, against the mean gap."""
    correction: float = 0.58
    """The share of an action gap that is given back to the return, as if the best action had been taken."""
    centre: float = 1.3
    """This multiple of the usual gap in the `recent` share of the steps is taken off again."""
    recent: float = 0.25
    blocks: int = 5
    """The usual gap is the median over blocks, as a search may fill one."""
    momentum: float = 0.4
    """The share of the old advantages that is kept."""
    half_steady: int = 25_000
    """At so many transitions the momentum is half way to 1."""
    sharpness: float = 6.25
    """Of the bumps that measure crowding, against the total variance of the points."""
    function: FunctionConfig = FunctionConfig()


class CriticFit(NamedTuple):
    function: ValueFunction
    values: Floats
    """(rows, 1 + actions) what the function gives."""
    errors: Floats
    """(rows,) temporal-difference errors; 0 where no action was taken."""


class Critic:
    """One look at the experience. Its rows are sorted by action, and end with those where none was taken."""

    def __init__(
        self,
        transitions: Transitions,
        features: Floats,
        metric: Metric,
        need: Floats,
        rng: np.random.Generator,
        config: CriticConfig,
    ) -> None:
        actions = transitions.mask.shape[1]
        self.metric, self.config = metric, config
        self.rows = np.argsort(np.where(transitions.action == END, actions, transitions.action), kind="stable")
        self.place = np.empty_like(self.rows)
        self.place[self.rows] = np.arange(len(self.rows))
        self.order = self.place[transitions.acted]
        self.acted = acted = self.rows[: len(self.order)]
        self.next_row = self.place[acted + 1]
        self.action, self.mask = transitions.action[acted], transitions.mask[acted]
        self.alive = ~transitions.terminated[acted]
        edges = np.searchsorted(self.action, np.arange(actions + 1))
        self.blocks = {a: slice(edges[a], edges[a + 1]) for a in range(actions) if edges[a + 1] > edges[a]}
        self.points = metric.points(features)[self.rows]
        self.landmarks = draw_landmarks(self.points[: len(acted)], need[acted], rng, config.function)
        self.basis = expand(self.points, self.landmarks)
        self.penalty = roughness(self.landmarks)
        self._prepare_fits()
        self._learn_effects(transitions.reward[acted])

    def _prepare_fits(self) -> None:
        """Factorise once for fits of `shared(s) + own(s, action)`, on the first landmarks only."""
        dimensions, count = self.landmarks.shape
        width = 1 + dimensions + int(count * min(1, 2 / np.sqrt(len(self.blocks))))
        self.coarse = self.basis[: len(self.acted), :width]
        ridge = self.config.action_ridge if self.alive.any() else self.config.one_step_ridge
        own_penalty = ridge * self.penalty[:width, :width]
        self.gram, self.own = np.zeros_like(self.penalty), {}
        shared = (self.config.shared_ridge + ridge * len(self.blocks)) * self.penalty[:width, :width]
        for action, block in self.blocks.items():
            gram = self.basis[block].T @ self.basis[block]
            self.gram += gram
            self.own[action] = solve = solver(gram[:width, :width] + own_penalty)
            shared -= own_penalty @ solve(own_penalty)
        self.own_penalty, self.shared = own_penalty, solver(shared)

    def _fit_by_action(self, targets: Floats) -> Floats:
        """(actions, basis, targets) weights. Each action's fit is drawn toward one that all share."""
        alone = {a: solve(self.coarse[self.blocks[a]].T @ targets[self.blocks[a]]) for a, solve in self.own.items()}
        shared = self.shared(self.own_penalty @ sum(alone.values()))
        weights, pull = np.repeat(shared[None], self.mask.shape[1], 0), self.own_penalty @ shared
        for action, solve in self.own.items():
            weights[action] = alone[action] + solve(pull)
        return weights

    def _of_taken(self, weights: Floats) -> Floats:
        return np.concatenate([self.coarse[block] @ weights[action] for action, block in self.blocks.items()])

    def _learn_effects(self, rewards: Floats) -> None:
        """What each action adds to the next point and to the reward. Rare jolts, such as a crash, are left out."""
        self.reward_scale = np.abs(rewards).max() or 1.0
        changes = np.column_stack(
            [self.points[self.next_row] - self.points[: len(rewards)], rewards / self.reward_scale]
        )
        sample = sample_of(np.arange(len(rewards)), 500)
        ranked = np.sort(changes[sample], 0)
        weights = self._fit_by_action(np.clip(changes, ranked[len(sample) // 50], ranked[-1 - len(sample) // 50]))
        for _ in range(self.config.robust_passes):
            expected = self._of_taken(weights)
            limit = 3 * np.sort(np.abs(changes[sample] - expected[sample]), 0)[len(sample) // 2]
            weights = self._fit_by_action(np.clip(changes, expected - limit, expected + limit))
        weights = (weights - weights.mean(0)) * self.config.effects
        flat = self.coarse @ weights.transpose(1, 0, 2).reshape(weights.shape[1], -1)
        effects = flat.astype(np.float32).reshape(len(rewards), len(weights), -1)
        self.effects, self.extra_reward = np.ascontiguousarray(effects[:, :, :-1]), effects[:, :, -1]
        # Slopes are taken where an average action would have led, so that they favour none.
        self.midpoints = self.points[self.next_row] - self.effects[np.arange(len(rewards)), self.action]
        self.steep = steepness(self.midpoints, self.landmarks)

    def novelty(self) -> Floats:
        """(rows,) a reward up to 1 of 1 / √visits on arrival, after Strehl and Littman (2008)."""
        sharpness = self.config.sharpness / float(self.points.var(0).sum() or 1)
        centres, ones = self.landmarks.T.copy(), np.ones(len(self.points), np.float32)
        visits = crowding(centres, self.points.T.copy(), ones, sharpness)
        overlap = crowding(centres, self.landmarks, ones[: len(centres)], sharpness)
        novelty = (crowding(self.points, self.landmarks, visits / overlap, sharpness) + 1e-3) ** -0.5
        return np.roll(novelty[self.place] / novelty.max(), -1).astype(np.float64)

    def fit(
        self, rewards: Floats, discount: float, last: ValueFunction | None, prior: Floats, steady: bool
    ) -> CriticFit:
        """Improve on the `last` function, whose values at the observations are `prior`, (rows, 1 + actions).

        For the task's own rewards (`steady`), the advantages move only part of the way, which averages out the errors
        of single fits.
        """
        config, count, rewards = self.config, len(self.acted), rewards[self.acted]
        scale = np.abs(rewards).max() or 1.0
        rewards, prior = rewards / scale, prior[self.rows] / scale
        low, high = min(rewards.min(), 0) / (1 - discount), max(rewards.max(), 0) / (1 - discount)
        carry, taken = np.where(self.alive, discount, 0.0), (np.arange(count), self.action)
        values, advantages = np.clip(prior[:, 0], low, high), prior[:count, 1:].copy()
        momentum = config.momentum + (1 - config.momentum) * count / (count + config.half_steady)
        kept = momentum * advantages if steady and advantages.any() else None
        ridge = config.first_ridge if last is None else last.ridge
        fit_values, basis = solver(self.gram + ridge * self.penalty), self.basis[:count]
        halves = (self.acted[:, None] // 64 % 2 == [0, 1]) * 2.0
        blocks = min(config.blocks, count)
        recent = self.order[-blocks * max(int(count * config.recent) // blocks, 1) :].reshape(blocks, -1)
        for turn in range(rounds := config.rounds if steady else config.novelty_rounds):
            gaps = action_gaps(advantages, self.mask, self.action)
            trace = cut_traces(gaps, config.trace, config.trace_cut)
            # Recent actions were thought best when taken, so their action gap is mostly the noise of the maximum.
            # Left in, it would pay for every step of staying alive.
            gains = rewards + config.correction * (gaps - config.centre * np.median(gaps[recent].mean(1)))
            returns = lambda_returns(gains, carry, trace, values, self.next_row, self.order, low, high)
            level = returns.mean()
            value_weights = fit_values((returns - level) @ basis)
            value_weights[0] += level
            values = np.clip(self.basis @ value_weights, low, high)
            slopes = gradients(self.midpoints, self.landmarks, self.steep, value_weights)
            advantages = carry[:, None] * np.einsum("iaj,ij->ia", self.effects, slopes)
            if steady:
                advantages += self.extra_reward
            errors = rewards + carry * values[self.next_row] - values[:count]
            if steady and turn == rounds - 1:
                advantages += self._unforeseen(errors - advantages[taken], halves)
            if kept is not None:
                advantages = kept + (1 - momentum) * advantages
        weights = np.column_stack(
            [value_weights, solver(self.gram + config.function.ridge * self.penalty)(basis.T @ advantages)]
        )
        noise = np.var(returns - values[:count]) / (np.var(returns) + 1e-12)
        ridge = float(np.clip(np.sqrt(ridge * config.noise_ridge * noise), config.least_ridge, 10))
        everywhere = np.zeros(len(self.rows))
        everywhere[self.acted] = errors * scale
        function = ValueFunction(self.metric, self.landmarks, weights, float(scale), ridge)
        return CriticFit(function, (self.basis @ weights)[self.place] * scale, everywhere)

    def _unforeseen(self, errors: Floats, halves: Floats) -> Floats:
        """The advantages that the effects miss, as far as two halves of the experience agree on them."""
        weights = self._fit_by_action(errors[:, None] * halves)
        weights -= weights.mean(0)
        first, second = np.split(self.coarse @ np.hstack([weights[:, :, 0].T, weights[:, :, 1].T]), 2, axis=1)
        both = (first + second) / 2
        trust = np.vdot(first, second) / (np.vdot(both, both) + 1e-30)
        return max(trust, 0.1) * both

    def slopes(self, function: ValueFunction) -> list[Floats]:
        """The gradients of the value and of the advantages, on a sample of the observations."""
        points = self.points[sample_of(np.arange(len(self.acted)), 400)]
        steep = steepness(points, self.landmarks)
        found = [gradients(points, self.landmarks, steep, weights) for weights in function.weights.T[:17]]
        return [found[0].astype(np.float64), np.concatenate(found[1:]).astype(np.float64)]
