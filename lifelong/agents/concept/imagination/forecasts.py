"""What a dreamer expects from each of some choices."""

from collections.abc import Mapping

import numpy as np

from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.graph import Forecast
from lifelong.percepts import Action, Floats


def forecasts(dreamer: Dreamer, obs: Floats, choices: Mapping[str, Action], discount: float) -> tuple[Forecast, ...]:
    """The value is that of the mean readings, which noise may make differ from the mean value."""
    model, discount = dreamer.model, dreamer.horizon(discount)
    sensors = [sensor.name for sensor in dreamer.signature.sensors]
    expected = model.predict(np.tile(obs, (len(choices), 1)), np.array(list(choices.values())))
    rewards = expected.reward + expected.ending * (expected.final_reward - expected.reward)
    later = dreamer.values(model.scales.readings(expected.readings), discount)
    means, spreads = (
        [dict(zip(sensors, row, strict=True)) for row in each.tolist()]
        for each in (expected.readings, np.hypot(expected.noise, expected.uncertainty))
    )
    values = rewards + discount * (1 - expected.ending) * later
    numbers = rewards.tolist(), expected.ending.tolist(), values.tolist()
    return tuple(map(Forecast, choices, means, spreads, *numbers, strict=True))
