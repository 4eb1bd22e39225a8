"""When a context's concepts are conjunctions: for images of things, and for more symbols than a table could hold."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.conjunctions.survey import SurveyConfig, cells_of
from lifelong.agents.concept.numerics import count_values, fingerprints, sample_of
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Signature


@dataclass(frozen=True)
class ChoiceConfig:
    enabled: bool = True
    most_actions: int = 64
    most_sensors: int = 2_048
    """No other kind of concept can cope with more."""
    steps: int = 500
    """Symbols have so many to repeat..."""
    repeated: float = 0.3
    """...in this share of the steps..."""
    bits: float = 16.0
    """...if they could be combined in more ways than this."""


def suits_conjunctions(seen: Transitions, signature: Signature, survey: SurveyConfig, config: ChoiceConfig) -> bool:
    if len(signature.sensors) > config.most_sensors:
        return True
    if (
        not config.enabled
        or len(signature.actions) > config.most_actions
        or not (signature.images or len(seen.step) > config.steps)
    ):
        return False
    sample = seen.obs[sample_of(seen.acted, survey.sample)]
    if signature.images:
        planes = [cells_of(plane, sample) for plane in signature.planes]
        # An image with a single cell is one categorical sensor, which leaves nothing to generalise along.
        single = np.count_nonzero(sample, 1).max() <= 1
        return not single and all(len(np.unique(cells)) <= survey.most_values for cells in planes)
    levels = count_values(sample)
    if levels.max() > survey.most_levels or np.log2(levels).sum() <= config.bits:
        return False
    visits = np.unique(fingerprints(seen.obs[seen.acted]), return_counts=True)[1]
    return bool(visits[visits > 1].sum() < config.repeated * visits.sum())
