"""A context's model of its world: what the sensors read next, what that pays, and whether it ends the episode.

The dynamics are a probabilistic ensemble (Chua et al., 2018), fitted by β-NLL (Seitzer et al., 2022), made robust.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.networks.dense import DenseNetwork, NetworkConfig
from lifelong.agents.concept.networks.links import deviation, relative_error, sigmoid, squash, switch_logit, widen
from lifelong.agents.concept.numerics import Singles, nested
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints, Signature
from lifelong.snapshot import Columns

_F = np.float32


@dataclass(frozen=True)
class WorldConfig:
    dynamics: NetworkConfig = NetworkConfig(48, depth=4, members=2)
    reward: NetworkConfig = NetworkConfig(32, depth=4)
    ending: NetworkConfig = NetworkConfig(32)
    few_inputs: int = 7
    """With no more sensors and action numbers than this..."""
    narrow: int = 32
    """...no network is wider than this."""
    many_inputs: int = 16
    """With more, the data leave more open, and the dynamics have twice the members..."""
    split_batch: int = 96
    """...each with a batch of this size."""
    prior: float = 300.0
    """This over itself plus the transitions is added to the weight decay, so that few are not learned by heart."""
    batch: int = 160
    outcome_batch: int = 128
    endings_in_batch: int = 16
    """Their excess is taken off the odds again."""


class Prediction(NamedTuple):
    """A row for each observation and action, in the task's own units."""

    readings: Floats
    noise: Floats
    """The deviation of each reading that the world itself causes..."""
    uncertainty: Floats
    """...and that between the members of the ensemble."""
    reward: Floats
    """If the episode goes on to the expected readings."""
    ending: Floats
    """The probability that it terminates instead."""
    final_reward: Floats


class LogProbability(NamedTuple):
    """Of each transition's parts. The first two are densities, in the task's own units."""

    dynamics: Floats
    reward: Floats
    ending: Floats


@kernel
def _dynamics_errors(outputs: Singles, changes: Singles, readings: Singles, switch: Bools, errors: Singles) -> None:
    sensors = len(switch)
    for e in range(len(outputs)):
        for i in range(outputs.shape[1]):
            out, change, error = outputs[e, i], changes[e, i], errors[e, i]
            for j in range(sensors):
                raw = out[sensors + j]
                spread = deviation(raw)
                score, weight = (out[j] - change[j]) / spread, np.sqrt(spread)
                error[j] = min(max(score, _F(-1.5)), _F(1.5)) / weight
                error[sensors + j] = (_F(1) - min(score * score, _F(9))) * weight / np.sqrt((raw - 1) ** 2 + _F(2))
            for j in range(sensors):
                if switch[j]:
                    chance = 1 / (1 + np.exp(-switch_logit(out[j], readings[e, i, j])))
                    error[j], error[sensors + j] = 8 * (chance - change[j] - readings[e, i, j] / 2), 0


class WorldModel:
    """Three parts, so that each can change alone. The dynamics and the ending read the observation and the action;
    the reward reads the next observation, the change and the action."""

    def __init__(self, signature: Signature, rng: np.random.Generator, config: WorldConfig) -> None:
        self.config, self.scales = config, Scales(signature)
        self.sensors, self.actions = sensors, actions = len(signature.sensors), len(signature.actions)
        widest = config.narrow if sensors + actions <= config.few_inputs else np.inf
        dynamics, reward, ending = (
            replace(each, width=int(min(each.width, widest)))
            for each in (config.dynamics, config.reward, config.ending)
        )
        batch = config.batch
        if sensors + actions > config.many_inputs:
            dynamics, batch = replace(dynamics, members=2 * dynamics.members), config.split_batch
        self.dynamics = DenseNetwork(sensors + actions, 2 * sensors, batch, rng, dynamics)
        self.reward = DenseNetwork(2 * sensors + actions, 1, config.outcome_batch, rng, reward)
        self.ending = DenseNetwork(sensors + actions, 2, config.outcome_batch, rng, ending)
        self.calibration = np.array([np.inf, 1.0])
        """What is taken off the logit of an ending, and the mean square of the reward's relative error."""

    @property
    def networks(self) -> dict[str, DenseNetwork]:
        return {"dynamics": self.dynamics, "reward": self.reward, "ending": self.ending}

    @property
    def has_endings(self) -> bool:
        return bool(self.calibration[0] < np.inf)

    def state(self) -> Columns:
        parts = {name: network.state() for name, network in self.networks.items()} | {"scales": self.scales.state()}
        return nested(parts) | {"calibration": self.calibration}

    def fit(self, sampler: Sampler, steps: int) -> None:
        for _ in range(steps):
            self._fit_dynamics(sampler)
            self._fit_outcomes(sampler)
        for network in self.networks.values():
            network.settle()

    def _decay(self, sampler: Sampler) -> float:
        return self.config.prior / (len(sampler.rows) + self.config.prior)

    def _fit_dynamics(self, sampler: Sampler) -> None:
        scales, seen, batch = self.scales, sampler.transitions, self.dynamics.batch
        rows = sampler.draw(*batch.inputs.shape[:2])
        obs = seen.obs[rows]
        readings, changes = scales.readings(obs), scales.changes(obs, seen.obs[rows + 1])
        batch.inputs[..., : self.sensors] = squash(readings)
        batch.inputs[..., self.sensors :] = scales.inputs(seen.taken[rows])
        _dynamics_errors(batch.forward(), changes, readings, scales.switch, batch.errors)
        self.dynamics.learn(self._decay(sampler))

    def _fit_outcomes(self, sampler: Sampler) -> None:
        scales, seen, batch, config = self.scales, sampler.transitions, self.reward.batch, self.config
        rows = sampler.draw(config.outcome_batch)
        batch.inputs[0] = self._step_inputs(seen.obs[rows], seen.taken[rows], seen.obs[rows + 1])
        rewards = ((seen.reward[rows] - scales.reward_centre) / scales.reward_unit).astype(_F)
        errors = ~seen.terminated[rows] * relative_error(batch.forward()[0, :, 0], rewards)
        batch.errors[0, :, 0] = 2 * errors
        self.reward.learn(self._decay(sampler))
        self.calibration[1] += 0.05 * (errors @ errors / len(errors) - self.calibration[1])
        if not len(endings := sampler.endings):
            return
        batch, extra, (least, most) = self.ending.batch, config.endings_in_batch, scales.rewards[1]
        rows[-extra:] = endings[sampler.rng.integers(len(endings), size=extra)]
        usual = len(endings) / len(sampler.rows) * (len(rows) - extra)
        self.calibration[0] = np.log1p(extra / usual)
        batch.inputs[0] = self.inputs(seen.obs[rows], seen.taken[rows])
        chance, height = self.ending_chances(batch.forward()[0], corrected=False)
        ended = seen.terminated[rows]
        batch.errors[0, :, 0] = 3 * (chance - ended)
        batch.errors[0, :, 1] = ended * (height - (seen.reward[rows] - least) / (most - least)) if most > least else 0
        self.ending.learn()

    def inputs(self, obs: Floats, actions: Floats | Ints) -> Singles:
        return np.concatenate([squash(self.scales.readings(obs)), self.scales.inputs(actions)], 1)

    def _step_inputs(self, obs: Floats, actions: Floats | Ints, next_obs: Floats) -> Singles:
        scales = self.scales
        parts = squash(scales.readings(next_obs)), scales.changes(obs, next_obs), scales.inputs(actions)
        return np.concatenate(parts, 1)

    def ending_chances(self, outputs: Singles, corrected: bool = True) -> tuple[Singles, Singles]:
        """The probability of an ending, and how far its reward lies from the least so far toward the greatest."""
        excess = _F(self.calibration[0] if corrected else 0)
        return sigmoid(3 * outputs[..., 0] - 3 - excess), sigmoid(3 * outputs[..., 1])

    def predict(self, obs: Floats, actions: Floats | Ints) -> Prediction:
        scales, inputs = self.scales, self.inputs(obs, actions)
        outputs = self.dynamics.answer(inputs).outputs
        means, noise = outputs[..., : self.sensors], deviation(outputs[..., self.sensors :])
        chances = sigmoid(switch_logit(means, scales.readings(obs).astype(float)))
        starts = np.where(scales.switch, scales.centre, obs + scales.drift)
        means = starts + scales.change * np.where(scales.switch, chances, means)
        noise = scales.change * np.sqrt(np.where(scales.switch, chances * (1 - chances), noise**2).mean(0))
        readings = np.where(scales.moving, means.mean(0), obs)
        chance, height = self.ending_chances(self.ending.answer(inputs).outputs[0])
        reward = self.expected_reward(obs, actions, readings)[0]
        spreads = noise * scales.moving, means.std(0) * scales.moving
        return Prediction(readings, *spreads, reward, chance.astype(float), scales.final_rewards(height))

    def expected_reward(self, obs: Floats, actions: Floats | Ints, next_obs: Floats) -> tuple[Floats, Floats]:
        """The mean and the deviation."""
        outputs, scales = self.reward.answer(self._step_inputs(obs, actions, next_obs)).outputs[0, :, 0], self.scales
        mean = np.clip(scales.reward_centre + scales.reward_unit * widen(outputs).astype(float), *scales.rewards[0])
        return mean, scales.reward_unit * np.sqrt(self.calibration[1] + 1e-6) * (1 + np.abs(outputs).astype(float))

    def log_prob(
        self, obs: Floats, actions: Floats | Ints, next_obs: Floats, rewards: Floats, terminated: Bools
    ) -> LogProbability:
        """With each sensor's ensemble as one Gaussian. A sensor that never moved, and a final reward, count for 0."""
        expected, scales = self.predict(obs, actions), self.scales
        spread = np.where(scales.numeric, np.hypot(expected.noise, expected.uncertainty), 1)
        high = _bernoulli(scales.readings(next_obs) > 1, (expected.readings - scales.centre) / scales.change)
        sensors = np.where(scales.switch, high, _normal(next_obs, expected.readings, spread))
        reward = np.where(terminated, 0, _normal(rewards, *self.expected_reward(obs, actions, next_obs)))
        return LogProbability(sensors @ scales.moving, reward, _bernoulli(terminated, expected.ending))


def _normal(values: Floats, mean: Floats, spread: Floats) -> Floats:
    return -0.5 * ((values - mean) / spread) ** 2 - np.log(spread * np.sqrt(2 * np.pi))


def _bernoulli(happened: Bools, chance: Floats) -> Floats:
    return np.log(np.maximum(np.where(happened, chance, 1 - chance), 1e-6))
