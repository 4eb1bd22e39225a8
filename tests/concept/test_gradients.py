"""The hand-written gradients against finite differences, and the optimiser that follows them."""

from dataclasses import replace

import numpy as np
import pytest
from dreams import dreaming, puck

from lifelong.agents.concept.imagination.actor import Focus, Matrices
from lifelong.agents.concept.imagination.rollout import Rollout
from lifelong.agents.concept.imagination.steps import lambda_returns
from lifelong.agents.concept.networks.dense import DenseNetwork, NetworkConfig
from lifelong.agents.concept.networks.soap import Soap

F = np.float32


def differences(function, array, step=1e-2):
    """Of a function of no arguments, along each entry of an array that it reads."""
    slopes = np.zeros(array.shape)
    for at in np.ndindex(array.shape):
        was = array[at]
        array[at] = was + step
        above = float(function())
        array[at] = was - step
        slopes[at], array[at] = (above - float(function())) / (2 * step), was
    return slopes


def assert_close(found, expected, share=0.02):
    assert np.linalg.norm(found - expected) < share * np.linalg.norm(expected)


def test_a_network_passes_errors_back_to_its_inputs_and_weights():
    rng = np.random.default_rng(0)
    network = DenseNetwork(3, 2, 4, rng, NetworkConfig(5, depth=3, members=2))
    batch, weights = network.batch, network.live
    weights.layers[-1][:] = rng.normal(size=weights.layers[-1].shape)
    batch.inputs[:], errors = rng.normal(size=batch.inputs.shape), rng.normal(size=batch.errors.shape)

    def loss():
        return (batch.forward() * errors).sum()

    loss()
    batch.errors[:] = errors
    by_input = batch.backward()[..., :-1].copy()
    by_layer = [
        read.transpose(0, 2, 1) @ batch.deltas[..., c] for read, c in zip(batch.read, weights.columns, strict=True)
    ]
    assert_close(by_input, differences(loss, batch.inputs))
    for found, layer in zip(by_layer, weights.layers, strict=True):
        assert_close(found, differences(loss, layer))


def test_the_focus_passes_errors_back_to_answers_and_misfits():
    rng = np.random.default_rng(0)
    readings, errors = rng.normal(size=(2, 6, 2)).astype(F)
    matrices = Matrices(F(0.3) * rng.normal(size=(5, 4)).astype(F), rng.normal(size=(3, 8)).astype(F))

    def loss():
        return (Focus.on(readings, matrices).outputs * errors).sum()

    focus, by_misfit, by_answer = Focus.on(readings, matrices), np.zeros((6, 4), F), np.zeros((6, 2, 4), F)
    focus.backward(errors, by_misfit, by_answer)
    assert_close(focus.linear.T @ by_answer.reshape(6, -1), differences(loss, matrices.answers))
    assert_close(focus.terms.T @ by_misfit, differences(loss, matrices.misfits))


def test_lambda_returns_and_their_weights():
    rewards, final, values = F([[1], [2], [3], [4]]), np.full((4, 1), -8, F), F([[10], [20]])
    ending = F([[0], [0], [0.5], [0]])

    def first():
        return lambda_returns(rewards, ending, final, values, 0.5, 0.75)[0][0, 0]

    returns, going_on, by_step, by_value = lambda_returns(rewards, ending, final, values, 0.5, 0.75)
    assert returns[:, 0].tolist() == [1 + 3.625 / 2, 2 + (0.25 * 10 + 0.75 * 1) / 2, (10 - 8) / 2, 4 + 20 / 2]
    assert_close(by_step * (1 - ending), differences(first, rewards))
    assert_close(by_step * (final - going_on), differences(first, ending))
    assert_close(by_value, differences(first, values))


@pytest.mark.parametrize("length", [10, 1])
def test_a_rollout_follows_the_return_back_to_every_action(length):
    """Each action is moved through its noise. One-step episodes among the others give the model endings."""
    pupil = dreaming()
    for env in puck(), puck(length=length), puck():
        pupil.train(env, 50, "puck")
    dreamer = pupil.contexts[1].learner.dreamer
    config = replace(dreamer.config.rollout, trajectories=4, least_deviation=1.0, margin=100.0)
    rollout = Rollout(dreamer.model, dreamer.values, dreamer.config.actor.places, 4, config)
    misfits, answers = dreamer.actor.matrices()
    matrices, starts = Matrices(misfits, F(0.2) * answers), np.random.default_rng(0).uniform(-1, 1, (2, 3)).astype(F)
    starts[:, 2], shakes, found = 0, np.zeros((4, 4, 2), F), []
    rollout._noise = lambda like, rng: shakes if like.shape == shakes.shape else np.zeros_like(like)
    rollout._errors = lambda by_action: found.append(by_action.copy()) or by_action

    class Steady:
        def random(self, shape, dtype):
            return np.full(shape, config.action_noise**-0.5, dtype)

    def total():
        rollout.gradient(starts, matrices, 0.9, Steady())
        return rollout.returns[0].sum(dtype=float)

    total()
    assert dreamer.model.has_endings == (length == 1)
    assert_close(found[0], differences(total, shakes))


def test_soap_beats_plain_adam_on_correlated_inputs():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    batches = (rng.normal(size=(1500, 32, 12)) * np.logspace(-1.5, 0, 12) @ turn).astype(F)
    best = rng.normal(size=(1, 12, 6)).astype(F)

    def distance(rotate):
        weights = np.zeros_like(best)
        optimiser = Soap(weights, 0.9, rotate)
        for step, inputs in enumerate(batches):
            optimiser.step(inputs.T @ inputs @ (weights - best), 0.02 * (1 - step / len(batches)))
        return np.linalg.norm(weights - best)

    assert distance(rotate=True) < 0.3 * distance(rotate=False)
