"""How far a dreamer looks ahead: in steps that it imagines, and through its discount."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.imagination.trials import Trials
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.world import WorldModel


@dataclass(frozen=True)
class HorizonConfig:
    lengths: tuple[int, ...] = (6, 12, 24)
    """Of a rollout."""
    blur: float = 2.0
    """A rollout lasts until the model's deviations, as a distance, add up to so many spreads..."""
    tolerance: float = 1.6
    """...and keeps its length while that is right within this factor."""
    sample: int = 128
    usual_episode: int = 500
    """In longer episodes, the horizon of the discount is stretched in proportion..."""
    usual_life: int = 200
    """...or in longer ones than this where going on pays: what an ending forfeits lies far ahead."""


def rollout_length(length: int, model: WorldModel, sampler: Sampler, config: HorizonConfig) -> int:
    """What this `length` becomes. Through many uncertain steps, gradients are mostly noise (Parmas et al., 2018)."""
    scales, seen, rows = model.scales, sampler.transitions, sampler.latest(0.5, config.sample)
    noise = (model.predict(seen.obs[rows], seen.taken[rows]).noise / scales.spread)[:, scales.numeric]
    deviation = np.median(np.linalg.norm(noise, axis=1))
    misses = {each: abs(np.log(each * (deviation + 1e-9) / config.blur)) for each in config.lengths}
    return length if misses.get(length, np.inf) < np.log(config.tolerance) else min(misses, key=misses.__getitem__)


def stretched(discount: float, trials: Trials, forfeits: bool, config: HorizonConfig) -> float:
    """It looks further in long episodes, and no further than a time limit."""
    steps = 1 / (1 - discount)
    steps = max(steps, (steps - 1) * trials.longest / (config.usual_life if forfeits else config.usual_episode))
    # Where a longer episode has ended by itself, it was only a stage's end that cut one.
    return 1 - 1 / min(steps, trials.limit if 0 < trials.limit == trials.longest else steps)
