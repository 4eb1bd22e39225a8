"""Imagines the concepts acting, and follows the λ-returns back to each action, as in Dreamer (Hafner et al., 2020).

These are the stochastic value gradients of Heess et al. (2015). Each trajectory stays with one member of the ensemble.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from lifelong.agents.concept.imagination import steps
from lifelong.agents.concept.imagination.actor import Focus, Matrices
from lifelong.agents.concept.imagination.values import StateValues
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.networks.dense import DensePass
from lifelong.agents.concept.networks.links import squash, squash_slope, widen
from lifelong.agents.concept.numerics import Singles, transposed

_F = np.float32


@dataclass(frozen=True)
class RolloutConfig:
    stride: int = 4
    """Values are looked up every so many steps, and at least three times."""
    trajectories: int = 64
    """An even number for each member."""
    trace: float = 2.0
    """λ is 1 less this over the horizon."""
    action_noise: float = 0.8
    """The most that a trajectory's continuous actions shake, in deviations of the concepts' own. Most shake less."""
    least_deviation: float = 0.1
    margin: float = 0.3
    """How far imagined readings may lie beyond all real ones, in spreads."""
    clip: float = 4.0
    """No step's gradient counts for more than so many times the mean."""
    entropy: float = 0.15
    """The weight of the entropy of choices, as a share of the mean advantage."""


@cache
def _normal_pool(size: int) -> Singles:
    """Noise is cut from it, since drawing takes as long as a layer does."""
    return np.random.default_rng(0).standard_normal(size, _F)


class Rollout:
    """Room for one batch of trajectories. Rewards and returns are in the values' unit."""

    def __init__(
        self, model: WorldModel, values: StateValues, places: int, horizon: int, config: RolloutConfig
    ) -> None:
        self.model, self.values, self.config, self.discrete = model, values, config, model.scales.choices > 0
        sensors, actions, self.stride = model.sensors, model.actions, min(config.stride, max(horizon // 3, 1))
        self.count = count = config.trajectories
        share = count // model.dynamics.config.members
        self.readings = np.zeros((horizon + 1, count, sensors), _F)
        self._terms = np.ones((horizon + 1, count, 2 * sensors + 1), _F)
        self._outputs, self._taken = np.zeros((2, horizon, count, actions), _F)
        self._slopes = np.zeros((horizon, 2, count, sensors), _F)
        self._focus = [Focus(terms, out, places) for terms, out in zip(self._terms, self._outputs, strict=False)]
        self._by_misfit, self._by_answer = np.zeros((count, places), _F), np.zeros((count, actions, places), _F)
        first = DensePass(model.dynamics.average, share)
        self._dynamics = [first] + [DensePass(model.dynamics.average, share, first) for _ in range(horizon - 1)]
        self._reward, self._ending = (DensePass(each.average, horizon * count) for each in (model.reward, model.ending))
        self._value = DensePass(values.network.live, horizon // self.stride * count)
        self.returns, self.alive = np.zeros((2, horizon, count), _F)
        """Each step's λ-return, and the probability that the episode lasts until it."""
        self.advantage = 0.0
        """The mean size of the last gradients for the actions."""

    def gradient(self, starts: Singles, matrices: Matrices, discount: float, rng: np.random.Generator) -> Matrices:
        """Of the concepts' loss, over two trajectories from each of these readings."""
        scales = self.model.scales
        change, drift = scales.step_units()
        self._imagine(starts, matrices, np.array([change, drift, *scales.limits(self.config.margin)]), rng)
        by_action = self._backward(*self._judge(change, drift, discount), matrices)
        by_misfit, by_answer = np.zeros_like(matrices.misfits), np.zeros_like(matrices.answers)
        for focus, errors in zip(self._focus, self._errors(by_action), strict=True):
            focus.backward(errors, self._by_misfit, self._by_answer)
            by_misfit += focus.terms.T @ self._by_misfit
            by_answer += focus.linear.T @ self._by_answer.reshape(self.count, -1)
        return Matrices(by_misfit, by_answer)

    def _noise(self, like: Singles, rng: np.random.Generator) -> Singles:
        """Opposite for the two trajectories from each start: antithetic variates."""
        pool, noise = _normal_pool(max(2**17, 4 * like.size)), np.empty_like(like)
        noise[:, ::2] = pool[rng.integers(len(pool) - like.size) :][: like.size // 2].reshape(noise[:, ::2].shape)
        noise[:, 1::2] = -noise[:, ::2]
        return noise

    def _imagine(self, starts: Singles, matrices: Matrices, units: Singles, rng: np.random.Generator) -> None:
        readings, count, scales = self.readings, self.count, self.model.scales
        readings[0] = starts = starts.repeat(2, 0)
        self._terms[0, :, :-1] = np.concatenate([starts * starts, starts], 1)
        if self.discrete:
            shakes = rng.gumbel(size=self._taken.shape).astype(_F)
        else:
            usual = np.maximum(np.clip(self._focus[0].forward(matrices), -1, 1).std(0), self.config.least_deviation)
            sizes = _F(self.config.action_noise) * usual * rng.random((count // 2, 1), _F).repeat(2, 0) ** 2
            shakes = self._noise(self._taken, rng) * sizes
        luck, switch = self._noise(readings, rng), scales.switch & scales.moving
        for h, (focus, batch) in enumerate(zip(self._focus, self._dynamics, strict=True)):
            now, inputs = readings[h], batch.features.reshape(count, -1)
            steps.choose(now, focus.forward(matrices), shakes[h], self.discrete, self._taken[h], inputs)
            outputs = batch.forward().reshape(count, -1)
            steps.advance(now, outputs, luck[h], units, switch, readings[h + 1], self._terms[h + 1], self._slopes[h])

    def _judge(self, change: Singles, drift: Singles, discount: float) -> tuple[Singles, Singles]:
        """Work out the returns. Gives what each following reading and each action adds to them directly."""
        model, scales, unit, stride = self.model, self.model.scales, self.values.unit, self.stride
        sensors, shape, seen = model.sensors, self.returns.shape, squash(self.readings)
        inputs = self._reward.inputs.reshape(*shape, -1)
        inputs[..., :sensors], inputs[..., 2 * sensors :] = seen[1:], self._taken
        inputs[..., sensors : 2 * sensors] = (np.diff(self.readings, axis=0) - drift) / change
        (least, most), (worst, best) = (scales.rewards / unit).tolist()
        centre, gain = scales.reward_centre / unit, scales.reward_unit / unit
        rewards, by_reward = _bounded(self._reward.forward().reshape(shape), centre, gain, least - gain, most + gain)
        ending = height = np.zeros_like(rewards)
        if model.has_endings:
            inputs = self._ending.inputs.reshape(*shape, -1)
            inputs[..., :sensors], inputs[..., sensors:] = seen[:-1], self._taken
            ending, height = model.ending_chances(self._ending.forward().reshape(*shape, 2))
        self._value.inputs.reshape(-1, self.count, sensors)[:] = seen[stride::stride]
        values, by_value = _bounded(
            self._value.forward().reshape(-1, self.count), self.values.centre, 1, *self.values.bounds(discount)
        )
        final, trace = worst + (best - worst) * height, (1 - self.config.trace / len(rewards)) ** stride
        self.returns, going_on, weights, shares = steps.lambda_returns(rewards, ending, final, values, discount, trace)
        self.alive[0], self.alive[1:] = 1, np.cumprod(1 - ending[:-1], 0, float).round(9)

        by_step = _back(self._reward, weights * (1 - ending) * by_reward)
        by_seen, by_action = by_step[..., :sensors].copy(), by_step[..., 2 * sensors : -1].copy()
        by_seen[stride - 1 :: stride] += _back(self._value, shares * by_value)[..., :-1]
        if model.has_endings:
            odds = 3 * weights * ending
            by_outputs = odds * (1 - ending) * (final - going_on), odds * height * (1 - height) * (best - worst)
            by_start = _back(self._ending, *by_outputs)
            by_seen[:-1] += by_start[1:, :, :sensors]
            by_action += by_start[..., sensors:-1]
        by_change = by_step[..., sensors : 2 * sensors] / change
        by_reading = by_seen * squash_slope(self.readings[1:]) + by_change
        by_reading[:-1] -= by_change[1:]
        return by_reading, by_action

    def _backward(self, by_reading: Singles, by_action: Singles, matrices: Matrices) -> Singles:
        """Add what each action does through the later readings. A discrete choice passes nothing on."""
        count, (misfits, answers) = self.count, map(transposed, matrices)
        misfits[:, -1] = 0
        adjoint, by_output = np.zeros_like(by_reading[0]), np.zeros_like(by_action[0])
        deltas, by_answer = self._dynamics[0].deltas.reshape(count, -1), self._by_answer.reshape(count, -1)
        for h in reversed(range(len(by_action))):
            now, slopes = self.readings[h], self._slopes[h]
            steps.into_dynamics(adjoint, by_reading[h], slopes, deltas)
            by_input = self._dynamics[h].backward().reshape(count, -1)
            steps.out_of_dynamics(adjoint, slopes, by_input, now, self._outputs[h], by_action[h], by_output)
            if h and not self.discrete:
                self._focus[h].backward(by_output, self._by_misfit, self._by_answer)
                steps.out_of_concepts(adjoint, now, by_answer @ answers, self._by_misfit @ misfits)
        return by_action

    def _errors(self, by_action: Singles) -> Singles:
        """The loss's gradient for the concepts' outputs: an action, or the logit of each choice."""
        outputs, alive, config = self._outputs, self.alive[..., None], self.config
        if not self.discrete:
            sizes = np.sqrt(np.einsum("hia,hia->hi", by_action, by_action))[..., None]
            beyond = 2 * (outputs - np.clip(outputs, -1, 1))
            return beyond * alive - by_action / np.maximum(sizes / _F(config.clip), max(sizes.mean(), _F(1e-12)))
        gains = by_action - by_action.mean(2, keepdims=True)
        self.advantage = max(float(np.abs(gains).mean()), 1e-12)
        logs = outputs - outputs.max(2, keepdims=True)
        logs -= np.log(np.exp(logs).sum(2, keepdims=True))
        gains = np.clip(gains / _F(self.advantage), -20, 20) - _F(config.entropy) * logs * alive
        chances = np.exp(np.maximum(logs, -20))
        return chances * ((chances * gains).sum(2, keepdims=True) - gains)


def _bounded(outputs: Singles, centre: float, gain: float, least: float, most: float) -> tuple[Singles, Singles]:
    """What a network's outputs stand for, and its slope along them."""
    free = centre + gain * widen(outputs)
    clipped = np.clip(free, least, most)
    return clipped, (clipped == free) * (gain * (1 + np.abs(outputs)))


def _back(batch: DensePass, *errors: Singles) -> Singles:
    """The gradient for a batch's inputs, shaped as the errors of each of its outputs are."""
    for column, error in enumerate(errors):
        batch.errors[0, :, column] = np.where(np.abs(error) < 1e-12, 0, error).ravel()
    return batch.backward().reshape(*errors[0].shape, -1)
