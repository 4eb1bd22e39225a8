"""Changes to a dreamer that come from outside its learning."""

import numpy as np

from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.agents.concept.model.scales import Scales
from lifelong.percepts import Signature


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
    trials.recent, trials.record, trials.improved_at = [], [], dreamer.progress.steps
