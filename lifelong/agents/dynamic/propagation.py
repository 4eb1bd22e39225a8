"""The forward pass, the focus set and the gradient step (thesis sections 2.4.2, 2.4.4 and 3.2), a layer at a time."""

from typing import NamedTuple

import numpy as np

from lifelong.agents.dynamic.network import Network
from lifelong.agents.dynamic.settings import MIN_WIDTH
from lifelong.agents.parts.layout import Singles
from lifelong.percepts import Bools, Ints

MIN_ACTIVATION = 1e-3
"""Even at a threshold of 0, so that Q-values are never a ratio of rounding errors."""
MAX_DEVIATIONS = 7.0
"""A Gaussian is flat beyond this, at 2e-11: its tail would otherwise fill the tensors with slow subnormal numbers."""
ADAM_DECAYS = np.array([0.9, 0.999], np.float32)[:, None, None]
ADAM_EPSILON = 1e-8
MAX_GRADIENT = 1e18
"""Its square still fits float32."""


class Attention(NamedTuple):
    """What decides a task's focus sets."""

    sensors: Ints
    """The task's places among the layout's inputs. A node that depends on any other sensor stays out."""
    threshold: float
    size: int


class Pass(NamedTuple):
    """The network's answer to some rows of inputs. Rows are the last axis of every tensor but `q`."""

    deviation: Singles
    """(slots, nodes, rows) (x - μ) / σ."""
    signal: Singles
    """(slots, nodes, rows) each input: a sensor's Gaussian, or a concept's activation."""
    links: list[Singles]
    """For each layer, (its nodes, shallower nodes) the weights of concept inputs over their node's total weight."""
    activation: Singles
    """(nodes, rows)"""
    focus: Bools
    """(nodes, rows)"""
    mass: Singles
    """(rows,) the focus set's total activation, 0 if it is empty."""
    q: Singles
    """(rows, actions), 0 where the focus set is empty."""


def forward(network: Network, inputs: Singles, attention: Attention) -> Pass:
    """A = (w·x - b) / Σw for each node, and Q = Σ A·Q_node / Σ A over the focus set, for (rows, sensors) inputs."""
    centre, width, weight, bias, q = network.parameters
    deviation = np.ascontiguousarray(inputs.T).take(network.sensor, axis=0)
    deviation -= centre[..., None]
    deviation *= (1 / width)[..., None]
    deviation.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=deviation)
    signal = np.square(deviation)
    signal *= -0.5
    np.exp(signal, out=signal)

    total = weight.sum(0)
    share = weight / total
    activation = np.einsum("kn,knr->nr", share * network.is_sensor, signal)
    activation -= (bias / total)[:, None]
    links = []
    for nodes, slot, child, parent in network.layers:
        link = np.zeros((nodes.stop - nodes.start, nodes.start), np.float32)
        link[child - nodes.start, parent] = share[slot, child]
        activation[nodes] += link @ activation[: nodes.start]
        signal[slot, child] = activation[parent]
        links.append(link)

    focus = _focus(network, activation, links, attention)
    heard = activation * focus
    mass = heard.sum(0)
    values = (q @ heard) / np.maximum(mass, MIN_ACTIVATION)
    return Pass(deviation, signal, links, activation, focus, mass, np.ascontiguousarray(values.T))


def importance(network: Network, activation: Singles) -> Singles:
    """(nodes, rows) activation × the node's largest |Q|."""
    return activation * np.abs(network.parameters.q).max(0, initial=0)[:, None]


def _focus(network: Network, activation: Singles, links: list[Singles], attention: Attention) -> Bools:
    """The most important of the active nodes that no active node depends on."""
    threshold = np.float32(max(attention.threshold, MIN_ACTIVATION))
    focus = activation >= np.where(network.applies(attention.sensors), threshold, np.float32(np.inf))[:, None]
    if links:
        shadowed = np.zeros_like(focus)
        for (nodes, *_), link in zip(reversed(network.layers), reversed(links), strict=True):
            shadowed[: nodes.start] |= link.T @ (focus[nodes] | shadowed[nodes]) > 0
        focus &= ~shadowed
    if attention.size < len(network):
        ranking = np.argsort(np.where(focus, -importance(network, activation), np.inf), axis=0, kind="stable")
        np.put_along_axis(focus, ranking[attention.size :], False, axis=0)
    return focus


def gradient(network: Network, seen: Pass, actions: Ints, slopes: Singles) -> Singles:
    """The gradient of Σ slopes × Q(row, its action), in the shape of the parameters, with the focus sets held fixed."""
    _, width, weight, _, q = network.parameters
    rows = np.arange(len(actions))
    result = np.empty_like(network.trained[0])
    by_centre, by_width, by_weight, by_bias, by_q = network.split(result)

    pull = seen.focus * (slopes / np.maximum(seen.mass, MIN_ACTIVATION))
    by_q[:] = np.eye(len(q), dtype=np.float32)[:, actions] @ (pull * seen.activation).T
    by_activation = pull * (q.T.take(actions, axis=1) - seen.q[rows, actions])
    for (nodes, *_), link in zip(reversed(network.layers), reversed(seen.links), strict=True):
        by_activation[: nodes.start] += link.T @ by_activation[nodes]
    by_activation /= weight.sum(0)[:, None]

    by_bias[:] = -by_activation.sum(1)
    flow = seen.signal * by_activation
    by_weight[:] = (np.einsum("knr->kn", flow) - np.vecdot(by_activation, seen.activation)) * (weight > 0)
    flow *= seen.deviation
    steepness = network.is_number * weight / width
    by_centre[:] = np.einsum("knr->kn", flow) * steepness
    by_width[:] = np.einsum("knr,knr->kn", flow, seen.deviation) * steepness
    return result


def descend(network: Network, slope: Singles, nodes: Bools, learning_rate: float) -> None:
    """One step of Adam (Kingma and Ba 2015) for these nodes alone: the others keep their values and their moments."""
    slope = slope.clip(-MAX_GRADIENT, MAX_GRADIENT)
    network.updates += nodes
    moments = network.trained[1:]
    moments += (np.stack([slope, slope * slope]) - moments) * ((1 - ADAM_DECAYS) * nodes)
    moments[np.abs(moments) < 1e-30] = 0  # A moment that only decays would turn subnormal, and slow.
    mean, square = moments / (1 - ADAM_DECAYS ** np.maximum(network.updates, 1).astype(np.float32))
    network.trained[0] -= mean / (np.sqrt(square) + ADAM_EPSILON) * (np.float32(learning_rate) * nodes)
    np.maximum(network.parameters.width, MIN_WIDTH, out=network.parameters.width)
