"""The return that the concepts earn in imagination, from any observation on."""

import numpy as np

from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.networks.dense import Network, NetworkConfig
from lifelong.agents.concept.networks.links import relative_error, squash, widen
from lifelong.agents.concept.numerics import Singles

_STEPS_IN_A_UNIT = 20


class StateValues:
    def __init__(self, model: WorldModel, rows: int, rng: np.random.Generator, config: NetworkConfig) -> None:
        self.model, self.network = model, Network(model.sensors, 1, rows, rng, config)

    @property
    def unit(self) -> float:
        scales = self.model.scales
        step = max(abs(scales.reward_centre) / 2, scales.reward_unit, np.abs(scales.rewards[1]).max() / 100)
        return _STEPS_IN_A_UNIT * float(step)

    def bounds(self, discount: float) -> tuple[float, float]:
        """What the rewards so far allow, in units."""
        ongoing, final = self.model.scales.rewards / self.unit
        returns = ongoing / (1 - discount)
        if self.model.has_endings:
            returns = np.append(returns, 0)
        return float(returns.min() + min(final[0], 0)), float(returns.max() + max(final[1], 0))

    def __call__(self, readings: Singles, discount: float) -> np.ndarray:
        outputs = self.network.answer(squash(readings)).outputs[0, :, 0]
        return self.unit * np.clip(widen(outputs), *self.bounds(discount)).astype(float)

    def learn(self, readings: Singles, returns: Singles, weights: Singles) -> None:
        """The returns are in units."""
        batch = self.network.batch
        batch.inputs[0] = squash(readings)
        batch.errors[0, :, 0] = weights * relative_error(batch.forward()[0, :, 0], returns)
        self.network.learn()
