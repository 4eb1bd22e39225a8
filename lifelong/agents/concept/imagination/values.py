"""The return that the concepts earn in imagination, from any observation on."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.networks.dense import DenseNetwork, NetworkConfig
from lifelong.agents.concept.networks.links import relative_error, squash, widen
from lifelong.agents.concept.numerics import Singles
from lifelong.percepts import Floats
from lifelong.snapshot import Columns

_STEPS_IN_A_UNIT = 20


@dataclass(frozen=True)
class ValueConfig:
    network: NetworkConfig = NetworkConfig(48, rate=0.003, decay=0.01)
    batch: int = 256
    real: float = 3.0
    """The share of real steps in a batch is this over the rollouts' length, and at most half."""
    steps: float = 1 / 6
    """Of learning, for each step of a rollout."""
    centring: float = 0.2
    """How fast the offset follows the returns."""


class StateValues:
    def __init__(self, model: WorldModel, rng: np.random.Generator, config: ValueConfig) -> None:
        self.model, self.config = model, config
        self.network = DenseNetwork(model.sensors, 1, config.batch, rng, config.network)
        self.offset = np.zeros(1)
        """What the network's values are counted from: they are centred, as by Naik et al. (2024)."""

    def state(self) -> Columns:
        return self.network.state() | {"offset": self.offset}

    @property
    def unit(self) -> float:
        scales = self.model.scales
        final = np.abs(scales.rewards[1]).max()
        step = max(abs(scales.reward_centre) / 2, scales.reward_unit, final / 100)
        return _STEPS_IN_A_UNIT * float(step)

    @property
    def centre(self) -> float:
        """The offset, in units."""
        return float(self.offset[0]) / self.unit

    def bounds(self, discount: float) -> tuple[float, float]:
        """What the rewards so far allow, in units."""
        ongoing, final = self.model.scales.rewards / self.unit
        returns = ongoing / (1 - discount)
        if self.model.has_endings:
            returns = np.append(returns, 0)
        return float(returns.min() + min(final[0], 0)), float(returns.max() + max(final[1], 0))

    def __call__(self, readings: Singles, discount: float) -> Floats:
        outputs = self.network.answer(squash(readings)).outputs[0, :, 0]
        return self.unit * np.clip(self.centre + widen(outputs), *self.bounds(discount)).astype(float)

    def learn(
        self, readings: Singles, returns: Singles, weights: Singles, sampler: Sampler, discount: float, sparse: bool
    ) -> None:
        """From a rollout's returns, which are in units and have a row for each step, and from real one-step returns.

        The real ones show what the model gets wrong, and what the explorer found beyond the concepts' reach. If rewards
        are `sparse`, no value is less than what was really earned from there, as in self-imitation (Oh et al., 2018).
        """
        config, batch, scales, seen = self.config, self.network.batch, self.model.scales, sampler.transitions
        self.offset += config.centring * (self.unit * float(np.median(returns[0])) - self.offset)
        steps, share = max(round(config.steps * len(returns)), 1), min(config.real / len(returns), 0.5)
        real = sampler.latest(0.5, steps * int(share * config.batch))
        later = ~seen.terminated[real] * self(scales.readings(seen.obs[real + 1]), discount)
        earned = seen.reward[real] + discount * later
        if sparse:
            earned = np.maximum(earned, sampler.returns(discount, self.unit * self.bounds(discount)[0])[real])
        real_returns = (earned / self.unit).astype(np.float32).reshape(steps, -1)
        real_readings = scales.readings(seen.obs[real]).reshape(steps, -1, readings.shape[2])
        readings = readings.reshape(-1, readings.shape[2])
        for places, targets in zip(real_readings, real_returns, strict=True):
            rows = sampler.rng.integers(returns.size, size=config.batch - len(places))
            batch.inputs[0] = squash(np.concatenate([readings[rows], places]))
            targets = np.append(returns.take(rows), targets) - self.centre
            batch.errors[0, :, 0] = relative_error(batch.forward()[0, :, 0], targets)
            batch.errors[0, : len(rows), 0] *= weights.take(rows)
            self.network.learn()
