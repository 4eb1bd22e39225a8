"""The kernels of one imagined step, forward and backward. Arrays have a row for each trajectory."""

import numpy as np

from lifelong.agents.concept.networks.links import deviation, squash, squash_slope, switch_logit
from lifelong.agents.concept.numerics import Singles
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools

_F = np.float32
_LOGISTIC = 1.7
"""A normal draw times this is close to a logistic one."""


@kernel
def choose(readings: Singles, outputs: Singles, noise: Singles, discrete: bool, taken: Singles, row: Singles) -> None:
    """Take the best choice or the clipped action, after noise, and fill in the dynamics' inputs."""
    sensors, actions = readings.shape[1], outputs.shape[1]
    for i in range(len(readings)):
        reading, inputs, best = readings[i], row[i], 0
        for j in range(sensors):
            inputs[j] = squash(reading[j])
        for a in range(actions):
            taken[i, a] = min(max(outputs[i, a] + noise[i, a], _F(-1)), _F(1))
            if outputs[i, a] + noise[i, a] > outputs[i, best] + noise[i, best]:
                best = a
        for a in range(actions):
            if discrete:
                taken[i, a] = a == best
            inputs[sensors + a] = taken[i, a]


@kernel
def advance(
    readings: Singles, outputs: Singles, noise: Singles, units: Singles, switch: Bools,
    following: Singles, terms: Singles, slopes: Singles,
) -> None:  # fmt: skip
    """Sample the `following` readings, with their `slopes` along the present ones and along the outputs.

    The rows of `units` are the change, the drift and the two limits of each sensor.
    """
    sensors, (change, drift, low, high), switches = len(switch), (units[0], units[1], units[2], units[3]), switch.any()
    for i in range(len(readings)):
        x, out, draw, y, term = readings[i], outputs[i], noise[i], following[i], terms[i]
        kept, driven = slopes[0, i], slopes[1, i]
        for j in range(sensors):
            free = x[j] + (out[j] + deviation(out[sensors + j]) * draw[j]) * change[j] + drift[j]
            y[j] = min(max(free, low[j]), high[j])
            kept[j] = y[j] == free
            driven[j] = kept[j] * change[j]
        for j in range(sensors if switches else 0):
            if switch[j]:
                logit = switch_logit(out[j], x[j])
                chance = 1 / (1 + np.exp(-logit))
                y[j] = 2 * (logit > _LOGISTIC * draw[j])
                kept[j] = driven[j] = 8 * chance * (1 - chance)  # Straight through (Bengio et al., 2013).
        for j in range(sensors):
            term[j], term[sensors + j] = y[j] * y[j], y[j]


@kernel
def into_dynamics(adjoint: Singles, direct: Singles, slopes: Singles, deltas: Singles) -> None:
    """Add what the following readings earn `direct`ly, and hand the sum to the dynamics' means.

    The deviations get none: their slopes are the least reliable part of the model.
    """
    sensors = adjoint.shape[1]
    for i in range(len(adjoint)):
        row, more, driven, errors = adjoint[i], direct[i], slopes[1, i], deltas[i, deltas.shape[1] - 2 * sensors :]
        for j in range(sensors):
            row[j] += more[j]
            errors[j] = row[j] * driven[j]


@kernel
def out_of_dynamics(
    adjoint: Singles, slopes: Singles, by_input: Singles, readings: Singles, outputs: Singles,
    by_action: Singles, by_output: Singles,
) -> None:  # fmt: skip
    """Carry the adjoint to the present readings, and add to the actions'. A clipped action passes nothing on."""
    sensors = adjoint.shape[1]
    for i in range(len(adjoint)):
        row, kept, incoming, x = adjoint[i], slopes[0, i], by_input[i], readings[i]
        for j in range(sensors):
            row[j] = row[j] * kept[j] + incoming[j] * squash_slope(x[j])
        for a in range(outputs.shape[1]):
            by_action[i, a] += incoming[sensors + a]
            by_output[i, a] = by_action[i, a] if abs(outputs[i, a]) < 1 else 0


@kernel
def out_of_concepts(adjoint: Singles, readings: Singles, by_linear: Singles, by_term: Singles) -> None:
    sensors = adjoint.shape[1]
    for i in range(len(adjoint)):
        row, x, linear, term = adjoint[i], readings[i], by_linear[i], by_term[i]
        for j in range(sensors):
            row[j] += linear[j] + _F(2) * x[j] * term[j] + term[sensors + j]


@kernel
def lambda_returns(
    rewards: Singles, ending: Singles, final: Singles, values: Singles, discount: float, trace: float
) -> tuple[Singles, Singles, Singles, Singles]:
    """Each step's λ-return, and its return if the episode goes on; and the weight in the first step's return of each
    step's outcome and of each value. `values` are known every few steps, and `trace` is λ over that stride."""
    horizon, count = rewards.shape
    stride, returns, going_on = horizon // len(values), np.empty_like(rewards), np.empty_like(rewards)
    for h in range(horizon - 1, -1, -1):
        share = 1.0 if h == horizon - 1 else 1 - trace if (h + 1) % stride == 0 else 0.0
        for i in range(count):
            later = share * values[h // stride, i] + (1 - share) * (returns[h + 1, i] if share < 1 else 0)
            going_on[h, i] = rewards[h, i] + discount * later
            returns[h, i] = (1 - ending[h, i]) * going_on[h, i] + ending[h, i] * final[h, i]
    by_step, by_value, weight = np.empty_like(rewards), np.zeros_like(values), np.ones(count)
    for h in range(horizon):
        share = 1.0 if h == horizon - 1 else 1 - trace if (h + 1) % stride == 0 else 0.0
        for i in range(count):
            by_step[h, i] = weight[i]
            weight[i] *= discount * (1 - ending[h, i]) * (weight[i] > 1e-6)
            by_value[h // stride, i] += share * weight[i]
            weight[i] *= 1 - share
    return returns, going_on, by_step, by_value
