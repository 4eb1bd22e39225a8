"""The return that the concepts earn in imagination, from any observation on."""

import numpy as np

from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.networks.dense import DenseNetwork, NetworkConfig
from lifelong.agents.concept.networks.links import relative_error, squash, widen
from lifelong.agents.concept.numerics import Singles
from lifelong.percepts import Floats
from lifelong.snapshot import Columns

_STEPS_IN_A_UNIT = 20


class StateValues:
    def __init__(self, model: WorldModel, rows: int, rng: np.random.Generator, config: NetworkConfig) -> None:
        self.model, self.network = model, DenseNetwork(model.sensors, 1, rows, rng, config)
        self.offset = np.zeros(1)
        """What the network's values are counted from: they are centred, as by Naik et al. (2024)."""

    def state(self) -> Columns:
        return self.network.state() | {"offset": self.offset}

    @property
    def unit(self) -> float:
        scales = self.model.scales
        step = max(abs(scales.reward_centre) / 2, scales.reward_unit, np.abs(scales.rewards[1]).max() / 100)
        return _STEPS_IN_A_UNIT * float(step)

    @property
    def centre(self) -> float:
        """The offset, in units."""
        return float(self.offset[0]) / self.unit

    def recentre(self, returns: Singles, share: float) -> None:
        self.offset += share * (self.unit * float(np.median(returns)) - self.offset)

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

    def learn(self, readings: Singles, returns: Singles, weights: Singles) -> None:
        """The returns are in units."""
        batch = self.network.batch
        batch.inputs[0] = squash(readings)
        batch.errors[0, :, 0] = weights * relative_error(batch.forward()[0, :, 0], returns - self.centre)
        self.network.learn()
