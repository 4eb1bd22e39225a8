"""Plans toward what the model is unsure of and toward a good return, by random shooting.

Its uncertainty is that of a Bayesian linear regression on its features: the elliptical bonus of Henaff et al. (2022).
Unlike the members' disagreement, it also finds places where the dynamics are foreseen but the reward is not.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.imagination.values import StateValues
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.networks.dense import DensePass
from lifelong.agents.concept.networks.links import squash, switch_logit
from lifelong.agents.concept.numerics import Singles, extent, transposed
from lifelong.percepts import Floats

_F = np.float32


@dataclass(frozen=True)
class SearchConfig:
    enabled: bool = True
    survey: int = 40
    """A new world is searched for so many steps for each sensor and action..."""
    longest_survey: int = 1_000
    """...up to so many."""
    episodes: int = 3
    """Of searching for prizes, between two trials that miss them."""
    handover: float = 20.0
    """The concepts take over where they expect so many prizes."""
    horizon: int = 96
    followed: int = 24
    """The steps of a plan that are taken."""
    plans: int = 96
    """The members share them evenly."""
    sample: int = 1_024
    stride: int = 4
    """Novelty, rewards and values are looked up every so many steps."""
    greed: float = 3.0
    """The most that the followed steps could earn counts as so many times the mean novelty."""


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


def _walls(sampler: Sampler) -> Floats:
    """(2, sensors) the readings beyond which there have been several endings and nothing else, or infinity.

    The network of the endings has seen nothing behind a wall, where all is new, and plans would be drawn through it.
    """
    obs = sampler.transitions.obs
    inner, last = extent(obs[sampler.rows], 0.0), obs[sampler.endings + 1]
    beyond = np.array([(last < inner[0]).sum(0), (last > inner[1]).sum(0)])
    return np.where(beyond > 1, inner, [[-np.inf], [np.inf]])


class _Course(NamedTuple):
    """Of every plan. Each array has a row for each step."""

    readings: Singles
    """With one more row, for the start."""
    ending: Floats
    final_reward: Floats
    novelty: Floats


def _imagine(model: WorldModel, obs: Floats, actions: Singles, sampler: Sampler, config: SearchConfig) -> _Course:
    scales, sensors, (horizon, count, _) = model.scales, model.sensors, actions.shape
    dynamics = DensePass(model.dynamics.average, count // model.dynamics.config.members)
    whitening = _whitening(model, sampler, config.sample)
    (change, drift), (low, high), switch = scales.step_units(), scales.limits(1.3), scales.switch & scales.moving
    readings, novelty = np.tile(scales.readings(obs), (horizon + 1, count, 1)), np.zeros((horizon, count))
    inputs = dynamics.features.reshape(count, -1)[:, : sensors + model.actions]
    for step, now in enumerate(readings[:-1]):
        inputs[:, :sensors], inputs[:, sensors:] = squash(now), actions[step]
        means = dynamics.forward().reshape(count, -1)[:, :sensors]
        moved = np.clip(now + means * change + drift, low, high)
        readings[step + 1] = np.where(switch, 2 * (switch_logit(means, now) > 0), moved) if switch.any() else moved
        if (step + 1) % config.stride == 0:
            novelty[step] = np.log1p(np.square(dynamics.features @ whitening).sum(2)).ravel()
    ending, height = np.zeros((2, horizon, count))
    if model.has_endings:
        every = np.concatenate([squash(readings[:-1]), actions], 2).reshape(horizon * count, -1)
        ending[:], height[:] = model.ending_chances(model.ending.answer(every).outputs.reshape(horizon, count, 2))
        low, high = scales.readings(_walls(sampler))
        ending[((readings[1:] < low) | (readings[1:] > high)).any(2)] = 1
    return _Course(readings, ending, scales.final_rewards(height), novelty)


def _worth(course: _Course, drawn: NDArray[Any], values: StateValues, discount: float, config: SearchConfig) -> Floats:
    """Each plan's return if the concepts take over at the best time after the steps that are followed."""
    scales, stride, (horizon, count) = values.model.scales, config.stride, course.ending.shape
    looks = slice(stride - 1, None, stride)
    before, after = (np.concatenate(each[looks]) for each in (course.readings[:-1], course.readings[1:]))
    obs, next_obs = (scales.centre + scales.spread * each for each in (before, after))
    rewards = values.model.expected_reward(obs, scales.action(np.concatenate(drawn[looks])), next_obs)[0]
    reached = np.cumprod(discount * (1 - course.ending), 0)
    finals = np.concatenate([np.ones((1, count)), reached[:-1]]) * course.ending * course.final_reward
    earned = finals.cumsum(0)[looks] + stride * (reached[looks] * rewards.reshape(-1, count)).cumsum(0)
    returns = earned + reached[looks] * values(after, discount).reshape(-1, count)
    return returns[min(config.followed, horizon) // stride - 1 :].max(0)


def plan(
    values: StateValues, obs: Floats, sampler: Sampler, discount: float | None, config: SearchConfig
) -> NDArray[Any]:
    """The next choices, or the next actions from −1 to 1. With a discount, it also heads for the best return."""
    model, scales, members = values.model, values.model.scales, values.model.dynamics.config.members
    drawn = _held_actions((config.horizon, config.plans), model.actions, scales.choices, sampler.rng)
    course = _imagine(model, obs, scales.inputs(drawn) if scales.choices else drawn.astype(_F), sampler, config)
    gains = (np.cumprod(1 - course.ending, 0) * course.novelty).sum(0).reshape(members, -1)
    scores = (gains / (gains.mean(1, keepdims=True) + 1e-12)).ravel()
    if discount is not None:
        most = config.followed * np.ptp(np.append(scales.rewards, 0))
        scores += config.greed * _worth(course, drawn, values, discount, config) / most
    return drawn[: config.followed, np.argmax(scores)]
