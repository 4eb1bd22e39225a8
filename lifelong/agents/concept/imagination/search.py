"""Plans toward what the model is unsure of, by random shooting.

Its uncertainty is that of a Bayesian linear regression on its features: the elliptical bonus of Henaff et al. (2022).
Unlike the members' disagreement, it also finds places where the dynamics are foreseen but the reward is not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.networks.dense import DensePass
from lifelong.agents.concept.networks.links import squash
from lifelong.agents.concept.numerics import Singles, transposed
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Floats

_F = np.float32


@dataclass(frozen=True)
class SearchConfig:
    enabled: bool = True
    survey: int = 40
    """A new world is searched for so many steps for each sensor and action..."""
    longest_survey: int = 1_000
    """...up to so many."""
    horizon: int = 96
    followed: int = 24
    """The steps of a plan that are taken."""
    plans: int = 48
    """For each member."""
    sample: int = 1_024
    stride: int = 4


def _held_actions(shape: tuple[int, int], actions: int, choices: int, rng: np.random.Generator) -> NDArray[Any]:
    """(steps, plans) random actions, which each plan holds for a time of its own: from 2 steps to all."""
    fresh = rng.random(shape) < 0.5 / (shape[0] / 2) ** rng.random(shape[1])
    drawn = rng.integers(choices, size=shape) if choices else np.clip(rng.normal(size=(*shape, actions)), -1, 1)
    return drawn[np.maximum.accumulate(fresh * np.arange(shape[0])[:, None]), np.arange(shape[1])]


def _whitening(model: WorldModel, sampler: Sampler, size: int) -> Singles:
    rows, seen = sampler.latest(1, size), sampler.transitions
    features = model.dynamics.answer(model.inputs(seen.obs[rows], seen.taken[rows])).features.astype(float)
    precision = features.transpose(0, 2, 1) @ features * (len(sampler.rows) / size) + np.eye(features.shape[2])
    return transposed(np.linalg.inv(np.linalg.cholesky(precision)).astype(_F))


def plan(model: WorldModel, obs: Floats, sampler: Sampler, config: SearchConfig) -> NDArray[Any]:
    """The next choices, or the next actions from −1 to 1."""
    scales, sensors, shape = model.scales, model.sensors, (model.dynamics.config.members, config.plans)
    drawn = _held_actions((config.horizon, shape[0] * shape[1]), model.actions, scales.choices, sampler.rng)
    actions = (scales.inputs(drawn) if scales.choices else drawn.astype(_F)).reshape(config.horizon, *shape, -1)
    dynamics, ending = (
        DensePass(model.dynamics.average, config.plans),
        DensePass(model.ending.average, shape[0] * shape[1]),
    )
    readings, whitening = np.tile(scales.readings(obs), (*shape, 1)), _whitening(model, sampler, config.sample)
    (change, drift), (low, high) = scales.step_units(), scales.limits(1.3)
    gains, alive = np.zeros(shape), np.ones(shape)
    for step, action in enumerate(actions, 1):
        dynamics.inputs[..., :sensors], dynamics.inputs[..., sensors:] = squash(readings), action
        readings = np.clip(readings + dynamics.forward()[..., :sensors] * change + drift, low, high)
        if step % config.stride == 0:
            gains += alive * np.log1p(np.square(dynamics.features @ whitening).sum(2))
        if model.has_endings:
            ending.inputs.reshape(dynamics.inputs.shape)[:] = dynamics.inputs
            alive *= 1 - model.ending_chances(ending.forward()[0])[0].reshape(shape)
    return drawn[: config.followed, np.argmax(gains / (gains.mean(1, keepdims=True) + 1e-12))]


def is_flat(transitions: Transitions, scales: Scales) -> bool:
    """Whether no place has yet been worth more than another: every reward follows from the action alone, and an ending
    is no better or worse than going on at the least cost."""
    rows = transitions.acted
    actions, rewards = scales.inputs(transitions.taken[rows]).astype(float), transitions.reward[rows]
    terms = np.column_stack([np.ones(len(rows)), actions, actions * actions, np.abs(actions)])
    explained, tolerance = terms @ np.linalg.lstsq(terms, rewards)[0], 1e-3 * np.abs(rewards).max()
    neutral = not transitions.terminated.any() or abs(scales.rewards[0, 1]) <= tolerance
    return bool(neutral and np.abs(explained - rewards).max() <= tolerance)
