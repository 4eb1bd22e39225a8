"""Changes to a dreamer that come from outside its learning."""

import numpy as np

from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.agents.concept.imagination.horizons import rollout_length
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Signature

_MOST_FITS, _VALUE_ROLLOUTS = 600, 60
_BLUNT = 1e-6
"""The sharpness along a sensor that a concept ignores."""


def move_bounds(dreamer: Dreamer, signature: Signature) -> None:
    """Scale actions to other bounds. In the task's own units, the model and the concepts answer as they did."""
    model, actor, trials = dreamer.model, dreamer.actor, dreamer.trials
    (middle, half), (new_middle, new_half) = model.scales.actions, Scales(signature).actions
    # The old scale reads shift + gain × the new. Nothing is known about a number that was fixed, so any unit will do.
    unit = np.where(half > 0, half, np.where(new_half > 0, new_half, 1))
    shift, gain = (half > 0) * (new_middle - middle) / unit, np.where(new_half > 0, new_half / unit, 1)
    for network in model.networks.values():
        for weights in (network.live, network.average):
            constant = weights.rows[0] - 1
            by_action = weights.matrix[:, constant - model.actions : constant]
            weights.matrix[:, constant] += shift @ by_action
            by_action *= gain[:, None]
            weights.outgoing = []
    for _, own, shared in (actor.live, actor.average):
        shared[0, -1] -= shift / actor.config.shared_gain
        own /= gain[:, None, None]
        shared /= gain
    model.scales.actions[:] = new_middle, new_half
    dreamer.signature, dreamer._acting = signature, {}
    trials.void(dreamer.progress.steps)


def retract(dreamer: Dreamer, count: int) -> None:
    """So many of its last steps were another world's, and so may its last trials have been."""
    progress = dreamer.progress
    progress.steps, progress.age = progress.steps - count, max(progress.age - count, 0)
    progress.consolidated, dreamer.trials.recent = min(progress.consolidated, progress.steps), []
    dreamer.abandon()


def widened(old: Dreamer, signature: Signature, replay: ReplayBuffer) -> Dreamer:
    """A dreamer for more sensors. It is young, and makes up for the fits that it has missed."""
    dreamer, sampler = Dreamer(signature, old.ledger, old.rng, old.config), Sampler(replay.transitions, old.rng)
    dreamer.progress.steps, dreamer.trials.turn = old.config.random_steps, "explorer"
    if len(sampler.rows):
        _catch_up(dreamer, sampler)
    return dreamer


def _catch_up(dreamer: Dreamer, sampler: Sampler) -> None:
    config, steps = dreamer.config, len(sampler.rows)
    dreamer.model.scales.update(sampler, steps)
    dreamer.model.fit(sampler, min(round(config.fits * (steps + config.youth)), _MOST_FITS))


def reborn(old: Dreamer, replay: ReplayBuffer, known: Smooth, discount: float) -> Dreamer:
    """A dreamer that holds nothing but this experience and these concepts, and goes on from them."""
    dreamer, config = Dreamer(old.signature, old.ledger, old.rng, old.config), old.config
    sampler, progress = Sampler(replay.transitions, old.rng), dreamer.progress
    progress.steps = dreamer.trials.improved_at = len(sampler.rows)
    progress.age = progress.steps * old.progress.age // max(old.progress.steps, 1)
    if not progress.steps or not len(known.ids):
        return dreamer
    _catch_up(dreamer, sampler)
    progress.consolidated, progress.worth = progress.steps, old.progress.worth
    progress.length = rollout_length(0, dreamer.model, sampler, config.horizons)
    dreamer._review_search(sampler, dreamer.horizon(discount))
    _adopt(dreamer, known)
    for _ in range(_VALUE_ROLLOUTS):
        dreamer._improve(sampler, discount)
    dreamer.values.network.settle()
    dreamer.actor.settle(0)
    return dreamer


def _adopt(dreamer: Dreamer, known: Smooth) -> None:
    """The reverse of `Population.concepts`."""
    actor, population, scales, count = dreamer.actor, dreamer.population, dreamer.model.scales, len(known.ids)
    heeded, spread = np.isfinite(known.widths), scales.spread[:, None]
    centres = np.where(heeded, (known.centres - scales.centre[:, None]) / spread, 0)
    if scales.choices:
        middle, half = known.q.max(1, keepdims=True), np.array(dreamer.progress.worth)
    else:
        middle, half = scales.actions
    q, slopes = (each / np.where(half > 0, half, 1) for each in (known.q - middle, known.slopes * spread))
    answers = np.concatenate([slopes, (q - np.einsum("jk,kja->ka", centres, slopes))[:, None]], 1)
    for gates, own, _ in (actor.live, actor.average):
        gates[..., :count] = centres, np.log(np.where(heeded, (spread / known.widths) ** 2, _BLUNT))
        own[..., :count] = answers.T / actor.config.own_gain
    actor.ids[:count], population.births[:] = np.arange(1, count + 1), count
    population.heeded[:, :count], population.importance[:count] = heeded, known.importance
    population.values[:count] = known.q.max(1) if known.values is None else known.values
    dreamer.progress.names = [[own, concept] for own, concept in enumerate(known.ids.tolist(), 1)]
